package proxy_test

import (
	"crypto/tls"
	"encoding/pem"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

// holdNext makes the answer to the next request of a method at once, but delivers it
// only on release.
func holdNext(t *testing.T, server *kontextedtest.Server, method string) (arrived <-chan struct{}, release func()) {
	var taken atomic.Bool
	held, released := make(chan struct{}), make(chan struct{})
	server.Intercept(func(w http.ResponseWriter, _ *http.Request, m kontextedtest.Message, serve func(http.ResponseWriter)) {
		if m.Method != method || taken.Swap(true) {
			serve(w)
			return
		}
		answer := httptest.NewRecorder()
		serve(answer)
		close(held)
		<-released
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return held, release
}

var note = clitest.Args{"name": "n", "title": "N"}

func TestACallThatWaitsIsJudgedByTheLaterLogin(t *testing.T) {
	t.Parallel()
	for _, slow := range []string{rpc.Initialize, rpc.ListTools} {
		for command, refusal := range map[string]string{"login --write-off": "read-only", "set --deny-tool create*": "--deny-tool", "logout": "Profile not found"} {
			t.Run(command+" during "+slow, func(t *testing.T) {
				t.Parallel()
				server, u := kontextedtest.New(t, kontextedtest.Options{Sessions: true}), clitest.NewUser(t)
				log := filepath.Join(u.Home, "audit.log")
				u.Login(server, "--write", "--audit-log", log)
				arrived, release := holdNext(t, server, slow)
				client := u.Start("--alias", "alpha")
				id := client.BeginCall("createNote", note)
				<-arrived
				u.MustRun(strings.Fields(command + " --alias alpha")...)
				release()
				want.Contains(t, client.Answer(id).Text, refusal)
				for _, call := range server.Calls() {
					want.Lacks(t, call.Tool, "createNote")
				}
				audited, _ := os.ReadFile(log)
				want.Equal(t, "audit records", strings.Count(string(audited), "createNote"), 1)
			})
		}
	}
}

func TestACallThatWaitsGoesOutOnceIfTheLaterLoginAllowsIt(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Login(server, "--write")
	arrived, release := holdNext(t, server, rpc.ListTools)
	client := u.Connect("--alias", "alpha")
	id := client.BeginCall("createNote", note)
	<-arrived
	u.MustRun("set", "--alias", "alpha", "--deny-tool", "update*")
	server.Forget()
	release()
	want.Equal(t, "failed", client.Answer(id).Failed(), false)
	want.Equal(t, "calls", len(server.Calls()), 1)
}

func TestACallThatIsUnderWayOutlastsALaterLogin(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{Sessions: true}), clitest.NewUser(t)
	u.Login(server, "--write")
	arrived, release := holdNext(t, server, rpc.CallTool)
	client := u.Connect("--alias", "alpha")
	id := client.BeginCall("createNote", note)
	<-arrived
	u.MustRun("set", "--alias", "alpha", "--write-off")
	want.Contains(t, client.Call("createNote", note).Text, "read-only")
	release()
	want.Equal(t, "failed", client.Answer(id).Failed(), false)
}

func TestAReadThatBecomesAWriteWhileTheListIsAwaited(t *testing.T) {
	t.Parallel()
	server, u := loggedIn(t)
	server.SetTools(kontextedtest.Tool{Name: "sync", Annotations: map[string]any{"readOnlyHint": true}})
	client := u.Connect("--alias", "alpha")
	clitest.Eventually(t, "the stream", func() bool { return server.Streams() == 1 })
	arrived, release := holdNext(t, server, rpc.ListTools)
	id := client.BeginCall("sync", nil)
	<-arrived
	server.SetTools(kontextedtest.Tool{Name: "sync"})
	client.Await(rpc.ToolsChanged)
	release()
	want.Contains(t, client.Answer(id).Text, "read-only")
	want.Equal(t, "calls", len(server.Calls()), 0)
}

func TestAFailedListIsFollowedByListChanged(t *testing.T) {
	t.Parallel()
	server, u := loggedIn(t)
	client := u.Connect("--alias", "alpha")
	client.MustCall("getNoteById", welcome)
	u.MustRun("logout")
	want.Contains(t, client.Request(rpc.ListTools, nil).Text, "Profile not found")
	u.Login(server)
	client.Await(rpc.ToolsChanged)
	want.Contains(t, strings.Join(client.ToolNames(), " "), "getNoteById")

	u.MustRun("set", "--alias", "alpha", "--write")
	client.Await(rpc.ToolsChanged)
}

// The server never answers until it is released, so an answer can only be from the cache.
func TestAnAssistantStartsFromTheCacheAndIsToldOfChanges(t *testing.T) {
	t.Parallel()
	for _, slow := range []string{rpc.Initialize, rpc.ListTools} {
		t.Run(slow, func(t *testing.T) {
			t.Parallel()
			server, u := loggedIn(t)
			server.SetTools(kontextedtest.Tool{Name: "getNoteById"})
			_, release := holdNext(t, server, slow)
			client := u.Connect("--alias", "alpha")
			want.Contains(t, strings.Join(client.ToolNames(), " "), "getWorkspaceTree")
			release()
			client.Await(rpc.ToolsChanged)
			want.Equal(t, "tools", client.ToolNames(), []string{"getNoteById"})
			want.Equal(t, "warnings", client.Stderr(), "")
		})
	}
}

func TestAWriteThatWaitsForItsConnectionIsJudgedByTheLaterLogin(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	// The server behind TLS, with no stream and a connection for each request, so that
	// the next handshake is the write's.
	target, _ := url.Parse(server.Origin)
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.WriteHeader(http.StatusMethodNotAllowed)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	var slow atomic.Bool
	connecting, released := make(chan struct{}), make(chan struct{})
	front.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		if slow.Swap(false) {
			close(connecting)
			<-released
		}
		return nil, nil
	}}
	front.Config.SetKeepAlivesEnabled(false)
	front.StartTLS()
	t.Cleanup(front.Close)
	release := sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	authority := filepath.Join(u.Home, "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	login := u.RunWithStdin(server.Mint(), "login", "--url", front.URL+"/mcp", "--workspace", "alpha", "--with-token", "--ca-file", authority, "--write", "--no-note-tools")
	want.Contains(t, login.Stderr, "is stored")
	client := u.Connect("--alias", "alpha")
	client.MustCall("getNoteById", welcome)
	server.Forget()

	slow.Store(true)
	id := client.BeginCall("createNote", note)
	<-connecting
	u.MustRun("set", "--alias", "alpha", "--write-off")
	release()
	want.Contains(t, client.Answer(id).Text, "read-only")
	want.Equal(t, "calls", len(server.Calls()), 0)
}
