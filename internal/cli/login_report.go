package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/assistant"
	"github.com/kontexted/kontexted-mcp/internal/guard"
	"github.com/kontexted/kontexted-mcp/internal/login"
	"github.com/kontexted/kontexted-mcp/internal/proxy"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// reportLogin says what was stored, and what an assistant will get.
func (a *app) reportLogin(l *login.Login) {
	p, verdicts := l.Profile, l.Verdicts
	where := map[profiles.Location]string{profiles.InKeyring: "the keyring", profiles.InFile: "a file under " + l.Options.Store.Dir()}[p.Store]
	a.sayf("%s\nProfile %q (%s) is stored in %s.", l.Headline, p.Alias, access(p), where)
	for _, warning := range l.Warnings {
		a.warnf("%v", warning)
	}

	rules := proxy.Rules(p)
	var offered, readOnly, noteTools int
	unreached, takesWorkspace, someMayRead := map[string]int{}, false, false
	// These rules offer each tool that is not known to write.
	trusting := *rules
	trusting.Read, trusting.NeverRead = []string{"*"}, kontexted.WriteTools
	for _, v := range verdicts {
		if v = rules.Judge(v.Tool); v.Withheld == "" {
			offered++
			takesWorkspace = takesWorkspace || v.Tool.Declares(guard.WorkspaceArgument)
		} else if v.NeedsWrite {
			readOnly++
			someMayRead = someMayRead || trusting.Judge(v.Tool).Withheld == ""
		}
		if v.Tool.Local {
			noteTools++
		}
		for _, name := range v.Unreached {
			unreached[name]++
		}
	}
	a.sayf("An assistant gets %s of %d.", countTools(offered), len(verdicts))
	if someMayRead {
		a.sayf("Read-only mode withholds %s: --write enables them, and --read-tool GLOB declares those that only read.", countTools(readOnly))
	} else if readOnly > 0 {
		a.sayf("Read-only mode withholds %s: --write enables them.", countTools(readOnly))
	}
	if takesWorkspace && rules.Pins[guard.WorkspaceArgument] == "" {
		a.warnf("this profile opens every workspace. To hold it to one: %s login --alias %s --workspace SLUG", program, p.Alias)
	}
	for _, name := range slices.Sorted(maps.Keys(rules.Pins)) {
		if unreached[name] == len(verdicts)-noteTools {
			a.warnf("no tool has the argument %s, so pinning it restricts nothing.", name)
		}
		if noteTools > 0 && name != guard.WorkspaceArgument {
			a.warnf("the note tools cannot be held to the pin on %s, so they are withheld.", name)
		}
	}
	a.sayf("\nNext, add it to your assistant:\n  %s install CLIENT --alias %s\nwhere CLIENT is one of %s.", program, p.Alias, strings.Join(clientNames(), ", "))
}

func clientNames() []string {
	var names []string
	for _, client := range assistant.Clients() {
		names = append(names, client.Name)
	}
	return names
}

// access says in a few words what a profile opens.
func access(p *profiles.Profile) string {
	mode := "read-only"
	if p.Write {
		mode = "may write"
	}
	if p.Workspace != "" {
		return "workspace " + p.Workspace + ", " + mode
	}
	return mode
}
