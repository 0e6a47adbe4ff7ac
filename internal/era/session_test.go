package era_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestANewSessionIsToldTheLogLevelAndTheSubscriptions(t *testing.T) {
	t.Parallel()
	s := legacyScript()
	for _, method := range []string{rpc.SetLevel, rpc.Subscribe, rpc.Unsubscribe} {
		s.replies[method] = fixed(`"result":{}`)
	}
	var restarts atomic.Int32
	endpoint := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		known := fmt.Sprint(restarts.Load())
		if sent := r.Header.Get("Mcp-Session-Id"); sent != "" && sent != known {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.Header().Set("Mcp-Session-Id", known)
		s.ServeHTTP(w, r)
	}))
	u := clitest.NewUser(t)
	u.MustRun("login", "--url", endpoint, "--alias", "x", "--write")
	client := u.Connect("--alias", "x")
	client.Request(rpc.SetLevel, clitest.Args{"level": "error"})
	client.Request(rpc.Subscribe, clitest.Args{"uri": noteURI})
	client.Request(rpc.Subscribe, clitest.Args{"uri": "note://dropped"})
	client.Request(rpc.Unsubscribe, clitest.Args{"uri": "note://dropped"})

	restarts.Add(1)
	client.MustCall("t", nil)
	u.MustRun("set", "--alias", "x", "--deny-tool", "other")
	clitest.Eventually(t, "the new login's session", func() bool {
		client.MustCall("t", nil)
		return len(s.requests(rpc.Subscribe+` {"uri":"`+noteURI)) == 3
	})
	want.Equal(t, "log levels", len(s.requests(rpc.SetLevel+` {"level":"error"}`)), 3)
	want.Equal(t, "subscriptions in all", len(s.requests(rpc.Subscribe)), 4)
}

// askedByLegacy returns a modern client whose call of a legacy server's write waits for
// the user, and a function that gives the answer.
func askedByLegacy(t *testing.T) (u *clitest.User, client *clitest.Client, answer func() clitest.Message) {
	t.Helper()
	t.Parallel()
	u = clitest.NewUser(t)
	u.MustRun("login", "--url", listen(t, handlerFor("legacy", newServer())), "--alias", "x", "--write")
	client = u.Start("--alias", "x")
	meta := clitest.Args{rpc.MetaVersion: rpc.Modern, rpc.MetaCapabilities: clitest.Args{"elicitation": clitest.Args{}}}
	asking := rpc.AsObject(client.Request(rpc.CallTool, clitest.Args{"name": "ask", "_meta": meta}).Result)
	return u, client, func() clitest.Message {
		responses := clitest.Args{asking.Object("inputRequests")[0].Key: mcp.ElicitResult{Action: "accept", Content: clitest.Args{"name": "Ada"}}}
		return client.Request(rpc.CallTool, clitest.Args{"name": "ask", "_meta": meta, "requestState": asking.Text("requestState"), "inputResponses": responses})
	}
}

func TestMoreCapabilitiesEndNoCallThatIsUnderWay(t *testing.T) {
	_, client, answer := askedByLegacy(t)
	client.Request("prompts/list", clitest.Args{"_meta": clitest.Args{rpc.MetaVersion: rpc.Modern, rpc.MetaCapabilities: clitest.Args{"roots": clitest.Args{}}}})
	want.Contains(t, answer().Text, "hello Ada")
}

func TestAnAnswerIsNotSentUnderALoginThatIsOver(t *testing.T) {
	for _, command := range []string{"set --write-off", "logout"} {
		t.Run(command, func(t *testing.T) {
			u, _, answer := askedByLegacy(t)
			u.MustRun(strings.Fields(command + " --alias x")...)
			want.Contains(t, answer().Text, "the answer was not sent")
		})
	}
}

func TestAFilterThatTheSourceDoesNotKnowLeavesTheRestOfASubscription(t *testing.T) {
	t.Parallel()
	for _, source := range [][]string{{"markdown", "--dir", t.TempDir()}, {"mcp", "--url", listen(t, legacyScript())}, {"mcp", "--url", listen(t, modernScript())}} {
		client := clitest.NewUser(t).Start(append([]string{"serve"}, source...)...)
		id := client.Begin(rpc.Listen, modern(clitest.Args{"notifications": clitest.Args{"toolsListChanged": true, "taskIds": []string{"1"}}}))
		clitest.Eventually(t, "a message", func() bool { return len(client.Messages()) > 0 })
		want.Contains(t, client.Lines()[0], `"notifications":{"toolsListChanged":true}`, fmt.Sprintf(`subscriptionId":%d`, id))
	}
}
