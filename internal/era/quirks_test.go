package era_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

// A script is a server that does what go-sdk's will not. Its replies, by method,
// return the JSON of the result or the error as a member, and may notify first.
type script struct {
	replies map[string]reply
	sse     chan string // if set, the one stream of the HTTP+SSE transport

	mu   sync.Mutex
	seen []string // each request's method and parameters
}

type reply func(params rpc.Object, notify func(method, params string)) string

func fixed(member string) reply {
	return func(rpc.Object, func(string, string)) string { return member }
}

const (
	capabilities = `"capabilities":{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"subscribe":true},"logging":{}}`
	oneTool      = `"result":{"tools":[{"name":"t","inputSchema":{"type":"object"}}]}`
	done         = `"result":{"content":[]}`
)

func legacyScript() *script {
	return &script{replies: map[string]reply{
		rpc.Initialize: fixed(`"result":{"protocolVersion":"2025-06-18",` + capabilities + `}`),
		rpc.ListTools:  fixed(oneTool),
		rpc.CallTool:   fixed(done),
	}}
}

func modernScript() *script {
	s := legacyScript()
	s.replies[rpc.Initialize] = fixed(`"error":{"code":-32022,"message":"unsupported version","data":{"supported":["2026-07-28"]}}`)
	s.replies[rpc.Discover] = fixed(`"result":{"supportedVersions":["2026-07-28"],` + capabilities + `}`)
	return s
}

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	send := func(message string) {
		fmt.Fprintf(w, "event: message\ndata: %s\n\n", message)
		w.(http.Flusher).Flush()
	}
	w.Header().Set("Content-Type", "text/event-stream")
	switch {
	case s.sse != nil && r.Method == http.MethodGet:
		fmt.Fprint(w, "event: endpoint\ndata: /messages\n\n")
		for w.(http.Flusher).Flush(); r.Context().Err() == nil; {
			select {
			case message := <-s.sse:
				send(message)
			case <-r.Context().Done():
			}
		}
		return
	case r.Method != http.MethodPost || s.sse != nil && r.URL.Path != "/messages":
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	body, _ := io.ReadAll(r.Body)
	req := rpc.AsObject(body)
	if s.sse != nil || !req.Has("id") {
		w.WriteHeader(http.StatusAccepted)
		send = func(message string) { s.sse <- message }
	}
	if !req.Has("id") {
		return
	}
	s.mu.Lock()
	s.seen = append(s.seen, req.Text("method")+" "+string(req.Get("params")))
	s.mu.Unlock()
	answer := s.replies[req.Text("method")]
	if answer == nil {
		answer = fixed(`"error":{"code":-32601,"message":"no such method"}`)
	}
	member := answer(req.Object("params"), func(method, params string) {
		send(fmt.Sprintf(`{"jsonrpc":"2.0","method":%q,"params":%s}`, method, params))
	})
	send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, req.Get("id"), member))
}

// requests returns those so far that start with prefix.
func (s *script) requests(prefix string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.seen), func(request string) bool { return !strings.HasPrefix(request, prefix) })
}

func (s *script) proxy(t *testing.T) *clitest.Client {
	t.Helper()
	t.Parallel()
	endpoint := listen(t, s)
	return clitest.NewUser(t).Start("serve", "mcp", "--url", endpoint, "--write")
}

func modern(params clitest.Args) clitest.Args {
	params["_meta"] = clitest.Args{rpc.MetaVersion: rpc.Modern, rpc.MetaCapabilities: clitest.Args{}}
	return params
}

func TestNewsWithinALegacyCallGoesToTheSubscription(t *testing.T) {
	const changed = "notifications/prompts/list_changed"
	s := legacyScript()
	s.replies[rpc.CallTool] = func(_ rpc.Object, notify func(string, string)) string {
		notify(rpc.ToolsChanged, "{}")
		notify(changed, "{}")
		return done
	}
	client := s.proxy(t)
	id := client.Begin(rpc.Listen, modern(clitest.Args{"notifications": clitest.Args{"promptsListChanged": true}}))
	client.Await(rpc.Acknowledged)
	client.Request(rpc.CallTool, modern(clitest.Args{"name": "t"}))
	want.Contains(t, string(client.Await(changed).Params), fmt.Sprintf(`subscriptionId":%d`, id))
	want.Lacks(t, strings.Join(client.Lines(), "\n"), rpc.ToolsChanged)
}

func TestSubscribingOnTheOldTransport(t *testing.T) {
	const updated = "notifications/resources/updated"
	s := legacyScript()
	s.sse = make(chan string, 100)
	s.replies["resources/subscribe"] = func(params rpc.Object, notify func(string, string)) string {
		if params.Text("uri") != noteURI {
			return `"error":{"code":-32002,"message":"no such resource"}`
		}
		notify(updated, string(params.JSON())) // ahead of the answer, on the same stream
		return `"result":{}`
	}
	client := s.proxy(t)
	id := client.Begin(rpc.Listen, modern(clitest.Args{"notifications": clitest.Args{"resourceSubscriptions": []string{noteURI, "note://none"}}}))
	client.Await(updated)
	first := client.Messages()[0]
	want.Equal(t, "the first message", first.Method, rpc.Acknowledged)
	want.Contains(t, string(first.Params), `"resourceSubscriptions":["note://today"]`)

	client.Notify(rpc.Cancelled, clitest.Args{"requestId": id})
	clitest.Eventually(t, "the end of the subscription", func() bool { return len(s.requests("resources/unsubscribe")) > 0 })
	want.Equal(t, "ended", s.requests("resources/unsubscribe"), []string{`resources/unsubscribe {"uri":"note://today"}`})
}

