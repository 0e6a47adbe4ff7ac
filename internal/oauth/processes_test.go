package oauth_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
	"github.com/kontexted/kontexted-mcp/profiles"
)

const tree = "getWorkspaceTree"

func loggedIn(t *testing.T, options kontextedtest.Options) (*kontextedtest.Server, *clitest.User) {
	server, user := kontextedtest.New(t, options), clitest.NewUser(t)
	user.Login(server)
	return server, user
}

// connect starts proxies that have each made a call.
func connect(user *clitest.User, count int, flags ...string) (proxies []*clitest.Client) {
	for range count {
		proxy := user.Connect(append([]string{"--alias", "alpha"}, flags...)...)
		proxy.MustCall(tree, nil)
		proxies = append(proxies, proxy)
	}
	return proxies
}

// stampede has every proxy make several calls at once, all of which must succeed.
func stampede(t *testing.T, proxies []*clitest.Client) {
	t.Helper()
	ids := make([][]int, len(proxies))
	for range 4 {
		for i, proxy := range proxies {
			ids[i] = append(ids[i], proxy.BeginCall(tree, nil))
		}
	}
	for i, proxy := range proxies {
		for _, id := range ids[i] {
			if answer := proxy.Answer(id); answer.Failed() {
				t.Fatal(answer.Text)
			}
		}
	}
}

func wantFailedCall(t *testing.T, answer clitest.Message, texts ...string) {
	t.Helper()
	if !answer.Failed() || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(answer.Text, text) }) {
		t.Fatalf("the answer is %q, want a failure with %q", answer.Text, texts)
	}
}

func TestProcessesShareEachRefresh(t *testing.T) {
	t.Parallel()
	server, user := loggedIn(t, kontextedtest.Options{})
	proxies := connect(user, 6)
	for range 3 {
		server.RevokeAccessTokens()
		stampede(t, proxies)
	}
	if server.Refreshes() != 3 || server.Reuses() != 0 {
		t.Errorf("%d refreshes and %d reuses, want 3 and 0", server.Refreshes(), server.Reuses())
	}
}

func TestProcessesOutlastShortTokens(t *testing.T) {
	t.Parallel()
	server, user := loggedIn(t, kontextedtest.Options{TokenLifetime: 2 * time.Second})
	proxies := connect(user, 3)
	clitest.Eventually(t, "two refreshes", func() bool {
		stampede(t, proxies)
		return server.Refreshes() >= 2
	})
	if server.Reuses() != 0 {
		t.Errorf("%d reuses", server.Reuses())
	}
}

func TestRefreshIsSavedWhateverInterruptsIt(t *testing.T) {
	t.Parallel()
	interruptions := map[string]func(proxy *clitest.Client, id int){
		"stdin closes": func(proxy *clitest.Client, _ int) { proxy.CloseStdin() },
		"the call is cancelled and stdin closes": func(proxy *clitest.Client, id int) {
			proxy.Notify("notifications/cancelled", clitest.Args{"requestId": id})
			proxy.CloseStdin()
		},
	}
	if runtime.GOOS != "windows" {
		interruptions["SIGTERM"] = func(proxy *clitest.Client, _ int) { proxy.Signal(syscall.SIGTERM) }
	}
	for name, interrupt := range interruptions {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, user := loggedIn(t, kontextedtest.Options{})
			proxy := connect(user, 1)[0]
			release := make(chan struct{})
			server.OnRefresh(func() { <-release })
			server.RevokeAccessTokens()
			id := proxy.BeginCall(tree, nil)
			clitest.Eventually(t, "the refresh", func() bool { return server.Refreshes() == 1 })
			interrupt(proxy, id)
			time.AfterFunc(500*time.Millisecond, func() { close(release) }) // time enough to exit too early
			proxy.Wait()

			connect(user, 1)
			if server.Refreshes() != 1 || server.Reuses() != 0 {
				t.Errorf("%d refreshes and %d reuses, want 1 and 0", server.Refreshes(), server.Reuses())
			}
		})
	}
}

func TestProxyOutlastsATokenEndpointThatIsDown(t *testing.T) {
	t.Parallel()
	server, user := loggedIn(t, kontextedtest.Options{})
	proxy := connect(user, 1, "--interactive")[0]
	server.SetTokenEndpointDown(true)
	server.RevokeAccessTokens()
	wantFailedCall(t, proxy.Call(tree, nil), "HTTP 503", "the login is kept")
	server.SetTokenEndpointDown(false)
	connect(user, 1)
	proxy.MustCall(tree, nil)
	if opens := len(user.BrowserOpens()); opens != 1 {
		t.Errorf("the browser opened %d times, want only at login", opens)
	}
}

