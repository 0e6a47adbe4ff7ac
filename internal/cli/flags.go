package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/settings"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/profiles"
)

func textFlag(name, usage string) cli.Flag { return &cli.StringFlag{Name: name, Usage: usage} }

func fileFlag(name, usage string) cli.Flag {
	return &cli.StringFlag{Name: name, Usage: usage, TakesFile: true}
}

func listFlag(name, usage string) cli.Flag {
	return &cli.StringSliceFlag{Name: name, Usage: usage + " (repeatable)"}
}

func switchFlag(name, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, DisableDefaultText: true}
}

// text returns a flag's value without stray spaces.
func text(c *cli.Context, name string) string { return strings.TrimSpace(c.String(name)) }

// list returns a repeatable flag's values without stray spaces, less the empty ones.
func list(c *cli.Context, name string) (values []string) {
	for _, value := range c.StringSlice(name) {
		if value = strings.TrimSpace(value); value != "" {
			values = append(values, value)
		}
	}
	return values
}

// setPath stores a flag that was given as an absolute path, since assistants
// start the proxy in folders of their own.
func setPath(c *cli.Context, name string, field *string) (err error) {
	if c.IsSet(name) {
		if *field = text(c, name); *field != "" {
			*field, err = filepath.Abs(source.ExpandHome(*field))
		}
	}
	return err
}

func jsonFlag() cli.Flag    { return switchFlag("json", "print JSON") }
func versionFlag() cli.Flag { return switchFlag("version", "print the version") }
func debugFlag() cli.Flag {
	return switchFlag("debug", "log requests, timings and refreshes to stderr")
}
func auditFlag() cli.Flag {
	return fileFlag("audit-log", "append a JSON line for each tool call to `FILE`")
}

func interactiveFlag() cli.Flag {
	return switchFlag("interactive", "let the proxy open the browser when a sign-in is needed")
}

// profileFlags choose a stored profile.
func profileFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("alias", "the profile's `NAME`"),
		textFlag("workspace", "choose the profile by its workspace's `SLUG`"),
	}
}

// profileNames returns --alias and --workspace. An empty one is an error, so that
// an unset shell variable never means "all".
func profileNames(c *cli.Context) (alias, workspace string, err error) {
	alias, workspace = text(c, "alias"), strings.ToLower(strings.Trim(text(c, "workspace"), "/"))
	switch {
	case c.IsSet("alias") && alias == "":
		return "", "", usagef("--alias is empty; give the profile's name")
	case c.IsSet("workspace") && workspace == "":
		return "", "", usagef("--workspace is empty; give the workspace's slug")
	case alias != "" && profiles.CheckAlias(alias) != nil:
		return "", "", usagef("%w", profiles.CheckAlias(alias))
	}
	return alias, workspace, nil
}

// chosenProfile returns the one of profileFlags that was given, if either was.
func chosenProfile(c *cli.Context) (alias, workspace string, err error) {
	if alias, workspace, err = profileNames(c); alias != "" && workspace != "" {
		return "", "", usagef("give --alias or --workspace, not both: a profile has its workspace already")
	}
	return alias, workspace, err
}

// requireProfile is chosenProfile for a command that needs one.
func requireProfile(c *cli.Context) (alias, workspace string, err error) {
	if alias, workspace, err = chosenProfile(c); err == nil && alias == "" && workspace == "" {
		err = usagef("choose a profile with --alias NAME or --workspace SLUG ('%s login' makes one); see '%s --help'", program, c.Command.HelpName)
	}
	return alias, workspace, err
}

func writeFlags() []cli.Flag {
	return []cli.Flag{
		switchFlag("write", "allow the tools that write"),
		switchFlag("write-off", "withhold the tools that write"),
	}
}

