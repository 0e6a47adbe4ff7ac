// Package clitest runs kontexted-mcp as a real process, in a scratch home.
//
// The process is the test binary under another name, so the race detector and
// the test cache cover the command too. A package that uses clitest needs:
//
//	func TestMain(m *testing.M) { clitest.Main(m) }
package clitest

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/cli"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
)

// patience bounds every wait. It is long so that a loaded machine fails no test.
const patience = 30 * time.Second

const (
	commandName = "kontexted-mcp"
	browserName = "fake-browser"
	browserLog  = "CLITEST_BROWSER_LOG"
)

// binDir holds the test binary under each name that it answers to.
var binDir string

// Main runs the tests or, in a process that they started, the command or the
// browser. It does not return.
func Main(m *testing.M) {
	switch strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") {
	case commandName:
		os.Exit(cli.Main())
	case browserName, "xdg-open", "open":
		os.Exit(report(runBrowser(os.Args[len(os.Args)-1])))
	default:
		os.Exit(runTests(m))
	}
}

func runBrowser(address string) error {
	log, err := os.OpenFile(os.Getenv(browserLog), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	fmt.Fprintln(log, address)
	log.Close()
	_, err = kontextedtest.Browse(address)
	return err
}

func runTests(m *testing.M) int {
	var err error
	if binDir, err = os.MkdirTemp("", "clitest"); err != nil {
		return report(err)
	}
	defer os.RemoveAll(binDir)
	if err := install(); err != nil {
		return report(err)
	}
	return m.Run()
}

// install fills binDir. The system's openers are shadowed too, so a test that
// clears BROWSER still opens no window.
func install() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if os.Link(self, Binary()) != nil { // another file system
		program, err := os.ReadFile(self)
		if err != nil {
			return err
		}
		if err := os.WriteFile(Binary(), program, 0o700); err != nil {
			return err
		}
	}
	for _, name := range []string{browserName, "xdg-open", "open"} {
		if err := os.Link(Binary(), program(name)); err != nil {
			return err
		}
	}
	return nil
}

// Binary returns the path of the command.
func Binary() string { return program(commandName) }

func program(name string) string {
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return filepath.Join(binDir, name)
}

func report(err error) int {
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "clitest:", err)
	return 1
}

// Eventually waits until holds returns true, and fails the test if it never does.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v in vain for %s", patience, what)
		}
	}
}
