package front_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/front"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

// holding returns a logged-in user, and a server that holds each call whose note
// is "held" until release is called. Arrived gets one value for each.
func holding(t *testing.T, options kontextedtest.Options) (u *clitest.User, server *kontextedtest.Server, arrived chan kontextedtest.Message, release func()) {
	t.Helper()
	server, u = kontextedtest.New(t, options), clitest.NewUser(t)
	u.Login(server)
	arrived, released := make(chan kontextedtest.Message, 2048), make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, m kontextedtest.Message, next func(http.ResponseWriter)) {
		if m.Arguments["notePublicId"] != "held" {
			next(w)
			return
		}
		if token := rpc.AsObject(m.Params).Object("_meta").Get("progressToken"); token != nil {
			kontextedtest.Event(w, fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":1,"message":%q}}`, token, m.Arguments["by"]))
		}
		arrived <- m
		select {
		case <-released:
			kontextedtest.Reply(w, m, string(kontextedtest.Text(fmt.Sprint("for ", m.Arguments["by"]))))
		case <-r.Context().Done():
		}
	})
	return u, server, arrived, release
}

var held, welcome = clitest.Args{"notePublicId": "held"}, clitest.Args{"notePublicId": "alphawelcome"}

func TestBadLinesGetAnErrorAndTheProcessLivesOn(t *testing.T) {
	t.Parallel()
	u, _, _, _ := holding(t, kontextedtest.Options{})
	lines := []struct{ line, answer string }{
		{`hello`, `"id":null,"error":{"code":-32700`},
		{`{"jsonrpc":"2.0","id":1,"method":"ping"} trailing`, `"id":null,"error":{"code":-32700`},
		{strings.Repeat(`{"a":`, 20_000), `"id":null,"error":{"code":-32700`},
		{`42`, `"id":null,"error":{"code":-32600`},
		{`[{"jsonrpc":"2.0","id":1,"method":"ping"}`, `"id":null,"error":{"code":-32700`},
		{`[{"jsonrpc":"2.0","id":1,"method":"ping"}] 1`, `"id":null,"error":{"code":-32700`},
		{"[" + strings.Repeat("1,", 1025) + "the rest is not read", `limit of 1,024 messages`},
		{`{"jsonrpc":"2.0","id":{},"method":"ping","error":1}`, `"id":null,"error":{"code":-32600`},
		{`[]`, `"id":null,"error":{"code":-32600`},
		{`{"jsonrpc":"2.0","id":null,"method":"ping"}`, `"id":null,"error":{"code":-32600`},
		{`{"jsonrpc":"2.0","id":{},"method":"ping"}`, `"id":null,"error":{"code":-32600`},
		{`{"jsonrpc":"1.0","id":"a","method":"ping"}`, `"id":"a","error":{"code":-32600`},
		{`{"jsonrpc":"2.0","id":7,"method":8}`, `"id":7,"error":{"code":-32600`},
		{"\ufeff  {\"jsonrpc\":\"2.0\",\"id\":1.5,\"method\":\"ping\"} \r", `"id":1.5,"result":{}`},
		{`{"jsonrpc":"2.0","id":123456789012345678901234567890,"method":"ping"}`, `"id":123456789012345678901234567890,"result"`},
		{`[{"jsonrpc":"2.0","id":0,"method":"ping"},{"jsonrpc":"2.0","method":"notifications/initialized"},1]`, `[{"jsonrpc":"2.0","id":0,"result":{}},{"jsonrpc":"2.0","id":null,"error"`},
	}
	client := u.Start("--alias", "alpha")
	for i, tt := range lines {
		client.Send("  \r")
		client.Send(`{"jsonrpc":"2.0","id":99,"result":{}}`) // an answer to nothing gets none
		client.Send(`{"id":99,"result":{}}`)
		client.Send(tt.line)
		clitest.Eventually(t, "an answer to "+tt.answer, func() bool { return len(client.Lines()) > i })
		want.Contains(t, client.Lines()[i], tt.answer)
	}
	client.MustCall("getNoteById", welcome)
}

