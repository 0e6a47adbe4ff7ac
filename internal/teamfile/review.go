package teamfile

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/proxy"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/internal/settings"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// Source says where the proposed profile leads, ready to be printed.
func (o *Proposal) Source() string { return settings.Quote(settings.Source(o.Profile, o.kind)) }

// Replace makes the proposal the successor of the user's profile of the same alias,
// unless that is of another source. It keeps what belongs to this machine, and no secret.
func (o *Proposal) Replace(old *profiles.Profile) error {
	p := o.Profile
	if !o.hasSourceOf(old) {
		was := old.Kind
		if old.Kind == p.Kind {
			was = strings.TrimSpace(settings.Source(old, o.kind) + " " + settings.Workspace(old))
		}
		return hint.With(fmt.Errorf("your profile %q is for another source (%s), so a file cannot replace it", old.Alias, was),
			"move it out of the way with 'kontexted-mcp set --alias %s --rename NEW', or 'kontexted-mcp logout --alias %[1]s'", old.Alias)
	}
	p.Store, p.AuditLog = old.Store, old.AuditLog
	to, from := &p.Connection, old.Connection
	to.CAFile, to.ClientCert, to.ClientKey, to.HTTPProxy = from.CAFile, from.ClientCert, from.ClientKey, from.HTTPProxy
	// The user's key signs only for the client, issuer and audience that they chose it for.
	if a, b := &p.SignIn, old.SignIn; a.ClientID == b.ClientID && a.ClientMetadataURL == b.ClientMetadataURL && a.Issuer == b.Issuer && a.AssertionAudience == b.AssertionAudience {
		a.PrivateKeyFile, a.ClientIssuer = b.PrivateKeyFile, b.ClientIssuer
	}
	return nil
}

func (o *Proposal) hasSourceOf(old *profiles.Profile) bool {
	p := o.Profile
	switch {
	case old.Kind != p.Kind || settings.Workspace(old) != "" && settings.Workspace(old) != settings.Workspace(p):
		return false
	case o.kind != nil:
		was, now := o.kind.WithDefaults(old.Settings), o.kind.WithDefaults(p.Settings)
		return isSamePlace(settings.Source(old, o.kind), settings.Source(p, o.kind)) && was["tenant"] == now["tenant"] && was["database"] == now["database"]
	case queryOf(p) != "" && queryOf(old) != "" && queryOf(p) != queryOf(old): // it may name a project or an account
		return false
	}
	return slices.ContainsFunc(o.Endpoints, func(endpoint string) bool {
		return settings.WithoutSecrets(endpoint) == settings.WithoutSecrets(old.ServerURL)
	})
}

func isSamePlace(was, now string) bool {
	if resolved, err := filepath.EvalSymlinks(was); err == nil && filepath.IsAbs(was) && resolved == now {
		return true
	}
	return strings.TrimRight(was, "/") == strings.TrimRight(now, "/")
}

func queryOf(p *profiles.Profile) string {
	_, query, _ := strings.Cut(p.ServerURL, "?")
	return query
}

// Weakens names the rules of old that may withhold less under the proposal. Old may be nil.
func (o *Proposal) Weakens(old *profiles.Profile) (names []string) {
	if old == nil {
		return nil
	}
	was, now := proxy.Rules(old), proxy.Rules(o.Profile)
	for name, value := range was.Pins {
		if now.Pins[name] != value {
			names = []string{"pin"}
		}
	}
	// Naming a note tool lifts what it takes over from a denied tool, so a new entry counts beside those too.
	if len(was.Allow) > 0 && len(now.Allow) == 0 || len(was.Allow)+len(was.Deny) > 0 && !containsAll(was.Allow, now.Allow) {
		names = append(names, "allow-tool")
	}
	if !containsAll(now.Deny, was.Deny) {
		names = append(names, "deny-tool")
	}
	if was.NoNoteTools && !now.NoNoteTools {
		names = append(names, "no-note-tools")
	}
	return names
}

func containsAll(list, values []string) bool {
	return !slices.ContainsFunc(values, func(value string) bool { return !slices.Contains(list, value) })
}

// Question asks whether to go on. It repeats in brief what matters most, since a
// long file can push the rest off the screen. Old is the profile to be replaced, or nil.
func (o *Proposal) Question(old *profiles.Profile) string {
	names := o.Weakens(old)
	for _, s := range settings.Of(o.Profile) {
		if loosenings[s.Name] != "" {
			names = append(names, s.Name)
		}
	}
	question := fmt.Sprintf("Make the profile %q for %s", o.Profile.Alias, sanitize.OneLine(o.Source(), 300))
	if len(names) > 0 {
		question += ", with less protection (" + strings.Join(names, ", ") + ")"
	}
	return question + "?"
}

// loosenings says, by the name of a setting, what a user gives up with it.
var loosenings = map[string]string{
	"read-tool":          "tools that match count as reads, and so run without --write, even if they write",
	"allow-http":         "your sign-in and your content may travel unencrypted",
	"issuer":             "you vouch for this issuer, even where the server's documents disagree about it",
	"assume-pkce":        "the sign-in goes on although the issuer does not say that it checks PKCE",
	"resource":           "your token is issued for this resource, and the server could use it there",
	"no-resource":        "your token is not tied to this server, which could use it elsewhere",
	"authorize-param":    "these are added to your request to sign in, and may change what you grant",
	"assertion-audience": "your client's signed assertion is made out to this address",
	"any-repository":     "an assistant may read any repository that your ssh keys and git credentials reach",
	"no-ignore":          "an assistant also gets the files that git ignores",
}

// Loosenings returns a line for each setting that takes a protection away.
func (o *Proposal) Loosenings() (lines []string) {
	for _, s := range settings.Of(o.Profile) {
		if risk := loosenings[s.Name]; risk != "" {
			lines = append(lines, fmt.Sprintf("%s (%s)", s, risk))
		}
	}
	return lines
}

// Settings returns a line for everything that the profile would have.
func (o *Proposal) Settings() []string {
	p := o.Profile
	lines := []string{"kind: " + p.Kind}
	for _, s := range settings.Of(p) {
		lines = append(lines, s.String())
	}
	if query := queryOf(p); query != "" {
		lines = append(lines, "the url's query: "+settings.Quote(query)) // no secret, as it is in the file
	}
	if o.kind == nil && settings.Workspace(p) == "" {
		lines = append(lines, "workspace: none, so on Kontexted it opens every workspace")
	} else if o.kind != nil && p.Settings["url"] == "" && o.kind.WithDefaults(nil)["url"] != "" {
		lines = append(lines, "url: "+o.Source())
	}
	if !p.Write {
		lines = append(lines, "write: off (read-only)")
	}
	return lines
}
