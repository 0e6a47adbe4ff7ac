package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
)

// withWholeCommand turns the advice to add a flag into the command to run.
func withWholeCommand(c *cli.Context, err error) error {
	mendable, ok := errors.AsType[*oauth.FlagError](err)
	if !ok {
		return err
	}
	cause, command := errors.New(hint.Cause(err)), typedCommand(c, mendable.Replaces)
	if edits := fileEdits(mendable.Flags); c.IsSet("from") && edits != "" {
		return hint.With(cause, "%s, add %s to the profile in the file, and run: %s", mendable.Condition, edits, hint.ShellLine(command))
	}
	return hint.With(cause, "%s, run: %s", mendable.Condition, hint.ShellLine(append(command, mendable.Flags...)))
}

// typedCommand returns the words of the command that is running, without its secrets.
func typedCommand(c *cli.Context, leaveOut func(flag string) bool) []string {
	command := strings.Fields(c.Command.HelpName)
	for _, flag := range c.Command.Flags {
		name := flag.Names()[0]
		if !c.IsSet(name) || leaveOut(name) {
			continue
		}
		switch flag.(type) {
		case *cli.BoolFlag:
			command = append(command, strings.TrimSuffix(fmt.Sprintf("--%s=%t", name, c.Bool(name)), "=true"))
		case *cli.StringSliceFlag:
			for _, value := range c.StringSlice(name) {
				command = append(command, "--"+name, withoutSecret(name, strings.TrimSpace(value)))
			}
		default:
			command = append(command, "--"+name, withoutSecret(name, strings.TrimSpace(fmt.Sprint(c.Value(name)))))
		}
	}
	return command
}

// withoutSecret returns a flag's value with a placeholder for what may be secret in it.
func withoutSecret(flag, value string) string {
	switch {
	case value == "":
	case flag == "header":
		name, _, _ := strings.Cut(value, ":")
		return name + ": VALUE"
	case flag == "authorize-param":
		name, value, _ := strings.Cut(value, "=")
		return oauth.ShownParam(strings.TrimSpace(name), strings.TrimSpace(value))
	case flag == "url":
		value, _, _ = strings.Cut(value, "#") // which is never sent
		if address, _, hasQuery := strings.Cut(value, "?"); hasQuery {
			return address + "?QUERY"
		}
	case flag == "http-proxy" && strings.Contains(value, "@"):
		return "URL"
	}
	return value
}

// fileEdits spells as members of a team file those of flags that do not go with --from.
func fileEdits(flags []string) string {
	keys := map[string]string{"--issuer": "issuer", "--resource": "resource", "--client-id": "clientId", "--assertion-audience": "assertionAudience"}
	var members, params []string
	for i, word := range flags {
		switch {
		case keys[word] != "":
			members = append(members, fmt.Sprintf("%q: %q", keys[word], flags[i+1]))
		case word == "--scope":
			members = append(members, fmt.Sprintf(`"scopes": [%q]`, flags[i+1]))
		case word == "--assume-pkce":
			members = append(members, `"assumePkce": true`)
		case word == "--no-resource":
			members = append(members, `"noResource": true`)
		case word == "--authorize-param":
			name, value, _ := strings.Cut(flags[i+1], "=")
			params = append(params, fmt.Sprintf("%q: %q", name, value))
		}
	}
	if params != nil {
		members = append(members, `"authorizeParams": {`+strings.Join(params, ", ")+"}")
	}
	switch {
	case members != nil:
		return `"signIn": {` + strings.Join(members, ", ") + "}"
	case slices.Contains(flags, "--allow-http"):
		return `"allowHttp": true`
	}
	return ""
}
