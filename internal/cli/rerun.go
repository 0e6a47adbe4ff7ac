package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
)

// withWholeCommand turns the advice to add a flag into the command to run.
func withWholeCommand(c *cli.Context, err error) error {
	mendable, ok := errors.AsType[*oauth.FlagError](err)
	if !ok || c.IsSet("from") { // there the flag belongs in the file
		return err
	}
	command := strings.Fields(c.Command.HelpName)
	for _, flag := range c.Command.Flags {
		name := flag.Names()[0]
		if !c.IsSet(name) || mendable.Replaces(name) {
			continue
		}
		switch flag.(type) {
		case *cli.BoolFlag:
			command = append(command, strings.TrimSuffix(fmt.Sprintf("--%s=%t", name, c.Bool(name)), "=true"))
		case *cli.StringSliceFlag:
			for _, value := range c.StringSlice(name) {
				command = append(command, "--"+name, withoutSecret(name, value))
			}
		default:
			command = append(command, "--"+name, withoutSecret(name, strings.TrimSpace(fmt.Sprint(c.Value(name)))))
		}
	}
	return hint.With(errors.New(hint.Cause(err)), "%s", mendable.Advice(command...))
}

// withoutSecret returns a flag's value with a placeholder for what may be secret in it.
func withoutSecret(flag, value string) string {
	switch {
	case flag == "header" && value != "":
		name, _, _ := strings.Cut(value, ":")
		return name + ": VALUE"
	case flag == "url" && strings.Contains(value, "?"):
		address, _, _ := strings.Cut(value, "?")
		return address + "?QUERY"
	case flag == "http-proxy" && strings.Contains(value, "@"):
		return "URL"
	}
	return value
}
