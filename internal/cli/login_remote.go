package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/guard"
	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/proxy"
	"github.com/kontexted/kontexted-mcp/internal/remote"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// remote logs in to the MCP server that --url means, or else to the profile's own.
func (l *login) remote() (err error) {
	c, p := l.c, l.profile
	if err := cmp.Or(applyConnection(c, p), applySignIn(c, p)); err != nil {
		return err
	}
	if c.IsSet("interactive") {
		p.Interactive = c.Bool("interactive")
	}
	s := &signIn{login: l, wanted: asksForOAuth(c) || p.OAuth != nil || p.SignIn.Grant != ""}
	var endpoints []string
	if c.IsSet("url") {
		if endpoints, err = applyAddress(c, p); err != nil {
			return err
		}
		if err := l.defaultAlias(endpoints[0]); err != nil {
			return err
		}
	} else {
		if endpoints, err = storedEndpoints(p); err != nil {
			return err
		}
		if challenge, met := l.options.Challenge(p); met {
			s.challenge, s.wanted = challenge, true
		}
	}
	if err := l.prepare(); err != nil {
		return err
	}
	if c.Bool("with-token") {
		token, err := l.readSecret(c.Context, "token")
		if err != nil {
			return err
		}
		p.Connection.Token, p.OAuth = bareToken(token), nil
	} else if asksForOAuth(c) {
		p.Connection.Token = ""
	}
	s.prompt = &oauth.Prompt{In: l.stdin, Out: l.stderr, Browser: os.Getenv("BROWSER"), NoBrowser: c.Bool("no-browser"), Timeout: c.Duration("timeout")}

	proof, err := s.find(endpoints)
	if err == nil {
		err = l.finish(proof.headline(p), proof.verdicts)
	}
	if err != nil {
		s.abandon()
		if errors.Is(err, context.Canceled) || c.Err() != nil {
			err = errors.New("interrupted")
		}
		// Not wrapped: "a login is needed" is no exit code for login.
		return fmt.Errorf("%s\nNothing was stored.", err.Error()) //nolint:revive,staticcheck // the last line that the user reads
	}
	if err := proof.chain.Remember(p); err != nil {
		l.warnf("the tool list could not be cached: %v", err)
	}
	return nil
}

// storedEndpoints returns where a profile's server may be now: an upgrade of
// Kontexted moves /api/mcp to /mcp.
func storedEndpoints(p *profiles.Profile) ([]string, error) {
	endpoints, _, err := parseAddress(p.ServerURL, p.Connection.AllowHTTP)
	if path, _, _ := strings.Cut(p.ServerURL, "?"); err != nil || !strings.HasSuffix(path, "/api/mcp") {
		return []string{p.ServerURL}, err
	}
	return endpoints, nil
}

// defaultAlias names a profile after its workspace, unless that would replace
// another server's.
func (l *login) defaultAlias(endpoint string) error {
	p := l.profile
	if p.Alias != "" {
		return nil
	}
	if p.Alias = p.Workspace; p.Alias == "" {
		return usagef("login needs --alias NAME to store the profile under, unless --workspace gives a slug to name it after")
	} else if profiles.CheckAlias(p.Alias) != nil {
		return usagef("--workspace takes a slug, which is in the web app's address after /workspaces/; if %q is one, add --alias NAME", p.Workspace)
	}
	entry, err := l.options.Store.Choose(p.Alias, "")
	if errors.Is(err, profiles.ErrNotFound) {
		return nil
	}
	if err == nil && (serverOf(entry.ServerURL) != serverOf(endpoint) || entry.Workspace != p.Workspace) {
		return usagef("the profile %q is for %s; name this one with --alias NAME, or replace that one with --alias %[1]s",
			p.Alias, strings.TrimSpace(cmp.Or(entry.ServerURL, entry.Kind)+" "+entry.Workspace))
	}
	return err
}

// serverOf reduces an endpoint to what tells one server from another.
func serverOf(endpoint string) string {
	u, err := url.Parse(endpoint)
	if err != nil {
		return ""
	}
	if host := u.Hostname(); host == "127.0.0.1" || host == "::1" {
		u.Host = strings.TrimSuffix("localhost:"+u.Port(), ":")
	}
	return network.Origin(u) + strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), "/api/mcp"), "/mcp")
}

// maxSignIns bounds how often one login sends the user to the browser.
const maxSignIns = 3

// A signIn gets a remote profile to the point where its server lists tools.
type signIn struct {
	*login
	prompt    *oauth.Prompt
	wanted    bool            // even if the server does not ask during the proof
	challenge oauth.Challenge // for that case
	done      int
}

