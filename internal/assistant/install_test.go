package assistant

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func scratch(t *testing.T) Folders {
	return Folders{Home: t.TempDir(), Work: t.TempDir()}
}

type variables map[string]string

func (v variables) get(name string) string { return v[name] }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(expand(content)), 0o755))
	return path
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func TestInstallKeepsLinksAndModes(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes, and links need a privilege")
	}
	for name, mode := range map[string]os.FileMode{"a link": 0o640, "a dangling link": 0o600} {
		t.Run(name, func(t *testing.T) {
			target := Target{Client: client(t, "cursor"), Folders: scratch(t)}
			dotfile := filepath.Join(target.Home, "dotfile")
			if name == "a link" {
				must(t, os.Chmod(write(t, dotfile, "{}"), mode))
			}
			must(t, os.Mkdir(filepath.Dir(target.File()), 0o755))
			must(t, os.Symlink("../dotfile", target.File()))

			_, err := target.Install(t.Context(), prod)
			must(t, err)
			if to, err := os.Readlink(target.File()); to != "../dotfile" {
				t.Errorf("the link leads to %q, %v", to, err)
			}
			info, err := os.Stat(dotfile)
			must(t, err)
			if got := contentOf(t, dotfile); info.Mode() != mode || !strings.Contains(got, `"prod"`) {
				t.Errorf("the linked file has mode %v and holds %q; want %v and the entry", info.Mode(), got, mode)
			}
		})
	}
	t.Run("a link into a missing folder", func(t *testing.T) {
		target := Target{Client: client(t, "opencode"), Folders: scratch(t), Project: true}
		must(t, os.Symlink("gone/file", target.File()))
		if _, err := target.Install(t.Context(), prod); err == nil || !strings.Contains(err.Error(), "is a link into a folder") {
			t.Errorf("the error is %v; want one that names the link", err)
		}
	})
}

func TestInstallReplacesTheFileInOneStep(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot replace an open file")
	}
	target := Target{Client: client(t, "cursor"), Folders: scratch(t)}
	reader, err := os.Open(write(t, target.File(), "{}"))
	must(t, err)
	defer reader.Close()
	_, err = target.Install(t.Context(), prod)
	must(t, err)
	if info, err := reader.Stat(); err != nil || info.Size() != 2 {
		t.Errorf("a reader of the old file saw it change (%v)", err)
	}
	if files, _ := os.ReadDir(filepath.Dir(target.File())); len(files) != 1 {
		t.Errorf("the folder holds %v; want the one file", files)
	}
}

func TestMergedFiles(t *testing.T) {
	target := Target{Client: client(t, "opencode"), Folders: scratch(t), Project: true}
	commented := write(t, filepath.Join(target.Work, "opencode.jsonc"), "{}")
	changes, err := target.Install(t.Context(), prod)
	if want := []Change{{File: commented, Outcome: Added}}; err != nil || !cmp.Equal(changes, want) {
		t.Fatalf("Install = %v, %v; want %v", changes, err, want)
	}

	winner := write(t, filepath.Join(target.Work, ".opencode/opencode.json"), `{"mcp":{"prod":{"command":["kontexted-mcp"],"enabled":false}}}`)
	changes, err = target.Install(t.Context(), prod)
	if want := []Change{{File: winner, Outcome: Updated, Disabled: true}, {File: commented}}; err != nil || !cmp.Equal(changes, want) {
		t.Fatalf("Install = %v, %v; want %v", changes, err, want)
	}

	changes, err = target.Remove(t.Context(), prod)
	if left := target.Find(); err != nil || len(changes) != 2 || left != nil {
		t.Errorf("Remove = %v, %v, and left %v; want both entries gone", changes, err, left)
	}
}

