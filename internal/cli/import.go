package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/nodecli"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/profiles"
)

func (a *app) importCommand() *cli.Command {
	return &cli.Command{
		Name:      "import",
		Usage:     "take over the profiles of Kontexted's Node programs",
		ArgsUsage: "FILE",
		Description: describe("From mcp.json it takes the logins. From profile.json, whose program may still be in use,\n"+
			"it takes only the settings. It never changes the file, nor replaces a profile.", "import ~/.kontexted/profile.json"),
		Action: a.importFile,
	}
}

func (a *app) importFile(c *cli.Context) error {
	if c.NArg() != 1 {
		return usagef("import takes one file, such as ~/.kontexted/profile.json")
	}
	location, err := storeLocation(c)
	if err != nil {
		return err
	}
	store, err := profiles.Open()
	if err != nil {
		return err
	}
	outcomes, err := nodecli.Import(c.Context, store, source.ExpandHome(c.Args().First()), location)
	for _, outcome := range outcomes {
		a.sayf("%s", outcome)
	}
	return err
}
