package remote_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

// balanced returns a logged-in user whose server is behind a load balancer, which
// gives a new cookie to each request that has none.
func balanced(t *testing.T, options kontextedtest.Options, loginFlags ...string) (*kontextedtest.Server, *clitest.User) {
	t.Helper()
	server, u := kontextedtest.New(t, options), clitest.NewUser(t)
	u.Login(server, loginFlags...)
	server.Forget()
	var nodes atomic.Int32
	server.Intercept(func(w http.ResponseWriter, r *http.Request, _ kontextedtest.Message, next func(http.ResponseWriter)) {
		if _, err := r.Cookie("node"); err != nil {
			http.SetCookie(w, &http.Cookie{Name: "node", Value: fmt.Sprint(nodes.Add(1))})
		}
		next(w)
	})
	return server, u
}

func TestABalancersCookieComesBack(t *testing.T) {
	t.Parallel()
	server, u := balanced(t, kontextedtest.Options{Sessions: true}, "--header", "Cookie: login=mine")
	client := u.Connect("--alias", "alpha")
	client.MustCall("getNoteById", welcome)
	clitest.Eventually(t, "the stream", func() bool { return server.Streams() == 1 })
	client.CloseStdin()
	client.Wait()
	var methods []string
	for _, request := range server.Requests() {
		if request.Header.Get("Mcp-Session-Id") != "" {
			methods = append(methods, request.Method)
			want.Equal(t, "the cookies of "+request.Method+" "+request.Message.Method, request.Header.Get("Cookie"), "login=mine; node=1")
		}
	}
	want.Contains(t, fmt.Sprint(methods), "POST", "GET", "DELETE")
}

func TestCookiesNeverPassBetweenHTTPCallers(t *testing.T) {
	t.Parallel()
	for _, sessions := range []bool{true, false} {
		server, u := balanced(t, kontextedtest.Options{Sessions: sessions})
		endpoint, _ := u.ServeHTTP("--alias", "alpha", "--http-no-auth")
		for range 3 {
			const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"getWorkspaceTree"}}`
			req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, endpoint, strings.NewReader(call))
			req.Header.Set("Content-Type", "application/json")
			resp, err := http.DefaultClient.Do(req)
			if err != nil {
				t.Fatal(err)
			}
			resp.Body.Close()
		}
		calls, seen := server.Received("tools/call"), map[string]bool{}
		want.Equal(t, "calls", len(calls), 3)
		for _, call := range calls {
			cookie := call.Header.Get("Cookie")
			if seen[cookie] && cookie != "" || sessions && cookie == "" {
				t.Errorf("with sessions %t, a call has the cookie %q after %v", sessions, cookie, seen)
			}
			seen[cookie] = true
		}
	}
}
