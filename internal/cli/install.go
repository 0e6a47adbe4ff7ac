package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/assistant"
	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/profiles"
)

func installFlags() []cli.Flag {
	return append(profileFlags(),
		textFlag("name", "call the entry `ENTRY` (default: the alias)"),
		switchFlag("project", "use the configuration of the project in this folder, and share the profile's settings there"),
		switchFlag("write", "allow this assistant the tools that write"),
		switchFlag("print", "only show the entry"),
		switchFlag("remove", "take the entry out"),
	)
}

func (a *app) installCommand() *cli.Command {
	command := func(name, usage, client, example string) *cli.Command {
		return &cli.Command{
			Name:      name,
			Usage:     usage,
			UsageText: program + " install " + client + " --alias NAME [--name ENTRY] [--project] [--write] [--print | --remove]",
			Description: describe("The entry holds no secret, and the rest of the assistant's file stays as it is.",
				"install "+example+" --alias prod", "install "+example+" --alias prod --remove"),
			Flags: installFlags(),
		}
	}
	install := command("install", "add a profile to an assistant's configuration", "CLIENT", "opencode")
	for _, client := range assistant.Clients() {
		sub := command(client.Name, "add a profile to "+client.Title, client.Name, client.Name)
		sub.Action = func(c *cli.Context) error { return a.install(c, client) }
		install.Subcommands = append(install.Subcommands, sub)
	}
	return install
}

func (a *app) install(c *cli.Context, client assistant.Client) error {
	target, err := installTarget(c, client)
	if err != nil {
		return err
	}
	store, err := a.store(c)
	if err != nil {
		return err
	}
	entry, profile, err := installEntry(c, target, store)
	if err != nil {
		return err
	}
	if c.Bool("print") {
		if command := target.AddCommand(entry); command != nil {
			a.sayf("To add it, run:\n  %s\nThat puts this in %s:", hint.ShellLine(command), target.File())
		} else {
			a.sayf("For %s:", target.File())
		}
		_, err := fmt.Fprint(a.stdout, client.Snippet(entry))
		return err
	}

	unlock, err := store.Lock(c.Context, "install")
	if err != nil {
		return err
	}
	defer unlock()
	edit, removing := target.Install, c.Bool("remove")
	if removing {
		edit = target.Remove
	}
	absent := target.Absent() // asked first, since installing makes the client's folder
	changes, err := edit(c.Context, entry)
	a.reportChanges(target, entry, changes)
	if err != nil {
		return a.offerByHand(c, target, entry, err)
	}
	if changes == nil {
		a.sayf("There is no entry %q in %s. One that was installed with --name needs that flag here too.", entry.Name, target.File())
	}
	for _, other := range target.Namesakes(entry.Name) {
		if removing || !slices.Equal(other.Args, entry.Args) {
			a.warnf("%s has another entry %q, which stays as it is, and which %s may use in this folder", other.File, other.Name, target.Title)
		}
	}
	if removing {
		return nil
	}
	if target.Project {
		a.keepInProject(c, store, profile.Alias, target.Work)
	}
	if absent {
		a.warnf("%s was not found on this machine, so nothing may read that file; if it runs elsewhere, install there, or use --print", target.Title)
	}
	a.warnOfObstacles(target, entry, profile)
	return nil
}

func installTarget(c *cli.Context, client assistant.Client) (target assistant.Target, err error) {
	switch {
	case c.Bool("print") && c.Bool("remove"):
		return target, usagef("--print and --remove contradict each other; give one")
	case c.IsSet("name") && text(c, "name") == "":
		return target, usagef("--name is empty; give the entry's name")
	case c.Bool("project") && !client.HasProjectFile():
		return target, usagef("%s has no configuration for a project; leave out --project", client.Title)
	}
	target = assistant.Target{Client: client, Folders: assistant.Here(), Project: c.Bool("project")}
	if target.Project && target.Work == "" {
		return target, errors.New("the current folder is gone; change to the project's folder")
	}
	return target, nil
}

