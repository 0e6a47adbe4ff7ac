package proxy_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

var (
	reads   = []string{"getWorkspaceTree", "searchNotesByQuery", "getNoteById"}
	welcome = clitest.Args{"notePublicId": "alphawelcome"}
)

// loggedIn returns a server that gets no note tools, and a user of it.
func loggedIn(t *testing.T) (*kontextedtest.Server, *clitest.User) {
	t.Helper()
	server, u := kontextedtest.New(t, kontextedtest.Options{Sessions: true, NoSync: true}), clitest.NewUser(t)
	u.Login(server)
	server.Forget()
	return server, u
}

func awaitCall(t *testing.T, client *clitest.Client, says string) {
	t.Helper()
	clitest.Eventually(t, "a call that says "+says, func() bool { return strings.Contains(client.Call("getNoteById", welcome).Text, says) })
}

func TestTheAssistantKeepsItsToolsWhileTheServerIsDown(t *testing.T) {
	t.Parallel()
	server, u := loggedIn(t)
	server.Stop()
	client := u.Connect("--alias", "alpha")
	want.Equal(t, "tools", client.ToolNames(), reads)
	want.Contains(t, client.Call("getNoteById", welcome).Text, "cannot reach the server at "+server.Origin)
	want.Equal(t, "ping failed", client.Request("ping", nil).Failed(), false)

	// What the cache knows as a read has become a write meanwhile.
	tools := server.Tools()
	tools[2].Annotations = map[string]any{"readOnlyHint": false}
	server.SetTools(tools...)
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	want.Contains(t, client.Call("getNoteById", welcome).Text, "--write")
	client.Await("notifications/tools/list_changed")
	want.Equal(t, "tools", client.ToolNames(), reads[:2])
	client.MustCall("getWorkspaceTree", nil)
	want.Equal(t, "calls that arrived", len(server.Received("tools/call")), 1)
}

func TestTheAssistantKeepsItsToolsWhileTheServerIsSilent(t *testing.T) {
	t.Parallel()
	server, u := loggedIn(t)
	server.Intercept(func(_ http.ResponseWriter, r *http.Request, _ kontextedtest.Message, _ func(http.ResponseWriter)) {
		<-r.Context().Done()
	})
	client := u.Connect("--alias", "alpha")
	want.Equal(t, "tools", client.ToolNames(), reads)

	server.Intercept(nil) // those that it holds stay unanswered
	client.MustCall("getNoteById", welcome)
	want.Lacks(t, client.Stdout(), "list_changed")
}

func TestAReturningServerIsNoticedWithoutACall(t *testing.T) {
	t.Parallel()
	server, u := loggedIn(t)
	server.Stop()
	client := u.Connect("--alias", "alpha")
	client.Tools()
	server.SetTools(server.Tools()[1:]...)
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	client.Await("notifications/tools/list_changed")
}

func TestADeadLoginIsExplainedAndANewOneTakenUp(t *testing.T) {
	t.Parallel()
	server, u := loggedIn(t)
	server.RevokeLogins(kontextedtest.Revoked)
	client := u.Connect("--alias", "alpha")
	want.Equal(t, "tools", client.ToolNames(), reads)
	want.Contains(t, client.Call("getNoteById", welcome).Text, "Unauthorized", "kontexted-mcp login --alias alpha")
	client.Call("getNoteById", welcome)
	want.Equal(t, "sign-ins", len(u.BrowserOpens()), 1)

	u.MustRun("login", "--alias", "alpha", "--deny-tool", "search*")
	client.Await("notifications/tools/list_changed")
	want.Equal(t, "tools", client.ToolNames(), []string{"getWorkspaceTree", "getNoteById"})
	client.MustCall("getNoteById", welcome)
	client.CloseStdin()
	client.Wait()
	want.Equal(t, "warnings about calls", strings.Count(client.Stderr(), "Unauthorized")-strings.Count(client.Stderr(), "last time: Unauthorized")-
		strings.Count(client.Stderr(), "the server: Unauthorized"), 1)
}

func TestAnUnsavedTokenOutlastsAStoreThatCannotBeRead(t *testing.T) {
	t.Parallel()
	server, u := loggedIn(t)
	client := u.Connect("--alias", "alpha")
	dir := filepath.Join(u.Home, ".kontexted", "mcp")
	files, _ := filepath.Glob(filepath.Join(dir, "profiles", "*.json"))
	server.OnRefresh(func() {
		if err := os.MkdirAll(filepath.Join(files[0]+"~", "in the way"), 0o700); err != nil {
			t.Error(err)
		}
	})
	server.RevokeAccessTokens()
	client.MustCall("getNoteById", welcome)
	client.AwaitStderr("could not save the new token")

	index := filepath.Join(dir, "index.json")
	// Windows refuses to move or remove what the proxy is reading at that moment.
	clitest.Eventually(t, "the index to move", func() bool { return os.Rename(index, index+".away") == nil })
	if err := os.Mkdir(index, 0o700); err != nil {
		t.Fatal(err)
	}
	awaitCall(t, client, "reading the list of profiles")
	clitest.Eventually(t, "the obstacle to go", func() bool { return os.Remove(index) == nil })
	clitest.Eventually(t, "the index to return", func() bool { return os.Rename(index+".away", index) == nil })
	awaitCall(t, client, "Welcome")
	want.Equal(t, "reuses of a spent token", server.Reuses(), 0)
}

