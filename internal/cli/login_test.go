package cli_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
	"github.com/kontexted/kontexted-mcp/profiles"
)

type shownProfile struct {
	Kind, ServerURL, Workspace, Store, AuditLog string
	Write, Interactive                          bool
	Pins                                        map[string]string
	DenyTools, Headers                          []string
	OAuth                                       *struct {
		Issuer, ClientID string
		Scopes           []string
		Expiry           time.Time
	}
}

func shownProfiles(t *testing.T, u *clitest.User) map[string]shownProfile {
	t.Helper()
	var shown struct{ Profiles map[string]shownProfile }
	if err := json.Unmarshal([]byte(u.MustRun("show-config").Stdout), &shown); err != nil {
		t.Fatal(err)
	}
	return shown.Profiles
}

func wantExit(t *testing.T, got clitest.Result, code int, stderr ...string) {
	t.Helper()
	if got.Code != code {
		t.Errorf("exit code %d, want %d; stderr:\n%s", got.Code, code, got.Stderr)
	}
	want.Contains(t, got.Stderr, stderr...)
}

func TestLoginSuggestsReadToolOnlyWhereAToolMayRead(t *testing.T) {
	t.Parallel()
	report := func(annotations map[string]any) string {
		tool := kontextedtest.Tool{Name: "lookUp", Annotations: annotations, InputSchema: json.RawMessage(`{"type":"object"}`)}
		return clitest.NewUser(t).Login(kontextedtest.New(t, kontextedtest.Options{ExtraTools: []kontextedtest.Tool{tool}})).Stderr
	}
	want.Contains(t, report(nil), "withholds 9 tools", "--read-tool")
	want.Contains(t, report(map[string]any{"readOnlyHint": false}), "withholds 9 tools: --write enables them.")
}

func TestLoginStoresAReadOnlyProfileWithoutShowingSecrets(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	login := u.Login(server, "--debug")
	want.Contains(t, login.Stderr, "Signed in to "+server.URL, "withholds 8 tools", "kontexted-mcp install CLIENT --alias alpha")
	want.Equal(t, "stdout", login.Stdout, "")
	want.Equal(t, "the proof", server.Calls(), []kontextedtest.Call{
		{Tool: "searchNotesByQuery", Arguments: map[string]any{"query": "a", "limit": 1.0, "workspaceSlug": "alpha"}},
	})

	p := shownProfiles(t, u)["alpha"]
	want.Equal(t, "the profile", []any{p.Kind, p.ServerURL, p.Workspace, p.Store, p.Write}, []any{"mcp", server.URL, "alpha", "file", false})
	if o := p.OAuth; o == nil || o.Issuer != server.Issuer() || o.ClientID == "" || !slices.Contains(o.Scopes, "offline_access") || o.Expiry.Before(time.Now()) {
		t.Errorf("the oauth summary is %+v", o)
	}
	want.Lacks(t, login.Stderr+u.MustRun("show-config").Stdout, server.Tokens()...)
}

func TestLoginTakesTheAddressAsPeopleTypeIt(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]kontextedtest.Options{"current": {}, "legacy": {Legacy: true}, "proxied": {Proxied: true}} {
		server := kontextedtest.New(t, options)
		origin := server.Origin
		for _, typed := range []string{
			origin, origin + "/", origin + "/mcp/", origin + "/api/mcp", " " + strings.ToUpper(origin) + "/mcp ", strings.TrimPrefix(origin, "http://"),
			strings.Replace(origin, "localhost", "127.0.0.1", 1) + "/mcp", origin + "/workspaces/alpha/notes/alphawelcome?tab=1#top",
		} {
			t.Run(name+" "+typed, func(t *testing.T) {
				t.Parallel()
				u, args := clitest.NewUser(t), []string{"login", "--callback-port", "0", "--url", typed}
				if !strings.Contains(typed, "/workspaces/") {
					args = append(args, "--workspace", " Alpha/")
				}
				want.Contains(t, u.MustRun(args...).Stderr, "Signed in to "+server.URL+"\n")
				p := shownProfiles(t, u)["alpha"]
				want.Equal(t, "stored", []string{p.ServerURL, p.Workspace}, []string{server.URL, "alpha"})
				want.Equal(t, "sign-ins", len(u.BrowserOpens()), 1)
			})
		}
	}
}

