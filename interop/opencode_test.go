//go:build interop

package interop_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
)

// opencodeList returns what 'opencode mcp list' says, which is all that it tells:
// it exits 0 even when a server has failed.
func opencodeList(t *testing.T, user *clitest.User) string {
	t.Helper()
	// The package's install script would only pick one of these. The last suits the most processors.
	programs, _ := filepath.Glob(filepath.Join(npmModules(t, "opencode-ai@1.19.5"), "opencode-*", "bin", "opencode"))
	if len(programs) == 0 {
		t.Fatal("npm installed no opencode for this system")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, programs[len(programs)-1], "mcp", "list")
	cmd.Dir, cmd.WaitDelay = user.Dir, 5*time.Second
	cmd.Env = append(user.Environ(), "NO_COLOR=1",
		"OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1",
		"OPENCODE_DISABLE_DEFAULT_PLUGINS=1", "OPENCODE_PURE=1", "npm_config_offline=true", "TMPDIR="+t.TempDir())
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("opencode mcp list: %v\n%s", err, output)
	}
	return string(output)
}

func TestOpencode(t *testing.T) {
	t.Parallel()
	server, user := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	connects := func(t *testing.T) {
		t.Helper()
		server.Forget()
		wantText(t, "opencode's list", opencodeList(t, user), "connected")
		if len(server.Received("tools/list")) == 0 {
			t.Error("opencode's request for the tools never reached the server")
		}
	}
	user.Dir = t.TempDir()
	const config = `{"mcp": {"notes": {"type": "local", "command": ["kontexted-mcp", "--alias", "prod"]}}}`
	if err := os.WriteFile(filepath.Join(user.Dir, "opencode.json"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}

	t.Run("shows how to mend a missing profile", func(t *testing.T) {
		wantText(t, "opencode's list", opencodeList(t, user), "failed", "Profile not found", "kontexted-mcp login")
	})
	user.Login(server, "--alias", "prod")
	t.Run("connects with a hand-written opencode.json", connects)

	user.Dir = t.TempDir()
	user.MustRun("install", "opencode", "--alias", "prod")
	t.Run("connects after install", connects)
}
