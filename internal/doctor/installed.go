package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/assistant"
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
		alias, workspace := entry.Flag("alias"), strings.ToLower(strings.Trim(entry.Flag("workspace"), "/"))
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
		case noProgram != nil && entry.Program == assistant.BareProgram:
			e.add(entry.Client, Warned, "add the program's folder to PATH", "%s names the program %s, which is not on PATH", where, entry.Program)
		case noProgram != nil && !strings.Contains(entry.Program, "${"): // only the client can expand that
			e.add(entry.Client, Warned, reinstall(entry, alias, "correct the path in that file"), "%s names the program %s, which is missing", where, entry.Program)
		case errors.Is(missing, profiles.ErrNotFound):
			fix := StoreFailure(missing).Fix
			if !entry.Local {
				fix += ", or: kontexted-mcp install " + entry.Client + " --remove" + placeFlags(entry)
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

// reinstall returns the command that writes an entry afresh, or byHand if that
// would miss it or lose some of its arguments.
func reinstall(entry assistant.Installed, alias, byHand string) string {
	args := slices.DeleteFunc(slices.Clone(entry.Args), func(arg string) bool { return arg == "--write" })
	if entry.Local || len(args) > 0 && !slices.Equal(args, []string{"--alias", alias}) {
		return byHand
	}
	command := "kontexted-mcp install " + entry.Client + " --alias " + word(alias, "NAME") + placeFlags(entry)
	if len(args) < len(entry.Args) {
		command += " --write"
	}
	return command
}

// placeFlags returns the flags that lead install to an entry.
func placeFlags(entry assistant.Installed) string {
	flags := " --name " + word(entry.Name, "ENTRY")
	if entry.Project {
		flags += " --project"
	}
	return flags
}

// word keeps what a configuration file says out of a command, unless it is a plain name.
func word(name, placeholder string) string {
	if profiles.CheckAlias(name) != nil {
		return placeholder
	}
	return name
}
