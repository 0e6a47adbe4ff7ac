package front

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
)

// newRequestLog returns a logger with the fields and values of mcp-chromadb-repo-search,
// whose users' log pipelines read them.
func newRequestLog(w io.Writer) *slog.Logger {
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{ReplaceAttr: func(groups []string, a slog.Attr) slog.Attr {
		switch {
		case len(groups) > 0:
		case a.Key == slog.TimeKey:
			return slog.Time("timestamp", a.Value.Time().UTC())
		case a.Key == slog.MessageKey:
			a.Key = "event"
		}
		return a
	}}))
}

// A logEntry collects what the log says of one HTTP request.
type logEntry struct {
	began time.Time
	calls []loggedCall
}

// A loggedCall never takes an argument's value or a source's own words, which may
// repeat one in any form. A source that knows what is harmless, its "error"
// included, adds that through rpc.Caller.Note.
type loggedCall struct {
	fields []slog.Attr
	failed bool
}

func (e *logEntry) record(req *rpc.Request, notes []slog.Attr, raw json.RawMessage, err error) {
	if req.Method != rpc.CallTool {
		return
	}
	params, result := req.Params, rpc.AsObject(raw)
	failed, outcome, size := err != nil || result.IsTrue("isError"), "success", 0
	if failed {
		outcome = "error"
	}
	for _, text := range rpc.Texts(result) {
		size += len(text)
	}
	fields := append([]slog.Attr{
		slog.String("tool", sanitize.OneLine(params.Text("name"), 200)), slog.String("outcome", outcome), slog.Int("response_content_bytes", size),
	}, notes...)
	if failed && !slices.ContainsFunc(notes, func(a slog.Attr) bool { return a.Key == "error" }) {
		fields = append(fields, slog.String("error", reason(err, params.Object("arguments"))))
	}
	e.calls = append(e.calls, loggedCall{fields, failed})
}

func reason(err error, arguments rpc.Object) string {
	switch {
	case err == nil:
		return "the tool reported an error"
	case rpc.IsProtocolError(err):
		return fmt.Sprint("JSON-RPC error ", rpc.Code(err))
	}
	// The error is ours, but may quote a reply after its status, or what was asked.
	text := rest.WithoutBody(err)
	var values []string
	for _, argument := range arguments {
		value, _ := rpc.Unquote(argument.Value)
		if value = strings.TrimSpace(value); len(value) > 2 && len(value) <= len(text) {
			values = append(values, value)
		}
	}
	return sanitize.OneLine(sanitize.Redact(text, values...), 1200)
}

// logRequest writes one line or, for a batch, one for each tool call under the same request_id.
func (h *HTTP) logRequest(r *http.Request, out *responder, e *logEntry) {
	request := []slog.Attr{
		slog.String("request_id", rand.Text()),
		slog.String("transport", "streamable_http"),
		slog.Int64("duration_ms", time.Since(e.began).Milliseconds()),
		slog.Group("http", "method", sanitize.OneLine(r.Method, 20), "path", sanitize.OneLine(r.URL.Path, 200), "status_code", out.status, "response_bytes", out.bytes),
	}
	if e.calls == nil {
		e.calls = []loggedCall{{}} // slog leaves out an empty group
	}
	for _, call := range e.calls {
		level := slog.LevelInfo
		if call.failed || out.status >= http.StatusBadRequest {
			level = slog.LevelError
		}
		h.requestLog.LogAttrs(r.Context(), level, "mcp.request.completed", append(request, slog.GroupAttrs("mcp", call.fields...))...)
	}
}