func TestRequestsPipedInAreAnsweredAfterEOF(t *testing.T) {
	t.Parallel()
	u, server, arrived, release := holding(t, kontextedtest.Options{Sessions: true})
	server.Forget()
	client := u.Start("--alias", "alpha")
	client.Begin("initialize", clitest.Args{"protocolVersion": "2025-06-18", "capabilities": clitest.Args{}, "clientInfo": clitest.Args{"name": "script"}})
	slow, quick := client.BeginCall("getNoteById", held), client.BeginCall("getNoteById", welcome)
	client.CloseStdin()
	<-arrived
	want.Equal(t, "the quick call failed", client.Answer(quick).Failed(), false)
	release()
	want.Equal(t, "the slow call failed", client.Answer(slow).Failed(), false)
	want.Equal(t, "exit code", client.Wait(), 0)

	want.Equal(t, "handshakes", len(server.Received("initialize")), 1)
	want.Contains(t, server.Received("initialize")[0].Body, `"script"`)
	want.Equal(t, "the revision of a call", server.Received("tools/call")[0].Header.Get("Mcp-Protocol-Version"), "2025-06-18")
	want.Equal(t, "the session was ended", slices.ContainsFunc(server.Requests(), func(r kontextedtest.Request) bool { return r.Method == http.MethodDelete }), true)
}

func TestCancellationReachesTheServerUnderItsOwnID(t *testing.T) {
	t.Parallel()
	u, server, arrived, _ := holding(t, kontextedtest.Options{Sessions: true})
	client := u.Connect("--alias", "alpha")
	client.Send(`{"jsonrpc":"2.0","id":"\u00e9","method":"tools/call","params":{"name":"getNoteById","arguments":{"notePublicId":"held"}}}`)
	call := <-arrived
	client.Notify("notifications/cancelled", clitest.Args{"requestId": "long answered"})
	client.Notify("notifications/cancelled", clitest.Args{"requestId": "é", "reason": "changed my mind"})
	clitest.Eventually(t, "the cancellation", func() bool { return len(server.Received("notifications/cancelled")) > 0 })
	client.CloseStdin()
	client.Wait()
	cancellations := server.Received("notifications/cancelled")
	want.Equal(t, "cancellations", len(cancellations), 1)
	want.Contains(t, cancellations[0].Body, `"requestId":`+string(call.ID), "changed my mind")
	want.Equal(t, "answers, the handshake's included", len(client.Lines()), 1)
}

func TestSIGTERMAnswersWhatIsInFlight(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("there is no SIGTERM")
	}
	u, _, arrived, _ := holding(t, kontextedtest.Options{})
	client := u.Connect("--alias", "alpha")
	id := client.BeginCall("getNoteById", held)
	<-arrived
	client.Signal(syscall.SIGTERM)
	want.Contains(t, client.Answer(id).Text, "shutting down")
	want.Equal(t, "exit code", client.Wait(), 0)
}

func neverAnswers(ctx context.Context, _ *rpc.Request, _ rpc.Peer) (json.RawMessage, error) {
	<-ctx.Done()
	return nil, context.Cause(ctx)
}

