package settings

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/guard"
	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/markdown"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// ErrRefused matches the error of a change that is wrong, or that needs a login.
var ErrRefused = errors.New("refused change")

// An Edit is a change to a stored profile.
type Edit struct {
	Alias, Rename string
	Kind          *source.Kind  // the profile's; nil for a remote server
	Values        source.Values // the settings of that kind to replace
	// Apply makes the other changes.
	Apply func(*profiles.Profile) error
	// Open reports whether a proxy could start with the profile. It must contact nobody.
	Open func(*profiles.Profile) error
	// Prepare runs just before a renamed profile is stored, when the new alias is known to be free.
	Prepare func() error
}

// Store makes the change, unless it would send a stored secret somewhere new, and
// returns the profile as it was and as it is.
func (e Edit) Store(ctx context.Context, store *profiles.Store) (before, after *profiles.Profile, err error) {
	err = store.Revise(ctx, e.Alias, e.Rename, func(p *profiles.Profile) error {
		before, after = clone(p), p
		if e.Kind == nil && p.Kind != profiles.KindMCP || e.Kind != nil && e.Kind.Name != p.Kind {
			return fmt.Errorf("profile %q has just been replaced by one of the kind %s; try again", p.Alias, p.Kind)
		}
		if err := e.Apply(p); err != nil {
			return err
		}
		if err := e.complete(before, p); err != nil {
			return rpc.Mark(err, ErrRefused)
		}
		// Only what has changed is tried, so that a drive that is away does not hold up a new rule.
		if len(e.Values) > 0 || p.AuditLog != before.AuditLog || fmt.Sprint(p.Connection) != fmt.Sprint(before.Connection) {
			trial := clone(p)
			trial.OAuth = nil // the tokens belong to the running proxies
			if err := e.Open(trial); err != nil {
				return err
			}
		}
		if e.Rename != "" && e.Rename != e.Alias {
			return e.Prepare()
		}
		return nil
	})
	return before, after, err
}

func clone(p *profiles.Profile) *profiles.Profile {
	copied := &profiles.Profile{Alias: p.Alias, Store: p.Store}
	data, _ := json.Marshal(p) // it came from JSON
	_ = json.Unmarshal(data, copied)
	return copied
}

func (e Edit) complete(before, p *profiles.Profile) error {
	if e.Kind == nil {
		return checkRemote(before, p)
	}
	if len(e.Values) == 0 {
		return nil
	}
	values := Values(p)
	if e.Values["dir"]+e.Values["repository"] != "" {
		delete(values, markdown.NoLinks) // the place is now the user's choice, not a team file's
	}
	maps.Copy(values, e.Values)
	if err := SetValues(p, e.Kind, values); err != nil {
		return err
	}
	was, now := e.Kind.WithDefaults(before.Settings), e.Kind.WithDefaults(p.Settings)
	for _, s := range e.Kind.Settings {
		if path := now[s.Name]; s.Type == source.Path && path != "" && path != was[s.Name] {
			if info, err := os.Stat(path); err != nil || !info.IsDir() {
				return fmt.Errorf("--%s: %s is not a folder", s.Name, path)
			}
		}
		if _, givenAnew := e.Values[s.Name]; givenAnew || !hasSecret(before.Secrets[s.Name], p.Secrets[s.Name]) {
			continue
		}
		for _, address := range s.SentTo {
			if now[address] != "" && strings.TrimRight(now[address], "/") != strings.TrimRight(was[address], "/") {
				return hint.With(fmt.Errorf("a new --%s would be sent the stored %s, so it needs a login", address, s.Name),
					"run 'kontexted-mcp login %s --alias %s' with all its settings and rules", p.Kind, p.Alias)
			}
		}
	}
	return nil
}

func checkRemote(before, p *profiles.Profile) error {
	was, now := before.Connection, p.Connection
	if p.Workspace != before.Workspace && strings.ContainsAny(p.Workspace, "/: \t\r\n") {
		return errors.New("--workspace takes a slug, which is in the web app's address after /workspaces/")
	}
	if host, plain := plainHost(p.ServerURL); plain && was.AllowHTTP && !now.AllowHTTP && !network.IsLoopback(host) {
		return errors.New("the server's address is plain http, so the profile needs --allow-http")
	}
	var flag, risk string
	switch {
	case now.Headers["Authorization"] != "" && was.Headers["Authorization"] == "" && (p.OAuth != nil || now.Token != ""):
		flag, risk = "--header-env Authorization=VAR", "an Authorization header takes the place of the stored sign-in"
	case !keepsSecret(before, p):
	case now.HTTPProxy != "" && WithoutSecrets(now.HTTPProxy) != WithoutSecrets(was.HTTPProxy):
		flag, risk = "--http-proxy URL", "the stored secrets would pass through a new proxy"
	case now.CAFile != "" && now.CAFile != was.CAFile:
		flag, risk = "--ca-file FILE", "the stored secrets would go to whoever a new authority vouches for"
	case now.AllowHTTP && !was.AllowHTTP:
		flag, risk = "--allow-http", "the stored secrets could be sent unencrypted"
	}
	if flag == "" {
		return nil
	}
	return hint.With(errors.New(risk+", so that needs a login"), "run 'kontexted-mcp login --alias %s %s'", p.Alias, flag)
}

func plainHost(address string) (host string, plain bool) {
	u, err := url.Parse(address)
	if err != nil {
		return "", false
	}
	return u.Hostname(), u.Scheme == "http"
}

// keepsSecret reports whether a remote profile will go on sending something secret that it had before.
func keepsSecret(before, p *profiles.Profile) bool {
	for name, value := range before.Connection.Headers {
		if hasSecret(value, p.Connection.Headers[name]) {
			return true
		}
	}
	return p.OAuth != nil || p.Connection.Token+p.SignIn.ClientSecret+p.SignIn.PrivateKeyFile != "" || strings.Contains(p.ServerURL, "?")
}

// CheckRules reports a rule of p that could never hold.
func CheckRules(p *profiles.Profile) error {
	for i, globs := range [][]string{p.Rules.ReadTools, p.Rules.AllowTools, p.Rules.DenyTools} {
		for _, glob := range globs {
			if err := guard.CheckGlob(glob); err != nil {
				return fmt.Errorf("--%s-tool: %w", []string{"read", "allow", "deny"}[i], err)
			}
		}
	}
	if pinned, ok := p.Rules.Pins[guard.WorkspaceArgument]; ok && p.Workspace != "" && pinned != p.Workspace {
		return fmt.Errorf("--pin %s contradicts the workspace %q; leave it out", guard.WorkspaceArgument, p.Workspace)
	}
	if p.ResultLimit != 0 && p.ResultLimit < source.MinLimit {
		return fmt.Errorf("--result-limit takes a number of characters from %d up", source.MinLimit)
	}
	return nil
}