func (s *signIn) find(endpoints []string) (*proof, error) {
	var failures []error
	var tried []string
	for _, s.profile.ServerURL = range endpoints {
		proof, err := s.enter()
		if errors.As(err, new(tls.RecordHeaderError)) {
			return nil, fmt.Errorf("%w; if the server has no https, start --url with http://", err)
		} else if !errors.Is(err, proxy.ErrNoEndpoint) {
			return proof, err
		}
		failures, tried = append(failures, err), append(tried, displayURL(s.profile.ServerURL))
	}
	if i := slices.IndexFunc(failures, turnsAway); i >= 0 {
		return nil, fmt.Errorf("%s cannot be used: %w", tried[i], failures[i])
	}
	return nil, fmt.Errorf("no MCP server answers at %s: %w; check --url", strings.Join(tried, " or "), failures[0])
}

// turnsAway reports whether err is from an endpoint that may well be the right one,
// and so says more than the 404 of the others.
func turnsAway(err error) bool {
	status, ok := errors.AsType[*remote.StatusError](err)
	return ok && (status.Code == http.StatusForbidden || status.Code == http.StatusInternalServerError)
}

// enter proves the profile, and signs in whenever that could mend a refusal.
func (s *signIn) enter() (*proof, error) {
	ctx, p := s.c.Context, s.profile
	for {
		proof, err := s.prove(ctx)
		refusal, refused := errors.AsType[*oauth.LoginError](err)
		hasOwnCredentials := p.Connection.Token != "" || p.Connection.Headers["Authorization"] != ""
		challenge := s.challenge
		switch {
		case refused && hasOwnCredentials && (s.c.IsSet("url") || s.c.Bool("with-token")):
			return nil, fmt.Errorf("the server does not accept the token that was given (%s)", withoutAdvice(err))
		case refused && (hasOwnCredentials || s.done == maxSignIns):
			return nil, err
		case refused && (s.done > 0 || challenge.Error != "insufficient_scope"):
			challenge = refusal.Challenge
		case !refused && (err != nil || !s.wanted || s.done > 0 || hasOwnCredentials):
			return proof, err
		}
		discovery, discoveryErr := oauth.Discover(ctx, p, challenge)
		if discoveryErr != nil {
			return nil, discoveryErr
		}
		if s.done > 0 && discovery.Issuer == p.OAuth.Issuer && !refusal.Widens() {
			return nil, fmt.Errorf("the server does not accept the token that its own issuer gave: %w", err)
		}
		if err := oauth.SignIn(ctx, p, discovery, s.prompt); err != nil {
			return nil, err
		}
		s.done++
	}
}

// abandon revokes a sign-in that will not be stored. Not so for a client that the
// user named: its issuer may take that as the end of their other logins too.
func (s *signIn) abandon() {
	if p := s.profile; s.done > 0 && p.SignIn.ClientID == "" && p.SignIn.ClientMetadataURL == "" {
		_ = oauth.Revoke(context.WithoutCancel(s.c.Context), p) // the token expires in any case
	}
}

// A proof is what a server showed to a profile that works.
type proof struct {
	chain    *proxy.Chain // closed
	verdicts []guard.Verdict
	sse      bool
}

func (proof *proof) headline(p *profiles.Profile) string {
	verb, transport := "Signed in to", ""
	if p.OAuth == nil {
		verb = "Connected to"
	}
	if proof.sse {
		transport = " (the old HTTP+SSE transport)"
	}
	return fmt.Sprintf("%s %s%s", verb, displayURL(p.ServerURL), transport)
}

func (s *signIn) prove(ctx context.Context) (*proof, error) {
	// The user's tool rules could withhold the very tool that proves the workspace.
	trial := *s.profile
	trial.Workspace = proxy.Rules(s.profile).Pins[guard.WorkspaceArgument]
	trial.Rules, trial.AuditLog = profiles.Rules{}, ""
	if s.done == 0 {
		trial.OAuth = nil // an earlier login's tokens belong to its running proxies
	}
	ch, err := proxy.Open(&trial, s.options)
	if err != nil {
		return nil, err
	}
	backend, _ := ch.Backend() // Open has made it
	defer func() {
		if ch.Close(); s.done > 0 {
			s.profile.OAuth = backend.Credentials.OAuth() // it may have been refreshed already
		}
	}()
	verdicts, err := ch.Review(ctx)
	if err == nil {
		_, err = ch.ProveWorkspace(ctx, verdicts)
	}
	return &proof{chain: ch, verdicts: verdicts, sse: backend.Server.UsesSSE()}, err
}
