package oauth

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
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
func Retire(ctx context.Context, store *profiles.Store, old, next *profiles.Profile) error {
	if old == nil || old.OAuth == nil || old.OAuth.RefreshToken == "" {
		return nil
	}
	if old.OAuth.TokenURL == "" {
		return nil // imported and never refreshed, so the program that it came from still uses it
	}
	ctx = context.WithoutCancel(ctx)
	if mayEndAnother(old, append(neighbours(ctx, store, old), next)) {
		return nil
	}
	time.Sleep(handoverPause)
	err := Revoke(ctx, old)
	if refused, ok := errors.AsType[*grantError](err); ok && refused.code != "unsupported_token_type" || rest.Status(err) == http.StatusBadRequest {
		return nil // the usual reason for a new login is that the old one is dead
	}
	return err
}

// Abandon revokes a sign-in that will not be stored, unless that could end a stored login too.
func Abandon(ctx context.Context, store *profiles.Store, p *profiles.Profile) {
	if ctx = context.WithoutCancel(ctx); !mayEndAnother(p, neighbours(ctx, store, p)) {
		_ = Revoke(ctx, p) // the token expires in any case
	}
}

// mayEndAnother reports whether revoking p's token could end one of others, or a login that we
// cannot see. An issuer may revoke all that a client holds for the user, and some answer
// every registration with the same client.
func mayEndAnother(p *profiles.Profile, others []*profiles.Profile) bool {
	own := p.OAuth
	return p.SignIn.ClientID != "" || p.SignIn.ClientMetadataURL != "" || slices.ContainsFunc(others, func(other *profiles.Profile) bool {
		theirs := cmp.Or(other.OAuth, &profiles.OAuth{AccessToken: other.Connection.Token})
		return own.ClientID == theirs.ClientID || own.AccessToken == theirs.AccessToken || own.RefreshToken != "" && own.RefreshToken == theirs.RefreshToken
	})
}

// neighbours returns the stored profiles for p's origin. It asks no keyring that the login has not needed.
func neighbours(ctx context.Context, store *profiles.Store, p *profiles.Profile) (found []*profiles.Profile) {
	origin := func(address string) string {
		u, err := url.Parse(address)
		if err != nil {
			return ""
		}
		return Origin(u)
	}
	entries, _ := store.List() // a profile that cannot be read is no reason to leave a token alive
	entries = slices.DeleteFunc(entries, func(e profiles.Entry) bool {
		return origin(e.ServerURL) != origin(p.ServerURL) || e.Store == profiles.InKeyring && p.Store != profiles.InKeyring && e.Alias != p.Alias
	})
	for _, loaded := range store.LoadAll(ctx, entries) {
		if loaded.Err == nil {
			found = append(found, loaded.Profile)
		}
	}
	return found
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
