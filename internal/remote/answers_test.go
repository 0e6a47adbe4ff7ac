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

func TestAnAnswerIsReadGenerously(t *testing.T) {
	t.Parallel()
	const (
		asJSON, asStream = "application/json", "text/event-stream"
		result           = `"result":{"content":[]}`
		answer           = `{"jsonrpc":"2.0","id":ID,` + result + `}`
		news             = `{"jsonrpc":"2.0","method":"notifications/message","params":null}`
	)
	server, client := failing(t, nil)
	for name, tt := range map[string]struct{ contentType, body, says string }{
		"the id as a string":       {asJSON, `{"jsonrpc":"2.0","id":"ID",` + result + `}`, result},
		"the id as a fraction":     {asStream, `data: {"jsonrpc":"2.0","id":ID.0,` + result + "}\n\n", result},
		"no version, a null error": {asJSON, `{"id":ID,"error":null,` + result + `}`, result},
		"a null result":            {asJSON, `{"id":ID,"result":null}`, `"result":{}`},
		"a batch":                  {asJSON, "[" + news + "," + answer + "]", result},
		"a batch in an event":      {asStream, "data: [" + news + "," + answer + "]\n\n", result},
		"a byte-order mark":        {asJSON, "\ufeff" + answer, result},
		"one before an event":      {asStream, "\ufeffdata: " + answer + "\n\n", result},
		"lines that end in CR":     {asStream, ": hello\r\revent: message\rdata: " + answer + "\r\r", result},
		"JSON as plain text":       {"text/plain", answer, result},
		"JSON as a stream":         {asStream, answer, result},
		"a stream as JSON":         {asJSON, "event: message\ndata: " + answer + "\n\n", result},
		"heartbeats as data":       {asStream, "data: ping\n\ndata: [DONE]\n\ndata: {}\n\ndata: " + answer + "\n\n", result},
		"an error as a string":     {asJSON, `{"id":ID,"error":"no such note"}`, `"code":-32603,"message":"no such note"`},
		"a code as a string":       {asJSON, `{"id":ID,"error":{"code":"-32602","message":"no"}}`, `"code":-32602,"message":"no"`},
		"an error with no id":      {asStream, `data: {"id":null,"error":{"code":5,"message":"no"}}` + "\n\n", `"code":5,"message":"no"`},
		"but not another id":       {asJSON, `{"id":"IDx",` + result + `}`, "not to this request"},
		"nor a result with no id":  {asJSON, `{` + result + `}`, "not to this request"},
		"nor a batch of numbers":   {asJSON, `[1,2`, "not a JSON-RPC message"},
	} {
		server.Intercept(func(w http.ResponseWriter, r *http.Request, m kontextedtest.Message, next func(http.ResponseWriter)) {
			if m.Method == "tools/call" {
				status(http.StatusOK, strings.ReplaceAll(tt.body, "ID", string(m.ID)), "Content-Type", tt.contentType)(w, r, m)
			} else {
				next(w)
			}
		})
		client.Call("updateNoteContent", welcome)
		if lines := client.Lines(); !strings.Contains(lines[len(lines)-1], tt.says) {
			t.Errorf("%s: got %s, want %s", name, lines[len(lines)-1], tt.says)
		}
	}
	want.Lacks(t, client.Stdout(), `"params":null`)
}

func TestAResumedStreamKeepsItsPlace(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		first   string
		replies []string // to each resumption, before the one that holds the answer
		says    string
	}{
		"a server that is polled":    {"id: 1\nretry: 1\ndata:\n\n", []string{"", ": not yet\n\n", "", ""}, "at last"},
		"a gateway fails in between": {"id: 1\nretry: 1\ndata:\n\n", []string{"503", ""}, "at last"},
		"half an event has no place": {"id: 1\nretry: 1\ndata:\n\n", []string{"id: 2\ndata: {\"res"}, "at last"},
		"a server that has nothing":  {"id: 1\ndata:\n\n", []string{"", "", ""}, "outcome is unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, client := failing(t, nil)
			var id atomic.Value
			var resumed atomic.Int32
			server.Intercept(func(w http.ResponseWriter, r *http.Request, m kontextedtest.Message, next func(http.ResponseWriter)) {
				body := tt.first
				switch place := r.Header.Get("Last-Event-ID"); {
				case m.Method == "tools/call":
					id.Store(m.ID)
				case place == "":
					next(w)
					return
				default:
					want.Equal(t, "the place", place, "1")
					body = fmt.Sprintf(`data: {"id":%s,"result":%s}`+"\n\n", id.Load(), kontextedtest.Text("at last"))
					if n := int(resumed.Add(1)); n <= len(tt.replies) {
						body = tt.replies[n-1]
					}
				}
				if body == "503" {
					w.WriteHeader(http.StatusServiceUnavailable)
					return
				}
				status(http.StatusOK, body, "Content-Type", "text/event-stream")(w, r, m)
			})
			want.Contains(t, client.Call("updateNoteContent", welcome).Text, tt.says)
			want.Equal(t, "writes sent", len(server.Received("tools/call")), 1)
		})
	}
}

func TestAHandshakeThatWasCutStartsAfresh(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{Sessions: true}), clitest.NewUser(t)
	u.Login(server)
	var cut, ended atomic.Bool
	server.Intercept(func(w http.ResponseWriter, r *http.Request, m kontextedtest.Message, next func(http.ResponseWriter)) {
		if r.Header.Get("Mcp-Session-Id") == "half-made" {
			want.Equal(t, "the method for the first session", r.Method, http.MethodDelete)
			ended.Store(true)
		} else if m.Method == "initialize" && !cut.Swap(true) {
			w.Header().Set("Mcp-Session-Id", "half-made")
			cutAfter("text/event-stream", ":\n\n")(w, r, m)
			return
		}
		next(w)
	})
	u.Connect("--alias", "alpha").MustCall("getNoteById", welcome)
	want.Equal(t, "the first session was ended", ended.Load(), true)
}
