// Package settings deals with a profile as its user sees it: a list of settings under
// the names of their flags, which can be shown, compared and changed without a sign-in.
package settings

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/kontexted/kontexted-mcp/profiles"
)

// A Setting is one that a profile has, ready to be printed.
type Setting struct {
	Name   string
	Values []string // one, unless IsList
	IsList bool

	secret string // what Values leave out, so that a change to it is noticed
}

func (s Setting) String() string { return s.Name + ": " + s.text() }

func (s Setting) text() string { return cmp.Or(strings.Join(s.Values, ", "), "none") }

// Of returns the settings of p, without those that are off or empty. No secret is in them.
func Of(p *profiles.Profile) []Setting {
	var all list
	connection, signIn := p.Connection, p.SignIn
	all.address("url", p.ServerURL)
	all.text("workspace", p.Workspace)
	for _, name := range slices.Sorted(maps.Keys(p.Settings)) {
		all = append(all, Setting{Name: name, Values: []string{Quote(p.Settings[name])}})
	}
	for _, name := range slices.Sorted(maps.Keys(p.Secrets)) {
		all.secret(name, p.Secrets[name])
	}

	all.flag("write", p.Write)
	all.list("pin", pairs(p.Rules.Pins))
	all.list("read-tool", p.Rules.ReadTools)
	all.list("read-tool exceptions", p.Rules.WriteTools)
	all.list("allow-tool", p.Rules.AllowTools)
	all.list("deny-tool", p.Rules.DenyTools)
	if p.ResultLimit != 0 {
		all.text("result-limit", strconv.Itoa(p.ResultLimit))
	}
	all.flag("no-note-tools", p.NoNoteTools)
	all.text("audit-log", p.AuditLog)
	all.flag("interactive", p.Interactive)

	all.flag("allow-http", connection.AllowHTTP)
	all.secret("token", connection.Token)
	if all.list("header", slices.Sorted(maps.Keys(connection.Headers))); len(connection.Headers) > 0 {
		all[len(all)-1].secret = fmt.Sprint(connection.Headers)
	}
	all.text("ca-file", connection.CAFile)
	all.text("client-cert", connection.ClientCert)
	all.text("client-key", connection.ClientKey)
	all.address("http-proxy", connection.HTTPProxy)

	all.text("grant", signIn.Grant)
	all.list("scope", signIn.Scopes)
	all.text("client-id", signIn.ClientID)
	all.secret("client secret", signIn.ClientSecret)
	all.text("redirect-url", signIn.RedirectURL)
	if signIn.CallbackPort != nil {
		all.text("callback-port", strconv.Itoa(*signIn.CallbackPort))
	}
	all.text("client-metadata-url", signIn.ClientMetadataURL)
	all.text("private-key-file", signIn.PrivateKeyFile)
	all.text("resource", signIn.Resource)
	all.flag("no-resource", signIn.NoResource)
	all.text("issuer", signIn.Issuer)
	all.flag("assume-pkce", signIn.AssumePKCE)
	all.list("authorize-param", pairs(signIn.AuthorizeParams))
	all.text("assertion-audience", signIn.AssertionAudience)
	return all
}

type list []Setting

func (l *list) add(name, value, shown string) {
	if value != "" {
		*l = append(*l, Setting{Name: name, Values: []string{shown}, secret: value})
	}
}

func (l *list) text(name, value string)   { l.add(name, value, Quote(value)) }
func (l *list) secret(name, value string) { l.add(name, value, "(hidden)") }

func (l *list) address(name, value string) {
	shown := WithoutSecrets(value)
	if strings.Contains(value, "?") {
		shown += "?[redacted]"
	}
	l.add(name, value, Quote(shown))
}

func (l *list) flag(name string, on bool) {
	if on {
		l.text(name, "on")
	}
}

func (l *list) list(name string, values []string) {
	s := Setting{Name: name, IsList: true}
	for _, value := range values {
		s.Values = append(s.Values, Quote(value))
	}
	if len(values) > 0 {
		*l = append(*l, s)
	}
}

func pairs(values map[string]string) (all []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		all = append(all, name+"="+values[name])
	}
	return all
}

// WithoutSecrets returns an address without its password, query and fragment.
func WithoutSecrets(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	u.User, u.RawQuery, u.ForceQuery, u.Fragment = nil, "", false, ""
	return u.String()
}

// Quote returns a value as it is, or in quotes if it could pass for something else:
// a second value, a new line or, in an address, a host with look-alike letters.
func Quote(value string) string {
	quoted := strconv.Quote(value)
	if strings.Contains(value, "://") {
		quoted = strconv.QuoteToASCII(value)
	}
	if value == "" || strings.ContainsAny(value, " ,") || quoted != `"`+strings.ReplaceAll(value, `\`, `\\`)+`"` {
		return quoted
	}
	return value
}

// A Change is one setting, before and after. Either may have no values.
type Change struct{ Before, After Setting }

// Diff returns the settings that differ.
func Diff(before, after *profiles.Profile) []Change {
	var changes []Change
	old := Of(before)
	for _, s := range Of(after) {
		was := Setting{Name: s.Name}
		if i := slices.IndexFunc(old, func(o Setting) bool { return o.Name == s.Name }); i >= 0 {
			was = old[i]
			old = slices.Delete(old, i, i+1)
		}
		if !slices.Equal(was.Values, s.Values) || was.secret != s.secret {
			changes = append(changes, Change{was, s})
		}
	}
	for _, was := range old {
		changes = append(changes, Change{was, Setting{Name: was.Name, IsList: was.IsList}})
	}
	return changes
}

// String says what the setting is now, and what it was or, of a list, has lost.
func (c Change) String() string {
	now, was := c.After.text(), c.Before.text()
	dropped := slices.DeleteFunc(slices.Clone(c.Before.Values), func(v string) bool { return slices.Contains(c.After.Values, v) })
	switch {
	case now == was:
		return c.After.String() + " (with a new secret)"
	case c.After.IsList && len(dropped) > 0:
		return fmt.Sprintf("%s (dropped: %s)", c.After, strings.Join(dropped, ", "))
	case now == "on" && was == "none":
		was = "off"
	case now == "none" && was == "on":
		now = "off"
	}
	return fmt.Sprintf("%s: %s (was %s)", c.After.Name, now, was)
}
