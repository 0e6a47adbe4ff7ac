package kontextedtest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func post(t *testing.T, s *Server, token, body string, headers ...string) response {
	t.Helper()
	usual := []string{"Authorization", "Bearer " + token, "Content-Type", "application/json", "Accept", "application/json, " + eventStream}
	return send(t, "POST", s.URL, body, append(usual, headers...)...)
}

func call(t *testing.T, s *Server, tool, arguments string) response {
	t.Helper()
	return post(t, s, s.Mint(), fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments))
}

func TestTransport(t *testing.T) {
	s := New(t, Options{})
	const discover = `{"jsonrpc":"2.0","id":1,"method":"server/discover"}`
	post(t, s, s.Mint(), discover).want(t, 200, "event: message\ndata: {\"error\":{\"code\":-32601")
	post(t, s, s.Mint(), discover, "Mcp-Protocol-Version", "2026-07-28").want(t, 400, `"code":-32000`).want(t, 400, `"id":null`)
	post(t, s, s.Mint(), discover, "Accept", "application/json").want(t, 406, "")
	post(t, s, s.Mint(), `{"jsonrpc":"2.0","method":"notifications/initialized"}`).want(t, 202, "")
	post(t, s, s.Mint(), `{`).want(t, 400, "Parse error")
	if got := len(s.Received("server/discover")); got != 3 {
		t.Errorf("recorded %d requests; want 3", got)
	}
}

func TestTools(t *testing.T) {
	s := New(t, Options{})
	for _, tt := range []struct{ tool, arguments, want string }{
		{"getWorkspaceTree", `{"workspaceSlug":"alpha"}`, `"parentPublicId":null,"notes":[{"publicId":"alphasetup"`},
		{"searchNotesByQuery", `{"workspaceSlug":"alpha","query":"ALPHA"}`, "Found 2 matching"},
		{"searchNotesByQuery", `{"workspaceSlug":"alpha","query":"alpha","limit":1}`, "Found 1 matching"},
		{"searchNotesByQuery", `{"workspaceSlug":"alpha","query":"alpha","limit":"1"}`, "MCP error -32602"},
		{"getNoteById", `{"notePublicId":"betaplan"}`, "MCP error -32602"},
		{"getNoteById", `{"workspaceSlug":"alpha","notePublicId":"betaplan"}`, `"Note not found.","type":"text"}],"isError":true`},
		{"getWorkspaceTree", `{"workspaceSlug":"gamma"}`, `"Workspace not found."`},
		{"getWorkspaceTree", `{"workspaceSlug":"Alpha"}`, `"Invalid workspace slug."`},
		{"createNote", `{"workspaceSlug":"gamma","name":"n","title":"t"}`, `"Error: Workspace not found"`},
		{"createFolder", `{"workspaceSlug":"beta","name":"f","displayName":"Loaves"}`, "Created folder: Loaves"},
		{"updateNoteContent", `{"workspaceSlug":"beta","notePublicId":"betaplan","content":"<new>"}`, `"revisionId":1`},
		{"getNoteById", `{"workspaceSlug":"beta","notePublicId":"betaplan"}`, `"text":"<new>"`},
		{"unknown", `{}`, "MCP error -32602"},
	} {
		call(t, s, tt.tool, tt.arguments).want(t, 200, tt.want)
	}
}

func TestInterceptorCanLoseAnAnswer(t *testing.T) {
	s := New(t, Options{})
	s.Intercept(func(w http.ResponseWriter, _ *http.Request, _ Message, next func(http.ResponseWriter)) {
		next(httptest.NewRecorder())
		Cut(w)
	})
	call(t, s, "createNote", `{"workspaceSlug":"beta","name":"n","title":"t"}`).want(t, 0, "EOF")
	if calls := s.Calls(); len(calls) != 1 || calls[0].Arguments["title"] != "t" {
		t.Errorf("Calls = %v; want the one that lost its answer", calls)
	}
}

func TestRestartLosesSessionsAndKeepsLogins(t *testing.T) {
	s := New(t, Options{Sessions: true, JSON: true})
	const initialize, ping = `{"jsonrpc":"2.0","id":0,"method":"initialize"}`, `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	token := s.Mint()
	session := post(t, s, token, initialize).header.Get("Mcp-Session-Id")
	if got := post(t, s, token, ping, "Mcp-Session-Id", session).body; got != `{"result":{},"jsonrpc":"2.0","id":1}` {
		t.Errorf("ping = %s", got)
	}
	post(t, s, token, ping).want(t, 400, "required")
	s.Stop()
	post(t, s, token, ping).want(t, 0, "refused")
	if err := s.Restart(); err != nil {
		t.Fatal(err)
	}
	post(t, s, token, ping, "Mcp-Session-Id", session).want(t, 404, "Session not found")
	post(t, s, token, initialize).want(t, 200, "kontexted-mcp-server")
}

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func TestSDKClientPagesAndHearsOfChanges(t *testing.T) {
	s := New(t, Options{PageSize: 4, ExtraTools: []Tool{{Name: "extra"}}})
	changed := make(chan struct{}, 1)
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} },
	})
	session, err := client.Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: s.URL, HTTPClient: &http.Client{Transport: bearer(s.Mint())}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	var names []string
	for tool, err := range session.Tools(t.Context(), nil) {
		if err != nil || tool.Annotations != nil {
			t.Fatalf("listed %+v, %v; want a tool with no annotations", tool, err)
		}
		names = append(names, tool.Name)
	}
	const want = "getWorkspaceTree searchNotesByQuery getNoteById createFolder createNote updateNoteContent extra"
	if got := strings.Join(names, " "); got != want || len(s.Received("tools/list")) != 2 {
		t.Errorf("listed %s in %d pages; want %s in 2", got, len(s.Received("tools/list")), want)
	}

	s.SetTools() // Connect has waited for the GET stream
	select {
	case <-changed:
	case <-time.After(30 * time.Second):
		t.Fatalf("no notification on any of %d streams", s.Streams())
	}
}
