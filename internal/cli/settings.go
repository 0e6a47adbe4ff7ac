package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/settings"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/profiles"
)

func kindNamed(name string) *source.Kind {
	if i := slices.IndexFunc(kinds, func(k *source.Kind) bool { return k.Name == name }); i >= 0 {
		return kinds[i]
	}
	return nil
}

// kindOf returns the kind of a stored profile, or nil for a remote server.
func kindOf(alias, name string) (*source.Kind, error) {
	kind := kindNamed(name)
	if kind == nil && name != profiles.KindMCP {
		return nil, fmt.Errorf("profile %q is of the kind %q, which needs a newer %s", alias, name, program)
	}
	return kind, nil
}

// settingFlags leaves the variables to givenSettings: urfave/cli would show their
// values in the help.
func settingFlags(kind *source.Kind) []cli.Flag {
	var flags []cli.Flag
	for _, s := range kind.Settings {
		usage := s.Usage
		if s.Default != "" {
			usage += fmt.Sprintf(" (default: %q)", s.Default)
		}
		if len(s.Vars) > 0 {
			usage += " [$" + strings.Join(s.Vars, ", $") + "]"
		}
		if !s.NoFlag {
			flags = append(flags, settingFlag(s, usage))
		}
	}
	return flags
}

func settingFlag(s source.Setting, usage string) cli.Flag {
	switch s.Type {
	case source.Bool:
		return switchFlag(s.Name, usage)
	case source.Path:
		return fileFlag(s.Name, usage)
	}
	return textFlag(s.Name, usage)
}

func describeKind(kind *source.Kind, command string, flags ...string) string {
	lines := []string{strings.ToUpper(kind.Summary[:1]) + kind.Summary[1:] + "."}
	for _, s := range kind.Settings {
		if s.NoFlag {
			lines = append(lines, fmt.Sprintf("$%s: %s", strings.Join(s.Vars, " or $"), strings.ReplaceAll(s.Usage, "`", "")))
		}
	}
	return describe(strings.Join(lines, "\n"), strings.TrimSpace(strings.Join(slices.Concat([]string{command, kind.Name}, flags, []string{kind.Example}), " ")))
}

// givenSettings returns each setting's flag or, failing that, its variable.
func givenSettings(c *cli.Context, kind *source.Kind) source.Values {
	given := source.Values{}
	for _, s := range kind.Settings {
		if !s.NoFlag && c.IsSet(s.Name) {
			given[s.Name] = c.String(s.Name)
		} else if i := slices.IndexFunc(s.Vars, func(v string) bool { return strings.TrimSpace(os.Getenv(v)) != "" }); i >= 0 {
			given[s.Name] = os.Getenv(s.Vars[i])
		}
	}
	return given
}

// applySettings checks the given settings, and puts them into p.
func applySettings(kind *source.Kind, given source.Values, p *profiles.Profile) error {
	if err := settings.SetValues(p, kind, given); err != nil {
		return usagef("%w", err)
	}
	return nil
}

// tokenSetting returns the secret that --with-token reads, if the kind has one.
func tokenSetting(kind *source.Kind) (source.Setting, bool) {
	if i := slices.IndexFunc(kind.Settings, func(s source.Setting) bool { return s.Token }); i >= 0 {
		return kind.Settings[i], true
	}
	return source.Setting{}, false
}
