package assistant

import (
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestInRunnerCache(t *testing.T) {
	for folder, cached := range map[string]bool{
		"/home/a/.npm/_npx/0f3a9c1d2e4b5a67":                           true,
		"C:/Users/a/AppData/Local/npm-cache/_npx/0f3a9c1d2e4b5a67":     true,
		"/tmp/bunx-1000-kontexted-mcp@latest":                          true,
		"/home/a/.cache/pnpm/dlx/5f0c/19a7c3-4d2/node_modules/.pnpm/x": true,
		"/tmp/xfs-1a2b/dlx-4242/.yarn/unplugged/x":                     true,
		"/usr/local/lib/node_modules/kontexted-mcp":                    false,
		"/home/a/.bun/install/global":                                  false,
		"/home/a/src/bunx-tools":                                       false,
	} {
		want.Equal(t, folder, inRunnerCache(folder+"/node_modules/@kontexted/mcp-linux-x64/bin/kontexted-mcp"), cached)
	}
}

func TestRunnerWords(t *testing.T) {
	for command, words := range map[string]int{
		"npx kontexted-mcp": 2,
		"npx -y kontexted-mcp@1.2.3 --alias kontexted-mcp":  3,
		"/opt/bun/bunx --bun kontexted-mcp@latest":          3,
		`C:\Windows\CMD.exe /C npx.cmd --yes kontexted-mcp`: 5,
		"npx -y kontexted mcp":                              0,
		"npx kontexted-mcp-other":                           0,
		"npx @other/kontexted-mcp":                          0,
		"npx inspector kontexted-mcp":                       0,
		"uvx kontexted-mcp":                                 0,
		"cmd /c":                                            0,
	} {
		want.Equal(t, command, runnerWords(strings.Fields(command)), words)
	}
}

func TestTheRunnerOnWindows(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	want.Equal(t, "the command", strings.Join(throughRunner("1.2.3", true).command(), " "), "cmd /c npx -y kontexted-mcp@1.2.3")
}
