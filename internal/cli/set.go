package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/assistant"
	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/proxy"
	"github.com/kontexted/kontexted-mcp/internal/settings"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// commonSetFlags apply to a profile of any kind.
func commonSetFlags() []cli.Flag {
	return slices.Concat([]cli.Flag{textFlag("alias", "the profile's `NAME`"), textFlag("rename", "call the profile `NEW`")}, ruleFlags(), []cli.Flag{auditFlag()})
}

func remoteSetFlags() []cli.Flag {
	return append([]cli.Flag{textFlag("workspace", "hold the assistant to the workspace `SLUG`"), noNoteToolsFlag(), interactiveFlag()}, connectionFlags()...)
}

func (a *app) setCommand() *cli.Command {
	command := &cli.Command{
		Name:      "set",
		Usage:     "change a profile's rules or settings, without signing in",
		UsageText: program + " set --alias NAME [--rename NEW] [--workspace SLUG] [--write | --write-off] [rules] [settings]",
		Description: describe("A repeatable flag replaces its whole list, an empty value clears a setting, and =false turns a\n"+
			"switch off. A change that would send a stored secret somewhere new needs 'login'.",
			"set --alias prod --write --deny-tool deleteNote", "set --alias prod --rename live"),
		Flags:  commonSetFlags(),
		Action: a.set,
	}
	// Kinds may share a setting's name, so each flag's help starts with those that have it.
	var flags []cli.Flag
	owners := map[string][]string{}
	for _, kind := range append([]*source.Kind{nil}, kinds...) {
		name, own := ownSetFlags(kind)
		for _, flag := range own {
			if owners[flag.Names()[0]] = append(owners[flag.Names()[0]], name); len(owners[flag.Names()[0]]) == 1 {
				flags = append(flags, flag)
			}
		}
	}
	for _, flag := range flags {
		prefix := strings.Join(owners[flag.Names()[0]], ", ") + ": "
		switch flag := flag.(type) {
		case *cli.StringFlag:
			flag.Usage = prefix + flag.Usage
		case *cli.StringSliceFlag:
			flag.Usage = prefix + flag.Usage
		case *cli.BoolFlag:
			flag.Usage = prefix + flag.Usage
		}
	}
	command.Flags = append(command.Flags, flags...)
	return command
}

// ownSetFlags returns the name of a kind, which is nil for a remote server, and the flags that only it takes.
func ownSetFlags(kind *source.Kind) (string, []cli.Flag) {
	if kind == nil {
		return profiles.KindMCP, remoteSetFlags()
	}
	var flags []cli.Flag
	for _, s := range kind.Settings {
		if s.Secret {
			s.Usage = "replace that secret; other users of this machine can see flags, so 'login' is safer"
		}
		if !s.NoFlag {
			flags = append(flags, settingFlag(s, s.Usage))
		}
	}
	return kind.Name, flags
}

func (a *app) set(c *cli.Context) error {
	store, edit, err := a.editOf(c)
	if err != nil {
		return err
	}
	options := a.proxyOptions(c, store)
	edit.Open = func(p *profiles.Profile) error {
		ch, err := openChain(p, options)
		if err == nil {
			ch.Close()
		}
		return err
	}
	edit.Prepare = func() error { return options.PrepareRename(edit.Alias, edit.Rename) }
	waiting := time.AfterFunc(3*time.Second, func() { a.sayf("Waiting for the keyring, or for a running proxy to save a new token...") })
	defer waiting.Stop()
	if edit.Rename != "" {
		unlock, err := options.LockRenames(c.Context)
		if err != nil {
			return err
		}
		defer unlock()
	}
	before, after, err := edit.Store(c.Context, store)
	waiting.Stop()
	if err != nil && edit.Rename != "" {
		options.RemoveStrays()
	}
	if errors.Is(err, settings.ErrRefused) {
		return usagef("%w", err)
	} else if err != nil {
		return err
	}

	defer func() { // once a rename has moved it
		if err := options.DropUnusedCopy(after); err != nil {
			a.warnf("the copy of its notes could not be removed: %v", err)
		}
	}()

	changes := settings.Diff(before, after)
	if len(changes) > 0 {
		a.sayf("Changed profile %q:", before.Alias)
	} else if after.Alias == before.Alias {
		a.sayf("Profile %q is like that already.", before.Alias)
		return nil
	}
	for _, change := range changes {
		a.sayf("  %s", change)
	}
	if after.Workspace != before.Workspace {
		a.sayf("The server was not asked whether that workspace exists; '%s doctor --alias %s' does.", program, after.Alias)
	}
	switch {
	case after.Alias != before.Alias:
		a.finishRename(options, before.Alias, after.Alias)
	case proxy.NeedsRestart(before, after):
		a.sayf("Restart any assistant that uses it: until then, its proxy refuses every call.")
	case after.Format() > before.Format():
		a.sayf("A running proxy takes this up by itself, unless it is of an earlier release: then restart its assistant.")
	default:
		a.sayf("A running proxy takes this up by itself.")
	}
	return nil
}

