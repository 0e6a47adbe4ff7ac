package oauth_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// A login is a stored profile for a Kontexted server. Each transport from open stands for one process.
type login struct {
	*kontextedtest.Server
	t     *testing.T
	store *profiles.Store
	log   *screen
}

func newLogin(t *testing.T, options kontextedtest.Options) login {
	server := kontextedtest.New(t, options)
	l := login{Server: server, t: t, store: storeWith(t, signIn(t, newProfile(server.URL))), log: new(screen)}
	server.Forget()
	return l
}

func (l login) stored() *profiles.Profile {
	p, err := l.store.Load(l.t.Context(), "prod")
	must(l.t, err)
	return p
}

func (l login) open() *oauth.Transport {
	return newTransport(l.t, l.stored(), oauth.Options{Store: l.store, Log: slog.New(slog.NewTextHandler(l.log, nil))})
}

func (l login) edit(change func(*profiles.OAuth)) {
	must(l.t, l.store.Update(l.t.Context(), "prod", func(p *profiles.Profile) error { change(p.OAuth); return nil }))
}

// expireIn makes the stored token look an hour old, with the given time left.
func (l login) expireIn(left time.Duration) {
	l.edit(func(o *profiles.OAuth) { o.IssuedAt, o.Expiry = time.Now().Add(-time.Hour), time.Now().Add(left) })
}

func (l login) ping(transport *oauth.Transport) error { return ping(l.t.Context(), transport, l.URL) }

func (l login) wantTokenRequests(want int) {
	l.t.Helper()
	got := len(slices.DeleteFunc(l.Requests(), func(r kontextedtest.Request) bool { return !strings.HasSuffix(r.Path, "/token") }))
	if got != want || l.Reuses() != 0 {
		l.t.Errorf("%d token requests and %d reuses, want %d and 0", got, l.Reuses(), want)
	}
}

// breakStore keeps the profile from being written, even by root, until mend is called.
func (l login) breakStore() (mend func()) {
	files, _ := filepath.Glob(filepath.Join(l.store.Dir(), "profiles", "*.json"))
	must(l.t, os.MkdirAll(filepath.Join(files[0]+"~", "in the way"), 0o700))
	return func() { must(l.t, os.Rename(files[0]+"~", filepath.Join(l.t.TempDir(), "mended"))) }
}

// breakStoreAtRefresh is breakStore at the worst moment: when the next refresh token has been spent.
func (l login) breakStoreAtRefresh() (mend func()) {
	mends := make(chan func(), 1)
	l.OnRefresh(sync.OnceFunc(func() { mends <- l.breakStore() }))
	return func() { (<-mends)() }
}

func wantLoginError(t *testing.T, err error) {
	t.Helper()
	if _, ok := errors.AsType[*oauth.LoginError](err); !ok || !retry.IsUnsent(err) || !strings.HasSuffix(err.Error(), "kontexted-mcp login --alias prod") {
		t.Fatalf("got %v, want an unsent LoginError that names the command", err)
	}
}

func TestHerdSharesOneRefresh(t *testing.T) {
	for name, spoil := range map[string]func(login){
		"expired": func(l login) { l.expireIn(-time.Minute) },
		"refused": func(l login) { l.RevokeAccessTokens() },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLogin(t, kontextedtest.Options{})
			spoil(l)
			var calls errgroup.Group
			for _, transport := range []*oauth.Transport{l.open(), l.open(), l.open(), l.open()} {
				for range 8 {
					calls.Go(func() error { return l.ping(transport) })
				}
			}
			must(t, calls.Wait())
			must(t, l.ping(l.open()))
			l.wantTokenRequests(1)
		})
	}
}

func TestWhenATokenIsRenewed(t *testing.T) {
	for _, tt := range []struct {
		name    string
		options kontextedtest.Options
		left    time.Duration
		want    int
	}{
		{"not while it is fresh", kontextedtest.Options{}, 0, 0},
		{"not if it has no expiry", kontextedtest.Options{TokenLifetime: kontextedtest.Forever}, 0, 0},
		{"in its last minute", kontextedtest.Options{}, 50 * time.Second, 1},
		{"after a long sleep", kontextedtest.Options{}, -24 * time.Hour, 1},
		{"not if there is no refresh token", kontextedtest.Options{NoRefreshToken: true}, -time.Minute, 0},
	} {
		t.Run(tt.name, func(t *testing.T) {
			l := newLogin(t, tt.options)
			if tt.left != 0 {
				l.expireIn(tt.left)
			}
			transport := l.open()
			must(t, errors.Join(l.ping(transport), l.ping(transport)))
			clitest.Eventually(t, "the refresh", func() bool { return l.Refreshes() >= tt.want })
			l.wantTokenRequests(tt.want)
			if sent := len(l.Received("ping")); sent != 2 {
				t.Errorf("two pings took %d requests", sent)
			}
		})
	}
}