// installEntry returns the entry to install, and its profile. An entry to remove
// has only a name, and this program's path.
func installEntry(c *cli.Context, target assistant.Target, store *profiles.Store) (entry assistant.Entry, profile profiles.Entry, err error) {
	entry, startErr := target.Start(currentVersion())
	entry.Name = text(c, "name")
	if c.Bool("remove") {
		// The profile may be gone by now, and any build may remove what another installed.
		alias, _, err := chosenProfile(c)
		if entry.Name = cmp.Or(entry.Name, alias); entry.Name != "" || err != nil {
			return entry, profile, err
		}
	}
	alias, workspace, err := requireProfile(c)
	if err != nil {
		return entry, profile, err
	}
	if profile, err = store.Choose(alias, workspace); err != nil {
		return entry, profile, adviseFromProject(err, alias, workspace)
	}
	if entry.Name = cmp.Or(entry.Name, profile.Alias); c.Bool("remove") {
		return entry, profile, nil
	}
	if err := target.CheckName(entry.Name); err != nil {
		return entry, profile, usagef("%w; choose a name with --name", err)
	}
	entry.Args = []string{"--alias", profile.Alias}
	if c.Bool("write") {
		entry.Args = append(entry.Args, "--write")
	}
	if needsBus(profile) && target.PassesVariables() {
		entry.Variables = []string{assistant.BusVariable}
	}
	return entry, profile, startErr
}

func needsBus(profile profiles.Entry) bool {
	return profile.Store == profiles.InKeyring && !profiles.KeyringSurvivesStrippedEnvironment()
}

// warnOfObstacles says what may keep the client from starting an entry that is in place.
func (a *app) warnOfObstacles(target assistant.Target, entry assistant.Entry, profile profiles.Entry) {
	if _, err := exec.LookPath(entry.Program); err != nil && target.Project {
		a.warnf("a project's entry needs %s on PATH, and it is not on yours", entry.Program)
	}
	if needsBus(profile) && target.Withholds(entry, assistant.BusVariable) {
		a.warnf("%s withholds %s, which your keyring needs; set it in the entry's env, or run '%s login --alias %s --store file'",
			target.Title, assistant.BusVariable, program, profile.Alias)
	}
	if entry.RunnerArgs != nil && !target.Project {
		a.sayf("The entry fetches this version by package name. For a faster start, run 'npm install -g %s' and install again.", program)
	}
	if trust := target.Trust(); trust != "" {
		a.sayf("%s %s.", target.Title, trust)
	}
}

func (a *app) reportChanges(target assistant.Target, entry assistant.Entry, changes []assistant.Change) {
	changed := false
	for _, change := range changes {
		a.sayf(map[assistant.Outcome]string{
			assistant.Unchanged: "The entry %q in %s is up to date.",
			assistant.Added:     "Added %q to %s.",
			assistant.Updated:   "Updated %q in %s.",
			assistant.Removed:   "Removed %q from %s.",
		}[change.Outcome], entry.Name, change.File)
		if actual := target.OutsideProject(change.File); actual != "" && change.Outcome != assistant.Unchanged {
			a.warnf("a link leads from there to %q, so that is the file that has changed", actual)
		}
		if change.Disabled {
			a.warnf("the entry is switched off there, so %s will not start it", target.Title)
		}
		if change.Dropped != nil {
			a.warnf("the entry no longer has the flags %q; put back any that you need", change.Dropped)
		}
		changed = changed || change.Outcome != assistant.Unchanged
	}
	switch {
	case changed && target.Reloads:
		a.sayf("%s needs no restart.", target.Title)
	case changed:
		a.sayf("Restart %s for this to take effect.", target.Title)
	}
}

// offerByHand prints what lets the user finish a change that failed with err.
func (a *app) offerByHand(c *cli.Context, target assistant.Target, entry assistant.Entry, err error) error {
	if missing, ok := errors.AsType[*assistant.NoClaudeError](err); ok {
		a.sayf("Nothing has changed yet: only Claude Code may edit %s, and %v. Run this, then restart it:", target.File(), missing)
		for _, command := range missing.Commands {
			fmt.Fprintln(a.stdout, hint.ShellLine(command))
		}
		return nil
	}
	if c.Bool("remove") || c.Err() != nil {
		return err
	}
	if errors.Is(err, assistant.ErrNotOurs) {
		err = fmt.Errorf("%w; choose another name with --name", err)
	}
	a.sayf("%s: %v\nTo add the entry by hand, merge this into the file:", program, err)
	fmt.Fprint(a.stdout, target.Snippet(entry))
	return reported(err)
}