func TestAFailedLoginLeavesTheProfileAsItWas(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Login(server)
	before := u.MustRun("show-config").Stdout
	again := []string{"login", "--url", server.URL, "--alias", "alpha", "--callback-port", "0", "--write", "--workspace"}

	wantExit(t, u.Run(append(again, "nowhere")...), 1, `"nowhere"`, "Workspace not found", "Nothing was stored")
	want.Equal(t, "logins left at the server", server.LiveRefreshTokens(), 1)
	wantExit(t, u.Run(append(again, "beta", "--no-browser", "--timeout", "50ms")...), 1, "Nothing was stored")
	if runtime.GOOS != "windows" {
		waiting := u.Spawn(append(again, "beta", "--no-browser")...)
		waiting.AwaitURL()
		waiting.Signal(os.Interrupt)
		want.Equal(t, "exit code after Ctrl-C", waiting.Wait(), 1)
	}
	server.SetDeny(true)
	wantExit(t, u.Run(append(again, "beta")...), 1, "access_denied")

	want.Equal(t, "show-config", u.MustRun("show-config").Stdout, before)
	u.MustRun("call", "--alias", "alpha", "getWorkspaceTree")
}

func TestLoginSaysWhenNoServerIsThere(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Welcome</html>") }))
	defer site.Close()
	u := clitest.NewUser(t)
	got := u.Run("login", "--url", site.URL+"?key=hunter22", "--alias", "x")
	wantExit(t, got, 1, "no MCP server answers", "check --url")
	want.Lacks(t, got.Stderr, "hunter22", "<html>")

	stopped := kontextedtest.New(t, kontextedtest.Options{})
	stopped.Stop()
	wantExit(t, u.Run("login", "--url", stopped.URL, "--alias", "x"), 1, "cannot reach the server at "+stopped.Origin)
	wantExit(t, u.Run("login", "--url", strings.Replace(site.URL, "http:", "https:", 1), "--alias", "x"), 1, "start --url with http://")
}

func TestLoginReportsTheEndpointThatTurnedItAway(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	for _, status := range []int{http.StatusForbidden, http.StatusInternalServerError} {
		server.Intercept(func(w http.ResponseWriter, _ *http.Request, _ kontextedtest.Message, _ func(http.ResponseWriter)) {
			http.Error(w, "not today", status)
		})
		wantExit(t, u.Run("login", "--url", server.Origin, "--alias", "x"), 1, server.URL+" cannot be used", fmt.Sprint("HTTP ", status), "not today")
	}
}

func TestLoginStopsBeforeTheBrowserIfItCouldNotFinish(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	wantExit(t, u.Run("login", "--url", server.URL, "--workspace", "My Project"), 2, "takes a slug")
	dir := filepath.Join(u.Home, ".kontexted", "mcp")
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "index.json"), []byte("{"), 0o600)); err != nil {
		t.Fatal(err)
	}
	wantExit(t, u.Run("login", "--url", server.URL, "--alias", "x", "--callback-port", "0"), 1, "damaged")
	want.Equal(t, "sign-ins", len(u.BrowserOpens()), 0)
}

func TestLoginSaysWhenAProfileOpensEveryWorkspace(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	login := []string{"login", "--url", server.URL, "--alias", "wide", "--callback-port", "0"}
	wantExit(t, u.Run(append(login, "--pin", "workspaceSlug=nowhere")...), 1, "Workspace not found")
	wantExit(t, u.Run(login...), 0, "opens every workspace", "login --alias wide --workspace SLUG")
	want.Lacks(t, u.MustRun("login", "--alias", "wide", "--workspace", "beta").Stderr, "every workspace")
	want.Equal(t, "workspace", shownProfiles(t, u)["wide"].Workspace, "beta")
}

