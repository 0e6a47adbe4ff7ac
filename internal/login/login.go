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

	named bool // the user chose the alias, which otherwise follows the workspace
	want  profiles.Location
	flow  oauth.Flow
	proof *proxy.Proxy // closed
}

// Prepare finds out, before anyone signs in, whether the profile can be stored and
// used. With want empty, it reports whether a file must stand in for the keyring.
func (l *Login) Prepare(ctx context.Context, want profiles.Location) (noKeyring bool, err error) {
	p := l.Profile
	l.named, l.want = p.Alias != "", want
	if p.Alias = cmp.Or(p.Alias, p.Workspace); p.Alias == "" {
		return false, usagef("login needs --alias NAME to store the profile under, unless --workspace gives a slug to name it after")
	} else if !l.named && profiles.CheckAlias(p.Alias) != nil {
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
	if err == nil && !l.named && (serverOf(old.ServerURL) != serverOf(l.Endpoints[0]) || old.Workspace != p.Workspace) {
		return false, usagef("the profile %q is for %s; name this one with --alias NAME, or replace that one with --alias %[1]s",
			p.Alias, strings.TrimSpace(cmp.Or(old.ServerURL, old.Kind)+" "+old.Workspace))
	}
	if want == "" && (p.Store != "" || old.Store == profiles.InKeyring) {
		want = old.Store // a keyring out of reach is never a reason to move to a file
	}
	p.Store, err = l.Options.Store.Locate(ctx, want)
	return want == "" && p.Store == profiles.InFile, err
}

// Run proves the profile, signing in where that is needed, and stores it in place of any earlier login.
func (l *Login) Run(ctx context.Context) error {
	p, prove := l.Profile, l.prove
	if p.Kind == profiles.KindMCP {
		prove = l.proveServer
	}
	var old *profiles.Profile
	err := prove(ctx)
	if err == nil {
		old, err = l.save(ctx)
	}
	if err != nil {
		if l.Prompt.Failed(err); l.flow.SignedIn() {
			oauth.Abandon(ctx, l.Options.Store, p)
		}
		return err
	}
	l.Prompt.Succeeded(fmt.Sprintf("kontexted-mcp has stored the profile %q. You can close this tab.\n"+
		"Next, unless your assistant has it already, run in the terminal: kontexted-mcp install CLIENT --alias %[1]s", p.Alias))
	if p.Kind == profiles.KindMCP {
		l.warn("the tool list could not be cached: ", l.proof.Remember(p))
		l.warn("the copy of its notes could not be removed: ", l.Options.DropUnusedCopy(p))
		l.warn("", oauth.ShortLived(p))
		l.Warnings = append(l.Warnings, strippedVariables(ctx, p)...)
	}
	l.warn("the earlier login was not revoked, and stays valid at its issuer until it expires: ", oauth.Retire(ctx, l.Options.Store, old, p))
	return nil
}

func (l *Login) warn(what string, err error) {
	if err != nil {
		l.Warnings = append(l.Warnings, fmt.Errorf("%s%w", what, err))
	}
}

// save stores the profile, and returns the one that it replaced, if that could be read.
func (l *Login) save(ctx context.Context) (old *profiles.Profile, err error) {
	// Update, unlike Load, waits for a refresh that is under way, and so sees the token that is alive.
	_ = l.Options.Store.Update(ctx, l.Profile.Alias, func(stored *profiles.Profile) error { old = stored; return nil })
	return old, l.Options.Store.Save(ctx, l.Profile)
}

// prove lists the source's tools, and makes a real request with the profile.
func (l *Login) prove(ctx context.Context) (err error) {
	p := l.Profile
	// The user's tool rules could withhold the very tool that proves a workspace.
	trial := *p
	trial.Workspace, trial.Rules, trial.AuditLog = proxy.Rules(p).Pins[guard.WorkspaceArgument], profiles.Rules{}, ""
	if !l.flow.SignedIn() {
		trial.OAuth = nil // an earlier login's tokens belong to its running proxies
	}
	if l.proof, err = proxy.Open(&trial, l.Options); err != nil {
		return err
	}
	opened, _ := l.proof.Login() // Open has made it
	var found string
	if l.Verdicts, err = l.proof.Review(ctx); err == nil {
		found, err = opened.Source.Prove(ctx)
	}
	l.proof.Close()
	switch {
	case opened.Server == nil:
		l.Headline = fmt.Sprintf("Connected to %s: %s.", p.Kind, found)
		return err
	case l.flow.SignedIn():
		p.OAuth = opened.Credentials.OAuth() // it may have been refreshed already
		l.Headline = "Signed in to " + DisplayURL(p.ServerURL)
	default:
		l.Headline = "Connected to " + DisplayURL(p.ServerURL)
	}
	if opened.Server.UsesSSE() {
		l.Headline += " (the old HTTP+SSE transport)"
	}
	return err
}
