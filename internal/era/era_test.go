package era_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

const noteURI = "note://today"

// newServer returns a go-sdk server with one of everything that must cross.
func newServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "sample", Version: "1"}, &mcp.ServerOptions{
		Instructions:       "Be brief.",
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})
	schema := json.RawMessage(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`)
	add := func(name string, run mcp.ToolHandler) {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: schema}, run)
	}
	add("echo", func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		err := req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Message: "halfway"})
		return text(string(req.Params.Arguments)), err
	})
	add("ask", func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if answer, ok := req.Params.InputResponses["name"].(*mcp.ElicitResult); ok {
			return text(fmt.Sprint("hello ", answer.Content["name"], req.Params.RequestState)), nil
		}
		return &mcp.CallToolResult{RequestState: "!", InputRequests: mcp.InputRequestMap{"name": &mcp.ElicitParams{
			Message: "Name?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}}}`),
		}}}, nil
	})
	server.AddPrompt(&mcp.Prompt{Name: "greet"}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Description: "a greeting", Messages: []*mcp.PromptMessage{}}, nil
	})
	server.AddResource(&mcp.Resource{Name: "today", URI: noteURI}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: noteURI, Text: "sunny"}}}, nil
	})
	return server
}

func text(s string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s}}}
}

func handlerFor(era string, server *mcp.Server) http.Handler {
	get := func(*http.Request) *mcp.Server { return server }
	if era == "sse" {
		return mcp.NewSSEHandler(get, nil)
	}
	streamable := mcp.NewStreamableHTTPHandler(get, &mcp.StreamableHTTPOptions{Stateless: era == "modern"})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if era == "modern" && r.Header.Get("Mcp-Protocol-Version") != rpc.Modern {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32022,"message":"unsupported","data":{"supported":["2026-07-28"]}}}`)
			return
		}
		streamable.ServeHTTP(w, r)
	})
}

// listen starts a server that outlives the user's processes.
func listen(t *testing.T, handler http.Handler) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL + "/mcp"
}

// An assistant is go-sdk's client, and what it has been told.
type assistant struct {
	*mcp.ClientSession
	heard sync.Map
}

func connect(t *testing.T, transport mcp.Transport, version string) *assistant {
	t.Helper()
	a := new(assistant)
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
			a.heard.Store(r.Params.Message, true)
		},
		ResourceUpdatedHandler: func(_ context.Context, r *mcp.ResourceUpdatedNotificationRequest) { a.heard.Store(r.Params.URI, true) },
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { a.heard.Store("tools", true) },
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "world"}}, nil
		},
	})
	a.ClientSession = must(client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version}))(t)
	t.Cleanup(func() { a.Close() })
	return a
}

// await repeats cause until the assistant has heard of what.
func (a *assistant) await(t *testing.T, what string, cause func()) {
	t.Helper()
	var last time.Time
	clitest.Eventually(t, "news of "+what, func() bool {
		if time.Since(last) > 200*time.Millisecond { // go-sdk holds back a change while others keep coming
			cause()
			last = time.Now()
		}
		_, heard := a.heard.Load(what)
		return heard
	})
}

func (a *assistant) call(t *testing.T, tool string) string {
	t.Helper()
	params := &mcp.CallToolParams{Name: tool}
	params.SetProgressToken("p")
	result, err := a.CallTool(t.Context(), params)
	if err != nil {
		return "error: " + err.Error()
	}
	return result.Content[0].(*mcp.TextContent).Text
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func TestEveryPairing(t *testing.T) {
	t.Parallel()
	for _, serverEra := range []string{"modern", "legacy", "sse"} {
		for _, version := range rpc.Versions {
			for _, over := range []string{"stdio", "http"} {
				t.Run(fmt.Sprintf("%s over %s to %s", version, over, serverEra), func(t *testing.T) {
					t.Parallel()
					testPairing(t, serverEra, version, over)
				})
			}
		}
	}
}

func testPairing(t *testing.T, serverEra, version, over string) {
	ctx, server := t.Context(), newServer()
	endpoint, u := listen(t, handlerFor(serverEra, server)), clitest.NewUser(t)
	login := u.MustRun("login", "--url", endpoint, "--alias", "x", "--write", "--pin", "region=Zürich")
	want.Equal(t, "login names the old transport", strings.Contains(login.Stderr, "HTTP+SSE"), serverEra == "sse")
	var transport mcp.Transport = &mcp.CommandTransport{Command: u.Command("--alias", "x")}
	if over == "http" {
		address, _ := u.ServeHTTP("--alias", "x", "--http-no-auth")
		transport = &mcp.StreamableClientTransport{Endpoint: address}
	}
	a := connect(t, transport, version)

	greeting := a.InitializeResult()
	want.Equal(t, "the greeting", []string{greeting.ProtocolVersion, greeting.ServerInfo.Name, greeting.Instructions}, []string{version, "sample", "Be brief."})
	want.Equal(t, "tools", len(must(a.ListTools(ctx, nil))(t).Tools), 2)
	// A modern server checks the pinned argument against its header.
	want.Equal(t, "echo", a.call(t, "echo"), `{"region":"Zürich"}`)
	a.await(t, "halfway", func() {})
	want.Equal(t, "the prompt", must(a.GetPrompt(ctx, &mcp.GetPromptParams{Name: "greet"}))(t).Description, "a greeting")
	want.Equal(t, "the resource", must(a.ReadResource(ctx, &mcp.ReadResourceParams{URI: noteURI}))(t).Contents[0].Text, "sunny")

	modern := version == rpc.Modern
	canAsk := modern && serverEra == "modern" || over == "stdio"
	if answer := a.call(t, "ask"); canAsk != (answer == "hello world!") {
		t.Errorf("asking for input gave %q; want it to work: %v", answer, canAsk)
	}
	if !modern && over == "http" { // there is no stream for the rest
		want.Equal(t, "listChanged", greeting.Capabilities.Tools.ListChanged, false)
		return
	}
	if err := a.Subscribe(ctx, &mcp.SubscribeParams{URI: noteURI}); err != nil {
		t.Fatal(err)
	}
	a.await(t, noteURI, func() { _ = server.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: noteURI}) })
	a.await(t, "tools", func() { server.AddTool(&mcp.Tool{Name: "new", InputSchema: json.RawMessage(`{"type":"object"}`)}, nil) })
	want.Equal(t, "tools", len(must(a.ListTools(ctx, nil))(t).Tools), 3)
}

func TestTheEraIsRememberedAndFoundAgain(t *testing.T) {
	t.Parallel()
	var current atomic.Pointer[http.Handler]
	var probes atomic.Int32
	become := func(era string) { current.Store(new(handlerFor(era, newServer()))) }
	become("legacy")
	endpoint := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") == rpc.Discover {
			probes.Add(1)
		}
		(*current.Load()).ServeHTTP(w, r)
	}))
	u := clitest.NewUser(t)
	u.MustRun("login", "--url", endpoint, "--alias", "x", "--write")
	running := u.Connect("--alias", "x")
	running.MustCall("echo", nil)
	want.Equal(t, "probes, login's included", probes.Load(), 1)

	for _, era := range []string{"modern", "legacy", "modern", "sse"} {
		become(era)
		if era == "sse" { // its 400 is no proof that a write has not run
			want.Contains(t, running.Call("echo", nil).Text, "HTTP 400")
		}
		running.MustCall("echo", nil)
		result := u.Connect("--alias", "x").MustCall("echo", nil).Result
		want.Lacks(t, string(result), "resultType", "io.modelcontextprotocol")
	}
}

func TestAModernRequestThatWeCannotServe(t *testing.T) {
	t.Parallel()
	client := clitest.NewUser(t).Start("serve", "mcp", "--url", listen(t, handlerFor("legacy", newServer())))
	future := client.Request("server/discover", clitest.Args{"_meta": clitest.Args{rpc.MetaVersion: "2099-01-01"}})
	want.Equal(t, "code", future.Error.Code, rpc.CodeUnsupportedVersion)
	want.Contains(t, string(future.Error.Data), `"supported":["2026-07-28","2025-11-25"`)
	want.Contains(t, client.Request("prompts/list", clitest.Args{"_meta": clitest.Args{rpc.MetaVersion: rpc.Modern}}).Text, "clientCapabilities")

	meta := clitest.Args{rpc.MetaVersion: rpc.Modern, rpc.MetaCapabilities: clitest.Args{}}
	want.Contains(t, string(client.Request("tools/list", clitest.Args{"_meta": meta}).Result), `"cacheScope":"private"`, `"resultType":"complete"`)
	listening := client.Begin("subscriptions/listen", clitest.Args{"_meta": meta, "notifications": clitest.Args{"toolsListChanged": true}})
	tag := fmt.Sprintf(`"io.modelcontextprotocol/subscriptionId":%d`, listening)
	want.Contains(t, string(client.Await(rpc.Acknowledged).Params), tag, `"toolsListChanged":true`)
	client.CloseStdin()
	want.Contains(t, string(client.Answer(listening).Result), tag)
	want.Equal(t, "exit code", client.Wait(), 0)
}
