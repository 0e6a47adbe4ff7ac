//go:build linux

package smoke

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

var dist = flag.String("dist", "", "the absolute path of a release in which npm/build.mjs has run")

var platformPackage = "@kontexted/mcp-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)

func TestNPM(t *testing.T) {
	if *dist == "" || *version == "" {
		t.Fatal("name the release with -dist and -version")
	}
	registry := newRegistry(t)
	publish(t, registry)
	pinned := "kontexted-mcp@" + *version

	t.Run("npx", func(t *testing.T) {
		user := newNPMUser(t, registry)
		user.Program = []string{"npx", "-y", "kontexted-mcp"}
		mainJob(t, user, startsRunner(t, "npx", "-y", pinned))
	})
	t.Run("bunx", func(t *testing.T) {
		user := newNPMUser(t, registry)
		user.Program = []string{"bunx", "kontexted-mcp"}
		mainJob(t, user, startsRunner(t, "npx", "-y", pinned))
	})
	t.Run("bunx without Node", func(t *testing.T) {
		user := newNPMUser(t, registry)
		bunx, err := exec.LookPath("bunx")
		if err != nil {
			t.Fatal(err)
		}
		user.Setenv("PATH", filepath.Dir(bunx))
		user.Program = []string{bunx, "kontexted-mcp"}
		mainJob(t, user, startsRunner(t, "bunx", pinned))
	})
	t.Run("a global install", func(t *testing.T) {
		user := newNPMUser(t, registry)
		prefix := t.TempDir()
		mustRun(t, user, "npm", "install", "--global", "--prefix", prefix, "kontexted-mcp")
		bin := filepath.Join(prefix, "bin")
		user.Setenv("PATH", bin+":"+os.Getenv("PATH"))
		user.Program = []string{filepath.Join(bin, "kontexted-mcp")}
		native := filepath.Join(prefix, "lib/node_modules/kontexted-mcp/node_modules", platformPackage, "bin/kontexted-mcp")
		mainJob(t, user, func(installed []string) []string {
			want.Equal(t, "the installed command", installed, []string{native, "--alias", "alpha"})
			return installed
		})
		wrapperIsTransparent(t, user)
	})
	t.Run("without optional dependencies", func(t *testing.T) {
		user := newNPMUser(t, registry)
		mustRun(t, user, "npm", "install", "--prefix", user.Home, "--omit=optional", "kontexted-mcp")
		wrapper := filepath.Join(user.Home, "node_modules/.bin/kontexted-mcp")
		user.Program = []string{wrapper}
		wantRefusal(t, user.Run("--version"), platformPackage, "--include=optional")

		user.Program = []string{"node", "--import", `data:text/javascript,Object.defineProperty(process, "platform", {value: "aix"})`, wrapper}
		wantRefusal(t, user.Run("--version"), "no build for aix-", "go install")

		mustRun(t, user, "npm", "install", "--prefix", user.Home, "--include=optional", "kontexted-mcp")
		user.Program = []string{wrapper}
		want.Contains(t, user.MustRun("--version").Stdout, *version)
	})

	_, downloaded := registry.history()
	want.Equal(t, "the downloads", downloaded, map[string]bool{"kontexted-mcp": true, platformPackage: true})
}

// newNPMUser returns a user whose npm and bun know of no registry but this one.
func newNPMUser(t *testing.T, registry *registry) *clitest.User {
	user := newUser(t)
	user.Setenv("TMPDIR", t.TempDir()) // bunx installs there
	user.Setenv("DO_NOT_TRACK", "1")
	user.Setenv("npm_config_registry", registry.URL+"/")
	user.Setenv("npm_config_globalconfig", os.DevNull)
	for _, setting := range []string{"audit", "fund", "update_notifier"} {
		user.Setenv("npm_config_"+setting, "false")
	}
	return user
}

func mustRun(t *testing.T, user *clitest.User, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Env, cmd.Dir = user.Environ(), user.Dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(command, " "), err, output)
	}
	return string(output)
}

// publish runs the release's own script. The only token it has is this registry's.
func publish(t *testing.T, registry *registry) {
	user := newNPMUser(t, registry)
	mustRun(t, user, "npm", "config", "set", strings.TrimPrefix(registry.URL, "http:")+"/:_authToken", registryToken)
	if used := mustRun(t, user, "npm", "config", "get", "registry"); used != registry.URL+"/\n" {
		t.Fatalf("npm would publish to %s", used)
	}
	script, err := filepath.Abs("../../npm/publish")
	if err != nil {
		t.Fatal(err)
	}
	mustRun(t, user, script, *dist)
	want.Contains(t, mustRun(t, user, script, *dist), "kontexted-mcp@"+*version+" is already published")

	platforms, err := os.ReadDir(filepath.Join(*dist, "npm/platforms"))
	if err != nil {
		t.Fatal(err)
	}
	var inOrder []string
	for _, platform := range platforms {
		inOrder = append(inOrder, "@kontexted/mcp-"+platform.Name())
	}
	published, _ := registry.history()
	want.Equal(t, "the published packages", published, append(inOrder, "kontexted-mcp"))
}

// startsRunner checks that an entry runs npx or bunx, and nothing in their caches.
func startsRunner(t *testing.T, command ...string) func([]string) []string {
	return func(installed []string) []string {
		got := slices.Concat([]string{filepath.Base(installed[0])}, installed[1:])
		want.Equal(t, "the installed command", got, append(command, "--alias", "alpha"))
		return installed
	}
}

func wrapperIsTransparent(t *testing.T, user *clitest.User) {
	const awkward = `a "b" $c *`
	mistake := user.Run(awkward)
	want.Equal(t, "the exit code of a mistake", mistake.Code, 2)
	want.Contains(t, mistake.Stderr, `$c *`)

	user.Login(kontextedtest.New(t, kontextedtest.Options{}))
	// The program ends in good order on the first three, and Go dumps its stacks on the last.
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 0, syscall.SIGTERM: 0, syscall.SIGHUP: 0, syscall.SIGQUIT: 2} {
		proxy := user.Connect("--alias", "alpha")
		proxy.Signal(signal)
		want.Equal(t, "the exit code after "+signal.String(), proxy.Wait(), code)
	}

	proxy := user.Connect("--alias", "alpha")
	if err := onlyChild(t, proxy.Pid()).Kill(); err != nil {
		t.Fatal(err)
	}
	want.Equal(t, "the exit code once the program is killed (-1 for a signal)", proxy.Wait(), -1)
}

func onlyChild(t *testing.T, parent int) *os.Process {
	listed, err := exec.Command("pgrep", "-P", strconv.Itoa(parent)).Output()
	pid, _ := strconv.Atoi(strings.TrimSpace(string(listed)))
	if err != nil || pid <= 0 {
		t.Fatalf("the wrapper's children are %q, %v; want one", listed, err)
	}
	child, _ := os.FindProcess(pid) // which always succeeds on Unix
	return child
}

func wantRefusal(t *testing.T, result clitest.Result, advice ...string) {
	t.Helper()
	want.Equal(t, "the exit code", result.Code, 1)
	want.Equal(t, "stdout", result.Stdout, "")
	want.Contains(t, result.Stderr, advice...)
}
