//go:build assistants && linux

// Package assistants_test runs real assistants, from their makers' npm packages,
// against the real command, a real keyring and a mock model. Run it by .ci/assistants.
//
// An assistant contacts its maker whenever it can, so each test starts itself again
// in namespaces of its own, with an empty environment and no network but loopback.
package assistants_test

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/peers"
)

// programVariable is set only in the namespaces, to the assistant's program.
const programVariable = "ISOLATED_ASSISTANT"

func TestMain(m *testing.M) { clitest.Main(m) }

// isolated installs an assistant, and runs test in new namespaces. Every process
// that the test starts ends with them.
func isolated(t *testing.T, a assistant, test func(*session)) {
	t.Helper()
	if program := os.Getenv(programVariable); program != "" {
		requireOnlyLoopback(t)
		test(newSession(t, a, program))
		return
	}
	t.Parallel()
	modules, err := peers.NPM(t.Context(), a.packages...)
	must(t, err)
	programs, _ := filepath.Glob(filepath.Join(modules, a.program))
	if len(programs) == 0 {
		t.Fatalf("npm installed no %s for this system", a.program)
	}
	node, err := exec.LookPath("node")
	must(t, err)
	self, err := os.Executable()
	must(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	// An empty /run hides the machine's own buses. The shell stays, to reap orphans.
	const prepare = `mount -t tmpfs none /run && ip link set lo up && "$@"; exit $?`
	cmd := exec.CommandContext(ctx, "unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child",
		"sh", "-c", prepare, "sh", self, "-test.v", "-test.run", exactly(t.Name()))
	scratch, err := os.MkdirTemp("", "assistant") //nolint:usetesting // t.TempDir can be too long for a socket's path
	must(t, err)
	defer os.RemoveAll(scratch)
	cmd.Env = []string{
		"PATH=" + filepath.Dir(node) + ":/usr/bin:/bin:/usr/sbin:/sbin",
		"TMPDIR=" + scratch,
		programVariable + "=" + programs[len(programs)-1], // of opencode's, the last suits the most processors
	}
	output, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()+" ") {
		t.Fatalf("in its namespaces the test did not pass (%v):\n%s", err, output)
	}
	t.Logf("%s", output)
}

// exactly returns the -test.run pattern for one test.
func exactly(name string) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(name), "/", "$/^") + "$"
}

func requireOnlyLoopback(t *testing.T) {
	t.Helper()
	interfaces, err := net.Interfaces()
	must(t, err)
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("refusing to start an assistant, since the interface %s is up", i.Name)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