func TestFind(t *testing.T) {
	f := scratch(t)
	claude := write(t, filepath.Join(f.Home, ".claude.json"), `{"mcpServers": {"user": {<command>, <args>}, "theirs": {"command": "npx"}},
		"projects": {`+quote(f.Work)+`: {"mcpServers": {"here": {<command>}}}, "/else": {"mcpServers": {"there": {<command>}}}}}`)
	codex := write(t, filepath.Join(f.Work, ".codex/config.toml"), "<table>")
	opencode := write(t, filepath.Join(f.Home, ".config/opencode/config.json"), byteOrderMark+`{"mcp": {"o": {"command": ["kontexted-mcp", "--write"], "args": ["ignored"]},}}`)
	cursor := write(t, filepath.Join(f.Home, ".cursor/mcp.json"), `[{"broken": {<command>}}]`)
	write(t, filepath.Join(f.Home, ".factory/mcp.json"), `{"not ours": `)

	want := []Installed{
		{Client: "opencode", File: opencode, Name: "o", Program: "kontexted-mcp", Args: []string{"--write"}},
		{Client: "claude-code", File: claude, Name: "user", Program: prod.Program, Args: prod.Args},
		{Client: "claude-code", File: claude, Name: "here", Program: prod.Program, Args: []string{}, Local: true},
		{Client: "cursor", File: cursor, Fault: "it is not a JSON object"},
		{Client: "codex", File: codex, Name: "prod", Program: prod.Program, Args: prod.Args, Project: true},
	}
	if diff := cmp.Diff(want, f.Find()); diff != "" {
		t.Errorf("Find (-want +got):\n%s", diff)
	}
	if got := (Folders{Home: f.Work, Work: f.Work}).Find(); len(got) != 1 {
		t.Errorf("in the home folder, Find = %v; want the one entry once", got)
	}
}

func TestUsing(t *testing.T) {
	f := scratch(t)
	write(t, filepath.Join(f.Home, ".cursor/mcp.json"), `{"mcpServers": {
		"a": {<command>, <args>},
		"b": {<command>, "args": ["--alias", "prod", "-alias=other"]},
		"c": {<command>, "args": ["--alias", "other", "--alias= prod"]},
		"prod": {<command>, "args": ["--workspace", "prod"]}}}`)
	var names []string
	for _, entry := range f.Using("prod") {
		names = append(names, entry.Name)
	}
	if want := []string{"a", "c"}; !cmp.Equal(names, want) {
		t.Errorf("the entries that use prod are %v; want %v", names, want)
	}
}

func TestFoldersOfOtherSystems(t *testing.T) {
	f := scratch(t)
	check := func(got, want string) {
		t.Helper()
		if want = filepath.Join(f.Home, want); got != want {
			t.Errorf("the folder is %s; want %s", got, want)
		}
	}
	check(f.claudeDesktop("darwin"), "Library/Application Support/Claude")
	check(f.claudeDesktop("windows"), "AppData/Roaming/Claude")
	f.getenv = variables{"APPDATA": filepath.Join(f.Home, "moved")}.get
	check(f.claudeDesktop("windows"), "moved/Claude")
	const msix = "AppData/Local/Packages/Claude_pzs8/LocalCache/Roaming/Claude"
	must(t, os.MkdirAll(filepath.Join(f.Home, msix), 0o755))
	check(f.claudeDesktop("windows"), msix)
}

func TestStablePath(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links need a privilege on Windows")
	}
	dir := t.TempDir()
	t.Chdir(dir)
	executable := write(t, filepath.Join(dir, "Cellar/1.0/kontexted-mcp"), "")
	write(t, filepath.Join(dir, "other/kontexted-mcp"), "")
	link := filepath.Join(dir, "bin/kontexted-mcp")
	must(t, os.Mkdir("bin", 0o755))
	must(t, os.Symlink(executable, link))
	must(t, os.Symlink(executable, "bin/k"))

	for _, tt := range []struct{ name, path, ranAs, want string }{
		{"found on PATH", "bin", "kontexted-mcp", link},
		{"a relative path", "other", "./bin/kontexted-mcp", link},
		{"a link under another name", "bin", "k", link},
		{"another copy on PATH", "other", "kontexted-mcp", executable},
	} {
		t.Setenv("PATH", filepath.Join(dir, tt.path))
		if got, err := stablePath(executable, tt.ranAs); got != tt.want {
			t.Errorf("%s: stablePath = %q, %v; want %q", tt.name, got, err, tt.want)
		}
	}
	for _, temporary := range []string{"/tmp/go-build12/b001/exe/kontexted-mcp", "/cache/ab/" + strings.Repeat("ab", 32) + "-d/kontexted-mcp"} {
		if got, err := stablePath(temporary, temporary); err == nil || !strings.Contains(err.Error(), "go install") {
			t.Errorf("stablePath(%s) = %q, %v; want a refusal", temporary, got, err)
		}
	}
}
