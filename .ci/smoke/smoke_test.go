// Package smoke tries a built program as a new user would, outside the checkout.
// The scripts in .ci run it for each way of getting the program, and each system.
package smoke

import (
	"encoding/json"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/keyringtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

var (
	program       = flag.String("program", "", "the absolute path of the program")
	emulator      = flag.String("emulator", "", "what runs the program, if it is for another processor")
	version       = flag.String("version", "", "the version that it must report, if any")
	systemKeyring = flag.Bool("system-keyring", false, "on Windows, allow the use of your own Credential Manager")
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestMainJob(t *testing.T) {
	if *program == "" {
		t.Fatal("name the program with -program")
	}
	user := newUser(t)
	start := func(command ...string) []string { return append(strings.Fields(*emulator), command...) }
	user.Program = start(*program)
	mainJob(t, user, func(installed []string) []string {
		want.Equal(t, "the installed command", installed, []string{*program, "--alias", "alpha"})
		return start(installed...)
	})
}

// newUser returns a user who has a keyring.
func newUser(t *testing.T) *clitest.User {
	user := clitest.NewUser(t)
	user.Unsetenv("KONTEXTED_STORE")
	user.Setenv("PATH", os.Getenv("PATH")) // without the test binary, which has the program's name
	if runtime.GOOS == "linux" {
		for _, variable := range keyringtest.Start(t) {
			name, value, _ := strings.Cut(variable, "=")
			user.Setenv(name, value)
		}
	} else if !*systemKeyring {
		t.Fatal("this system has no private keyring for tests: on a throwaway machine, add -system-keyring")
	}
	return user
}

// mainJob goes from login to logout, with two assistants at work in between.
// checkEntry gets the command line that install wrote, and returns the one to run.
func mainJob(t *testing.T, user *clitest.User, checkEntry func(installed []string) []string) {
	if *version != "" {
		want.Equal(t, "--version", user.MustRun("--version").Stdout, "kontexted-mcp "+*version+"\n")
	}
	server := kontextedtest.New(t, kontextedtest.Options{})
	addNotes(server)
	signIn(t, user, server)

	assistant := *user
	assistant.Program = checkEntry(install(t, user))
	proxies := [2]*clitest.Client{assistant.Connect("--write"), assistant.Connect("--write")}
	shareRefresh(t, server, proxies)
	shareNotes(t, server, proxies)
	stop := func(proxy *clitest.Client) {
		proxy.CloseStdin()
		want.Equal(t, "a proxy's exit code", proxy.Wait(), 0)
	}
	stop(proxies[0])

	stored := storedFiles(t, user)
	for _, text := range stored {
		want.Lacks(t, text, server.Tokens()...)
	}
	if !slices.ContainsFunc(notesIn(stored), isIndex) {
		t.Error("the proxies share no index on disk")
	}

	user.MustRun("logout", "--alias", "alpha") // while a proxy runs: Windows deletes no open file
	stop(proxies[1])
	want.Equal(t, "refresh tokens that outlive logout", server.LiveRefreshTokens(), 0)
	want.Equal(t, "notes that outlive logout", notesIn(storedFiles(t, user)), nil)
}

func signIn(t *testing.T, user *clitest.User, server *kontextedtest.Server) {
	login := user.Spawn("login", "--url", server.URL, "--workspace", "alpha", "--no-browser", "--callback-port", "0")
	page := regexp.MustCompile(`(http://\S+code_challenge\S+)\s`)
	login.AwaitStderr("code_challenge")
	clitest.Eventually(t, "the page's whole address", func() bool { return page.MatchString(login.Stderr()) })
	if _, err := kontextedtest.Browse(page.FindStringSubmatch(login.Stderr())[1]); err != nil {
		t.Fatal(err)
	}
	if code := login.Wait(); code != 0 {
		t.Fatalf("login: exit code %d\n%s", code, login.Stderr())
	}
	var config struct {
		Profiles map[string]struct{ Store string }
	}
	if err := json.Unmarshal([]byte(user.MustRun("show-config").Stdout), &config); err != nil {
		t.Fatal(err)
	}
	want.Equal(t, "the profile's store", config.Profiles["alpha"].Store, "keyring")
}

// install returns the command line that it has put in an assistant's file.
func install(t *testing.T, user *clitest.User) []string {
	user.MustRun("install", "cursor", "--alias", "alpha")
	var config struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
		}
	}
	text, err := os.ReadFile(filepath.Join(user.Home, ".cursor", "mcp.json"))
	if err != nil || json.Unmarshal(text, &config) != nil {
		t.Fatalf("install wrote %s, %v", text, err)
	}
	entry := config.MCPServers["alpha"]
	return append([]string{entry.Command}, entry.Args...)
}

// shareRefresh makes both proxies need a new token at once, twice over.
func shareRefresh(t *testing.T, server *kontextedtest.Server, proxies [2]*clitest.Client) {
	first, second := proxies[0], proxies[1]
	note := clitest.Args{"notePublicId": "alphawelcome"}
	for round := range 2 {
		server.RevokeAccessTokens()
		firstCall, secondCall := first.BeginCall("getNoteById", note), second.BeginCall("getNoteById", note)
		want.Contains(t, first.Answer(firstCall).Text, "Welcome to Alpha")
		want.Contains(t, second.Answer(secondCall).Text, "Welcome to Alpha")
		want.Equal(t, "refreshes", server.Refreshes(), round+1)
	}
	want.Equal(t, "refresh tokens sent twice", server.Reuses(), 0)
}

// storedFiles returns the content of each file that the program keeps, by path.
func storedFiles(t *testing.T, user *clitest.User) map[string]string {
	files := map[string]string{}
	stored := os.DirFS(filepath.Join(user.Home, ".kontexted"))
	err := fs.WalkDir(stored, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(path, "lock") { // Windows refuses to read a held lock
			return err
		}
		text, err := fs.ReadFile(stored, path)
		files[path] = string(text)
		if errors.Is(err, fs.ErrNotExist) { // a running proxy's temporary file
			return nil
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}
