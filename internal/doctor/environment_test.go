//go:build interop && linux

package doctor_test

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/keyringtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestAnAssistantThatStripsTheEnvironment(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	for _, variable := range keyringtest.Start(t) {
		name, value, _ := strings.Cut(variable, "=")
		u.Setenv(name, value)
	}
	u.Login(server, "--alias", "plain")
	want.Lacks(t, u.MustRun("install", "codex", "--alias", "plain", "--print").Stdout, "env_vars")

	u.Login(server, "--store", "keyring")
	save(t, filepath.Join(u.Home, ".codex", "config.toml"),
		"[mcp_servers.notes]\ncommand = "+strconv.Quote(clitest.Binary())+"\nargs = ['--alias', 'alpha']\nenv_vars = ['LANG']\n")
	const fix = "install codex --alias alpha --name notes"
	want.Contains(t, examine(t, u, 0)["environment"], "warn: Codex strips", fix)
	want.Lacks(t, u.MustRun(strings.Fields(fix)...).Stderr, "warning")
	got := examine(t, u, 0)["environment"]
	want.Contains(t, got, "ok: ")
	want.Lacks(t, got, "warn: ")

	want.Contains(t, u.MustRun("install", "claude-desktop", "--alias", "alpha").Stderr, "withholds DBUS_SESSION_BUS_ADDRESS")
	want.Contains(t, examine(t, u, 0)["environment"], "warn: Claude Desktop strips", "--store file")
}
