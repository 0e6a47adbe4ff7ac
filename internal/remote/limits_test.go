package remote_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestABodyWithoutEndFailsOnlyItsCall(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		resumed, stalls bool
		code            int
		says            string
	}{
		"an error":                  {false, false, http.StatusInternalServerError, "HTTP 500"},
		"an error that stalls":      {false, true, http.StatusInternalServerError, "HTTP 500"},
		"a redirect to nowhere":     {false, false, http.StatusTemporaryRedirect, "HTTP 307"},
		"a resumption's error":      {true, false, http.StatusNotFound, "ended before its answer"},
		"a resumption that stalls":  {true, true, http.StatusNotFound, "ended before its answer"},
		"a resumption's huge event": {true, false, http.StatusOK, "limit of 64 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, client := failing(t, nil)
			var sentMiB atomic.Int64
			server.Intercept(func(w http.ResponseWriter, r *http.Request, m kontextedtest.Message, next func(http.ResponseWriter)) {
				switch isWrite := m.Tool == "updateNoteContent"; {
				case isWrite && tt.resumed:
					cutAfter("text/event-stream", "id: 1\nretry: 1\ndata:\n\n")(w, r, m)
				case isWrite || r.Header.Get("Last-Event-ID") != "":
					status(tt.code, "data: ", "Content-Type", "text/event-stream")(w, r, m)
					w.(http.Flusher).Flush()
					for piece, err := strings.Repeat("x", 1<<20), error(nil); !tt.stalls && err == nil; {
						if _, err = io.WriteString(w, piece); sentMiB.Add(1) > 200 {
							t.Error("the body was read far past the limit")
							return
						}
					}
					<-r.Context().Done()
				default:
					next(w)
				}
			})
			want.Contains(t, client.Call("updateNoteContent", welcome).Text, tt.says)
			client.MustCall("getNoteById", welcome)
		})
	}
}

func TestAFloodOfQuestionsOpensNoConnections(t *testing.T) {
	t.Parallel()
	server, client := failing(t, func(w http.ResponseWriter, _ *http.Request, m kontextedtest.Message) {
		for id := range 1100 {
			kontextedtest.Event(w, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"roots/list"}`, id))
		}
		kontextedtest.Event(w, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"content":[]}}`, m.ID))
	})
	client.MustCall("getNoteById", welcome)
	client.AwaitStderr("too many open")
	client.MustCall("getNoteById", welcome)
	for _, request := range server.Requests() {
		want.Equal(t, "a refusal", string(request.Message.Error), "")
	}
}