func TestTokenTakenOverMayItselfBeRefused(t *testing.T) {
	l := newLogin(t, kontextedtest.Options{})
	idle := l.open()
	must(t, l.open().Refresh(t.Context()))
	l.RevokeAccessTokens()
	must(t, l.ping(idle))
	l.wantTokenRequests(2)
}

func TestRefusalThatStandsGetsOneRefreshAndOneRetry(t *testing.T) {
	l := newLogin(t, kontextedtest.Options{})
	l.Intercept(func(w http.ResponseWriter, _ *http.Request, _ kontextedtest.Message, _ func(http.ResponseWriter)) {
		w.WriteHeader(http.StatusUnauthorized)
	})
	wantLoginError(t, l.ping(l.open()))
	l.wantTokenRequests(1)
	if sent := len(l.Received("ping")); sent != 2 {
		t.Errorf("the ping was sent %d times", sent)
	}
}

func TestTokenEndpointDown(t *testing.T) {
	l := newLogin(t, kontextedtest.Options{})
	l.expireIn(50 * time.Second)
	transport := l.open()
	l.SetTokenEndpointDown(true)
	must(t, l.ping(transport)) // the token still works

	l.RevokeAccessTokens()
	err := l.ping(transport)
	if wantError(t, err, "the login is kept"); !retry.IsUnsent(err) {
		t.Errorf("%v is not marked as unsent", err)
	}
	l.SetTokenEndpointDown(false)
	must(t, l.ping(transport))
}

func TestDeadLogin(t *testing.T) {
	for _, legacy := range []bool{false, true} {
		for _, form := range kontextedtest.DeadForms {
			t.Run(fmt.Sprintf("%s, legacy %t", form, legacy), func(t *testing.T) {
				l := newLogin(t, kontextedtest.Options{Legacy: legacy})
				transport := l.open()
				l.RevokeLogins(form)
				for range 3 {
					wantLoginError(t, l.ping(transport))
				}
				if got := len(l.Requests()) - len(l.Received("ping")); got != 1 {
					t.Errorf("%d requests to the issuer, want 1", got)
				}
				must(t, l.store.Save(t.Context(), signIn(t, newProfile(l.URL))))
				must(t, l.ping(transport))
			})
		}
	}
}

func TestNothingToRefreshWith(t *testing.T) {
	l := newLogin(t, kontextedtest.Options{NoRefreshToken: true})
	transport := l.open()
	if err := transport.Refresh(t.Context()); !errors.Is(err, oauth.ErrNoRefresh) {
		t.Errorf("Refresh: %v", err)
	}
	l.RevokeAccessTokens()
	wantLoginError(t, l.ping(transport))
	l.wantTokenRequests(0)
}

func TestRefreshOutlivesItsCaller(t *testing.T) {
	l := newLogin(t, kontextedtest.Options{})
	transport := l.open()
	ctx, cancel := context.WithCancel(t.Context())
	release := make(chan struct{})
	l.OnRefresh(func() { cancel(); <-release })
	l.RevokeAccessTokens()
	err := ping(ctx, transport, l.URL)
	time.AfterFunc(50*time.Millisecond, func() { close(release) })
	wantError(t, err, "canceled")
	transport.Close()
	must(t, l.ping(l.open()))
	l.wantTokenRequests(1)
}

func TestCloseAbandonsARefreshThatWasNotSent(t *testing.T) {
	l := newLogin(t, kontextedtest.Options{})
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	l.edit(func(o *profiles.OAuth) { o.TokenURL = "https://" + silent.Addr().String() })
	transport, outcome := l.open(), make(chan error)
	go func() { outcome <- transport.Refresh(t.Context()) }()
	conn, err := silent.Accept() // the TLS handshake never ends
	must(t, err)
	defer conn.Close()
	transport.Close()
	wantError(t, <-outcome, "canceled")
}

// A keyring may carry out a write long after it was given up.
func TestOwnLateWriteDoesNotReplaceANewerToken(t *testing.T) {
	l := newLogin(t, kontextedtest.Options{})
	transport := l.open()
	mend := l.breakStoreAtRefresh()
	must(t, transport.Refresh(t.Context()))
	late := transport.OAuth()
	must(t, transport.Refresh(t.Context()))
	l.edit(func(o *profiles.OAuth) { mend(); *o = *late })
	must(t, transport.Refresh(t.Context()))
	l.wantTokenRequests(3)
}

