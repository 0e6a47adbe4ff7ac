package cli

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/settings"
)

func (a *app) listCommand() *cli.Command {
	return &cli.Command{
		Name:        "list",
		Usage:       "print one line for each profile",
		Description: describe("It asks no server, so 'signed in' means that a login is stored; 'doctor' tries it.", "list"),
		Action:      a.listProfiles,
	}
}

func (a *app) listProfiles(c *cli.Context) error {
	store, entries, err := a.entries(c)
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		a.sayf("There are no profiles; '%s login' makes one.", program)
		return nil
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ALIAS\tKIND\tSOURCE\tWORKSPACE\tACCESS\tSIGNED IN")
	cell := func(value string) string { return settings.Quote(cmp.Or(value, "-")) }
	all := store.LoadAll(c.Context, entries)
	for _, l := range all {
		source, workspace, access, signedIn := cmp.Or(l.ServerURL, "?"), l.Workspace, "?", "?"
		if p := l.Profile; p != nil {
			source, workspace = settings.Source(p, kindNamed(p.Kind)), settings.Workspace(p)
			access, signedIn = "read-only", settings.SignInState(p, time.Now())
			if p.Write {
				access = "read-write"
			}
		}
		fmt.Fprintln(table, strings.Join([]string{l.Alias, cell(l.Kind), cell(source), cell(workspace), access, signedIn}, "\t"))
	}
	err = table.Flush()
	for _, failure := range loadFailures(all) {
		a.warnf("%v", failure)
	}
	return cmp.Or(err, c.Err())
}
