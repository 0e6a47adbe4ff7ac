package rest

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/sanitize"
)

// ReadErrorBody reads as much of a failed reply as Summarize needs. The status
// has already said that the request failed, so it does not wait long.
func ReadErrorBody(resp *http.Response) []byte {
	defer time.AfterFunc(2*time.Second, func() { resp.Body.Close() }).Stop()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 256<<10)) // a part explains more than nothing
	return body
}

// Summarize turns the body of a failed reply into one short line without secrets.
// An HTML page or an empty body gives the status text.
func Summarize(resp *http.Response, body []byte, secrets ...string) string {
	text := strings.TrimSpace(strings.TrimPrefix(string(body), "\ufeff"))
	if strings.HasPrefix(text, "<") || strings.Contains(strings.ToLower(text), "</html>") && !json.Valid(body) {
		text = ""
	}
	// sanitize.Redact first: a cut could leave half a secret that no longer matches.
	return cmp.Or(sanitize.OneLine(sanitize.Redact(text, secrets...), 1000), http.StatusText(resp.StatusCode))
}
