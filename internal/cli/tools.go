package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/guard"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
)

func (a *app) toolsCommand() *cli.Command {
	return &cli.Command{
		Name:        "tools",
		Usage:       "show the tools that an assistant would get, and those withheld",
		Description: describe("It asks the source, through the same guard as the proxy.", "tools --alias prod"),
		Flags:       slices.Concat(profileFlags(), writeFlags(), []cli.Flag{jsonFlag(), debugFlag()}),
		Action:      a.tools,
	}
}

type toolsReport struct {
	Tools    []json.RawMessage   `json:"tools"` // as an assistant sees them
	Withheld []withheldTool      `json:"withheld"`
	Unpinned map[string][]string `json:"unpinned"` // by tool, the pins that do not reach it
	Notes    []string            `json:"notes"`
}

type withheldTool struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

func (a *app) tools(c *cli.Context) error {
	ch, err := a.follow(c, nil)
	if err != nil {
		return err
	}
	defer ch.Close()
	login, err := ch.Login()
	if err != nil {
		return err
	}
	verdicts, err := ch.Review(c.Context)
	if err != nil {
		return err
	}
	report := toolsReport{Tools: []json.RawMessage{}, Withheld: []withheldTool{}, Unpinned: map[string][]string{}, Notes: []string{}}
	var offered []guard.Verdict
	for _, v := range verdicts {
		if v.Withheld != "" {
			report.Withheld = append(report.Withheld, withheldTool{v.Tool.Name, v.Withheld})
			continue
		}
		if offered, report.Tools = append(offered, v), append(report.Tools, v.Definition()); len(v.Unreached) > 0 {
			report.Unpinned[v.Tool.Name] = v.Unreached
		}
	}
	if len(report.Unpinned) > 0 {
		report.Notes = append(report.Notes, "A pin does not restrict a tool that lacks its argument; --deny-tool at login withholds one.")
	}
	if login.Notes != nil && login.Notes.Absent() != nil {
		report.Notes = append(report.Notes, "There are no note tools: "+sanitize.OneLine(login.Notes.Absent().Error(), 500)+".")
	}
	for _, feature := range []string{"prompts", "resources"} {
		if login.Handshake().Capabilities().Has(feature) {
			report.Notes = append(report.Notes, fmt.Sprintf("The source also offers %s, which pins and tool rules do not govern.", feature))
		}
	}
	if c.Bool("json") {
		return a.printJSON(report)
	}

	w := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	shown := *login.Profile
	shown.Write = login.Rules.Write
	fmt.Fprintf(w, "An assistant gets %s from %s (%s):\n", countTools(len(offered)), shown.Alias, access(&shown))
	for _, v := range offered {
		mode, about := "reads", cmp.Or(v.Tool.Definition.Text("description"), v.Tool.Definition.Text("title"))
		if v.Writes {
			mode = "writes"
		}
		if about = sanitize.OneLine(about, 72); len(v.Unreached) > 0 {
			about = fmt.Sprintf("[not pinned: %s] %s", strings.Join(v.Unreached, ", "), about)
		}
		fmt.Fprintf(w, "  %s\t%s\t%s\n", sanitize.OneLine(v.Tool.Name, 128), mode, about)
	}
	if len(report.Withheld) > 0 {
		fmt.Fprintln(w, "\nWithheld:")
	}
	for _, tool := range report.Withheld {
		fmt.Fprintf(w, "  %s\t%s\n", sanitize.OneLine(tool.Name, 128), sanitize.OneLine(tool.Reason, 300))
	}
	if len(report.Notes) > 0 {
		fmt.Fprintf(w, "\n%s\n", strings.Join(report.Notes, "\n"))
	}
	return w.Flush()
}
