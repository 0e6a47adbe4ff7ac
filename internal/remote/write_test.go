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

func TestAWriteIsSentAgainOnlyOnProofThatItDidNotRun(t *testing.T) {
	t.Parallel()
	failure := func(id string, code int, text string) string {
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q}}`, id, code, text)
	}
	const withSession, stateless = true, false
	for name, tt := range map[string]struct {
		sessions bool
		code     int
		body     string
		sent     int
	}{
		"401":                                {stateless, 401, "", 2},
		"404 for our session":                {withSession, 404, "", 2},
		"400 about our session":              {withSession, 400, failure("null", -32000, "No valid session ID"), 2},
		"400 about it, in plain text":        {withSession, 400, "Bad Request: unknown session", 2},
		"400 about it, under a made-up id":   {withSession, 400, failure(`"server-error"`, -32600, "No valid session ID"), 2},
		"404 with no session":                {stateless, 404, "session not found", 1},
		"400 about a session, but not ours":  {stateless, 400, failure("null", -32000, "the database session expired"), 1},
		"400 that answers the call":          {withSession, 400, failure("ID", -32000, "the database session expired"), 1},
		"400 that answers it as a string":    {withSession, 400, failure(`"ID"`, -32000, "the database session expired"), 1},
		"400 that answers it in an event":    {withSession, 400, "data: " + failure("ID", -32000, "session") + "\n\n", 1},
		"400 that is cut off before its id":  {withSession, 400, `{"error":{"message":"session"},"i`, 1},
		"400 about something else":           {withSession, 400, failure("null", -32000, "unsupported protocol version"), 1},
		"a legacy server's -32022":           {stateless, 400, failure("ID", -32022, "quota"), 1},
		"a legacy server's -32020 in a 400":  {withSession, 400, failure("ID", -32020, "quota"), 1},
		"a legacy server's -32020 in a 200":  {stateless, 200, failure("ID", -32020, "quota"), 1},
		"a redirect":                         {stateless, 307, "", 1},
		"no answer, with an idempotency key": {stateless, 0, "", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, u := kontextedtest.New(t, kontextedtest.Options{Sessions: tt.sessions}), clitest.NewUser(t)
			u.Login(server, "--write", "--header", "Idempotency-Key: lets-net/http-replay")
			var sent atomic.Int32
			server.Intercept(func(w http.ResponseWriter, r *http.Request, m kontextedtest.Message, next func(http.ResponseWriter)) {
				switch {
				case m.Tool != "updateNoteContent" || sent.Add(1) > 1:
					next(w)
				case tt.code == 0:
					kontextedtest.Cut(w)
				case tt.code == http.StatusTemporaryRedirect:
					http.Redirect(w, r, r.URL.Path+"?again", tt.code)
				default:
					body := strings.NewReplacer(":ID", ":"+string(m.ID), `"ID"`, `"`+string(m.ID)+`"`).Replace(tt.body)
					status(tt.code, body, "Content-Type", "application/json")(w, r, m)
				}
			})
			client := u.Connect("--alias", "alpha")
			client.MustCall("getNoteById", welcome) // net/http replays only on a connection that it has used
			want.Equal(t, "failed", client.Call("updateNoteContent", welcome).Failed(), tt.sent == 1)
			want.Equal(t, "writes sent", int(sent.Load()), tt.sent)
		})
	}
}

func TestAWriteGoesWhereReadsWereRedirected(t *testing.T) {
	t.Parallel()
	server, client := failing(t, nil)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, _ kontextedtest.Message, next func(http.ResponseWriter)) {
		if r.URL.RawQuery == "" {
			http.Redirect(w, r, r.URL.Path+"?moved", http.StatusTemporaryRedirect)
		} else {
			next(w)
		}
	})
	client.MustCall("getNoteById", welcome)
	server.Forget()
	client.MustCall("updateNoteContent", welcome)
	want.Equal(t, "writes sent", len(server.Received("tools/call")), 1)
}
