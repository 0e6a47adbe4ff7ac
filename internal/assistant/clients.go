// Package assistant reads and edits the configuration files of MCP clients. An
// edit touches our own entry alone: the rest of a file survives byte for byte.
package assistant

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// A Client is an assistant that can start this program.
type Client struct {
	Name  string // as typed on the command line
	Title string
	// Reloads is true if the client notices a change without a restart.
	Reloads bool

	// Where a client merges several files, a new entry goes into the first that
	// exists, or else into the last.
	user     func(Folders) []string
	project  []string
	format   format
	key      string // holds the entries, by name
	kind     string // the entry's "type", if the client wants one
	oneArray bool   // "command" holds the arguments too, and "args" is ignored
	liveFile bool   // the client rewrites its user file as it runs, so only it may edit that

	forbidden string // characters that the client does not take in an entry's name
	reserved  string // a name that it keeps for itself
}

// Clients lists every assistant that we can install into.
func Clients() []Client {
	return []Client{
		{
			Name: "opencode", Title: "opencode",
			user: func(f Folders) []string {
				return under(filepath.Join(f.xdgConfig(), "opencode"), "opencode.jsonc", "config.json", "opencode.json")
			},
			project: []string{".opencode/opencode.jsonc", ".opencode/opencode.json", "opencode.jsonc", "opencode.json"},
			format:  jsonFormat{}, key: "mcp", kind: "local", oneArray: true,
		},
		{
			Name: "claude-desktop", Title: "Claude Desktop",
			user:   func(f Folders) []string { return under(f.claudeDesktop(runtime.GOOS), "claude_desktop_config.json") },
			format: jsonFormat{}, key: "mcpServers",
		},
		{
			Name: "claude-code", Title: "Claude Code",
			user:    func(f Folders) []string { return under(f.homeOr("CLAUDE_CONFIG_DIR", ""), ".claude.json") },
			project: []string{".mcp.json"},
			format:  jsonFormat{}, key: "mcpServers", liveFile: true, forbidden: ".", reserved: "workspace",
		},
		{
			Name: "cursor", Title: "Cursor",
			user:    inHome(".cursor/mcp.json"),
			project: []string{".cursor/mcp.json"},
			format:  jsonFormat{}, key: "mcpServers",
		},
		{
			Name: "vscode", Title: "VS Code",
			user:    func(f Folders) []string { return under(f.appData(runtime.GOOS), "Code/User/mcp.json") },
			project: []string{".vscode/mcp.json"},
			format:  jsonFormat{}, key: "servers", kind: "stdio",
		},
		{
			Name: "amazon-q", Title: "Amazon Q Developer",
			user:    inHome(".aws/amazonq/mcp.json"),
			project: []string{".amazonq/mcp.json"},
			format:  jsonFormat{}, key: "mcpServers",
		},
		{
			Name: "droid", Title: "Factory Droid", Reloads: true,
			user:    inHome(".factory/mcp.json"),
			project: []string{".factory/mcp.json"},
			format:  jsonFormat{}, key: "mcpServers",
		},
		{
			Name: "codex", Title: "Codex",
			user:    func(f Folders) []string { return under(f.homeOr("CODEX_HOME", ".codex"), "config.toml") },
			project: []string{".codex/config.toml"},
			format:  tomlFormat{}, key: "mcp_servers", forbidden: ".",
		},
		{
			Name: "windsurf", Title: "Windsurf",
			user:   inHome(".codeium/windsurf/mcp_config.json"),
			format: jsonFormat{}, key: "mcpServers",
		},
		{
			Name: "gemini", Title: "Gemini CLI",
			user:    func(f Folders) []string { return under(f.homeOr("GEMINI_CLI_HOME", ""), ".gemini/settings.json") },
			project: []string{".gemini/settings.json"},
			format:  jsonFormat{}, key: "mcpServers", forbidden: "_",
		},
	}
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
	case name == c.reserved:
		return fmt.Errorf("%s reserves the name %q", c.Title, name)
	}
	return nil
}

// Folders are where a user's files and a project's are found.
type Folders struct {
	Home, Work string
	// getenv reads the variables by which clients move their files. With nil, none is set.
	getenv func(string) string
}

// Here returns the folders of this process. One that cannot be told is empty.
func Here() Folders {
	home, _ := os.UserHomeDir()
	work, _ := os.Getwd()
	return Folders{home, work, os.Getenv}
}

func (f Folders) variable(name string) string {
	if f.getenv == nil {
		return ""
	}
	return f.getenv(name)
}

func (c Client) files(f Folders, project bool) []string {
	if project {
		return under(f.Work, c.project...)
	}
	return c.user(f)
}

func inHome(name string) func(Folders) []string {
	return func(f Folders) []string { return under(f.Home, name) }
}

func under(dir string, names ...string) []string {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = filepath.Join(dir, name)
	}
	return paths
}

func (f Folders) homeOr(variable, name string) string {
	return cmp.Or(f.variable(variable), filepath.Join(f.Home, name))
}

func (f Folders) xdgConfig() string { return f.homeOr("XDG_CONFIG_HOME", ".config") }

func (f Folders) appData(goos string) string {
	switch goos {
	case "darwin":
		return filepath.Join(f.Home, "Library/Application Support")
	case "windows":
		return f.homeOr("APPDATA", "AppData/Roaming")
	}
	return f.xdgConfig()
}

func (f Folders) claudeDesktop(goos string) string {
	if goos == "windows" {
		// An MSIX install sees a private copy of the roaming folder.
		packages := filepath.Join(f.homeOr("LOCALAPPDATA", "AppData/Local"), "Packages")
		installed, _ := os.ReadDir(packages)
		for _, p := range installed {
			dir := filepath.Join(packages, p.Name(), "LocalCache/Roaming/Claude")
			if _, err := os.Stat(dir); err == nil && strings.HasPrefix(p.Name(), "Claude_") {
				return dir
			}
		}
	}
	return filepath.Join(f.appData(goos), "Claude")
}
