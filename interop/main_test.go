//go:build interop

// Package interop_test runs the real command against programs that others wrote.
// It needs Node.js with npm, and on Linux dbus and gnome-keyring:
//
//	go test -tags interop ./interop
package interop_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/peers"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// npmModules returns a node_modules folder that holds packages.
func npmModules(t *testing.T, packages ...string) string {
	t.Helper()
	modules, err := peers.NPM(t.Context(), packages...)
	if err != nil {
		t.Fatal(err)
	}
	return modules
}

// A nodeServer is a Node.js program that has printed its address on a line of its own.
type nodeServer struct {
	url     string
	logFile string
}

func startNodeServer(t *testing.T, args ...string) *nodeServer {
	t.Helper()
	server := &nodeServer{logFile: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(server.logFile)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := exec.CommandContext(t.Context(), "node", args...)
	cmd.Env = clitest.NewUser(t).Environ()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's context has killed it
		if t.Failed() {
			lines := strings.Split(server.log(), "\n")
			t.Logf("the server's log ends:\n%s", strings.Join(lines[max(0, len(lines)-25):], "\n"))
		}
	})
	address := regexp.MustCompile(`(?m)^http://\S+\n`)
	clitest.Eventually(t, "the server's address", func() bool {
		server.url = strings.TrimSpace(address.FindString(server.log()))
		return server.url != ""
	})
	return server
}

func (s *nodeServer) log() string {
	text, _ := os.ReadFile(s.logFile) // an empty log fails whoever looks into it
	return string(text)
}

func wantText(t *testing.T, what, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %q:\n%s", what, want, got)
		}
	}
}
