// Package assistant reads and edits the configuration files of MCP clients. An
// edit touches our own entry alone: the rest of a file survives byte for byte.
package assistant

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// A Client is an assistant that can start this program.
type Client struct {
	Name  string // as typed on the command line
	Title string
	// Reloads is true if the client notices a change without a restart.
	Reloads bool

	program string                // the client's own command, if it has one
	user    func(Folders) []place // one for each edition, the usual one first
	project func(Folders) place   // nil if it reads no file in a project
	// userTrust and projectTrust say what the user must allow before an entry starts.
	userTrust, projectTrust string

	format   format
	key      string // holds the entries, by name
	subkey   string // holds entries within key, which win over those beside it
	kind     string // the entry's "type", if the client wants one
	oneArray bool   // "command" holds the arguments too, and "args" is ignored
	liveFile bool   // the client rewrites its user file as it runs, so only it may edit that

	strips  bool   // a server is given only a short list of the client's variables
	passKey string // the entry's list of further variables to give it

	forbidden string   // characters that the client does not take in an entry's name
	reserved  []string // names that it keeps for itself
}

// Clients lists every assistant that we can install into.
func Clients() []Client {
	const (
		trustedProject = "starts a project's servers only in a folder that you have told it to trust"
		trustedFolder  = "starts no server, not even your own, in a folder that you have not told it to trust"
	)
	return []Client{
		{
			Name: "opencode", Title: "opencode", program: "opencode",
			user:    opencodePlaces,
			project: inProject(".opencode/opencode.jsonc", ".opencode/opencode.json", "opencode.jsonc", "opencode.json"),
			format:  jsonFormat{}, key: "mcp", subkey: "servers", kind: "local", oneArray: true,
			reserved: []string{"servers", "timeout"},
		},
		{
			Name: "claude-desktop", Title: "Claude Desktop",
			user: func(f Folders) []place {
				return []place{at(f.claudeDesktop(runtime.GOOS), "claude_desktop_config.json")}
			},
			format: jsonFormat{}, key: "mcpServers", strips: true,
		},
		{
			Name: "claude-code", Title: "Claude Code", program: "claude",
			user:    inHome("CLAUDE_CONFIG_DIR", "", ".claude.json"),
			project: inProject(".mcp.json"), projectTrust: "asks before it starts a project's servers",
			format: jsonFormat{}, key: "mcpServers", liveFile: true, forbidden: ".", reserved: []string{"workspace"},
		},
		{
			Name: "cursor", Title: "Cursor", program: "cursor",
			user:    inHome("", ".cursor", "mcp.json"),
			project: inProject(".cursor/mcp.json"),
			format:  jsonFormat{}, key: "mcpServers",
		},
		{
			Name: "vscode", Title: "VS Code", program: "code",
			user:    vscodePlaces,
			project: inProject(".vscode/mcp.json"),
			format:  jsonFormat{}, key: "servers", kind: "stdio",
		},
		{
			Name: "amazon-q", Title: "Amazon Q Developer", program: "q",
			user:    inHome("", ".aws/amazonq", "mcp.json"),
			project: inProject(".amazonq/mcp.json"),
			format:  jsonFormat{}, key: "mcpServers",
		},
		{
			Name: "droid", Title: "Factory Droid", program: "droid", Reloads: true,
			user:    inHome("", ".factory", "mcp.json"),
			project: inProject(".factory/mcp.json"),
			format:  jsonFormat{}, key: "mcpServers",
		},
		{
			Name: "codex", Title: "Codex", program: "codex",
			user:    inHome("CODEX_HOME", ".codex", "config.toml"),
			project: inProject(".codex/config.toml"), projectTrust: trustedProject,
			format: tomlFormat{}, key: "mcp_servers", strips: true, passKey: "env_vars", forbidden: ".",
		},
		{
			Name: "windsurf", Title: "Windsurf", program: "windsurf",
			user: func(f Folders) []place {
				codeium := filepath.Join(f.Home, ".codeium")
				return []place{
					at(filepath.Join(codeium, "windsurf"), "mcp_config.json"),
					at(filepath.Join(codeium, "windsurf-next"), "mcp_config.json"),
				}
			},
			format: jsonFormat{}, key: "mcpServers",
		},
		{
			Name: "gemini", Title: "Gemini CLI", program: "gemini",
			user: func(f Folders) []place {
				return []place{at(filepath.Join(f.homeOr("GEMINI_CLI_HOME", ""), ".gemini"), "settings.json")}
			},
			project: inProject(".gemini/settings.json"), userTrust: trustedFolder, projectTrust: trustedFolder,
			format: jsonFormat{}, key: "mcpServers", forbidden: "_",
		},
		{
			Name: "copilot", Title: "GitHub Copilot CLI", program: "copilot",
			user:    inHome("COPILOT_HOME", ".copilot", "mcp-config.json"),
			project: copilotProject, projectTrust: trustedProject,
			format: jsonFormat{}, key: "mcpServers",
		},
		{
			Name: "qwen", Title: "Qwen Code", program: "qwen",
			user:    inHome("QWEN_HOME", ".qwen", "settings.json"),
			project: inProject(".qwen/settings.json"),
			format:  jsonFormat{}, key: "mcpServers",
		},
	}
}

// Named returns the client that has a name, such as Installed.Client.
func Named(name string) (Client, bool) {
	for _, c := range Clients() {
		if c.Name == name {
			return c, true
		}
	}
	return Client{}, false
}

// HasProjectFile reports whether the client reads a file in a project's folder.
func (c Client) HasProjectFile() bool { return c.project != nil }

// CheckName reports why the client would not accept an entry of that name.
func (c Client) CheckName(name string) error {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	switch at := strings.IndexAny(name, c.forbidden); {
	case strings.IndexAny(name, alphanumeric) != 0 || strings.Trim(name, alphanumeric+"-_.") != "":
		return fmt.Errorf("%q cannot name an entry: use letters, digits and hyphens, and start with a letter or digit", name)
	case at >= 0:
		return fmt.Errorf("%s does not accept %q in the name %q", c.Title, name[at:at+1], name)
	case slices.Contains(c.reserved, name):
		return fmt.Errorf("%s reserves the name %q", c.Title, name)
	}
	return nil
}