// writeChoice returns what writeFlags say, or nil if neither was given.
func writeChoice(c *cli.Context) (*bool, error) {
	switch {
	case c.Bool("write") && c.Bool("write-off"):
		return nil, usagef("--write and --write-off contradict each other; give one")
	case c.IsSet("write") || c.Bool("write-off"):
		return new(c.Bool("write")), nil
	}
	return nil, nil
}

func noNoteToolsFlag() cli.Flag {
	return switchFlag("no-note-tools", "relay only the server's own tools, and keep no copy of its notes")
}

func resultLimitFlag() cli.Flag {
	return textFlag("result-limit", "return at most `N` characters in one result of our own tools; 0 for the default")
}

// resultLimit returns resultLimitFlag's value, or 0 for the default.
func resultLimit(c *cli.Context) (int, error) {
	limit, err := strconv.Atoi(cmp.Or(text(c, "result-limit"), "0"))
	if err != nil || limit != 0 && limit < source.MinLimit {
		return 0, usagef("--result-limit takes a number of characters from %d up, such as 20000, or 0 for the default", source.MinLimit)
	}
	return limit, nil
}

func ruleFlags() []cli.Flag {
	return append(writeFlags(),
		listFlag("pin", "fix an argument of every tool that has it: `NAME=VALUE`"),
		listFlag("read-tool", "count unannotated tools that match `GLOB` as reads"),
		listFlag("allow-tool", "offer only the tools that match `GLOB`"),
		listFlag("deny-tool", "withhold the tools that match `GLOB`, even with --write"),
		resultLimitFlag(),
	)
}

// applyRules puts the ruleFlags that were given into p, and noNoteToolsFlag if the command has it.
func applyRules(c *cli.Context, p *profiles.Profile) error {
	write, err := writeChoice(c)
	if err != nil {
		return err
	}
	p.Write = *cmp.Or(write, &p.Write)
	if c.IsSet("result-limit") {
		if p.ResultLimit, err = resultLimit(c); err != nil {
			return err
		}
	}
	if c.IsSet("no-note-tools") {
		p.NoNoteTools = c.Bool("no-note-tools")
	}
	if c.IsSet("read-tool") {
		p.Rules.WriteTools = nil // the exceptions to the list that is replaced
	}
	for name, globs := range map[string]*[]string{"read-tool": &p.Rules.ReadTools, "allow-tool": &p.Rules.AllowTools, "deny-tool": &p.Rules.DenyTools} {
		if c.IsSet(name) {
			*globs = list(c, name)
		}
	}
	if c.IsSet("pin") {
		p.Rules.Pins = map[string]string{}
	}
	for _, pin := range list(c, "pin") {
		name, value, ok := strings.Cut(pin, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if other, twice := p.Rules.Pins[name]; !ok || name == "" || value == "" || twice && other != value {
			return usagef("--pin takes NAME=VALUE, with one value for each name")
		}
		p.Rules.Pins[name] = value
	}
	if err := settings.CheckRules(p); err != nil {
		return usagef("%w", err)
	}
	return nil
}

// applyCallbackPort puts --callback-port into p, if it was given.
func applyCallbackPort(c *cli.Context, p *profiles.Profile) error {
	switch port, err := strconv.ParseUint(text(c, "callback-port"), 10, 16); {
	case !c.IsSet("callback-port"):
	case text(c, "callback-port") == "":
		p.SignIn.CallbackPort = nil
	case err != nil:
		return usagef("--callback-port takes a port from 0 to 65535")
	default:
		p.SignIn.CallbackPort = new(int(port))
	}
	return nil
}

// storeLocation returns where the user wants a new profile, or "" for the default.
func storeLocation(c *cli.Context) (profiles.Location, error) {
	location := profiles.Location(strings.ToLower(cmp.Or(text(c, "store"), strings.TrimSpace(os.Getenv("KONTEXTED_STORE")))))
	if location != "" && location != profiles.InKeyring && location != profiles.InFile {
		return "", usagef("--store and KONTEXTED_STORE take keyring or file, not %q", location)
	}
	return location, nil
}
