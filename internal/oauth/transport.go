package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// Options say what a Transport may do to stay signed in.
type Options struct {
	Store       *profiles.Store // nil keeps the tokens in memory only
	Log         *slog.Logger    // never nil
	Interactive *Prompt         // if not nil, the Transport may start a sign-in itself
}

// A Transport sends a profile's requests with its credentials, and keeps those fresh.
// It is safe for concurrent use.
type Transport struct {
	network *access
	keeper  *keeper
	signer  *signer // nil unless interactive
}

// NewTransport returns the transport for a copy of p. It contacts nobody.
func NewTransport(p *profiles.Profile, o Options) (*Transport, error) {
	n, err := newNetwork(p)
	if err != nil {
		return nil, err
	}
	t := &Transport{network: n, keeper: newKeeper(p, n, o)}
	if o.Interactive != nil {
		t.signer = &signer{keeper: t.keeper, prompt: o.Interactive}
	}
	return t, nil
}

// RoundTrip adds credentials to a request for the profile's origin, and to no other.
// If the server refuses them, it renews them and tries again; a refusal that stands
// is a *LoginError, which a refresh that cannot reach the issuer never is. Errors
// that do not come from the request itself are marked retry.Unsent.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !t.network.isServer(req.URL) {
		return t.network.base.RoundTrip(req)
	}
	ctx := req.Context()
	creds, err := t.keeper.usable(ctx)
	if err != nil {
		closeBody(req)
		return nil, unsent(ctx, err)
	}
	var tried remedies
	for body := req.Body; ; {
		if err := retry.CheckPrecondition(ctx); err != nil { // it may have lapsed during a refresh or a sign-in
			closeBody(&http.Request{Body: body})
			return nil, retry.Unsent(err)
		}
		out := t.network.withHeaders(req, creds.authorization)
		out.Body = body
		resp, err := t.network.base.RoundTrip(out)
		if err != nil {
			return nil, err
		}
		challenge, refused := refusal(resp)
		if !refused {
			if tried.signedIn {
				t.signer.helped.Store(true)
			}
			return resp, nil
		}
		resp.Body.Close()
		t.keeper.log.Debug("the server refused the credentials", "status", resp.StatusCode)

		next, err := t.replace(ctx, creds, challenge, &tried)
		if err != nil && tried.replacements <= 2*maxReplacements {
			next, err = t.signIn(ctx, creds, err)
			tried.signedIn = true
		}
		if creds, tried.issued = next.credentials, tried.issued || next.issued; err == nil {
			body, err = bodyAgain(req)
		}
		if err != nil {
			return nil, unsent(ctx, err)
		}
	}
}

// unsent is the error of a request that got no credentials. A lapsed precondition comes first:
// a new login ends every wait of the old one, and the caller can go on with the new.
func unsent(ctx context.Context, err error) error {
	return retry.Unsent(cmp.Or(retry.CheckPrecondition(ctx), err))
}

const maxReplacements = 4

// remedies records what has been tried for one request.
type remedies struct {
	replacements int
	issued       bool // a token was issued for this very request
	signedIn     bool
}

var errShortLived = hint.With(errors.New("each new token expired before the server saw it"), "the login is kept, so try again")

// replace finds credentials to stand in for refused ones. A request gets one refresh,
// and a token that is refused after that means a dead login. Not so if it expired while
// the request waited, or if another call or process has replaced it meanwhile.
func (t *Transport) replace(ctx context.Context, refused *credentials, c Challenge, tried *remedies) (renewal, error) {
	verdict := newLoginError(refused.profile, c, reasonFor(refused, c))
	aged := c.Error != insufficientScope && refused.mayHaveExpired()
	if tried.replacements++; tried.replacements > maxReplacements {
		if aged {
			return renewal{}, errShortLived
		}
		return renewal{}, verdict
	}
	renew := t.keeper.renew
	if verdict.Widens() || tried.issued && !aged { // no refresh adds a scope
		renew = t.keeper.reread
	}
	next, err := renew(ctx, refused)
	if dead, ok := errors.AsType[*LoginError](err); ok {
		return renewal{}, newLoginError(refused.profile, c, dead.reason)
	}
	if errors.Is(err, ErrNoRefresh) || err == nil && next.credentials == refused {
		return renewal{}, verdict
	}
	return next, err
}

func reasonFor(refused *credentials, c Challenge) string {
	headers := slices.Sorted(maps.Keys(refused.profile.Connection.Headers))
	switch {
	case c.Error == insufficientScope:
		return sanitize.OneLine("the login lacks a scope that the server asks for (insufficient_scope "+strings.Join(c.Scopes, " "), 300) + ")"
	case refused.authorization == "" && c.ResourceMetadata == "" && len(headers) > 0 && !slices.Contains(headers, "Authorization"):
		return fmt.Sprintf("the server asks for a sign-in or another key (to give a new key, add --header-env %s=VARIABLE)", strings.Join(headers, "=VARIABLE --header-env "))
	case refused.authorization == "":
		return "the server asks for a sign-in"
	case c.DPoP:
		return "the server demands DPoP (tokens that are bound to a key), which kontexted-mcp does not support"
	}
	return "the server does not accept the token"
}

func bodyAgain(req *http.Request) (io.ReadCloser, error) {
	switch {
	case req.Body == nil || req.Body == http.NoBody:
		return req.Body, nil
	case req.GetBody == nil:
		return nil, hint.With(errors.New("the token had to be renewed"), "send the request again")
	}
	return req.GetBody()
}

// Secrets returns what must be kept out of any text that came from the server.
func (t *Transport) Secrets() []string {
	return slices.Concat(t.keeper.current.Load().secrets, t.network.secrets)
}

// OAuth returns a copy of the latest tokens, or nil if there has been no sign-in.
func (t *Transport) OAuth() *profiles.OAuth {
	return t.keeper.current.Load().clone().OAuth
}

// Refresh renews the tokens now, whether or not they are due.
// It returns ErrNoRefresh if there is nothing to renew them with.
func (t *Transport) Refresh(ctx context.Context) error {
	next, err := t.keeper.renew(ctx, t.keeper.current.Load())
	if err == nil && !next.issued { // the store had newer ones, which proves nothing
		_, err = t.keeper.renew(ctx, next.credentials)
	}
	return err
}

// StopRenewing lets no further refresh begin, and abandons a sign-in that is
// waiting for the user. Requests are still sent while the token lasts.
func (t *Transport) StopRenewing() { t.keeper.stop() }

// Close is StopRenewing, and waits until a refresh that has begun is finished and saved.
func (t *Transport) Close() {
	t.keeper.close()
	t.network.base.CloseIdleConnections()
}
