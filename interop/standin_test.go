//go:build interop

package interop_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
)

// Lines of the stand-in's log.
const (
	tokenIssued  = "POST /api/auth/oauth2/token 200"
	tokenRefused = "POST /api/auth/oauth2/token 4"
	tokenRevoked = "POST /api/auth/oauth2/revoke 200"
)

// startStandIn runs testdata/standin, a server on Kontexted's own OAuth and MCP libraries.
func startStandIn(t *testing.T, flags ...string) *nodeServer {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "standin"))); err != nil {
		t.Fatal(err)
	}
	var manifest struct{ Dependencies map[string]string }
	if text, err := os.ReadFile(filepath.Join(dir, "package.json")); err != nil || json.Unmarshal(text, &manifest) != nil {
		t.Fatalf("cannot read the stand-in's package.json: %v", err)
	}
	var packages []string
	for name, version := range manifest.Dependencies {
		packages = append(packages, name+"@"+version)
	}
	slices.Sort(packages)
	if err := os.Symlink(npmModules(t, packages...), filepath.Join(dir, "node_modules")); err != nil {
		t.Fatal(err)
	}
	return startNodeServer(t, append([]string{filepath.Join(dir, "server.mjs"), "--log"}, flags...)...)
}

func loginArgs(url string) []string {
	return []string{"login", "--url", url, "--workspace", "alpha", "--alias", "prod", "--callback-port", "0"}
}

type shownProfile struct{ ServerURL, Workspace, Store string }

func shownProfiles(t *testing.T, user *clitest.User) map[string]shownProfile {
	t.Helper()
	var config struct{ Profiles map[string]shownProfile }
	if err := json.Unmarshal([]byte(user.MustRun("show-config").Stdout), &config); err != nil {
		t.Fatalf("show-config printed no JSON: %v", err)
	}
	return config.Profiles
}

func readsAlpha(t *testing.T, proxy *clitest.Client) {
	t.Helper()
	wantText(t, "the note", proxy.MustCall("getNoteById", clitest.Args{"notePublicId": "alphawelcome"}).Text, "# Welcome to Alpha")
}

// outlastsItsToken calls until the proxy has had to refresh.
func outlastsItsToken(t *testing.T, server *nodeServer, proxy *clitest.Client) {
	t.Helper()
	before := strings.Count(server.log(), tokenIssued)
	clitest.Eventually(t, "a refresh", func() bool {
		readsAlpha(t, proxy)
		return strings.Count(server.log(), tokenIssued) > before
	})
	readsAlpha(t, proxy)
}

func TestStandInServesOneWorkspace(t *testing.T) {
	t.Parallel()
	server, user := startStandIn(t), clitest.NewUser(t)

	unknown := user.Run("login", "--url", server.url, "--workspace", "gamma", "--callback-port", "0")
	if unknown.Code == 0 || len(shownProfiles(t, user)) > 0 {
		t.Fatalf("a login to an unknown workspace was accepted: %+v", unknown)
	}
	wantText(t, "the error", unknown.Stderr, "gamma")

	user.MustRun(loginArgs(server.url)...)
	reader := user.Connect("--alias", "prod")
	if got, want := reader.ToolNames(), []string{"getWorkspaceTree", "searchNotesByQuery", "getNoteById"}; !slices.Equal(got, want) {
		t.Errorf("tools = %v; want %v", got, want)
	}
	if strings.Contains(reader.Stdout(), "workspaceSlug") {
		t.Errorf("a schema still has workspaceSlug:\n%s", reader.Stdout())
	}
	wantText(t, "the note", reader.MustCall("getNoteById", clitest.Args{"notePublicId": "alpharoadmap"}).Text, "Ship it <soon> & well ✓")
	for _, args := range []clitest.Args{{"notePublicId": "betaplan"}, {"notePublicId": "betaplan", "workspaceSlug": "beta"}} {
		if answer := reader.Call("getNoteById", args); !answer.Failed() {
			t.Errorf("getNoteById %v read another workspace: %s", args, answer.Text)
		}
	}

	update := clitest.Args{"notePublicId": "alphawelcome", "content": "Rewritten."}
	wantText(t, "the refusal", reader.Call("updateNoteContent", update).Text, "--write")
	readsAlpha(t, reader)
	user.Connect("--alias", "prod", "--write").MustCall("updateNoteContent", update)
	wantText(t, "call's output", user.MustRun("call", "--alias", "prod", "getNoteById", "notePublicId=alphawelcome").Stdout, "Rewritten.")
}

func TestStandInBehindAReverseProxy(t *testing.T) {
	t.Parallel()
	server, user := startStandIn(t, "--proxied", "--access-ttl", "4"), clitest.NewUser(t)
	user.MustRun(loginArgs(server.url)...)
	outlastsItsToken(t, server, user.Connect("--alias", "prod"))
}