func TestAnIdleProxyBeginsNoRefreshAsItExits(t *testing.T) {
	t.Parallel()
	server, u := loggedIn(t)
	client := u.Connect("--alias", "alpha")
	client.MustCall("getNoteById", welcome)
	clitest.Eventually(t, "the stream", func() bool { return server.Streams() == 1 })
	server.RevokeAccessTokens()
	client.CloseStdin()
	want.Equal(t, "exit code", client.Wait(), 0)
	want.Equal(t, "refreshes", server.Refreshes(), 0)
}

func TestAMissingProfileIsReportedInTheProtocol(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	gone := u.Run("--alias", "alpha")
	want.Equal(t, "exit code", gone.Code, 4)
	want.Equal(t, "reports on stderr", strings.Count(gone.Stderr, "Profile not found"), 1)

	client := u.Start("--workspace", "alpha")
	want.Contains(t, client.Request("initialize", nil).Text, "Profile not found", "kontexted-mcp login --url URL --workspace alpha")
	u.Login(server)
	awaitCall(t, client, "Welcome")
	client.CloseStdin()
	want.Equal(t, "exit code", client.Wait(), 0)
}

func TestLogoutHolds(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.RunWithStdin(server.Mint(), "login", "--url", server.URL, "--workspace", "alpha", "--with-token") // which nothing revokes
	client := u.Connect("--alias", "alpha")
	client.MustCall("getNoteById", welcome)
	clitest.Eventually(t, "the stream", func() bool { return server.Streams() == 1 })

	u.MustRun("logout")
	clitest.Eventually(t, "the idle proxy to hang up", func() bool { return server.Streams() == 0 })
	server.Forget()
	want.Contains(t, client.Call("getNoteById", welcome).Text, "Profile not found")
	want.Contains(t, client.Request("resources/list", nil).Text, "Profile not found")
	client.CloseStdin()
	client.Wait()
	want.Equal(t, "requests", len(server.Requests()), 0)
	want.Lacks(t, u.MustRun("show-config").Stdout, "alpha")
}

func TestAnAliasThatHasMovedIsNotFollowed(t *testing.T) {
	t.Parallel()
	server, u := loggedIn(t)
	other := kontextedtest.New(t, kontextedtest.Options{})
	client := u.Connect("--alias", "alpha")
	for _, move := range []func(){
		func() { u.Login(other, "--alias", "alpha") },
		func() { u.Login(server, "--alias", "alpha", "--workspace", "beta") },
	} {
		move()
		other.Forget()
		awaitCall(t, client, "another server or workspace")
		want.Equal(t, "requests to the other server", len(other.Requests()), 0)
		u.Login(server, "--alias", "alpha")
		awaitCall(t, client, "Welcome")
	}
}

// The file is what the first release wrote, for an address whose digest is filled in here.
func TestARememberedServerOfFormat1Opens(t *testing.T) {
	t.Parallel()
	server, u := loggedIn(t)
	server.Stop()
	fixture, err := os.ReadFile("testdata/server-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	fixture = bytes.Replace(fixture, []byte("DIGEST"), fmt.Appendf(nil, "%.8x", sha256.Sum256([]byte(server.URL))), 1)
	file := filepath.Join(u.Home, ".kontexted", "mcp", "cache", "servers", "8ed3f6ad.alpha.json")
	if err := os.WriteFile(file, fixture, 0o600); err != nil {
		t.Fatal(err)
	}
	client := u.Start("--alias", "alpha")
	want.Contains(t, string(client.Initialize().Result), `"instructions":"From the fixture.`)
	want.Equal(t, "tools", client.ToolNames(), []string{"getNoteById"})

	newer := bytes.Replace(fixture, []byte(`"version":1`), []byte(`"version":2`), 1)
	client.CloseStdin()
	client.Wait()
	if err := errors.Join(os.WriteFile(file, newer, 0o600), server.Restart()); err != nil {
		t.Fatal(err)
	}
	want.Equal(t, "tools", u.Connect("--alias", "alpha").ToolNames(), reads)
	after, _ := os.ReadFile(file)
	want.Equal(t, "a newer file", string(after), string(newer))
}