// editOf returns the edit that the flags ask for, all but its Open and Prepare.
func (a *app) editOf(c *cli.Context) (*profiles.Store, *settings.Edit, error) {
	alias, workspace, err := profileNames(c)
	switch {
	case err != nil:
		return nil, nil, err
	case alias == "":
		return nil, nil, usagef("set needs --alias NAME; '%s list' shows the profiles", program)
	case c.NumFlags() == 1:
		return nil, nil, usagef("give a setting to change, such as --write; see '%s --help'", c.Command.HelpName)
	case c.IsSet("rename") && profiles.CheckAlias(text(c, "rename")) != nil:
		return nil, nil, usagef("--rename: %w", profiles.CheckAlias(text(c, "rename")))
	}
	store, err := a.store(c)
	if err != nil {
		return nil, nil, err
	}
	entry, err := store.Choose(alias, "")
	if err != nil {
		return nil, nil, errors.New(hint.Cause(err))
	}
	edit := &settings.Edit{Alias: alias, Rename: text(c, "rename"), Values: source.Values{}}
	if edit.Kind, err = kindOf(alias, entry.Kind); err != nil {
		return nil, nil, err
	}
	_, own := ownSetFlags(edit.Kind)
	for _, name := range c.LocalFlagNames() {
		isOwn := hasFlag(&cli.Command{Flags: own}, name)
		switch {
		case isOwn && edit.Kind != nil:
			edit.Values[name] = c.String(name) // no variable: one that happens to be set must not replace a stored value
		case isOwn || hasFlag(&cli.Command{Flags: commonSetFlags()}, name):
		case name == "url" && edit.Kind == nil:
			return nil, nil, usagef("another server needs a login; run '%s login --alias %s --url URL' with all its settings and rules", program, alias)
		default:
			return nil, nil, usagef("--%s does not apply to %q, a profile of the kind %s; see '%s --help'", name, alias, entry.Kind, c.Command.HelpName)
		}
	}
	edit.Apply = func(p *profiles.Profile) error {
		if p.Workspace = cmp.Or(kontexted.Slug(workspace), p.Workspace); c.IsSet("interactive") {
			p.Interactive = c.Bool("interactive")
		}
		return cmp.Or(applyRules(c, p), setPath(c, "audit-log", &p.AuditLog), applyConnection(c, p))
	}
	return store, edit, nil
}

// finishRename moves what is kept under the alias, and says what still uses the old one.
func (a *app) finishRename(options proxy.Options, before, after string) {
	a.sayf("Renamed profile %q to %q. A proxy that runs under the old name has stopped working.", before, after)
	if err := options.Rename(before, after); err != nil {
		a.warnf("its caches and undo history could not be moved: %v", err)
	}
	inTwoShapes := func(a, b assistant.Installed) bool { return a.File == b.File && a.Name == b.Name && a.Local == b.Local }
	for _, entry := range slices.CompactFunc(assistant.Here().Using(before), inTwoShapes) {
		advice := fmt.Sprintf("change its --alias to %s", after)
		if command, ok := entry.Reinstall(after); ok {
			advice = "to mend it, run\n  " + command
		}
		a.warnf("the entry %q in %s still uses the old name; %s", entry.Name, entry.File, advice)
	}
}
