package rest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
)

// A StatusError is an HTTP reply that does not hold what was asked for: as a rule,
// one outside 2xx.
type StatusError struct {
	What   string // the step that failed; empty for an MCP server's reply to a relayed message
	Status int
	Header http.Header
	Body   string // redacted and cut to 1,000 bytes; for an HTML page, the status text
}

func (e *StatusError) Error() string {
	if e.What == "" && e.Body == http.StatusText(e.Status) {
		return e.brief()
	}
	return e.brief() + ": " + e.Body
}

func (e *StatusError) brief() string {
	if e.What == "" {
		return strings.TrimSpace(fmt.Sprintf("the server answered HTTP %d %s", e.Status, http.StatusText(e.Status)))
	}
	return fmt.Sprintf("%s failed with HTTP %d", e.What, e.Status)
}

// WithWait returns e, with the wait that its Retry-After asks for as advice if that
// is longer than the caller will wait by itself.
func (e *StatusError) WithWait(longest time.Duration) error {
	if wait := retry.After(e.Header, 0); wait > longest {
		return hint.With(e, "try again in %s", wait.Round(time.Second))
	}
	return e
}

// Status returns the HTTP status behind err, or 0 if there was no reply.
func Status(err error) int {
	if failed, ok := errors.AsType[*StatusError](err); ok {
		return failed.Status
	}
	return 0
}

// WithoutBody returns the text of err without the server's own words. It is for
// logs, since those words may repeat what the user asked.
func WithoutBody(err error) string {
	if failed, ok := errors.AsType[*StatusError](err); ok {
		return strings.Replace(err.Error(), failed.Error(), failed.brief(), 1)
	}
	return err.Error()
}

// ErrOutcomeUnknown matches the error of a write that may have been carried out.
var ErrOutcomeUnknown = errors.New("the outcome is unknown: the write may have been carried out, so check before repeating it")

// WriteFailed returns the error for a write that may have reached the server and
// then met err. Unless the server turned it away with a 4xx, that matches
// ErrOutcomeUnknown and gives it as its advice.
func WriteFailed(err error) error {
	if Status(err)/100 == 4 {
		return err
	}
	return hint.With(unknownOutcome{err}, "%v", ErrOutcomeUnknown)
}

type unknownOutcome struct{ error }

func (e unknownOutcome) Unwrap() []error { return []error{e.error, ErrOutcomeUnknown} }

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
