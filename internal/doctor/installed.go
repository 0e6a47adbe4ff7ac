package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/assistant"
	"github.com/kontexted/kontexted-mcp/internal/teamfile"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// Installed checks that each of the assistants' entries names a program and a
// profile that exist. With only set, it leaves out the entries of other profiles.
func Installed(store *profiles.Store, entries []assistant.Installed, only string) []Check {
	e := &examination{}
	for _, entry := range entries {
		if entry.Fault != "" {
			e.add(entry.Client, Warned, "mend that file", "%s cannot be read: %s", entry.File, entry.Fault)
			continue
		}
		alias, workspace := chooses(entry)
		serves := len(entry.Args) > 0 && entry.Args[0] == "serve"
		var missing error
		if !serves {
			var profile profiles.Entry
			if profile, missing = store.Choose(alias, workspace); missing == nil {
				alias = profile.Alias
			}
		}
		named := serves || alias != "" || workspace != ""
		if only != "" && named && alias != only {
			continue
		}

		where := fmt.Sprintf("the entry %q in %s", entry.Name, entry.File)
		_, noProgram := exec.LookPath(entry.Program)
		switch {
		case !named:
			e.add(entry.Client, Warned, reinstall(entry, "", "give it the two arguments --alias and NAME"), "%s gives the program no --alias or --workspace", where)
		case noProgram != nil && !strings.ContainsAny(entry.Program, `/\$`):
			e.add(entry.Client, Warned, "add the program's folder to PATH", "%s names the program %s, which is not on PATH", where, entry.Program)
		case noProgram != nil && !strings.Contains(entry.Program, "${"): // only the client can expand that
			e.add(entry.Client, Warned, reinstall(entry, alias, "correct the path in that file"), "%s names the program %s, which is missing", where, entry.Program)
		case errors.Is(missing, profiles.ErrNotFound):
			fix := StoreFailure(teamfile.Advise(missing, assistant.Here().Work, alias, workspace)).Fix
			if command, ok := entry.Uninstall(); ok {
				fix += ", or: " + command
			}
			e.add(entry.Client, Warned, fix, "%s names the profile %q, which is missing", where, cmp.Or(alias, workspace))
		case missing != nil:
			e.add(entry.Client, Warned, reinstall(entry, alias, "give it an --alias"), "%s: %v", where, missing)
		default:
			e.pass(entry.Client, "%s is in order", where)
		}
	}
	return e.checks
}

// environment checks that the assistants can reach the keyring that holds the profile.
// One that has no entry yet may be any of them.
func (e *examination) environment(installed []assistant.Installed) {
	if e.entry.Store != profiles.InKeyring || profiles.KeyringSurvivesStrippedEnvironment() {
		return
	}
	const byHand = "put " + assistant.BusVariable + " in the entry's environment"
	orFile := ", or: " + e.login("--store file")
	used, before := false, len(e.checks)
	for _, entry := range installed {
		chosen, err := e.options.Store.Choose(chooses(entry))
		if err != nil || chosen.Alias != e.entry.Alias {
			continue
		}
		used = true
		if client, _ := assistant.Named(entry.Client); client.Withholds(entry.Entry, assistant.BusVariable) {
			fix := byHand
			if client.PassesVariables() {
				fix = reinstall(entry, chosen.Alias, byHand)
			}
			e.add("environment", Warned, fix+orFile, "%s strips the environment, so the entry %q in %s would not reach this keyring", client.Title, entry.Name, entry.File)
		}
	}
	if !used {
		e.add("environment", Warned, byHand+" ('install codex' does)"+orFile,
			"an assistant that strips the environment, as Claude Desktop and Codex do, would not reach this keyring")
	} else if len(e.checks) == before {
		e.pass("environment", "its entries are given %s, which this keyring needs", assistant.BusVariable)
	}
}

// chooses returns what an entry gives the program to choose a profile by.
func chooses(entry assistant.Installed) (alias, workspace string) {
	return entry.Flag("alias"), strings.ToLower(strings.Trim(entry.Flag("workspace"), "/"))
}

// reinstall returns the command that writes an entry afresh, or else byHand.
func reinstall(entry assistant.Installed, alias, byHand string) string {
	command, _ := entry.Reinstall(alias)
	return cmp.Or(command, byHand)
}

// word keeps what a configuration file says out of a command, unless it is a plain name.
func word(name, placeholder string) string {
	if profiles.CheckAlias(name) != nil {
		return placeholder
	}
	return name
}
