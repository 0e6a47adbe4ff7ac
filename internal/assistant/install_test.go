package assistant

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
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

func TestAUsersNewFileIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	target := Target{Client: client(t, "cursor"), Folders: scratch(t)}
	_, err := target.Install(t.Context(), prod)
	must(t, err)
	info, err := os.Stat(target.File())
	must(t, err)
	want.Equal(t, "the mode", info.Mode(), 0o600)
}

// install returns the changes, with their files relative to the home folder.
func install(t *testing.T, target Target) []Change {
	t.Helper()
	changes, err := target.Install(t.Context(), prod)
	must(t, err)
	for i, change := range changes {
		changes[i].File = filepath.ToSlash(strings.TrimPrefix(change.File, target.Home))
	}
	return changes
}

func TestFilesThatOpencodeOnlySometimesReads(t *testing.T) {
	const dir = "/.config/opencode/"
	target := Target{Client: client(t, "opencode"), Folders: scratch(t)}
	old := write(t, target.Home+dir+"config.json", "{}")
	want.Equal(t, "a new entry", install(t, target), []Change{{File: dir + "opencode.json", Outcome: Added}})

	must(t, os.Remove(target.File()))
	write(t, old, `{"mcp": {"prod": {"command": ["kontexted-mcp", "--write"], "enabled": false}}}`)
	named := write(t, filepath.Join(target.Home, "named.json"), `{"mcp": {"prod": {"command": ["kontexted-mcp", "--write"]}}}`)
	target.getenv = variables{"OPENCODE_CONFIG": named}.get
	want.Equal(t, "old entries", install(t, target), []Change{
		{File: dir + "config.json", Outcome: Updated, Disabled: true},
		{File: "/named.json", Outcome: Updated},
		{File: dir + "opencode.json", Outcome: Added, Disabled: true},
	})
}

func TestCopilotReadsOneFileOfAProject(t *testing.T) {
	dir := t.TempDir()
	target := Target{Client: client(t, "copilot"), Folders: Folders{Home: dir, Work: dir}, Project: true}
	write(t, filepath.Join(dir, ".github/mcp.json"), "{}")
	want.Equal(t, "with the lesser file", install(t, target), []Change{{File: "/.github/mcp.json", Outcome: Added}})
	write(t, filepath.Join(dir, ".mcp.json"), "{}")
	want.Equal(t, "with both", install(t, target), []Change{{File: "/.github/mcp.json"}, {File: "/.mcp.json", Outcome: Added}})
}

func TestEditionsOfAClient(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	target := Target{Client: client(t, "vscode"), Folders: scratch(t)}
	want.Equal(t, "absent at first", target.Absent(), true)

	const server = "/.vscode-server/data/User/mcp.json"
	must(t, os.Mkdir(filepath.Join(target.Home, ".vscode-server"), 0o755))
	want.Equal(t, "absent with a server", target.Absent(), false)
	want.Equal(t, "with a server alone", install(t, target), []Change{{File: server, Outcome: Added}})

	insiders := filepath.Join(target.appData(runtime.GOOS), "Code - Insiders")
	must(t, os.MkdirAll(insiders, 0o755))
	added := filepath.ToSlash(strings.TrimPrefix(insiders, target.Home)) + "/User/mcp.json"
	want.Equal(t, "with another edition", install(t, target), []Change{{File: server}, {File: added, Outcome: Added}})

	changes, err := target.Remove(t.Context(), prod)
	if left := target.Find(); err != nil || len(changes) != 2 || left != nil {
		t.Errorf("Remove = %v, %v, and left %v; want both entries gone", changes, err, left)
	}
}

func TestInstallClearsUpAfterAKilledOne(t *testing.T) {
	target := Target{Client: client(t, "cursor"), Folders: scratch(t)}
	install(t, target)
	draft := write(t, filepath.Join(target.Home, ".cursor/.mcp.json.kontexted-mcp-draft"), "{")
	want.Equal(t, "the changes", install(t, target), []Change{{File: "/.cursor/mcp.json"}})
	want.Equal(t, "the draft exists", exists(draft), false)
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

	shared := write(t, filepath.Join(f.Work, ".mcp.json"), `{"mcpServers": {"n": {"command": "npx", "args": ["-y", "kontexted-mcp@1.2.3", "--write"]}}}`)

	want := []Installed{
		{Client: "opencode", File: opencode, Entry: Entry{Name: "o", Program: "kontexted-mcp", Args: []string{"--write"}}},
		{Client: "claude-code", File: claude, Entry: Entry{Name: "user", Program: prod.Program, Args: prod.Args}},
		{Client: "claude-code", File: claude, Entry: Entry{Name: "here", Program: prod.Program, Args: []string{}}, Local: true},
		{Client: "claude-code", File: shared, Entry: Entry{Name: "n", Program: "npx", RunnerArgs: []string{"-y", "kontexted-mcp@1.2.3"}, Args: []string{"--write"}}, Project: true},
		{Client: "cursor", File: cursor, Fault: "it is not a JSON object"},
		{Client: "codex", File: codex, Entry: prod, Project: true},
	}
	if diff := cmp.Diff(want, f.Find()); diff != "" {
		t.Errorf("Find (-want +got):\n%s", diff)
	}
	if got := (Folders{Home: f.Work, Work: f.Work}).Find(); len(got) != 2 {
		t.Errorf("in the home folder, Find = %v; want each entry once", got)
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
