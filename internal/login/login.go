// Package login makes a profile of any kind work, and stores it: it finds the
// endpoint, signs in, and proves the profile with real requests.
package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/audit"
	"github.com/kontexted/kontexted-mcp/internal/guard"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/proxy"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// ErrUsage matches the error of a choice that the user has to change.
var ErrUsage = errors.New("wrong usage")

func usagef(format string, args ...any) error { return rpc.Mark(fmt.Errorf(format, args...), ErrUsage) }

// A Login is one under way: call Prepare, then Run. Nothing is stored unless Run succeeds.
type Login struct {
	Profile *profiles.Profile
	Options proxy.Options

	// For a remote server.
	Endpoints     []string // where it may be, likeliest first; if nil, where the profile says
	Prompt        *oauth.Prompt
	WantsSignIn   bool // even if the server does not ask for one during the proof
	NewCredential bool // the profile's token or headers were given just now

	// What Run found.
	Headline string
	Verdicts []guard.Verdict
	Warnings []error

	flow  oauth.Flow
	proof *proxy.Chain // closed
}

// Prepare finds out, before anyone signs in, whether the profile can be stored and
// used. With want empty, it reports whether a file must stand in for the keyring.
func (l *Login) Prepare(ctx context.Context, want profiles.Location) (noKeyring bool, err error) {
	p := l.Profile
	named := p.Alias != ""
	if p.Alias = cmp.Or(p.Alias, p.Workspace); p.Alias == "" {
		return false, usagef("login needs --alias NAME to store the profile under, unless --workspace gives a slug to name it after")
	} else if !named && profiles.CheckAlias(p.Alias) != nil {
		return false, usagef("--workspace takes a slug, which is in the web app's address after /workspaces/; if %q is one, add --alias NAME", p.Workspace)
	}
	if p.AuditLog != "" {
		if err := audit.Log(p.AuditLog).Check(); err != nil {
			return false, err
		}
	}
	old, err := l.Options.Store.Choose(p.Alias, "")
	if err != nil && !errors.Is(err, profiles.ErrNotFound) {
		return false, err
	}
	if err == nil && !named && (serverOf(old.ServerURL) != serverOf(l.Endpoints[0]) || old.Workspace != p.Workspace) {
		return false, usagef("the profile %q is for %s; name this one with --alias NAME, or replace that one with --alias %[1]s",
			p.Alias, strings.TrimSpace(cmp.Or(old.ServerURL, old.Kind)+" "+old.Workspace))
	}
	if want == "" && (p.Store != "" || old.Store == profiles.InKeyring) {
		want = old.Store // a keyring out of reach is never a reason to move to a file
	}
	p.Store, err = l.Options.Store.Locate(ctx, want)
	return want == "" && p.Store == profiles.InFile, err
}

// Run proves the profile, signing in where that is needed, and stores it.
func (l *Login) Run(ctx context.Context) error {
	p, prove := l.Profile, l.proveSource
	if p.Kind == profiles.KindMCP {
		prove = l.proveServer
	}
	err := prove(ctx)
	if err == nil {
		err = l.Options.Store.Save(ctx, p)
	}
	if err != nil {
		// For a client that the user named, the issuer may take a revocation as the end of their other logins too.
		if l.flow.SignedIn() && p.SignIn.ClientID == "" && p.SignIn.ClientMetadataURL == "" {
			_ = oauth.Revoke(context.WithoutCancel(ctx), p) // the token expires in any case
		}
		return err
	}
	if l.proof != nil {
		if err := l.proof.Remember(p); err != nil {
			l.Warnings = append(l.Warnings, fmt.Errorf("the tool list could not be cached: %w", err))
		}
	}
	return nil
}

func (l *Login) proveSource(ctx context.Context) error {
	ch, err := proxy.Open(l.Profile, l.Options)
	if err != nil {
		return err
	}
	defer ch.Close()
	backend, _ := ch.Backend() // Open has made it
	found, err := backend.Source.Prove(ctx)
	if err == nil {
		l.Headline = fmt.Sprintf("Connected to %s: %s.", l.Profile.Kind, found)
		l.Verdicts, err = ch.Review(ctx)
	}
	return err
}