func TestProxyReportsADeadLoginAndTakesUpTheNext(t *testing.T) {
	t.Parallel()
	for _, legacy := range []bool{false, true} {
		for _, form := range kontextedtest.DeadForms {
			t.Run(fmt.Sprintf("%s, legacy %t", form, legacy), func(t *testing.T) {
				server, user := loggedIn(t, kontextedtest.Options{Legacy: legacy})
				proxy := connect(user, 1)[0]
				server.RevokeLogins(form)
				wantFailedCall(t, proxy.Call(tree, nil), "Unauthorized", "kontexted-mcp login --alias alpha")
				if code, opens := user.Run("call", "--alias", "alpha", tree).Code, len(user.BrowserOpens()); code != 4 || opens != 1 {
					t.Errorf("call exited %d and the browser opened %d times, want 4 and 1", code, opens)
				}
				user.MustRun("login", "--alias", "alpha")
				clitest.Eventually(t, "a working call", func() bool { return !proxy.Call(tree, nil).Failed() })
			})
		}
	}
}

func TestACallThatWaitsForARefreshGoesOnWithANewLogin(t *testing.T) {
	server, user := loggedIn(t, kontextedtest.Options{})
	proxy := connect(user, 1, "--debug")[0]
	t.Setenv("HOME", user.Home)
	t.Setenv("USERPROFILE", user.Home)
	store, err := profiles.Open()
	must(t, err)
	unlock, err := store.Lock(t.Context(), "refresh-alpha") // as a process does that cannot save its token
	must(t, err)
	defer unlock()
	server.RevokeAccessTokens()
	id := proxy.BeginCall(tree, nil)
	proxy.AwaitStderr("the server refused the credentials")
	user.MustRun("login", "--alias", "alpha")
	want.Contains(t, proxy.Answer(id).Text, "alphawelcome")
}

func TestInteractiveProxiesShareOneSignIn(t *testing.T) {
	t.Parallel()
	server, user := loggedIn(t, kontextedtest.Options{})
	proxies := connect(user, 3, "--interactive")
	for round := range 3 { // more than the limit on sign-ins that do not help
		server.RevokeLogins(kontextedtest.Revoked)
		stampede(t, proxies)
		if opens := len(user.BrowserOpens()); opens != round+2 {
			t.Fatalf("the browser has opened %d times, want %d", opens, round+2)
		}
	}
	connect(user, 1)
}

func TestInteractiveProxyStopsAsking(t *testing.T) {
	t.Parallel()
	server, user := loggedIn(t, kontextedtest.Options{})
	proxy := connect(user, 1, "--interactive")[0]
	server.SetDeny(true)
	server.RevokeLogins(kontextedtest.Revoked)
	wantFailedCall(t, proxy.Call(tree, nil), "access_denied")
	for range 4 {
		wantFailedCall(t, proxy.Call(tree, nil), "kontexted-mcp login --alias alpha")
	}
	if opens := len(user.BrowserOpens()); opens != 3 {
		t.Errorf("the browser opened %d times, want once at login and twice since", opens)
	}
}

func TestStepUp(t *testing.T) {
	t.Parallel()
	t.Run("by the suggested command", func(t *testing.T) {
		s, user := newSite(t), clitest.NewUser(t)
		user.MustRun(s.login()...)
		proxy := user.Connect("--alias", "site")
		wantFailedCall(t, proxy.Call("write", nil), want.Shell("kontexted-mcp login --alias site --scope 'read write'"))
		proxy.MustCall("read", nil)
		if grants := len(s.seen("/token")); grants != 1 {
			t.Errorf("%d token requests, although no refresh can add a scope", grants)
		}
		user.MustRun("login", "--alias", "site", "--scope", "read write")
		clitest.Eventually(t, "a working call", func() bool { return !proxy.Call("write", nil).Failed() })
	})
	for name, flags := range map[string][]string{"interactively": nil, "interactively, after --scope": {"--scope", "read"}} {
		t.Run(name, func(t *testing.T) {
			s, user := newSite(t), clitest.NewUser(t)
			user.MustRun(s.login(flags...)...)
			user.Connect("--alias", "site", "--interactive").MustCall("write", nil)
			user.MustRun("login", "--alias", "site")
			if got, want := s.askedScopes(), []string{"read", "read write", "read write"}; !slices.Equal(got, want) {
				t.Errorf("asked for %q, want %q", got, want)
			}
		})
	}
}

func TestDebugLogsRequestsAndRefreshes(t *testing.T) {
	t.Parallel()
	server, user := loggedIn(t, kontextedtest.Options{})
	proxy := connect(user, 1, "--debug")[0]
	server.RevokeAccessTokens()
	proxy.MustCall(tree, nil)
	proxy.AwaitStderr(`msg="token refresh" took=`)
	proxy.AwaitStderr("msg=request method=tools/call")
	want.Lacks(t, proxy.Stderr(), server.Tokens()...)
}
