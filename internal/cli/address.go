package cli

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/network"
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
	endpoints, slug, err := parseAddress(text(c, "url"), p.Connection.AllowHTTP)
	if err != nil {
		return nil, err
	}
	if slug != "" && workspace != "" && slug != workspace {
		return nil, usagef("--url names the workspace %q, but --workspace says %q; give one", slug, workspace)
	}
	p.Workspace = cmp.Or(workspace, slug)
	return endpoints, nil
}

// parseAddress reads a server's address as people type it. Its errors never quote
// the address, which may hold a key.
func parseAddress(typed string, allowHTTP bool) (endpoints []string, workspace string, err error) {
	if typed == "" {
		return nil, "", usagef("--url is needed: the server's address, such as http://localhost:4242/mcp")
	}
	start, _, _ := strings.Cut(strings.ToLower(typed), "/")
	hasScheme := strings.HasSuffix(start, ":") || start == "http" || start == "https" // even a mistyped one is no host
	if !hasScheme {
		typed = "https://" + typed
	}
	u, err := url.Parse(typed)
	switch {
	case err != nil || u.Hostname() == "" || !isPort(cmp.Or(u.Port(), "1")) || u.Scheme != "http" && u.Scheme != "https":
		return nil, "", usagef("--url must be an http or https address, such as http://localhost:4242/mcp")
	case u.User != nil:
		return nil, "", usagef("--url must not hold a user name or password; use --header-env Authorization=VAR")
	case !hasScheme && network.IsLoopback(u.Hostname()):
		u.Scheme = "http"
	case u.Scheme == "http" && !network.IsLoopback(u.Hostname()) && !allowHTTP:
		return nil, "", usagef("plain http to %s would send your login unencrypted; use https, or pass --allow-http", u.Hostname())
	}

	path, query := strings.TrimRight(u.EscapedPath(), "/"), u.RawQuery
	lower := strings.ToLower(path) // an escaped path is ASCII, so the two line up
	paths, base := []string{path, u.EscapedPath()}, path
	switch before, after, isPage := strings.Cut(lower, "/workspaces/"); {
	case strings.HasSuffix(lower, "/mcp"):
		base = path[:len(strings.TrimSuffix(strings.TrimSuffix(lower, "/mcp"), "/api"))]
	case strings.HasSuffix(lower, "/sse"):
	case isPage: // of Kontexted's web app
		workspace, _, _ = strings.Cut(after, "/")
		paths, base, query = nil, path[:len(before)], ""
	case lower == "/workspaces" || lower == "/login": // its pages without a workspace
		base = ""
	}
	base = strings.TrimRight(base, "/") // as in $ORIGIN/mcp, where $ORIGIN ends in a slash
	if paths = append(paths, base+"/mcp", base+"/api/mcp"); path == "" {
		paths = append(paths, "/sse")
	}
	if query != "" {
		query = "?" + query
	}
	for _, path := range paths {
		if endpoint := network.Origin(u) + path + query; !slices.Contains(endpoints, endpoint) {
			endpoints = append(endpoints, endpoint)
		}
	}
	return endpoints, workspace, nil
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}

// displayURL returns an address without what may be secret in it.
func displayURL(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	if u.User = nil; u.RawQuery != "" {
		u.RawQuery = "[redacted]"
	}
	return u.String()
}