func TestStandInUnderAnotherLoopbackName(t *testing.T) {
	t.Parallel()
	server, user := startStandIn(t, "--access-ttl", "4"), clitest.NewUser(t)
	typed := strings.NewReplacer("http://localhost", "127.0.0.1", "/mcp", "/").Replace(server.url)
	result := user.MustRun(loginArgs(typed)...)
	stored := shownProfiles(t, user)["prod"].ServerURL
	if !strings.HasSuffix(stored, "/mcp") {
		t.Errorf("for %s the stored endpoint is %q", typed, stored)
	}
	wantText(t, "login's report", result.Stdout+result.Stderr, stored)
	outlastsItsToken(t, server, user.Connect("--alias", "prod"))
}

func TestStandInDeniesConsent(t *testing.T) {
	t.Parallel()
	server, user := startStandIn(t, "--deny"), clitest.NewUser(t)
	result := user.Run(loginArgs(server.url)...)
	wantText(t, "the error", result.Stderr, "denied")
	if stored := shownProfiles(t, user); result.Code == 0 || len(stored) > 0 {
		t.Errorf("after a denial: exit code %d, profiles %v", result.Code, stored)
	}
}

func TestStandInRefreshesAreShared(t *testing.T) {
	t.Parallel()
	sharesRefreshes(t, clitest.NewUser(t), "file")
}

// sharesRefreshes takes a profile from login to logout, with many processes calling
// at once across several expiries. One refresh token sent twice would end the login.
func sharesRefreshes(t *testing.T, user *clitest.User, store string) {
	t.Helper()
	const processes, callsEach, refreshes, lifetime = 6, 3, 3, 4 * time.Second
	server := startStandIn(t, "--access-ttl", "4")
	began := time.Now()
	user.MustRun(loginArgs(server.url)...)
	if got, want := shownProfiles(t, user)["prod"], (shownProfile{server.url, "alpha", store}); got != want {
		t.Fatalf("the profile is %+v; want %+v", got, want)
	}
	var proxies []*clitest.Client
	for range processes {
		proxies = append(proxies, user.Connect("--alias", "prod"))
	}

	refreshed := func() int { return strings.Count(server.log(), tokenIssued) - 1 }
	clitest.Eventually(t, "several refreshes", func() bool {
		lastRound := refreshed() >= refreshes
		ids := map[*clitest.Client][]int{}
		for range callsEach {
			for _, proxy := range proxies {
				ids[proxy] = append(ids[proxy], proxy.BeginCall("getWorkspaceTree", nil))
			}
		}
		for _, proxy := range proxies {
			for _, id := range ids[proxy] {
				if answer := proxy.Answer(id); answer.Failed() {
					t.Fatalf("a call failed after %d refreshes: %s\n%s", refreshed(), answer.Text, proxy.Stderr())
				}
			}
		}
		return lastRound
	})
	// Shared refreshes may come early, but not once for each process.
	if most := int(time.Since(began)/(lifetime/2)) + 1; refreshed() > most || strings.Contains(server.log(), tokenRefused) {
		t.Errorf("%d refreshes and %d refusals; want at most %d, and none", refreshed(), strings.Count(server.log(), tokenRefused), most)
	}
	if opens := user.BrowserOpens(); len(opens) != 1 {
		t.Errorf("the browser was opened %d times; want once, by login", len(opens))
	}

	user.MustRun("logout", "--alias", "prod")
	wantText(t, "the server's log", server.log(), tokenRevoked)
	for _, proxy := range proxies {
		clitest.Eventually(t, "a running proxy to notice the logout", func() bool { return proxy.Call("getWorkspaceTree", nil).Failed() })
	}
	if stored := shownProfiles(t, user); len(stored) > 0 {
		t.Errorf("after logout the profiles are %v", stored)
	}
}

func TestStandInLogoutRevokesEveryCopy(t *testing.T) {
	t.Parallel()
	server, user, backup := startStandIn(t, "--access-ttl", "4"), clitest.NewUser(t), clitest.NewUser(t)
	user.MustRun(loginArgs(server.url)...)
	// Unlike os.CopyFS, a rename keeps the files' modes; so the copy goes to the user who logs out.
	stored, moved := filepath.Join(user.Home, ".kontexted"), filepath.Join(backup.Home, ".kontexted")
	if err := os.Rename(stored, moved); err != nil {
		t.Fatal(err)
	}
	if err := os.CopyFS(stored, os.DirFS(moved)); err != nil {
		t.Fatal(err)
	}
	user.MustRun("logout")

	var result clitest.Result
	clitest.Eventually(t, "the backup's access token to expire", func() bool {
		result = backup.Run("call", "--alias", "prod", "getWorkspaceTree")
		return result.Code != 0
	})
	if result.Code != 4 {
		t.Errorf("exit code = %d; want 4, for a login that is needed", result.Code)
	}
	wantText(t, "the error", result.Stderr, "Unauthorized", "kontexted-mcp login --alias prod")
}
