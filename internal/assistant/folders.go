package assistant

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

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

// A place is where one edition of a client, or a project, keeps its configuration.
type place struct {
	// folder exists if that edition has been used.
	folder string
	// The client merges files. A new entry goes into the first that exists, or else into the last.
	files []string
	// sometimes are files that not every version or run of the client reads. An
	// entry in one is kept up to date, but does not stand in for one in files.
	sometimes []string
}

func (p place) all() []string { return slices.Concat(p.files, p.sometimes) }

func (p place) fileForNew() string {
	if i := slices.IndexFunc(p.files, exists); i >= 0 {
		return p.files[i]
	}
	return p.files[len(p.files)-1]
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func at(folder string, files ...string) place {
	return place{folder: folder, files: under(folder, files...)}
}

// inHome is the place of a client with one folder, which variable moves if it is set.
func inHome(variable, folder, file string) func(Folders) []place {
	return func(f Folders) []place { return []place{at(f.homeOr(variable, folder), file)} }
}

func inProject(files ...string) func(Folders) place {
	return func(f Folders) place { return at(f.Work, files...) }
}

// copilotProject has one file, since Copilot reads .github/mcp.json only if there is no .mcp.json.
func copilotProject(f Folders) place {
	files := under(f.Work, ".mcp.json", ".github/mcp.json")
	if !exists(files[0]) && exists(files[1]) {
		slices.Reverse(files)
	}
	return place{folder: f.Work, files: files[:1], sometimes: files[1:]}
}

func opencodePlaces(f Folders) []place {
	p := at(filepath.Join(f.xdgConfig(), "opencode"), "opencode.jsonc", "opencode.json")
	p.sometimes = under(p.folder, "config.json") // opencode 2 no longer reads it
	if named := f.variable("OPENCODE_CONFIG"); named != "" && !slices.Contains(p.all(), filepath.Clean(named)) {
		p.sometimes = append(p.sometimes, named)
	}
	return []place{p}
}

func vscodePlaces(f Folders) []place {
	var places []place
	for _, desktop := range under(f.appData(runtime.GOOS), "Code", "Code - Insiders", "VSCodium") {
		places = append(places, at(desktop, "User/mcp.json"))
	}
	places = append(places, at(filepath.Join(f.Home, ".var/app/com.visualstudio.code"), "config/Code/User/mcp.json")) // Flatpak
	// A window that is attached over SSH, to WSL or to a container reads these.
	for _, server := range under(f.Home, ".vscode-server", ".vscode-server-insiders") {
		places = append(places, at(server, "data/User/mcp.json"))
	}
	return places
}