func TestTheWaitAfterEOFEndsWithAnAnswer(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		began := time.Now()
		err := front.NewStdio(&out, slog.New(slog.DiscardHandler)).Serve(t.Context(), strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`), neverAnswers)
		want.Equal(t, "the error", err, nil)
		want.Equal(t, "the wait, on a fake clock", time.Since(began), 30*time.Second)
		want.Contains(t, out.String(), "shutting down")
	})
}

func TestTheLimitOnRequestsInFlight(t *testing.T) {
	t.Parallel()
	u, _, _, release := holding(t, kontextedtest.Options{NoRecording: true})
	client := u.Connect("--alias", "alpha")
	var ids []int
	for range 1024 {
		ids = append(ids, client.BeginCall("getNoteById", held))
	}
	want.Contains(t, client.Call("getNoteById", welcome).Text, "1,024 in flight")
	release()
	for _, id := range ids {
		if answer := client.Answer(id); answer.Failed() {
			t.Fatal(answer.Text)
		}
	}
	client.MustCall("getNoteById", welcome)
}

func TestTheLimitOnAMessage(t *testing.T) {
	t.Parallel()
	u, _, _, _ := holding(t, kontextedtest.Options{})
	client := u.Connect("--alias", "alpha")
	params := `"params":{"id":5,"text":"` + strings.Repeat("x", rpc.MaxMessage) + `","id":6}`
	client.Send(`{"jsonrpc":"2.0","id":"first","method":"tools/call",` + params + `}`)
	client.Send(`{"method":"tools/call",` + params + `,"jsonrpc":"2.0","id":900}`)
	want.Contains(t, client.Answer("first").Text, "limit of 64 MiB")
	want.Contains(t, client.Answer(900).Text, "limit of 64 MiB")
	client.MustCall("getNoteById", welcome)
}

func TestAnAnswerOverTheLimitFailsOnlyTheRequestThatItAnswers(t *testing.T) {
	t.Parallel()
	u, server, _, _ := holding(t, kontextedtest.Options{Sessions: true})
	answers := make(chan kontextedtest.Message, 1)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, m kontextedtest.Message, next func(http.ResponseWriter)) {
		switch {
		case m.Method == "tools/call":
			kontextedtest.Event(w, `{"jsonrpc":"2.0","id":"q","method":"roots/list"}`)
			select {
			case answer := <-answers:
				kontextedtest.Reply(w, m, string(kontextedtest.Text(string(answer.Error))))
			case <-r.Context().Done():
			}
		case string(m.ID) == `"q"`:
			answers <- m
		default:
			next(w)
		}
	})
	client := u.Connect("--alias", "alpha")
	id := client.BeginCall("getNoteById", welcome)
	client.Send(`{"result":{"text":"` + strings.Repeat("x", rpc.MaxMessage) + `"},"jsonrpc":"2.0","id":` + string(client.Await("roots/list").ID) + `}`)
	want.Contains(t, client.Answer(id).Text, "limit of 64 MiB")
	want.Equal(t, "messages: the handshake, the question and the result", len(client.Lines()), 3)
}

func TestAnswersDoNotPileUpWhileTheAssistantIsNotReading(t *testing.T) {
	t.Parallel()
	stdin, requests := io.Pipe()
	unread, stdout := io.Pipe()
	defer unread.Close()
	defer requests.Close()
	handled := make(chan struct{}, 1)
	go front.NewStdio(stdout, slog.New(slog.DiscardHandler)).Serve(t.Context(), stdin, //nolint:errcheck // the pipes only ever close
		func(context.Context, *rpc.Request, rpc.Peer) (json.RawMessage, error) {
			handled <- struct{}{}
			return rpc.Empty, nil
		})
	for id := range 3000 {
		fmt.Fprintf(requests, `{"jsonrpc":"2.0","id":%d,"method":"ping"}`+"\n", id)
		select {
		case <-handled:
		case <-time.After(time.Second):
			return
		}
	}
	t.Error("3,000 requests were served, although no answer was read")
}

func TestARequestCarriesItsClientsName(t *testing.T) {
	t.Parallel()
	in := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}
{"jsonrpc":"2.0","id":2,"method":"initialize","params":{"clientInfo":{"name":"legacy"}}}
{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"clientInfo":{"name":"only initialize says so"}}}
{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{"_meta":{"` + rpc.MetaClientInfo + `":{"name":"modern"}}}}`)
	var out strings.Builder
	err := front.NewStdio(&out, slog.New(slog.DiscardHandler)).Serve(t.Context(), in, func(_ context.Context, req *rpc.Request, _ rpc.Peer) (json.RawMessage, error) {
		return rpc.Quote(req.Client), nil
	})
	want.Equal(t, "the error", err, nil)
	want.Contains(t, out.String(), `1,"result":""`, `2,"result":"legacy"`, `3,"result":"legacy"`, `4,"result":"modern"`)
}
