package oauth

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/profiles"
)

const (
	revokeTimeout = 4 * time.Second
	// handoverPause outlasts the time for which a running proxy trusts what it knows of the
	// store: 100 ms in the oldest that may still be running.
	handoverPause = 300 * time.Millisecond
)

// Retire revokes the refresh token of old, a login that next has just replaced in the
// store, once running proxies can have moved. It leaves alone a token whose end could be
// the end of another login too.
func Retire(ctx context.Context, old, next *profiles.Profile) error {
	if old == nil || old.OAuth == nil || old.OAuth.RefreshToken == "" {
		return nil
	}
	was, now := old.OAuth, cmp.Or(next.OAuth, &profiles.OAuth{AccessToken: next.Connection.Token})
	switch {
	case namesClient(old.SignIn), was.ClientID == now.ClientID && was.Issuer == now.Issuer:
		return nil // an issuer may revoke all that a client holds for the user
	case was.RefreshToken == now.RefreshToken || was.AccessToken == now.AccessToken:
		return nil
	case was.TokenURL == "":
		return nil // imported and never refreshed, so the program that it came from still uses it
	}
	ctx = context.WithoutCancel(ctx)
	time.Sleep(handoverPause)
	err := Revoke(ctx, old)
	if _, refused := errors.AsType[*grantError](err); refused || rest.Status(err) == http.StatusBadRequest {
		return nil // the usual reason for a new login is that the old one is dead
	}
	return err
}

// Abandon revokes a sign-in that will not be stored. Not so for a client that the
// user named: its issuer may take that as the end of their other logins too.
func Abandon(ctx context.Context, p *profiles.Profile) {
	if !namesClient(p.SignIn) {
		_ = Revoke(context.WithoutCancel(ctx), p) // the token expires in any case
	}
}

func namesClient(choice profiles.SignIn) bool {
	return choice.ClientID != "" || choice.ClientMetadataURL != ""
}

// Revoke asks p's issuer to end the login (RFC 7009), and gives up after a few
// seconds. It does nothing if there is no token, or the issuer has no such endpoint.
func Revoke(ctx context.Context, p *profiles.Profile) error {
	if p.OAuth == nil || p.OAuth.RefreshToken == "" && p.OAuth.AccessToken == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, revokeTimeout)
	defer cancel()
	n, err := newNetwork(p)
	if err != nil {
		return err
	}
	c, err := n.clientOf(ctx, p)
	if err != nil || c.RevocationURL == "" {
		return err
	}
	form := url.Values{"token": {c.RefreshToken}, "token_type_hint": {"refresh_token"}}
	if c.RefreshToken == "" {
		form = url.Values{"token": {c.AccessToken}, "token_type_hint": {"access_token"}}
	}
	_, err = c.post(ctx, "revoking the token", c.RevocationURL, form)
	return err
}
