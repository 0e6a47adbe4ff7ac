package oauth_test

import (
	"errors"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// These tests are about the ways in which a living login could be lost, or taken for dead.

func wantLoginKept(t *testing.T, err error) {
	t.Helper()
	if wantError(t, err, "the login is kept"); errors.As(err, new(*oauth.LoginError)) || !retry.IsUnsent(err) {
		t.Errorf("%v should be unsent, and no demand for a login", err)
	}
}

func TestARefreshTokenIsNotSpentWhileTheStoreCannotBeWritten(t *testing.T) {
	l := newLogin(t, kontextedtest.Options{})
	l.expireIn(50 * time.Second)
	mend, transport := l.breakStore(), l.open()
	must(t, l.ping(transport)) // the token is due, but still works
	l.RevokeAccessTokens()
	wantLoginKept(t, l.ping(transport))
	transport.Close()
	l.wantTokenRequests(0)
	mend()
	must(t, l.ping(l.open()))
	l.wantTokenRequests(1)
}

func TestClientCredentialsNeedNoWritableStore(t *testing.T) {
	s := newSite(t)
	s.require("client_secret_post")
	p := newProfile(s.endpoint)
	p.SignIn.Grant, p.SignIn.ClientID, p.SignIn.ClientSecret = profiles.GrantClientCredentials, "mine", clientSecret
	l := login{t: t, store: storeWith(t, signIn(t, p)), log: new(screen)}
	l.breakStore()
	for _, transport := range []*oauth.Transport{l.open(), l.open()} {
		s.revokeAccessTokens()
		must(t, ping(t.Context(), transport, s.endpoint))
	}
}

func TestAnUnsavedTokenOutlastsANewLoginWithTheOldTokens(t *testing.T) {
	l := newLogin(t, kontextedtest.Options{})
	transport := l.open()
	l.breakStoreAtRefresh()
	must(t, transport.Refresh(t.Context()))
	must(t, l.store.Save(t.Context(), l.stored())) // as a change of its rules does
	transport.Close()
	want.Equal(t, "the stored token", l.stored().OAuth.RefreshToken, transport.OAuth().RefreshToken)
	must(t, l.open().Refresh(t.Context()))
	l.wantTokenRequests(2)
}

// A route without a challenge, as Kontexted's sync routes are.
func TestABare401IsToldFromAnIssuerOutOfReach(t *testing.T) {
	s, issuer := withIssuer(t)
	s.list(issuer.URL)
	transport := newTransport(t, signIn(t, newProfile(s.endpoint)), oauth.Options{})
	s.overrides["/api/sync/status"] = always(http.StatusUnauthorized, nil)
	wantLoginError(t, ping(t.Context(), transport, s.URL+"/api/sync/status"))
	want.Equal(t, "an exchange and one refresh", len(issuer.seen("/token")), 2)
	issuer.Close()
	wantLoginKept(t, ping(t.Context(), transport, s.URL+"/api/sync/status"))
}

func TestATokenThatExpiresWhileACallWaitsIsNoDeadLogin(t *testing.T) {
	for _, lateArrivals := range []int32{3, 100} {
		s := newSite(t)
		s.editTokens(func(_ url.Values, tokens object) { tokens["expires_in"] = 1 })
		transport := newTransport(t, signIn(t, newProfile(s.endpoint)), oauth.Options{})
		var arrivals atomic.Int32
		s.overrides["/mcp"] = func(w http.ResponseWriter, _ *http.Request) {
			if arrivals.Add(1) <= lateArrivals {
				w.WriteHeader(http.StatusUnauthorized)
			}
		}
		if err := ping(t.Context(), transport, s.endpoint); lateArrivals == 3 {
			must(t, err)
		} else {
			wantLoginKept(t, err)
		}
	}
}

// Some issuers end an access token when its successor is issued.
func TestATokenThatAnotherProcessReplacesIsNoDeadLogin(t *testing.T) {
	l := newLogin(t, kontextedtest.Options{})
	other := l.open()
	var arrivals atomic.Int32
	l.Intercept(func(w http.ResponseWriter, _ *http.Request, _ kontextedtest.Message, next func(http.ResponseWriter)) {
		if arrivals.Add(1) == 2 { // with the token that was issued for this very request
			l.RevokeAccessTokens()
			_ = other.Refresh(t.Context()) // if it fails, so does the ping
		}
		next(w)
	})
	l.RevokeAccessTokens()
	must(t, l.ping(l.open()))
	l.wantTokenRequests(2)
}

func TestANewAPIKeyAfterTheOldOneWasRefused(t *testing.T) {
	t.Parallel()
	for name, hasOAuth := range map[string]bool{"keys only": false, "keys and OAuth": true} {
		t.Run(name, func(t *testing.T) {
			s, user := newSite(t), clitest.NewUser(t)
			if !hasOAuth {
				clear(s.documents)
				s.overrides["/register"] = http.NotFound
			}
			s.acceptKey("first")
			user.MustRun(s.login("--header", "X-Api-Key: first")...)
			proxy := user.Connect("--alias", "site")
			s.acceptKey("second")
			wantFailedCall(t, proxy.Call("read", nil), "--header-env X-Api-Key=VARIABLE", "login --alias site")
			user.Setenv("KEY", "second")
			user.MustRun("login", "--alias", "site", "--header-env", "X-Api-Key=KEY")
			clitest.Eventually(t, "a working call", func() bool { return !proxy.Call("read", nil).Failed() })

			if !hasOAuth { // a key that was suspended for a while
				s.acceptKey("")
				wantFailedCall(t, proxy.Call("read", nil), "Unauthorized")
				s.acceptKey("second")
				user.MustRun("login", "--alias", "site")
			}
			want.Equal(t, "sign-ins", len(user.BrowserOpens()), 0)
		})
	}
}

func TestANewLoginRevokesTheOneThatItReplaces(t *testing.T) {
	t.Parallel()
	server, user := loggedIn(t, kontextedtest.Options{})
	proxies := connect(user, 2)
	server.RevokeAccessTokens()
	stampede(t, proxies) // so the token to revoke is not the one that login stored
	want.Lacks(t, user.MustRun("login", "--alias", "alpha").Stderr, "Warning")
	want.Equal(t, "logins", server.LiveRefreshTokens(), 1)
	server.RevokeAccessTokens()
	stampede(t, proxies)
	want.Equal(t, "reuses", server.Reuses(), 0)

	server.RevokeLogins(kontextedtest.Revoked)
	want.Lacks(t, user.Login(server).Stderr, "Warning")

	server.Stop()
	want.Contains(t, user.Login(kontextedtest.New(t, kontextedtest.Options{}), "--alias", "alpha").Stderr, "the earlier login was not revoked")
}

func TestWhichTokensOutliveANewLogin(t *testing.T) {
	for name, tt := range map[string]struct {
		change  func(old, next *profiles.Profile)
		revoked int
	}{
		"not that of another registration":    {func(_, _ *profiles.Profile) {}, 1},
		"nor one that a ready token replaces": {func(_, next *profiles.Profile) { next.OAuth, next.Connection.Token = nil, "ready" }, 1},
		"a named client's":                    {func(old, _ *profiles.Profile) { old.SignIn.ClientID = "mine" }, 0},
		"the same client's":                   {func(old, next *profiles.Profile) { next.OAuth.ClientID = old.OAuth.ClientID }, 0},
		"one that did not change":             {func(old, next *profiles.Profile) { next.OAuth.RefreshToken = old.OAuth.RefreshToken }, 0},
		"one that another program has too":    {func(old, _ *profiles.Profile) { old.OAuth.TokenURL = "" }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			old, next := signIn(t, newProfile(s.endpoint)), signIn(t, newProfile(s.endpoint))
			tt.change(old, next)
			must(t, oauth.Retire(t.Context(), storeWith(t, next), old, next))
			want.Equal(t, "revocations", len(s.seen("/revoke")), tt.revoked)
		})
	}
}