func TestLoginAgainFollowsAnUpgradedServer(t *testing.T) {
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	t.Setenv("HOME", u.Home)
	t.Setenv("USERPROFILE", u.Home)
	store, err := profiles.Open()
	if err == nil {
		err = store.Save(t.Context(), &profiles.Profile{
			Alias: "old", Store: profiles.InFile, Kind: profiles.KindMCP, ServerURL: server.Origin + "/api/mcp", Workspace: "alpha",
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	wantExit(t, u.Run("login", "--alias", "old", "--callback-port", "0"), 0, "Signed in to "+server.URL+"\n")
	want.Contains(t, u.MustRun("call", "--alias", "old", "getWorkspaceTree").Stdout, "alphawelcome")
}

func TestADefaultedAliasNeverReplacesAnotherServersProfile(t *testing.T) {
	t.Parallel()
	first, second, u := kontextedtest.New(t, kontextedtest.Options{}), kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Login(first)
	wantExit(t, u.Run("login", "--url", second.URL, "--workspace", "alpha"), 2, first.URL, "--alias")
	want.Equal(t, "requests to the second server", len(second.Requests()), 0)
	u.MustRun("login", "--url", strings.Replace(first.Origin, "localhost", "127.0.0.1", 1), "--workspace", "alpha", "--callback-port", "0")
	u.Login(second, "--alias", "alpha")
	want.Equal(t, "server", shownProfiles(t, u)["alpha"].ServerURL, second.URL)
}

func TestLoginAgainKeepsWhatIsNotGiven(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Setenv("TEAM_KEY", "secret-from-variable")
	u.Login(server, "--write", "--interactive", "--deny-tool", "create*", "--deny-tool", "search*", "--pin", "limit=5", "--audit-log", "audit.jsonl",
		"--header", "x-one: secret, with: colon", "--header-env", "X-Two=TEAM_KEY")
	settings := func() shownProfile {
		p := shownProfiles(t, u)["alpha"]
		p.OAuth, p.AuditLog = nil, filepath.Base(p.AuditLog)
		return p
	}
	stored := shownProfile{
		Kind: "mcp", ServerURL: server.URL, Workspace: "alpha", Store: "file", AuditLog: "audit.jsonl", Write: true, Interactive: true,
		Pins: map[string]string{"limit": "5"}, DenyTools: []string{"create*", "search*"}, Headers: []string{"X-One", "X-Two"},
	}
	u.Unsetenv("TEAM_KEY")
	u.MustRun("login", "--alias", "alpha")
	want.Equal(t, "after signing in again", settings(), stored)
	want.Equal(t, "sign-ins", len(u.BrowserOpens()), 2)
	last := server.Received("tools/call")[1].Header
	want.Equal(t, "headers", []string{last.Get("X-One"), last.Get("X-Two")}, []string{"secret, with: colon", "secret-from-variable"})
	want.Lacks(t, u.MustRun("show-config").Stdout, "secret")

	u.MustRun("login", "--alias", "alpha", "--write-off", "--deny-tool", "update*", "--pin", "", "--header", "")
	stored.Write, stored.DenyTools, stored.Pins, stored.Headers = false, []string{"update*"}, nil, nil
	want.Equal(t, "after changing some", settings(), stored)

	u.Login(server)
	want.Equal(t, "after starting from the defaults", settings(), shownProfile{Kind: "mcp", ServerURL: server.URL, Workspace: "alpha", Store: "file", AuditLog: "."})
}

func TestLoginWarnsOfAPinThatReachesNoTool(t *testing.T) {
	t.Parallel()
	got := clitest.NewUser(t).Login(kontextedtest.New(t, kontextedtest.Options{}), "--pin", "projcet=x", "--pin", "limit=3")
	want.Contains(t, got.Stderr, "no tool has the argument projcet", "the note tools cannot be held to the pin on limit")
	want.Lacks(t, got.Stderr, "argument limit", "argument workspaceSlug")
}

func TestAServerThatAsksForASignInOnlyAtACall(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	guest := server.Mint()
	server.Intercept(func(w http.ResponseWriter, r *http.Request, m kontextedtest.Message, next func(http.ResponseWriter)) {
		if m.Method != "tools/call" {
			r.Header.Set("Authorization", "Bearer "+guest)
		}
		next(w)
	})
	want.Contains(t, u.MustRun("login", "--url", server.URL, "--alias", "late", "--callback-port", "0").Stderr, "Connected to")
	want.Equal(t, "sign-ins", len(u.BrowserOpens()), 0)
	call := []string{"call", "--alias", "late", "getWorkspaceTree", "workspaceSlug=beta"}
	wantExit(t, u.Run(call...), 4, "Unauthorized", "kontexted-mcp login --alias late")
	u.MustRun("login", "--alias", "late")
	want.Contains(t, u.MustRun(call...).Stdout, "betaplan")
}

func TestAReadyToken(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	login := []string{"login", "--url", server.URL, "--workspace", "alpha", "--with-token"}
	refused := u.RunWithStdin("wrong-token\n", login...)
	wantExit(t, refused, 1, "does not accept the token that was given")
	want.Lacks(t, refused.Stderr, "login --alias") // there is no such profile
	wantExit(t, u.RunWithStdin("\ufeffBearer "+server.Mint()+" \r\n", login...), 0)
	u.MustRun("call", "--alias", "alpha", "getWorkspaceTree")
	server.RevokeAccessTokens()
	wantExit(t, u.Run("login", "--alias", "alpha"), 1, "login --alias alpha --with-token")
	want.Equal(t, "sign-ins", len(u.BrowserOpens()), 0)

	for _, address := range []string{server.URL, server.Origin + "/", server.Origin + "/api/mcp"} {
		container := clitest.NewUser(t)
		container.Setenv("KONTEXTED_TOKEN", server.Mint())
		client := container.Connect("serve", "mcp", "--url", address, "--workspace", "beta")
		want.Contains(t, client.MustCall("getWorkspaceTree", nil).Text, "betaplan")
		if stored, _ := os.ReadDir(container.Home); len(stored) > 0 {
			t.Errorf("serve stored %v", stored)
		}
	}
}

func TestLoginWithoutAKeyringSaysThatItUsesAFile(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("other systems always have a keyring")
	}
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Unsetenv("KONTEXTED_STORE")
	wantExit(t, u.Run("login", "--url", server.URL, "--workspace", "alpha", "--store", "Keyring"), 1, "keyring")
	want.Equal(t, "sign-ins", len(u.BrowserOpens()), 0)
	want.Contains(t, u.Login(server).Stderr, "No keyring was found")
}

func TestLogout(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	for _, alias := range []string{"one", "two", "three"} {
		u.Login(server, "--alias", alias)
	}
	aliases := func() []string { return slices.Sorted(maps.Keys(shownProfiles(t, u))) }
	for _, args := range [][]string{{"logout", "one"}, {"--alias", "one", "logout"}, {"logout", "--alias", ""}, {"logout", "--workspace", " "}, {"logout", "--yes", "one"}} {
		wantExit(t, u.Run(args...), 2)
	}
	wantExit(t, u.Run("logout", "--workspace", "alpha"), 1, "one, three, two")
	wantExit(t, u.Run("logout", "--alias", "four"), 1, "Profile not found")
	want.Equal(t, "profiles", aliases(), []string{"one", "three", "two"})

	u.MustRun("logout", "--alias", "one")
	want.Equal(t, "profiles", aliases(), []string{"three", "two"})
	want.Equal(t, "logins left at the server", server.LiveRefreshTokens(), 2)

	server.Stop()
	want.Contains(t, u.MustRun("logout").Stderr, "did not revoke")
	want.Equal(t, "profiles", aliases(), nil)
	cached, _ := filepath.Glob(filepath.Join(u.Home, ".kontexted", "mcp", "cache", "*", "*"))
	want.Equal(t, "caches", cached, nil)
}

func TestLoginByAliasPointsToTheProjectsFile(t *testing.T) {
	t.Parallel()
	u := clitest.NewUser(t)
	inProject(t, u, oneProfile(`"serverUrl": %q, "workspace": "alpha"`, "http://localhost/mcp"))
	got := u.Run("login", "--alias", "alpha")
	want.Equal(t, "exit code", got.Code, 2)
	want.Contains(t, got.Stderr, "login --from")
}

func TestLoginWithNoNoteToolsRemovesTheCopy(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Login(server)
	u.MustRun("call", "--alias", "alpha", "searchNotes", "query=roadmap")
	for _, step := range []struct {
		flag   string
		copies int
	}{{"--no-note-tools=false", 1}, {"--no-note-tools", 0}} {
		u.MustRun("login", "--alias", "alpha", step.flag)
		found, _ := filepath.Glob(filepath.Join(u.Home, ".kontexted", "mcp", "cache", "notes", "*"))
		want.Equal(t, "copies after "+step.flag, len(found), step.copies)
	}
}
