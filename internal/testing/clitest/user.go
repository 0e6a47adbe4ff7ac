package clitest

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
)

// A User has a scratch home, a browser that consents to everything, and no
// keyring. Processes that a User starts are killed when the test ends.
type User struct {
	Home string
	Dir  string // where commands run; Home at first
	// Program is what runs as the command, with any first arguments; the test binary at first.
	Program []string

	t   testing.TB
	env map[string]string
}

// NewUser returns a User who has no profiles. A data race in any of its
// processes fails the test.
func NewUser(t testing.TB) *User {
	t.Helper()
	if binDir == "" {
		t.Fatal("clitest: call clitest.Main from TestMain")
	}
	home, private := t.TempDir(), t.TempDir()
	races := filepath.Join(private, "race")
	// Built from nothing, so that no display, HTTP proxy or token of the developer's gets in.
	u := &User{Home: home, Dir: home, Program: []string{Binary()}, t: t, env: map[string]string{
		"HOME":            home,
		"USERPROFILE":     home,
		"APPDATA":         filepath.Join(home, "AppData", "Roaming"),
		"LOCALAPPDATA":    filepath.Join(home, "AppData", "Local"),
		"PATH":            binDir + string(os.PathListSeparator) + os.Getenv("PATH"),
		"KONTEXTED_STORE": "file",
		"BROWSER":         program(browserName),
		browserLog:        filepath.Join(private, "opens"),
		"GORACE":          "atexit_sleep_ms=0 log_path='" + races + "'",
		// With no address at all, the developer's own bus would be found under /run/user.
		"DBUS_SESSION_BUS_ADDRESS": "unix:path=/nonexistent/bus",
	}}
	for _, name := range []string{"SystemRoot", "TEMP", "TMPDIR", "GOCOVERDIR"} {
		if value, ok := os.LookupEnv(name); ok {
			u.env[name] = value
		}
	}
	if err := os.WriteFile(u.env[browserLog], nil, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		files, _ := os.ReadDir(private)
		for _, file := range files {
			if path := filepath.Join(private, file.Name()); strings.HasPrefix(path, races) {
				text, _ := os.ReadFile(path)
				t.Errorf("a data race in the command:\n%s", text)
			}
		}
	})
	return u
}

// Setenv sets a variable for the processes started from now on.
func (u *User) Setenv(name, value string) { u.env[name] = value }

// Unsetenv removes a variable for the processes started from now on.
func (u *User) Unsetenv(name string) { delete(u.env, name) }

// Environ returns the User's environment, for running other programs in it.
func (u *User) Environ() []string {
	var env []string
	for name, value := range u.env {
		env = append(env, name+"="+value)
	}
	return env
}

// BrowserOpens returns the addresses that the browser has been given.
func (u *User) BrowserOpens() []string {
	u.t.Helper()
	log, err := os.ReadFile(u.env[browserLog])
	if err != nil {
		u.t.Fatal(err)
	}
	return strings.Fields(string(log))
}

// Command returns the command, not yet started.
func (u *User) Command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(u.t.Context(), u.Program[0], slices.Concat(u.Program[1:], args)...)
	cmd.Env, cmd.Dir = u.Environ(), u.Dir
	return cmd
}

// A Result is what a finished command left behind.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs the command to its end, with nothing on stdin.
func (u *User) Run(args ...string) Result {
	u.t.Helper()
	return u.RunWithStdin("", args...)
}

// RunWithStdin runs the command to its end. Stdin closes after the given text.
func (u *User) RunWithStdin(stdin string, args ...string) Result {
	u.t.Helper()
	p := u.Spawn(args...)
	go func() {
		_, _ = io.WriteString(p.stdin, stdin) // the command need not read it
		p.CloseStdin()
	}()
	code := p.Wait()
	return Result{p.Stdout(), p.Stderr(), code}
}

// MustRun is Run for a command that must exit 0.
func (u *User) MustRun(args ...string) Result {
	u.t.Helper()
	result := u.Run(args...)
	if result.Code != 0 {
		u.t.Fatalf("kontexted-mcp %s: exit code %d\nstdout:\n%s\nstderr:\n%s",
			strings.Join(args, " "), result.Code, result.Stdout, result.Stderr)
	}
	return result
}

// Login signs in to server, and must succeed. Unless flags say otherwise, the
// workspace is alpha and so is the alias.
func (u *User) Login(server *kontextedtest.Server, flags ...string) Result {
	u.t.Helper()
	args := []string{"login"}
	for _, usual := range [][]string{{"--url", server.URL}, {"--workspace", "alpha"}, {"--callback-port", "0"}} {
		if !slices.Contains(flags, usual[0]) {
			args = append(args, usual...)
		}
	}
	return u.MustRun(append(args, flags...)...)
}

// ServeHTTP starts the command with "--http 0" added, and returns once it listens.
func (u *User) ServeHTTP(args ...string) (url string, server *Process) {
	u.t.Helper()
	server = u.Spawn(slices.Concat(args, []string{"--http", "0"})...)
	return server.AwaitURL(), server
}
