package front_test

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

const token = "the-http-token"

// post sends body as a caller with the token would, but for the given header
// names and values. An empty value removes the header.
func post(ctx context.Context, endpoint, body string, headers ...string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for pair := range slices.Chunk(headers, 2) {
		if req.Header.Set(pair[0], pair[1]); pair[1] == "" {
			req.Header.Del(pair[0])
		}
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	return http.DefaultClient.Do(req)
}

// answer returns the status and the body of a post, or its error.
func answer(ctx context.Context, endpoint, body string, headers ...string) string {
	resp, err := post(ctx, endpoint, body, headers...)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return fmt.Sprintf("%d %s", resp.StatusCode, text)
}

func call(tool, arguments, meta string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":` + arguments + `,"_meta":{` + meta + `}}}`
}

const modernMeta = `"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}`

func TestWhatTheEndpointAccepts(t *testing.T) {
	t.Parallel()
	regional := kontextedtest.Tool{Name: "regional", Annotations: map[string]any{"readOnlyHint": true},
		InputSchema: json.RawMessage(`{"properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`)}
	u, server, _, _ := holding(t, kontextedtest.Options{ExtraTools: []kontextedtest.Tool{regional}})
	u.Setenv("KONTEXTED_HTTP_TOKEN", "Bearer "+token+"\r\n") // as copied from a header
	endpoint, process := u.ServeHTTP("--alias", "alpha")
	want.Contains(t, endpoint, "http://127.0.0.1:")

	tree, modernTree := call("getWorkspaceTree", `{}`, ""), call("getWorkspaceTree", `{}`, modernMeta)
	modern := func(more ...string) []string {
		return append([]string{"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", "getWorkspaceTree"}, more...)
	}
	cases := []struct {
		name, body string
		headers    []string
		says       []string
	}{
		{"a call with no handshake", tree, nil, []string{"200 ", "alphawelcome"}},
		{"a modern call", modernTree, modern(), []string{"200 ", `"resultType":"complete"`}},
		{"a batch", "[" + tree + "," + call("createNote", `{"name":"private words"}`, "") + "]", nil, []string{"200 [", "alphawelcome", "--write"}},
		{"a notification", `{"jsonrpc":"2.0","method":"notifications/initialized"}`, nil, []string{"202 "}},
		{"another workspace", call("getWorkspaceTree", `{"workspaceSlug":"beta"}`, ""), nil, []string{"held to the workspace"}},
		{"no token", tree, []string{"Authorization", ""}, []string{"401 ", "KONTEXTED_HTTP_TOKEN"}},
		{"a longer token", tree, []string{"Authorization", "Bearer " + token + "x"}, []string{"401 "}},
		{"a rebound host", tree, []string{"Host", "evil.example"}, []string{"403 "}},
		{"a foreign page", tree, []string{"Origin", "http://localhost.evil.example"}, []string{"403 "}},
		{"a sandboxed page", tree, []string{"Origin", "null"}, []string{"403 "}},
		{"a local page", tree, []string{"Origin", "http://localhost:5173", "Host", "localhost"}, []string{"200 "}},
		{"a form", tree, []string{"Content-Type", "text/plain"}, []string{"415 "}},
		{"no JSON", "{", nil, []string{"400 ", "-32700"}},
		{"an unknown revision", tree, []string{"Mcp-Protocol-Version", "1999-01-01"}, []string{"400 ", "-32022", "2026-07-28"}},
		{"a header that names another tool", modernTree, modern("Mcp-Name", "createNote"), []string{"400 ", "-32020"}},
		{"a missing header", modernTree, modern("Mcp-Method", ""), []string{"400 ", "-32020"}},
		{"a mirrored argument", call("regional", `{"region":"é"}`, modernMeta), modern("Mcp-Name", "regional", "Mcp-Param-Region", "=?base64?w6k=?="), []string{"200 "}},
		{"a wrongly mirrored one", call("regional", `{"region":"eu"}`, modernMeta), modern("Mcp-Name", "regional", "Mcp-Param-Region", "us"), []string{"400 ", "-32020"}},
		{"a header that names another task", `{"jsonrpc":"2.0","id":1,"method":"tasks/get","params":{"taskId":"a","_meta":{` + modernMeta + `}}}`, modern("Mcp-Method", "tasks/get", "Mcp-Name", "b"), []string{"400 ", "-32020"}},
		{"a notification of an unknown revision", `{"jsonrpc":"2.0","method":"notifications/initialized"}`, []string{"Mcp-Protocol-Version", "1999-01-01"}, []string{"400 ", "-32022"}},
		{"a removed method", `{"jsonrpc":"2.0","id":1,"method":"ping","params":{"_meta":{` + modernMeta + `}}}`, modern("Mcp-Method", "ping"), []string{"404 ", "-32601"}},
		{"an unknown method", `{"jsonrpc":"2.0","id":1,"method":"x/y","params":{"_meta":{` + modernMeta + `}}}`, modern("Mcp-Method", "x/y"), []string{"404 ", "-32601"}},
	}
	for _, tt := range cases {
		t.Run(tt.name, func(t *testing.T) {
			want.Contains(t, answer(t.Context(), endpoint, tt.body, tt.headers...), tt.says...)
		})
	}
	for _, request := range server.Requests() {
		want.Lacks(t, fmt.Sprint(request.Header), token)
	}

	clitest.Eventually(t, "a log line for each request", func() bool { return strings.Count(process.Stderr(), `"event":"mcp.request.completed"`) == len(cases)+1 }) // the batch has two
	want.Contains(t, process.Stderr(), `"timestamp":`, `"request_id":`, `"status_code":403`, `"tool":"createNote"`, `"outcome":"error"`, `"outcome":"success"`)
	want.Lacks(t, process.Stderr(), token, "private words")
	want.Equal(t, "stdout", process.Stdout(), "")
}

func TestTheRequestLog(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Login(server)
	server.Intercept(func(w http.ResponseWriter, _ *http.Request, m kontextedtest.Message, next func(http.ResponseWriter)) {
		switch m.Arguments["notePublicId"] { // each repeats a part of the other argument
		case "result":
			kontextedtest.Reply(w, m, `{"isError":true,"content":[{"type":"text","text":"no MERGER"}]}`)
		case "protocol":
			kontextedtest.Event(w, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32602,"message":"no MERGER"}}`, m.ID))
		case "status":
			http.Error(w, "no MERGER", http.StatusGone)
		default:
			next(w)
		}
	})
	endpoint, process := u.ServeHTTP("--alias", "alpha", "--http-no-auth")
	note := func(id string) string {
		return call("getNoteById", `{"notePublicId":"`+id+`","about":["the merger"]}`, "")
	}
	batch := []string{note("result"), note("protocol"), note("status"), call("createNote", `{}`, ""), call("getWorkspaceTree", `{}`, "")}
	want.Contains(t, answer(t.Context(), endpoint, "["+strings.Join(batch, ",")+"]"), "200 [", "no MERGER")
	process.AwaitStderr("getWorkspaceTree")
	answer(t.Context(), endpoint, "{")
	process.AwaitStderr(`"status_code":400`)

	var logged []string
	ids := map[string]bool{}
	for _, line := range strings.Split(strings.TrimSpace(process.Stderr()), "\n")[1:] {
		var entry struct {
			Level, Transport string
			RequestID        string `json:"request_id"`
			DurationMS       int    `json:"duration_ms"`
			MCP              struct{ Tool, Outcome, Error string }
		}
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			t.Fatalf("%v in %s", err, line)
		}
		ids[entry.RequestID] = true
		entry.MCP.Error, _, _ = strings.Cut(entry.MCP.Error, ": it ") // the guard's own tests check its reasons
		logged = append(logged, fmt.Sprint(entry.Level, " ", entry.Transport, " ", entry.MCP))
	}
	want.Equal(t, "the log", logged, []string{
		"ERROR streamable_http {getNoteById error the tool reported an error}",
		"ERROR streamable_http {getNoteById error JSON-RPC error -32602}",
		"ERROR streamable_http {getNoteById error the server answered HTTP 410 Gone}",
		"ERROR streamable_http {createNote error refused: createNote is withheld}",
		"INFO streamable_http {getWorkspaceTree success }",
		"ERROR streamable_http {  }",
	})
	want.Equal(t, "request ids", len(ids), 2)
}

func TestTheEndpointBoundsWhatItReads(t *testing.T) {
	t.Parallel()
	u, _, _, _ := holding(t, kontextedtest.Options{})
	endpoint, _ := u.ServeHTTP("--alias", "alpha", "--http-no-auth")
	host := strings.TrimSuffix(strings.TrimPrefix(endpoint, "http://"), "/mcp")
	for request, status := range map[string]string{
		"GET /healthz HTTP/1.1\r\nHost: balancer.internal\r\n":                                                           "200",
		"GET /mcp HTTP/1.1\r\nHost: localhost\r\n":                                                                       "405",
		"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 67108865\r\n":        "413",
		"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\nx": "400",
		"POST /mcp HTTP/1.1\r\nHost: localhost\r\nX: " + strings.Repeat("x", 80<<10) + "\r\n":                            "431",
	} {
		conn, err := net.Dial("tcp", host)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(conn, request, "\r\n")
		line, _ := bufio.NewReader(conn).ReadString('\n')
		want.Contains(t, line, status)
		conn.Close()
	}
}

func TestCallersAreKeptApart(t *testing.T) {
	t.Parallel()
	u, server, arrived, release := holding(t, kontextedtest.Options{Sessions: true})
	u.Setenv("KONTEXTED_HTTP_TOKEN", token)
	endpoint, process := u.ServeHTTP("--alias", "alpha")
	server.Forget()

	// All three use one request id and one progress token.
	leaving, leave := context.WithCancel(t.Context())
	answers := map[string]chan string{}
	for name, ctx := range map[string]context.Context{"ann": t.Context(), "bob": t.Context(), "cat": leaving} {
		answered := make(chan string, 1)
		answers[name] = answered
		go func() {
			answered <- answer(ctx, endpoint, call("getNoteById", `{"notePublicId":"held","by":"`+name+`"}`, `"progressToken":1`))
		}()
		<-arrived
	}
	want.Contains(t, answer(t.Context(), endpoint, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`), "202 ")
	leave()
	clitest.Eventually(t, "the cancellation", func() bool { return len(server.Received("notifications/cancelled")) == 1 })

	if runtime.GOOS != "windows" { // the other two are still served while it drains
		process.Signal(syscall.SIGTERM)
		clitest.Eventually(t, "the listener to close", func() bool { return !strings.HasPrefix(answer(t.Context(), endpoint, "{"), "400") })
		defer func() { want.Equal(t, "exit code", process.Wait(), 0) }()
	}
	release()
	for name, other := range map[string]string{"ann": "bob", "bob": "ann"} {
		got := <-answers[name]
		want.Contains(t, got, "event: message", `"message":"`+name+`"`, "for "+name)
		want.Lacks(t, got, other, `"cat"`)
	}
	sessions := map[string]bool{}
	for _, request := range server.Received("tools/call") {
		sessions[request.Header.Get("Mcp-Session-Id")] = true
	}
	want.Equal(t, "sessions at the server", len(sessions), 3)
}

func TestACallerThatHangsUpDuringTheHandshakeLeavesNoSession(t *testing.T) {
	t.Parallel()
	for _, during := range []string{rpc.Initialize, rpc.Initialized, rpc.ListTools} {
		server, u := kontextedtest.New(t, kontextedtest.Options{Sessions: true}), clitest.NewUser(t)
		u.Login(server)
		server.Forget()
		endpoint, process := u.ServeHTTP("--alias", "alpha", "--http-no-auth")
		ctx, hangUp := context.WithCancel(t.Context())
		server.Intercept(func(w http.ResponseWriter, r *http.Request, m kontextedtest.Message, next func(http.ResponseWriter)) {
			if m.Method == during {
				hangUp()
				select { // long enough for the hang-up to be passed on, if it is
				case <-r.Context().Done():
				case <-time.After(200 * time.Millisecond):
				}
			}
			next(w)
		})
		want.Contains(t, answer(ctx, endpoint, call("getWorkspaceTree", `{}`, "")), "canceled")
		process.AwaitStderr("mcp.request.completed")
		clitest.Eventually(t, "each session to end, after a hang-up during "+during, func() bool {
			ended := slices.DeleteFunc(server.Requests(), func(r kontextedtest.Request) bool { return r.Method != http.MethodDelete })
			return len(ended) == len(server.Received(rpc.Initialize))
		})
	}
}

func TestAnUnreadStderrStopsNothing(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Login(server)
	args := []string{"--alias", "alpha", "--http", "0", "--http-no-auth", "--debug"}
	if runtime.GOOS != "windows" {
		args = append(args, "--audit-log", "/dev/stderr")
	}
	server.Forget()
	cmd := u.Command(args...)
	cmd.Stderr = nil
	pipe, _ := cmd.StderrPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	stderr, endpoint := bufio.NewScanner(pipe), ""
	for endpoint == "" && stderr.Scan() {
		_, endpoint, _ = strings.Cut(stderr.Text(), "Serving MCP at ")
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for range 600 { // twice what a pipe holds
		if got := answer(ctx, strings.TrimSuffix(endpoint, "mcp")+"healthz", ""); !strings.HasPrefix(got, "200 ") {
			t.Fatal(got)
		}
	}
	if runtime.GOOS == "windows" {
		return
	}
	const calls = 5
	for range calls {
		go answer(ctx, endpoint, call("getWorkspaceTree", `{}`, ""))
	}
	clitest.Eventually(t, "the calls", func() bool { return len(server.Received(rpc.CallTool)) >= calls })
	want.Contains(t, answer(ctx, strings.TrimSuffix(endpoint, "mcp")+"healthz", ""), "200 ")
	context.AfterFunc(ctx, func() { pipe.Close() })
	records := 0
	for records < calls && stderr.Scan() {
		records += strings.Count(stderr.Text(), `"alias":"alpha","tool":"getWorkspaceTree"`)
	}
	want.Equal(t, "audit records", records, calls)
}
