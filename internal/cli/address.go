package cli

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/login"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted"
	"github.com/kontexted/kontexted-mcp/profiles"
)

const remoteSummary = "Kontexted, or any other remote MCP server"

func addressFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("url", "the server's `URL`"),
		textFlag("workspace", "hold the assistant to the workspace `SLUG`"),
	}
}

// applyAddress puts the workspace into p, and returns the endpoints that --url
// may mean, likeliest first.
func applyAddress(c *cli.Context, p *profiles.Profile) ([]string, error) {
	_, workspace, err := profileNames(c)
	if err != nil {
		return nil, err
	}
	workspace = kontexted.Slug(workspace)
	endpoints, slug, err := login.ParseAddress(text(c, "url"), p.Connection.AllowHTTP)
	if err != nil {
		return nil, usagef("%w", withWholeCommand(c, err))
	}
	if slug != "" && workspace != "" && slug != workspace {
		return nil, usagef("--url names the workspace %q, but --workspace says %q; give one", slug, workspace)
	}
	p.Workspace = cmp.Or(workspace, slug)
	return endpoints, nil
}
