package cli_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestInstallSaysWhatStandsInTheWay(t *testing.T) {
	t.Parallel()
	u := userWithProd(t)
	u.Setenv("PATH", u.Dir)
	install := func(args string) string {
		t.Helper()
		return u.MustRun(strings.Fields("install " + args + " --alias prod")...).Stderr
	}
	want.Contains(t, install("gemini"), "Gemini CLI was not found", "not even your own")

	saveConfig(t, filepath.Join(u.Home, ".codex", "auth.json"), "{}")
	want.Lacks(t, install("codex"), "warning", "trust")
	want.Contains(t, install("codex --project --write"), "trust", "needs kontexted-mcp on PATH")
	shadowed := filepath.Join(u.Dir, ".codex", "config.toml") + ` has another entry "prod"`
	want.Contains(t, install("codex"), shadowed)
	want.Lacks(t, install("codex --write"), shadowed)
	want.Contains(t, install("codex --remove"), "Removed", shadowed)
}

func TestInstallInAProjectSharesTheProfile(t *testing.T) {
	t.Parallel()
	u := userWithProd(t)
	shared := filepath.Join(u.Dir, ".kontexted-mcp.json")
	for _, flags := range []string{"", "--project --print", "--project --remove"} {
		u.MustRun(strings.Fields("install cursor --alias prod " + flags)...)
		want.Equal(t, "the team's file after install "+flags, configText(shared), "")
	}
	for _, said := range []string{"Added", "up to date"} {
		want.Contains(t, u.MustRun("install", "cursor", "--workspace", "alpha", "--name", "notes", "--project").Stderr, said, shared)
		want.Contains(t, configText(shared), `"prod"`, `"alpha"`)
		if err := os.Remove(shared); err != nil {
			t.Fatal(err)
		}
	}
}

// placeProgram puts the command at dir/name, as a package manager would.
func placeProgram(t *testing.T, dir, name string) string {
	t.Helper()
	path := filepath.Join(dir, name+filepath.Ext(clitest.Binary()))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Link(clitest.Binary(), path); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestInstallFromAnNPMPackage(t *testing.T) {
	t.Parallel()
	u := userWithProd(t)
	version := strings.Fields(u.MustRun("--version").Stdout)
	pinned := `"kontexted-mcp@` + version[len(version)-1] + `", "--alias", "prod"]`
	const native = "node_modules/@kontexted/mcp-linux-x64/bin"
	// Not t.TempDir: Windows cannot delete a link to the running test binary.
	root, err := filepath.EvalSymlinks(filepath.Dir(clitest.Binary()))
	if err != nil {
		t.Fatal(err)
	}
	root = filepath.Join(root, rand.Text())
	cached := placeProgram(t, filepath.Join(root, "_npx/0f3a", native), "kontexted-mcp")
	global := placeProgram(t, filepath.Join(root, "lib/node_modules/kontexted-mcp", native), "kontexted-mcp")
	npx := filepath.Dir(placeProgram(t, filepath.Join(root, "node"), "npx"))
	bunx := filepath.Dir(placeProgram(t, filepath.Join(root, "bun"), "bunx"))
	dependency := filepath.Dir(placeProgram(t, filepath.Join(root, "node_modules/.bin"), "kontexted-mcp"))
	usersNPX := `"npx"`
	if runtime.GOOS == "windows" {
		usersNPX = `"cmd"`
	}

	// Each step meets the entry of the one before, and must know it as its own.
	for _, tt := range []struct{ name, program, path, flag, said, command, args string }{
		{"npx", cached, npx, "", "Added", usersNPX, `"-y", ` + pinned},
		{"npx again", cached, npx, "", "up to date", usersNPX, `"-y", ` + pinned},
		{"a global install", global, npx, "", "Updated", strconv.Quote(global), `["--alias", "prod"]`},
		{"bunx without npx", cached, bunx, "", "Updated", `"bunx"`, `[` + pinned},
		{"a project, globally", global, npx, "--project", "Added", `"kontexted-mcp"`, `["--alias", "prod"]`},
		{"a project, by npx", cached, npx, "--project", "Updated", `"npx"`, `["-y", ` + pinned},
		{"a project's dependency", global, dependency, "--project", "up to date", `"npx"`, `["-y", ` + pinned},
	} {
		u.Setenv("PATH", tt.path)
		u.Program = []string{tt.program}
		said := u.MustRun(strings.Fields("install cursor --alias prod " + tt.flag)...).Stderr
		folder := map[string]string{"": u.Home, "--project": u.Dir}[tt.flag]
		want.Contains(t, tt.name+": "+said, tt.said)
		want.Contains(t, tt.name+": "+configText(filepath.Join(folder, ".cursor", "mcp.json")), `"command": `+tt.command, tt.args)
	}

	u.Setenv("PATH", npx)
	want.Contains(t, u.Run("doctor").Stdout, "names the program bunx, which is not on PATH", "mcp.json is in order")
	want.Contains(t, u.MustRun("install", "cursor", "--alias", "prod", "--remove").Stderr, "Removed")
}