// The issuer gives everyone one client, as a registration facade does, so any revocation may end them all.
func TestALoginIsNotEndedWithAnotherOfItsClient(t *testing.T) {
	t.Parallel()
	s, user := newSite(t), clitest.NewUser(t)
	var broken atomic.Bool
	s.overrides["/register"] = always(http.StatusCreated, object{"client_id": "shared"})
	s.overrides["/mcp"] = func(w http.ResponseWriter, r *http.Request) {
		if broken.Load() && r.Header.Get("Authorization") != "" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		s.serveTools(w, r)
	}
	s.access["ready-token"] = "read"
	second := []string{"login", "--url", s.endpoint, "--alias", "second", "--callback-port", "0"}
	user.MustRun(s.login()...)

	broken.Store(true)
	wantFailure(t, user.Run("login", "--alias", "site"), "Nothing was stored")
	wantFailure(t, user.Run(second...), "Nothing was stored")
	broken.Store(false)
	user.MustRun(second...)
	want.Equal(t, "exit code", user.RunWithStdin("ready-token", "login", "--alias", "second", "--with-token").Code, 0)
	want.Equal(t, "sign-ins and revocations", []int{len(s.seen("/token")), len(s.seen("/revoke"))}, []int{4, 0})
}

func TestAnIssuerThatCannotRevokeIsReported(t *testing.T) {
	t.Parallel()
	s, user := newSite(t), clitest.NewUser(t)
	s.overrides["/revoke"] = always(http.StatusBadRequest, object{"error": "unsupported_token_type"})
	user.MustRun(s.login()...)
	want.Contains(t, user.MustRun("login", "--alias", "site").Stderr, "the earlier login was not revoked")
}

func TestAStepUpRevokesTheNarrowerLogin(t *testing.T) {
	t.Parallel()
	s, user := newSite(t), clitest.NewUser(t)
	user.MustRun(s.login()...)
	user.Connect("--alias", "site", "--interactive").MustCall("write", nil)
	want.Equal(t, "revocations", len(s.seen("/revoke")), 1)
	s.revokeAccessTokens()
	user.MustRun("call", "--alias", "site", "write")
}
