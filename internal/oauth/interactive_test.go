package oauth_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
)

func TestQuietRequestsStartNoSignIn(t *testing.T) {
	l := newLogin(t, kontextedtest.Options{})
	l.RevokeLogins(kontextedtest.Revoked)
	out := new(screen) // nobody opens the address
	transport := newTransport(t, l.stored(), oauth.Options{Store: l.store, Interactive: &oauth.Prompt{Out: out, NoBrowser: true}})
	wantLoginError(t, ping(oauth.Quietly(t.Context()), transport, l.URL))
	if out.signIns() > 0 {
		t.Fatal("a quiet request started a sign-in")
	}

	done := make(chan error)
	go func() { done <- l.ping(transport) }()
	clitest.Eventually(t, "a sign-in", func() bool { return out.signIns() == 1 })
	transport.Close()
	wantLoginError(t, <-done)
}

func TestExpiredLoginSignsInWhereTheChallengeSays(t *testing.T) {
	s, successor := newSite(t), newSite(t)
	p := signIn(t, newProfile(s.endpoint))
	p.OAuth.Expiry, p.OAuth.RefreshToken = time.Now().Add(-time.Hour), "dead"
	s.access, s.mu = successor.access, successor.mu
	s.documents["/moved"] = object{"resource": s.endpoint, "authorization_servers": []string{successor.URL}}
	s.challenge = fmt.Sprintf("resource_metadata=%q", s.URL+"/moved")

	prompt, _ := consenting()
	store := storeWith(t, p)
	must(t, ping(t.Context(), newTransport(t, p, oauth.Options{Store: store, Interactive: prompt}), s.endpoint))
	stored, err := store.Load(t.Context(), p.Alias)
	must(t, err)
	if stored.OAuth.Issuer != successor.URL || len(successor.seen("/register")) != 1 || len(successor.seen("/token")) != 1 {
		t.Errorf("the stored issuer is %s; want %s, after one registration and one exchange", stored.OAuth.Issuer, successor.URL)
	}
}
