package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"

	"github.com/kontexted/kontexted-mcp/internal/assistant"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
)

// userWithProd has the profile prod, for the workspace alpha, and works in a project's folder.
func userWithProd(t *testing.T) *clitest.User {
	u := clitest.NewUser(t)
	u.Login(kontextedtest.New(t, kontextedtest.Options{}), "--alias", "prod")
	u.Dir = t.TempDir()
	return u
}

func saveConfig(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

// configText returns "" for a missing file.
func configText(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

func TestInstallIntoEveryClient(t *testing.T) {
	apps := map[string]string{"darwin": "Library/Application Support", "windows": "AppData/Roaming"}[runtime.GOOS]
	if apps == "" {
		apps = ".config"
	}
	const usual = `{"mcpServers": {"prod": {"command": PROGRAM, "args": ["--alias", "prod"]}}}`
	u := userWithProd(t)
	for _, tt := range []struct{ client, user, project, want string }{
		{"opencode", ".config/opencode/opencode.json", "opencode.json", `{"mcp": {"prod": {"type": "local", "command": [PROGRAM, "--alias", "prod"], "enabled": true}}}`},
		{"claude-desktop", apps + "/Claude/claude_desktop_config.json", "", usual},
		{"copilot", ".copilot/mcp-config.json", ".mcp.json", usual},
		{"claude-code", "", ".mcp.json", usual},
		{"cursor", ".cursor/mcp.json", ".cursor/mcp.json", usual},
		{"vscode", apps + "/Code/User/mcp.json", ".vscode/mcp.json", `{"servers": {"prod": {"type": "stdio", "command": PROGRAM, "args": ["--alias", "prod"]}}}`},
		{"amazon-q", ".aws/amazonq/mcp.json", ".amazonq/mcp.json", usual},
		{"droid", ".factory/mcp.json", ".factory/mcp.json", usual},
		{"codex", ".codex/config.toml", ".codex/config.toml", strings.Replace(usual, "mcpServers", "mcp_servers", 1)},
		{"windsurf", ".codeium/windsurf/mcp_config.json", "", usual},
		{"gemini", ".gemini/settings.json", ".gemini/settings.json", usual},
		{"qwen", ".qwen/settings.json", ".qwen/settings.json", usual},
	} {
		check := func(file, program string, flags ...string) {
			args := append([]string{"install", tt.client, "--alias", "prod"}, flags...)
			printed := u.MustRun(append(args, "--print")...).Stdout
			if configText(file) != "" {
				t.Errorf("%v --print wrote %s", args, file)
			}
			if said := u.MustRun(args...).Stderr; !strings.Contains(said, file) || !strings.Contains(strings.ToLower(said), "restart") {
				t.Errorf("%v said %q; want the path, and whether to restart", args, said)
			}
			decode := json.Unmarshal
			if tt.client == "codex" {
				decode = toml.Unmarshal
			}
			var got, want any
			_ = json.Unmarshal([]byte(strings.Replace(tt.want, "PROGRAM", strconv.Quote(program), 1)), &want)
			if err := decode([]byte(configText(file)), &got); err != nil || !cmp.Equal(got, want) || configText(file) != printed {
				t.Errorf("%v wrote %q (%v), and printed %q; want %v", args, configText(file), err, printed, want)
			}
			if u.MustRun(append(args, "--remove")...); strings.Contains(configText(file), `"prod"`) {
				t.Errorf("%v --remove left %q", args, configText(file))
			}
			os.Remove(file) // another client may share it
		}
		if tt.user != "" {
			check(filepath.Join(u.Home, tt.user), clitest.Binary())
		}
		if tt.project != "" {
			check(filepath.Join(u.Dir, tt.project), "kontexted-mcp", "--project")
		}
	}
}

func TestInstallUpdateAndRemove(t *testing.T) {
	u := userWithProd(t)
	u.Setenv("CODEX_HOME", u.Dir)
	const original = "\uFEFF# mine\r\nmodel = 'x'\r\n"
	file := saveConfig(t, filepath.Join(u.Dir, "config.toml"), original)
	run := func(wantSaid, wantArgs string, args ...string) {
		t.Helper()
		said := u.MustRun(append([]string{"install", "codex", "--name", "notes"}, args...)...).Stderr
		if got := configText(file); !strings.Contains(said, wantSaid) || !strings.HasPrefix(got, original) || !strings.HasSuffix(got, wantArgs) {
			t.Fatalf("%v said %q and left %q; want %q and %q", args, said, got, wantSaid, wantArgs)
		}
	}
	run(`Added "notes"`, "\"prod\", \"--write\"]\r\n", "--workspace", "alpha", "--write")
	run("up to date", "\"prod\", \"--write\"]\r\n", "--alias", "prod", "--write")
	run(`Updated "notes"`, "\"prod\"]\r\n", "--alias", "prod")
	saveConfig(t, file, strings.Replace(configText(file), `"prod"]`, `"prod", "--write-off", "--audit-log=log"]`, 1))
	run(`no longer has the flags ["--write-off" "--audit-log"]`, "\"prod\"]\r\n", "--alias", "prod")
	saveConfig(t, file, configText(file)+"enabled = false\r\n")
	run("switched off", "enabled = false\r\n", "--alias", "prod")
	u.MustRun("logout")
	run(`Removed "notes"`, original, "--alias", "prod", "--remove")
	run("There is no entry", original, "--remove")
}

func TestInstallLeavesAFileAlone(t *testing.T) {
	u := userWithProd(t)
	for content, reason := range map[string]string{
		`{"mcpServers": {"a": {}`:                      "not valid JSON (line",
		`{"mcpServers": {"prod": {"command": "npx"}}}`: "does not run kontexted-mcp",
	} {
		file := saveConfig(t, filepath.Join(u.Home, ".cursor", "mcp.json"), content)
		for _, flag := range []string{"--write", "--remove"} {
			r := u.Run("install", "cursor", "--alias", "prod", flag)
			if r.Code != 1 || !strings.Contains(r.Stderr, file) || !strings.Contains(r.Stderr, reason) || configText(file) != content {
				t.Errorf("%s on %s: %+v, leaving %s; want exit 1, %q and no change", flag, content, r, configText(file), reason)
			}
			if offered := strings.Contains(r.Stdout, `"args": ["--alias", "prod"`); offered != (flag == "--write") {
				t.Errorf("%s on %s printed %q; want the entry to paste, unless removing", flag, content, r.Stdout)
			}
		}
	}
}

func TestInstallMistakes(t *testing.T) {
	u := userWithProd(t)
	for _, tt := range []struct {
		args, want string
		code       int
	}{
		{"", "needs one of: opencode", 2},
		{"cusror --alias prod", `unknown client "cusror" (did you mean cursor?)`, 2},
		{"--alias prod cursor", "flags go after", 2},
		{"cursor", "--alias NAME", 2},
		{"cursor --remove", "--alias NAME", 2},
		{"cursor --alias prod --print --remove", "contradict", 2},
		{"cursor --alias prod --name=", "--name is empty", 2},
		{`cursor --alias prod --name a"b`, "cannot name an entry", 2},
		{"gemini --alias prod --name a_b", `does not accept "_"`, 2},
		{"claude-code --alias prod --name workspace --project", "reserves", 2},
		{"windsurf --alias prod --project", "leave out --project", 2},
		{"cursor --alias nope", "Profile not found", 4},
	} {
		if r := u.Run(append([]string{"install"}, strings.Fields(tt.args)...)...); r.Code != tt.code || !strings.Contains(r.Stderr, tt.want) || r.Stdout != "" {
			t.Errorf("install %s: %+v; want exit %d and %q", tt.args, r, tt.code, tt.want)
		}
	}
	if written := (assistant.Folders{Home: u.Home, Work: u.Dir}).Find(); written != nil {
		t.Errorf("the mistakes wrote %v", written)
	}
}

func TestConcurrentInstallsKeepEveryEntry(t *testing.T) {
	u := userWithProd(t)
	var installs []*clitest.Process
	for i := range 8 {
		installs = append(installs, u.Spawn("install", "cursor", "--alias", "prod", "--name", "n"+strconv.Itoa(i)))
	}
	for _, install := range installs {
		install.Wait()
	}
	if got := configText(filepath.Join(u.Home, ".cursor", "mcp.json")); strings.Count(got, `"command"`) != len(installs) {
		t.Errorf("the file is %s; want %d entries", got, len(installs))
	}
}

func TestInstallThroughClaude(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for claude is a shell script")
	}
	u := userWithProd(t)
	log := filepath.Join(u.Home, "log")
	claude := saveConfig(t, filepath.Join(t.TempDir(), "claude"), "#!/bin/sh\necho \"$*\" >>\"$HOME/log\"\ncase \"$*\" in *--write) echo 'disk full'; exit 1; esac\n")
	const remove = "mcp remove --scope user prod\n"
	add := "mcp add --scope user prod -- " + clitest.Binary() + " --alias prod"
	entry := func(more string) string {
		return `{"mcpServers": {"prod": {"type": "stdio", "command": ` + strconv.Quote(clitest.Binary()) + `, ` + more + `}}}`
	}
	current, stale := entry(`"args": ["--alias", "prod"], "env": {}`), entry(`"args": [], "env": {}`)

	for _, tt := range []struct {
		name, file, flag, wantRun, wantSaid string
		noClaude                            bool
		code                                int
	}{
		{name: "adds", file: "{}", wantRun: add + "\n", wantSaid: "Restart Claude Code"},
		{name: "is up to date", file: current, wantSaid: "up to date"},
		{name: "replaces", file: stale, wantRun: remove + add + "\n", wantSaid: "Updated"},
		{name: "removes", file: current, flag: "--remove", wantRun: remove, wantSaid: "Removed"},
		{name: "only prints", file: "{}", flag: "--print", wantSaid: "claude " + add},
		{name: "restores after a failure", file: current, flag: "--write", wantRun: remove + add + " --write\n" + add + "\n", wantSaid: "disk full", code: 1},
		{name: "keeps the user's keys", file: entry(`"env": {"A": "b"}`), wantSaid: `would lose the "env"`, code: 1},
		{name: "keeps another server", file: `{"mcpServers": {"prod": {"command": "npx"}}}`, wantSaid: "--name", code: 1},
		{name: "prints what it cannot run", file: stale, noClaude: true, wantSaid: "claude " + remove + "claude " + add + "\n"},
	} {
		file := saveConfig(t, filepath.Join(u.Home, ".claude.json"), tt.file)
		saveConfig(t, log, "")
		if u.Setenv("PATH", filepath.Dir(claude)); tt.noClaude {
			u.Setenv("PATH", u.Dir)
		}
		r := u.Run(strings.Fields("install claude-code --alias prod " + tt.flag)...)
		if r.Code != tt.code || !strings.Contains(r.Stdout+r.Stderr, tt.wantSaid) || configText(log) != tt.wantRun {
			t.Errorf("%s: %+v after running %q; want exit %d and %q after %q", tt.name, r, configText(log), tt.code, tt.wantSaid, tt.wantRun)
		}
		if configText(file) != tt.file {
			t.Errorf("%s: Claude Code's own file was changed to %s", tt.name, configText(file))
		}
	}
}
