package kontexted

import "strings"

const (
	endpointPath       = "/mcp"
	legacyEndpointPath = "/api/mcp"
	workspacePages     = "/workspaces/"
)

// SplitPath takes apart the escaped path of an endpoint, or of a page of the web app.
// base is where the server is mounted, without a final slash. Only a workspace's
// page has a workspace.
func SplitPath(path string) (base, workspace string) {
	path = strings.TrimRight(path, "/")
	lower := strings.ToLower(path) // an escaped path is ASCII, so the two line up
	switch before, after, isPage := strings.Cut(lower, workspacePages); {
	case strings.HasSuffix(lower, endpointPath):
		path = path[:len(strings.TrimSuffix(strings.TrimSuffix(lower, endpointPath), "/api"))]
	case isPage && !strings.HasSuffix(lower, "/sse"):
		workspace, _, _ = strings.Cut(after, "/")
		path = path[:len(before)]
	case lower == "/workspaces" || lower == "/login":
		path = ""
	}
	return strings.TrimRight(path, "/"), workspace // as in $ORIGIN/mcp, where $ORIGIN ends in a slash
}

// EndpointPaths returns where a server that is mounted at base may answer MCP, likeliest first.
func EndpointPaths(base string) []string {
	return []string{base + endpointPath, base + legacyEndpointPath}
}

// IsLegacyEndpoint reports whether an address is that of the earlier server, which an upgrade moves.
func IsLegacyEndpoint(address string) bool {
	path, _, _ := strings.Cut(address, "?")
	return strings.HasSuffix(path, legacyEndpointPath)
}

// Slug returns the workspace that a user means by its slug, or by the address of one of its pages.
func Slug(typed string) string {
	typed = strings.ToLower(strings.TrimSpace(typed))
	if _, page, ok := strings.Cut(typed, workspacePages); ok {
		typed = page[:strings.IndexAny(page+"/", "/?#")]
	}
	return strings.Trim(typed, "/")
}
