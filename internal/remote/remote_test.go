package remote_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

type fault func(w http.ResponseWriter, r *http.Request, m kontextedtest.Message)

// failing returns a proxy whose server meets the first call with f.
func failing(t *testing.T, f fault) (*kontextedtest.Server, *clitest.Client) {
	t.Helper()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Login(server, "--write", "--header", "X-Key: header-secret")
	server.Forget()
	var met atomic.Bool
	server.Intercept(func(w http.ResponseWriter, r *http.Request, m kontextedtest.Message, next func(http.ResponseWriter)) {
		if m.Method == "tools/call" && !met.Swap(true) {
			f(w, r, m)
		} else {
			next(w)
		}
	})
	return server, u.Connect("--alias", "alpha", "--debug")
}

func status(code int, body string, headers ...string) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ kontextedtest.Message) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func cutAfter(contentType, body string) fault {
	return func(w http.ResponseWriter, r *http.Request, m kontextedtest.Message) {
		status(http.StatusOK, body, "Content-Type", contentType)(w, r, m)
		w.(http.Flusher).Flush()
		kontextedtest.Cut(w)
	}
}

var welcome = clitest.Args{"notePublicId": "alphawelcome", "content": "new"}

func TestAReadIsSentAgainAndAWriteIsNot(t *testing.T) {
	t.Parallel()
	for name, f := range map[string]fault{
		"no answer":        func(w http.ResponseWriter, _ *http.Request, _ kontextedtest.Message) { kontextedtest.Cut(w) },
		"half of the JSON": cutAfter("application/json", `{"result":{"con`),
		"half of an event": cutAfter("text/event-stream", `data: {"result":{"con`),
		"an empty stream":  status(http.StatusOK, ": nothing\n\n", "Content-Type", "text/event-stream"),
		"a gateway's page": status(http.StatusBadGateway, "<html>"+strings.Repeat("<p>Sorry.</p>", 4000)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, client := failing(t, f)
			client.MustCall("getNoteById", welcome)
			want.Equal(t, "reads sent", len(server.Received("tools/call")), 2)

			server, client = failing(t, f)
			failure := client.Call("updateNoteContent", welcome).Text
			want.Contains(t, failure, "outcome is unknown")
			want.Lacks(t, failure, "<", "\n")
			want.Equal(t, "writes sent", len(server.Received("tools/call")), 1)
			client.MustCall("getNoteById", welcome)
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	_, client := failing(t, status(http.StatusTooManyRequests, "", "Retry-After", "1"))
	began := time.Now()
	client.MustCall("getNoteById", welcome)
	if waited := time.Since(began); waited < time.Second {
		t.Errorf("it waited only %v", waited)
	}
}

func TestAReadThatFailsSlowlyIsNotSentAgainAndAgain(t *testing.T) {
	t.Parallel()
	server, client := failing(t, nil)
	server.Intercept(func(w http.ResponseWriter, _ *http.Request, m kontextedtest.Message, next func(http.ResponseWriter)) {
		if m.Method != "tools/call" {
			next(w)
			return
		}
		if len(server.Received("tools/call")) == 2 {
			time.Sleep(5 * time.Second) // all the time that there is for trying again
		}
		w.WriteHeader(http.StatusGatewayTimeout)
	})
	want.Contains(t, client.Call("getNoteById", welcome).Text, "HTTP 504")
	want.Equal(t, "reads sent", len(server.Received("tools/call")), 2)
}

func TestAFailedAnswerBecomesOneClearError(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed to another origin") }))
	t.Cleanup(elsewhere.Close)
	echo := func(format string, code int) fault {
		return func(w http.ResponseWriter, r *http.Request, m kontextedtest.Message) {
			body := strings.NewReplacer("ID", string(m.ID), "SECRETS", r.Header.Get("Authorization")+" "+r.Header.Get("X-Key")).Replace(format)
			status(code, body, "Content-Type", "application/json")(w, r, m)
		}
	}
	huge := strings.Repeat("x", rpc.MaxMessage)
	for name, tt := range map[string]struct {
		fault fault
		says  string
	}{
		"an HTML page":            {status(http.StatusInternalServerError, "<html><body>Oops</body></html>"), `HTTP 500 Internal Server Error"`},
		"a web page":              {status(http.StatusOK, "<html>", "Content-Type", "text/html"), "not MCP"},
		"a long wait":             {status(http.StatusTooManyRequests, "", "Retry-After", "600"), "try again in 10m0s"},
		"a redirect":              {status(http.StatusTemporaryRedirect, "", "Location", elsewhere.URL), "another origin"},
		"an error with no id":     {echo(`{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Too big"}}`, http.StatusRequestEntityTooLarge), "Too big"},
		"another's answer":        {echo(`{"jsonrpc":"2.0","id":"other","result":{}}`, http.StatusOK), "not to this request"},
		"no JSON":                 {echo(`SECRETS`, http.StatusOK), "cannot be used"},
		"secrets in a page":       {echo(`failed for SECRETS`, http.StatusInternalServerError), "failed for Bearer [redacted] [redacted]"},
		"secrets in an error":     {echo(`{"jsonrpc":"2.0","id":ID,"error":{"code":7,"message":"SECRETS","data":{"n":12345678901234567891,"h":"SECRETS"}}}`, http.StatusOK), `"code":7,"message":"Bearer [redacted] [redacted]","data":{"n":12345678901234567891`},
		"secrets in a failure":    {echo(`{"jsonrpc":"2.0","id":ID,"result":{"isError":true,"content":[{"type":"text","text":"SECRETS"}]}}`, http.StatusOK), "[redacted] [redacted]"},
		"JSON too deep":           {echo(`{"jsonrpc":"2.0","id":ID,"result":`+strings.Repeat("[", 1001)+strings.Repeat("]", 1001)+`}`, http.StatusOK), "limit of 1,000 levels"},
		"too much JSON":           {status(http.StatusOK, `{"result":"`+huge, "Content-Type", "application/json"), "limit of 64 MiB"},
		"too long, and resumable": {status(http.StatusOK, "id: 1\nretry: 1\ndata:\n\n"+`data: {"result":"`+huge, "Content-Type", "text/event-stream"), "limit of 64 MiB"},
		"too long an event":       {status(http.StatusOK, `data: {"result":"`+huge, "Content-Type", "text/event-stream"), "limit of 64 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, client := failing(t, tt.fault)
			want.Equal(t, "failed", client.Call("getNoteById", welcome).Failed(), true)
			want.Contains(t, client.Lines()[1], tt.says)
			want.Lacks(t, client.Stdout()+client.Stderr(), "header-secret", server.Tokens()[0][:16])
			client.MustCall("getNoteById", welcome)
		})
	}
}

func TestPayloadsPassIntact(t *testing.T) {
	t.Parallel()
	const result = `{"z":{"n":12345678901234567891,"f":1.50},"content":[{"type":"hologram","text":"<é>"}]}`
	server, client := failing(t, func(w http.ResponseWriter, r *http.Request, m kontextedtest.Message) {
		pretty := strings.ReplaceAll(result, `,"`, ",\r\n\"")
		status(http.StatusOK, `{"jsonrpc":"2.0","id":`+string(m.ID)+`,"result":`+pretty+`}`, "Content-Type", "application/json; charset=utf-8")(w, r, m)
	})
	const params = `{"x-new":[null],"name":"getNoteById","task":{},"_meta":{"v":9007199254740993},"arguments":{"z":1e400`
	client.Send(`{"jsonrpc":"2.0","id":900,"method":"tools/call","params":` + params + `}}}`)
	want.Equal(t, "the result", string(client.Answer(900).Result), result)
	want.Equal(t, "the params", string(server.Received("tools/call")[0].Message.Params), params+`,"workspaceSlug":"alpha"}}`)
}

func TestALargeResultSurvivesACutAndHidesTheToken(t *testing.T) {
	t.Parallel()
	text := strings.Repeat(`<é>\n`, 100_000)
	server, client := failing(t, nil)
	var id atomic.Value
	server.Intercept(func(w http.ResponseWriter, r *http.Request, m kontextedtest.Message, next func(http.ResponseWriter)) {
		event := func() string {
			return fmt.Sprintf(`data: {"jsonrpc":"2.0","id":%s,"result":{"n":1.50,"t":"%s%s"}}`+"\n\n", id.Load(), text, r.Header.Get("Authorization"))
		}
		switch {
		case m.Method == "tools/call":
			id.Store(m.ID)
			cutAfter("text/event-stream", "id: 1\nretry: 1\ndata:\n\n"+event()[:len(text)])(w, r, m)
		case r.Header.Get("Last-Event-ID") == "1":
			status(http.StatusOK, event(), "Content-Type", "text/event-stream")(w, r, m)
		default:
			next(w)
		}
	})
	result := client.MustCall("updateNoteContent", welcome).Result
	want.Equal(t, "the result is intact", string(result) == `{"n":1.50,"t":"`+text+`Bearer [redacted]"}`, true)
	want.Equal(t, "writes sent", len(server.Received("tools/call")), 1)
}

func TestALostSessionIsRenewedUnseen(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{Sessions: true}), clitest.NewUser(t)
	u.Login(server, "--write")
	client := u.Connect("--alias", "alpha")
	client.MustCall("getNoteById", welcome)
	clitest.Eventually(t, "the stream", func() bool { return server.Streams() == 1 })

	// The server forgets the session, and says so as the specification asks, then as many do.
	for _, code := range []int{http.StatusNotFound, http.StatusBadRequest} {
		lost := server.Received("tools/call")[len(server.Received("tools/call"))-1].Header.Get("Mcp-Session-Id")
		server.Forget()
		server.Intercept(func(w http.ResponseWriter, r *http.Request, m kontextedtest.Message, next func(http.ResponseWriter)) {
			if r.Header.Get("Mcp-Session-Id") == lost {
				status(code, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"No valid session ID provided"}}`)(w, r, m)
			} else {
				next(w)
			}
		})
		client.MustCall("updateNoteContent", welcome)
		want.Equal(t, "writes that ran", len(server.Calls()), 1)
		want.Equal(t, "handshakes", len(server.Received("initialize")), 1)
	}
	want.Equal(t, "messages to the client", len(client.Messages()), 4)

	// With no call to prompt it, the stream comes back too.
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	clitest.Eventually(t, "news from the server", func() bool {
		server.Notify("notifications/resources/list_changed", nil)
		return strings.Contains(client.Stdout(), "resources/list_changed")
	})
}

func TestAFailingStreamNeverAffectsCalls(t *testing.T) {
	t.Parallel()
	for _, code := range []int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusInternalServerError} {
		server, u := kontextedtest.New(t, kontextedtest.Options{Sessions: true}), clitest.NewUser(t)
		u.Login(server)
		server.Forget()
		var streams atomic.Int32
		server.Intercept(func(w http.ResponseWriter, r *http.Request, _ kontextedtest.Message, next func(http.ResponseWriter)) {
			if r.Method == http.MethodGet {
				streams.Add(1)
				w.WriteHeader(code)
			} else {
				next(w)
			}
		})
		client := u.Connect("--alias", "alpha")
		clitest.Eventually(t, "the stream to be tried", func() bool { return streams.Load() > 1 || streams.Load() > 0 && code < 500 })
		client.MustCall("getNoteById", welcome)
		want.Equal(t, "handshakes", len(server.Received("initialize")), 1)
	}
}

func TestAnSSEServerCannotSendMessagesElsewhere(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a message went to another origin") }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "event: endpoint\ndata: %s/messages\n\n", elsewhere.URL)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	want.Contains(t, clitest.NewUser(t).Run("login", "--url", server.URL+"/sse", "--alias", "x").Stderr, "another origin")
}

func TestAServerMayAskAgainUnderTheSameID(t *testing.T) {
	t.Parallel()
	server, client := failing(t, nil)
	answered, askedAgain := make(chan struct{}, 2), make(chan struct{})
	server.Intercept(func(w http.ResponseWriter, r *http.Request, m kontextedtest.Message, next func(http.ResponseWriter)) {
		switch {
		case m.Method == "tools/call":
			w.Header().Set("Content-Type", "text/event-stream")
			for range 2 {
				fmt.Fprint(w, "data: {\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"roots/list\"}\n\n")
				w.(http.Flusher).Flush()
				select {
				case <-answered:
				case <-r.Context().Done():
					return
				}
			}
			fmt.Fprintf(w, "data: {\"jsonrpc\":\"2.0\",\"id\":%s,\"result\":{\"content\":[]}}\n\n", m.ID)
		case m.Method == "" && r.Method == http.MethodPost:
			want.Equal(t, "the answer", string(m.Result), `{"roots":[]}`)
			answered <- struct{}{}
			<-askedAgain // the first answer is still on its way when the second question comes
			w.WriteHeader(http.StatusAccepted)
		default:
			next(w)
		}
	})
	call := client.BeginCall("getNoteById", welcome)
	client.Respond(client.Await("roots/list"), clitest.Args{"roots": []any{}})
	second := client.Await("roots/list")
	close(askedAgain)
	time.Sleep(100 * time.Millisecond) // for the end of the first to do any harm
	client.Respond(second, clitest.Args{"roots": []any{}})
	want.Equal(t, "failed", client.Answer(call).Failed(), false)
}