func TestChangedToolsAreJudgedAfreshWithoutAnyHandshake(t *testing.T) {
	s := modernScript()
	var removed atomic.Bool
	called := make(chan struct{})
	s.replies[rpc.ListTools] = func(rpc.Object, func(string, string)) string {
		return map[bool]string{false: oneTool, true: `"result":{"tools":[]}`}[removed.Load()]
	}
	s.replies[rpc.Listen] = func(_ rpc.Object, notify func(string, string)) string {
		<-called
		removed.Store(true)
		notify(rpc.ToolsChanged, "{}")
		return `"result":{}`
	}
	t.Parallel()
	client := clitest.NewUser(t).Start("serve", "mcp", "--url", listen(t, s), "--read-tool", "t")
	release := sync.OnceFunc(func() { close(called) })
	defer release()
	call := func() clitest.Message { return client.Request(rpc.CallTool, modern(clitest.Args{"name": "t"})) }
	want.Equal(t, "the first call failed", call().Failed(), false)
	release()
	clitest.Eventually(t, "a refusal", func() bool { return strings.Contains(call().Text, "unknown tool") })
}

func TestAFailedProbeOfAModernServer(t *testing.T) {
	t.Parallel()
	for failures, wanted := range map[int32]string{1: `"protocolVersion"`, 99: "still starting"} {
		t.Run(fmt.Sprint(failures, " times"), func(t *testing.T) {
			s := modernScript()
			var probes atomic.Int32
			succeed := s.replies[rpc.Discover]
			s.replies[rpc.Discover] = func(params rpc.Object, notify func(string, string)) string {
				if probes.Add(1) <= failures {
					return `"error":{"code":-32603,"message":"still starting"}`
				}
				return succeed(params, notify)
			}
			client := s.proxy(t)
			client.Request(rpc.Initialize, clitest.Args{"protocolVersion": rpc.Legacy})
			want.Contains(t, client.Lines()[0], wanted)
		})
	}
}

func TestALegacyClientsLogLevel(t *testing.T) {
	s := modernScript()
	client := s.proxy(t)
	client.Initialize()
	client.Request("logging/setLevel", clitest.Args{"level": "warning"})
	refused := client.Request("logging/setLevel", clitest.Args{"level": "verbose"})
	if refused.Error == nil || refused.Error.Code != jsonrpc.CodeInvalidParams {
		t.Errorf("an unknown level gave %s", refused.Result)
	}
	client.MustCall("t", nil)
	want.Contains(t, s.requests(rpc.CallTool)[0], `logLevel":"warning"`)
}

func TestWhatOnlyModernClientsTakeIsLeftOut(t *testing.T) {
	s := modernScript()
	s.replies[rpc.ListTools] = fixed(`"result":{"resultType":"complete","ttlMs":5,"tools":[` +
		`{"name":"t","inputSchema":{"type":"object"},"outputSchema":{"type":"array"}},{"name":"u","inputSchema":{"type":"object"},"outputSchema":{"type":"object"}}]}`)
	s.replies[rpc.CallTool] = fixed(`"result":{"resultType":"complete","content":[],"structuredContent":[1],"_meta":{"io.modelcontextprotocol/serverInfo":{},"own":1}}`)
	client := s.proxy(t)
	client.Initialize()
	want.Equal(t, "tools", client.Request(rpc.ListTools, nil).Result, json.RawMessage(
		`{"tools":[{"name":"t","inputSchema":{"type":"object"}},{"name":"u","inputSchema":{"type":"object"},"outputSchema":{"type":"object"}}]}`))
	want.Equal(t, "result", client.MustCall("t", nil).Result, json.RawMessage(`{"content":[],"_meta":{"own":1}}`))
}

func TestEndlessRequestsForInput(t *testing.T) {
	s := modernScript()
	s.replies[rpc.CallTool] = fixed(`"result":{"resultType":"input_required","requestState":"again"}`)
	client := s.proxy(t)
	client.Initialize()
	want.Contains(t, client.Call("t", nil).Text, "limit of 32 rounds")
	want.Contains(t, s.requests(rpc.CallTool)[31], `"requestState":"again"`)
}

// The TypeScript SDK sends a request on the GET stream unless the tool says which
// call it belongs to, and drops it if that stream is not open.
func TestACallWaitsForTheStreamThatTheServerAsksOn(t *testing.T) {
	t.Parallel()
	s := legacyScript()
	var open atomic.Bool
	s.replies[rpc.CallTool] = func(rpc.Object, func(string, string)) string {
		return fmt.Sprintf(`"result":{"content":[{"type":"text","text":"open: %t"}]}`, open.Load())
	}
	endpoint := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			s.ServeHTTP(w, r)
			return
		}
		time.Sleep(300 * time.Millisecond) // so that a call which does not wait comes first
		open.Store(true)
		w.Header().Set("Content-Type", "text/event-stream")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	client := clitest.NewUser(t).Start("serve", "mcp", "--url", endpoint, "--write")
	client.Request(rpc.Initialize, clitest.Args{"protocolVersion": rpc.Legacy, "capabilities": clitest.Args{"elicitation": clitest.Args{}}})
	want.Equal(t, "the stream", client.Call("t", nil).Text, "open: true")
}
