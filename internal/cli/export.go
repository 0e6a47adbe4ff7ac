package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/teamfile"
	"github.com/kontexted/kontexted-mcp/profiles"
)

func (a *app) exportCommand() *cli.Command {
	return &cli.Command{
		Name:  "export",
		Usage: "print a profile for teammates, without its secrets",
		Description: describe("A teammate makes the same profile with 'login --from FILE'. 'install --project' keeps it\n"+
			"in the project's "+teamfile.Name+" for you.", "export --alias prod > team.json"),
		Flags:  profileFlags(),
		Action: a.export,
	}
}

func (a *app) export(c *cli.Context) error {
	if _, _, err := requireProfile(c); err != nil {
		return err
	}
	store, entries, err := a.entries(c)
	if err != nil {
		return errors.New(hint.Cause(err))
	}
	workDir, err := os.Getwd()
	if err != nil {
		return err
	}
	project := teamfile.Project(workDir)
	x, err := exportOf(c, store, entries[0].Alias, project)
	if err != nil {
		return err
	}
	if x.HasFolder {
		a.sayf("Its folder is relative to %s, so keep the file there.", project)
	}
	a.sayLeftOut(x)
	_, err = a.stdout.Write(x.Encode(entries[0].Alias))
	return err
}

func exportOf(c *cli.Context, store *profiles.Store, alias, project string) (teamfile.Export, error) {
	p, err := store.Load(c.Context, alias)
	if err != nil {
		return teamfile.Export{}, err
	}
	kind, err := kindOf(p.Alias, p.Kind)
	if err != nil {
		return teamfile.Export{}, err
	}
	return teamfile.NewExport(p, kind, project)
}

func (a *app) sayLeftOut(x teamfile.Export) {
	if len(x.LeftOut) > 0 {
		a.sayf("Left out, as they belong to this machine: %s. A teammate can give them to 'login --from'.", strings.Join(x.LeftOut, ", "))
	}
}

// keepInProject puts a profile into the team's file in project. A failure is only
// a warning, since the assistant's entry works for this user without the file.
func (a *app) keepInProject(c *cli.Context, store *profiles.Store, alias, project string) {
	x, err := exportOf(c, store, alias, project)
	var kept teamfile.Kept
	if err == nil {
		kept, err = x.Keep(project, alias)
	}
	if err != nil {
		a.warnf("teammates will have to make this profile by hand, as it is not kept in %s: %v", teamfile.Name, err)
	} else if kept.Changed {
		a.sayf("Kept profile %q, without secrets, in %s. Commit it, and teammates can use 'login --from'.", alias, filepath.Join(project, teamfile.Name))
		a.sayLeftOut(x)
		if len(kept.Keys) > 0 {
			a.warnf("the team's profile had other values for %s; look at the change before you commit it", strings.Join(kept.Keys, ", "))
		}
	}
}
