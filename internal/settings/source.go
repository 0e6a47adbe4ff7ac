package settings

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/guard"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// Values returns the settings and secrets of a profile of one of our own kinds, together.
func Values(p *profiles.Profile) source.Values {
	values := source.Values{}
	maps.Copy(values, p.Settings)
	maps.Copy(values, p.Secrets)
	return values
}

// SetValues checks the given values, and makes them p's settings and secrets.
func SetValues(p *profiles.Profile, kind *source.Kind, given source.Values) error {
	values, err := kind.Resolve(given)
	if err != nil {
		return err
	}
	p.Settings, p.Secrets = values, map[string]string{}
	for _, s := range kind.Settings {
		value, isSet := values[s.Name]
		switch {
		case isSet && s.Secret:
			p.Secrets[s.Name] = value
			delete(values, s.Name)
		case s.Type == source.Bool && !values.Bool(s.Name):
			delete(values, s.Name)
		}
	}
	return nil
}

// Source says where a profile's content comes from, without a secret. Kind is nil
// for a remote server.
func Source(p *profiles.Profile, kind *source.Kind) string {
	if kind == nil {
		return WithoutSecrets(p.ServerURL)
	}
	v := kind.WithDefaults(p.Settings)
	place := cmp.Or(v["dir"], v["repository"], v["server-url"], v["url"])
	if collection := v["collection-name"]; collection != "" {
		place += "#" + collection
	}
	return place
}

// Workspace returns the one that p is held to, by --workspace or by a pin, or "".
func Workspace(p *profiles.Profile) string {
	return cmp.Or(p.Workspace, p.Rules.Pins[guard.WorkspaceArgument])
}

// SignInState says in a word or two whether p can get in, as far as that shows without asking the server.
func SignInState(p *profiles.Profile, now time.Time) string {
	o := p.OAuth
	switch {
	case p.Connection.Token != "" || len(p.Secrets) > 0 || o == nil && len(p.Connection.Headers) > 0:
		return "with a key"
	case p.Kind != profiles.KindMCP:
		return "not needed"
	case o == nil || o.AccessToken+o.RefreshToken == "":
		return "no"
	case o.RefreshToken == "" && p.SignIn.Grant != profiles.GrantClientCredentials && !o.Expiry.IsZero() && now.After(o.Expiry):
		return "expired"
	}
	return "yes"
}

// hasSecret reports whether after still holds a secret of before.
func hasSecret(before, after string) bool { return before != "" && strings.Contains(after, before) }
