package login

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/guard"
	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/proxy"
	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// maxSignIns bounds how often one login sends the user to the browser.
const maxSignIns = 3

// proveServer gets a remote profile to the point where its server lists tools.
func (l *Login) proveServer(ctx context.Context) (err error) {
	p := l.Profile
	l.flow = oauth.Flow{Prompt: l.Prompt, Limit: maxSignIns}
	var wanted *oauth.LoginError
	if challenge, met := l.Options.Challenge(p); met || l.WantsSignIn || p.OAuth != nil || p.SignIn.Grant != "" {
		wanted = &oauth.LoginError{Alias: p.Alias, Challenge: challenge}
	}
	if l.Endpoints == nil {
		if l.Endpoints, _, err = ParseAddress(p.ServerURL, p.Connection.AllowHTTP); err != nil {
			return err
		} else if !kontexted.IsLegacyEndpoint(p.ServerURL) {
			l.Endpoints = []string{p.ServerURL}
		}
	}
	return l.find(ctx, func(ctx context.Context) error { return l.enter(ctx, wanted) })
}

// find sets the profile's address to each endpoint in turn, until try meets an MCP server.
func (l *Login) find(ctx context.Context, try func(context.Context) error) error {
	var failures []error
	var tried []string
	for _, l.Profile.ServerURL = range l.Endpoints {
		err := try(ctx)
		if errors.As(err, new(tls.RecordHeaderError)) {
			return hint.With(err, "if the server has no https, start --url with http://")
		} else if !errors.Is(err, proxy.ErrNoEndpoint) {
			return err
		}
		failures, tried = append(failures, err), append(tried, DisplayURL(l.Profile.ServerURL))
	}
	if i := slices.IndexFunc(failures, turnsAway); i >= 0 {
		return fmt.Errorf("%s cannot be used: %w", tried[i], failures[i])
	}
	return hint.With(fmt.Errorf("no MCP server answers at %s: %w", strings.Join(tried, " or "), failures[0]), "check --url")
}

// turnsAway reports whether err is from an endpoint that may well be the right one,
// and so says more than the 404 of the others.
func turnsAway(err error) bool {
	return !retry.IsUnsent(err) && (rest.Status(err) == http.StatusForbidden || rest.Status(err) == http.StatusInternalServerError)
}

// enter proves the profile, and signs in whenever the server refuses it. If wanted
// is not nil, it stands for a refusal that the proof may not meet.
func (l *Login) enter(ctx context.Context, wanted *oauth.LoginError) error {
	p := l.Profile
	for {
		err := l.prove(ctx)
		refusal, refused := errors.AsType[*oauth.LoginError](err)
		if p.Connection.Token != "" || p.Connection.Headers["Authorization"] != "" {
			if refused && l.NewCredential {
				return fmt.Errorf("the server does not accept the token that was given (%s)", hint.Cause(err))
			}
			return err
		}
		if wanted != nil && !l.flow.SignedIn() && (err == nil || refused && wanted.Widens()) {
			refusal = wanted
		} else if !refused {
			return err
		}
		if err := l.flow.Answer(ctx, p, refusal); err != nil {
			return err
		}
	}
}

// prove lists the server's tools, and makes a call in the profile's workspace.
func (l *Login) prove(ctx context.Context) (err error) {
	p := l.Profile
	// The user's tool rules could withhold the very tool that proves the workspace.
	trial := *p
	trial.Workspace, trial.Rules, trial.AuditLog = proxy.Rules(p).Pins[guard.WorkspaceArgument], profiles.Rules{}, ""
	if !l.flow.SignedIn() {
		trial.OAuth = nil // an earlier login's tokens belong to its running proxies
	}
	if l.proof, err = proxy.Open(&trial, l.Options); err != nil {
		return err
	}
	if l.Verdicts, err = l.proof.Review(ctx); err == nil {
		_, err = l.proof.ProveWorkspace(ctx, l.Verdicts)
	}
	backend, _ := l.proof.Backend() // Open has made it
	l.Headline = "Connected to " + DisplayURL(p.ServerURL)
	if l.proof.Close(); l.flow.SignedIn() {
		p.OAuth = backend.Credentials.OAuth() // it may have been refreshed already
		l.Headline = "Signed in to " + DisplayURL(p.ServerURL)
	}
	if backend.Server.UsesSSE() {
		l.Headline += " (the old HTTP+SSE transport)"
	}
	return err
}
