package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

var (
	errUsage    = errors.New("wrong usage")
	errReported = errors.New("the user has been told")
)

func usagef(format string, args ...any) error { return rpc.Mark(fmt.Errorf(format, args...), errUsage) }

// reported marks an error that only decides the exit code.
func reported(err error) error { return rpc.Mark(err, errReported) }

func onUsageError(c *cli.Context, err error, _ bool) error {
	text := err.Error()
	if name, unknown := strings.CutPrefix(text, "flag provided but not defined: -"); unknown {
		var names []string
		for _, flag := range c.Command.Flags {
			names = append(names, "--"+flag.Names()[0])
		}
		text = "unknown flag --" + name + suggest("--"+name, names)
		if i := slices.IndexFunc(c.Command.Subcommands, func(sub *cli.Command) bool { return hasFlag(sub, name) }); i >= 0 && c.Command.Name == "login" {
			return usagef("--%s is a setting of a kind: give it, with the other settings, to '%s login %s'", name, program, c.Command.Subcommands[i].Name)
		}
		if c.Command.Name == "set" && name != "debug" && hasFlag(c.App.Command("login"), name) {
			return usagef("--%s needs a login: give it to '%s login --alias NAME', which keeps the other settings", name, program)
		}
	}
	return usagef("%s; see '%s --help'", text, c.Command.HelpName)
}

// harden closes urfave/cli's traps in a command and those below it. A command
// takes no arguments unless it has ArgsUsage and no subcommands.
func harden(command *cli.Command) {
	command.OnUsageError, command.HideHelpCommand = onUsageError, true
	action := command.Action
	command.Action = func(c *cli.Context) error {
		// In '--alias prod logout', logout would see no alias, and remove every profile.
		for _, outer := range c.Lineage()[1:] {
			if outer.Command != nil && outer.NumFlags() > 0 {
				return usagef("flags go after the command: '%s --%s ...'", command.HelpName, outer.LocalFlagNames()[0])
			}
		}
		if len(command.Subcommands) > 0 && (c.Args().Present() || action == nil) {
			return unknownCommand(c, command.Subcommands)
		}
		if c.Args().Present() && command.ArgsUsage == "" {
			return strayArgument(c)
		}
		return action(c)
	}
	for _, sub := range command.Subcommands {
		harden(sub)
	}
}

// repeatedFlags returns the flags that take one value, but that args give more than once.
func repeatedFlags(command *cli.Command, args []string) (repeated []string) {
	for len(args) > 0 && command.Command(args[0]) != nil {
		command, args = command.Command(args[0]), args[1:]
	}
	seen := map[cli.Flag]int{}
	for i := 0; i < len(args) && args[i] != "--" && strings.HasPrefix(args[i], "-"); i++ {
		name, _, joined := strings.Cut(args[i], "=")
		flag := valueFlag(command, name)
		if flag == nil {
			continue
		}
		if !joined {
			i++
		}
		_, repeatable := flag.(*cli.StringSliceFlag)
		if seen[flag]++; seen[flag] == 2 && !repeatable {
			repeated = append(repeated, flag.Names()[0])
		}
	}
	return repeated
}

// strayArgument does not repeat the word, which may be half of an unquoted secret.
func strayArgument(c *cli.Context) error {
	advice := "quote a value that has spaces, and give a switch such as --write no value"
	if c.NumFlags() == 0 && c.Command.Name != "login" && hasFlag(c.Command, "alias") {
		advice = "name a profile with --alias NAME"
	}
	return usagef("'%s' takes only flags; %s", c.Command.HelpName, advice)
}

func hasFlag(command *cli.Command, name string) bool {
	return slices.ContainsFunc(command.Flags, func(f cli.Flag) bool { return f.Names()[0] == name })
}

func unknownCommand(c *cli.Context, commands []*cli.Command) error {
	var names []string
	for _, command := range commands {
		if !command.Hidden && command.Name != "help" {
			names = append(names, command.Name)
		}
	}
	word := c.Args().First()
	what := cmp.Or(map[string]string{program: "command", "install": "client", "completion": "shell"}[c.Command.Name], "kind")
	switch hint := suggest(word, names); {
	case word == "":
		return usagef("'%s' needs one of: %s", c.Command.HelpName, strings.Join(names, ", "))
	case hint != "":
		return usagef("unknown %s %q%s", what, word, hint)
	case c.NumFlags() > 0:
		return strayArgument(c)
	}
	return usagef("unknown %s %q; choose from %s", what, word, strings.Join(names, ", "))
}

// suggest returns a question about the name that is most like word, if any is.
func suggest(word string, names []string) string {
	best, bestDistance := "", max(2, len(word)/3)+1
	for _, name := range names {
		distance := smetrics.WagnerFischer(strings.ToLower(word), strings.ToLower(name), 1, 1, 1)
		if len(word) > 3 && strings.Contains(name, strings.ToLower(word)) {
			distance = min(distance, 2)
		}
		if distance < bestDistance {
			best, bestDistance = name, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %s?)", best)
}
