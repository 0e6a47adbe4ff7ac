package login

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/guard"
	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/proxy"
	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted"
)

// maxSignIns bounds how often one login sends the user to the browser.
const maxSignIns = 3

// proveServer gets a remote profile to the point where its server lists tools.
func (l *Login) proveServer(ctx context.Context) (err error) {
	p := l.Profile
	l.flow = oauth.Flow{Prompt: l.Prompt, Limit: maxSignIns}
	// A proxy may have met a demand for a sign-in that the proof will not. A new key is the user's answer to it.
	var wanted *oauth.LoginError
	l.WantsSignIn = l.WantsSignIn || p.OAuth != nil || p.SignIn.Grant != ""
	if challenge, met := l.Options.Challenge(p); l.WantsSignIn || met && !l.NewCredential {
		wanted = &oauth.LoginError{Alias: p.Alias, Challenge: challenge}
	}
	if l.Endpoints == nil {
		if l.Endpoints, _, err = ParseAddress(p.ServerURL, p.Connection.AllowHTTP); err != nil {
			return err
		} else if !kontexted.IsLegacyEndpoint(p.ServerURL) {
			l.Endpoints = []string{p.ServerURL}
		}
	}
	err = l.find(ctx, func(ctx context.Context) error { return l.enter(ctx, wanted) })
	if errors.Is(err, proxy.ErrWorkspace) && l.Prompt.Terminal {
		return l.askForWorkspace(ctx, err, wanted)
	}
	return err
}

// askForWorkspace lets the user correct a slug that the server refused, and keeps the sign-in.
func (l *Login) askForWorkspace(ctx context.Context, err error, wanted *oauth.LoginError) error {
	p := l.Profile
	l.Prompt.Pending("kontexted-mcp has your sign-in, but cannot open the workspace that it was given.\n" +
		"Go back to the terminal, which asks for it again. You can paste the workspace's address from the web app there.")
	for errors.Is(err, proxy.ErrWorkspace) {
		typed, askErr := l.Prompt.Ask(ctx, fmt.Sprintf("kontexted-mcp: %v\nThe workspace's slug or web address (Enter gives up):", err))
		slug := kontexted.Slug(typed)
		if slug == "" {
			return cmp.Or(askErr, err)
		}
		if _, pinned := p.Rules.Pins[guard.WorkspaceArgument]; pinned {
			p.Rules.Pins[guard.WorkspaceArgument] = slug
		}
		if p.Workspace != "" {
			p.Workspace = slug
		}
		err = l.enter(ctx, wanted)
	}
	if err == nil && !l.named {
		p.Alias, p.Store = "", ""
		_, err = l.Prepare(ctx, l.want)
	}
	return err
}

// find sets the profile's address to each endpoint in turn, until try meets an MCP server.
func (l *Login) find(ctx context.Context, try func(context.Context) error) error {
	var failures []error
	var tried []string
	for queue := l.Endpoints; len(queue) > 0; {
		l.Profile.ServerURL, queue = queue[0], queue[1:]
		err := try(ctx)
		switch {
		case errors.Is(err, http.ErrSchemeMismatch) || errors.As(err, new(tls.RecordHeaderError)):
			return hint.With(err, "if the server has no https, start --url with http://")
		case errors.As(err, new(x509.UnknownAuthorityError)) && !errors.As(err, new(*oauth.FlagError)):
			return oauth.WithFlags(errors.New(hint.Cause(err)), "if the certificate comes from a private authority", "--ca-file", "FILE")
		case !errors.Is(err, proxy.ErrNoEndpoint):
			return err
		}
		if moved, ok := slashRedirect(l.Profile.ServerURL, err); ok && !slices.Contains(tried, DisplayURL(moved)) {
			queue = append([]string{moved}, queue...)
		}
		failures, tried = append(failures, err), append(tried, DisplayURL(l.Profile.ServerURL))
	}
	if i := slices.IndexFunc(failures, turnsAway); i >= 0 {
		return fmt.Errorf("%s cannot be used: %w", tried[i], failures[i])
	}
	return hint.With(fmt.Errorf("no MCP server answers at %s: %w", strings.Join(tried, " or "), failures[0]), "check --url")
}

// slashRedirect returns endpoint with its final slash added or dropped, if err is a redirect to
// there. The transport follows only the redirects that keep a request's method, which a 301 does not.
func slashRedirect(endpoint string, err error) (string, bool) {
	status, ok := errors.AsType[*rest.StatusError](err)
	from, parseErr := url.Parse(endpoint)
	if !ok || parseErr != nil || status.Status/100 != 3 {
		return "", false
	}
	to, parseErr := from.Parse(status.Header.Get("Location"))
	if parseErr != nil || network.Origin(to) != network.Origin(from) || to.Path != from.Path+"/" && to.Path+"/" != from.Path {
		return "", false
	}
	from.Path, from.RawPath = to.Path, to.RawPath
	return from.String(), true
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
		switch failure := l.flow.Answer(ctx, p, refusal); {
		case errors.Is(failure, oauth.ErrNoOAuth) && err == nil && !l.WantsSignIn:
			return nil // what the proxy met was about a key, and the key works now
		case failure != nil:
			return failure
		}
	}
}