func TestUnwritableStore(t *testing.T) {
	l := newLogin(t, kontextedtest.Options{})
	first, second := l.open(), l.open()
	mend := l.breakStoreAtRefresh()
	for range 2 {
		l.RevokeAccessTokens()
		must(t, l.ping(first))
	}
	if !strings.Contains(l.log.String(), "could not save the new token") {
		t.Errorf("the log is %q", l.log)
	}

	// The second process holds a spent token, and has to wait rather than send it.
	brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	wantError(t, ping(brief, second, l.URL), "deadline")
	mend()
	must(t, l.ping(second))
	l.wantTokenRequests(2)
}

func TestCloseSavesOnceMore(t *testing.T) {
	l := newLogin(t, kontextedtest.Options{})
	transport := l.open()
	mend := l.breakStoreAtRefresh()
	must(t, transport.Refresh(t.Context()))
	mend()
	transport.Close()
	if l.stored().OAuth.RefreshToken != transport.OAuth().RefreshToken {
		t.Error("the store holds the spent token")
	}
}

func TestUnsavedTokenYieldsToANewLogin(t *testing.T) {
	l := newLogin(t, kontextedtest.Options{})
	transport := l.open()
	l.breakStoreAtRefresh()
	must(t, transport.Refresh(t.Context()))
	newer := signIn(t, newProfile(l.URL))
	must(t, l.store.Save(t.Context(), newer))
	transport.Close()
	if l.stored().OAuth.RefreshToken != newer.OAuth.RefreshToken {
		t.Error("the old login's token replaced the new login's")
	}
}

func TestProfileThatIsGoneOrReassigned(t *testing.T) {
	l := newLogin(t, kontextedtest.Options{})
	transport := l.open()
	l.RevokeAccessTokens()
	other := signIn(t, newProfile(l.URL))
	other.Workspace = "beta"
	must(t, l.store.Save(t.Context(), other))
	l.Forget()
	wantError(t, l.ping(transport), "another server or workspace")

	_, err := l.store.Remove(t.Context(), "prod")
	must(t, err)
	if err := l.ping(transport); !errors.Is(err, profiles.ErrNotFound) {
		t.Errorf("after logout: %v", err)
	}
	transport.Close()
	if entries, _ := l.store.List(); len(entries) > 0 {
		t.Errorf("the profile is back: %v", entries)
	}
	l.wantTokenRequests(0)
}

func TestImportedProfileFindsItsIssuer(t *testing.T) {
	for name, options := range map[string]kontextedtest.Options{"current": {}, "legacy": {Legacy: true}, "proxied": {Proxied: true}} {
		t.Run(name, func(t *testing.T) {
			l := newLogin(t, options)
			l.edit(func(o *profiles.OAuth) {
				*o = profiles.OAuth{ClientID: o.ClientID, AccessToken: o.AccessToken, RefreshToken: o.RefreshToken, Expiry: time.Unix(1, 0)}
			})
			must(t, l.ping(l.open()))
			if got := l.stored().OAuth.Issuer; got != l.Issuer() {
				t.Errorf("the stored issuer is %q, want %q", got, l.Issuer())
			}
		})
	}
	t.Run("only on the server's origin", func(t *testing.T) {
		s, issuer := newSite(t), newSite(t)
		s.resource()["authorization_servers"] = []string{issuer.URL}
		p := newProfile(s.endpoint)
		p.OAuth = &profiles.OAuth{ClientID: "c", AccessToken: "a", RefreshToken: "r"}
		wantLoginError(t, ping(t.Context(), newTransport(t, p, oauth.Options{}), s.endpoint))
		if len(issuer.seen("/token")) > 0 {
			t.Error("the refresh token went to another origin")
		}
	})
}

func TestEchoedSecretsAreHidden(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusBadGateway} {
		s := newSite(t)
		s.require("client_secret_post")
		p := signIn(t, newProfile(s.endpoint))
		transport := newTransport(t, p, oauth.Options{})
		must(t, transport.Refresh(t.Context()))
		s.overrides["/token"] = func(w http.ResponseWriter, r *http.Request) {
			answer(w, status, object{"error": "invalid_grant", "error_description": r.Form.Encode()})
		}
		err := transport.Refresh(t.Context())
		wantError(t, err, "[redacted]")
		if strings.Contains(err.Error(), transport.OAuth().RefreshToken) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("a secret is in %v", err)
		}
		for _, secret := range []string{p.OAuth.AccessToken, transport.OAuth().AccessToken, transport.OAuth().RefreshToken, clientSecret} {
			if !slices.Contains(transport.Secrets(), secret) {
				t.Errorf("Secrets lacks %s", secret)
			}
		}
	}
}
