// Package hosted is what the kinds that stand in front of a hosted JSON service
// share: errors with advice, and Markdown that survives whatever the service sends
// or leaves out. It is not itself a kind.
package hosted

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/internal/source"
)

const timeout = 30 * time.Second

// A Service is a hosted JSON API whose errors are written for the assistant.
type Service struct {
	base   string
	client rest.Client
	advice map[int]string
}

// NewToolset returns an empty set of tools whose failures read as sentences, and whose
// long results can be resumed.
func NewToolset(config source.Config) *source.Toolset {
	return &source.Toolset{Limit: config.ResultLimit, Resumable: true, Explain: func(_ context.Context, err error) string {
		if errors.As(err, new(source.Faults)) {
			return "Error: " + err.Error()
		}
		return "Error: " + Sentence(err.Error())
	}}
}

// NewService returns the service at the "url" setting. Its errors never hold
// secret, and end with the advice given for their HTTP status.
func NewService(config source.Config, secret string, header http.Header, advice map[int]string) (*Service, error) {
	base, err := network.BaseURL(config.Values["url"])
	if err != nil {
		return nil, fmt.Errorf("the service's address (--url) %w", err)
	}
	header.Set("User-Agent", "kontexted-mcp/"+config.Version)
	client := rest.Client{Header: header, Secrets: []string{secret}, Timeout: timeout, Log: config.Log}
	return &Service{base: base, client: client, advice: advice}, nil
}

// Do sends req, whose URL is relative to the service's address, and decodes the
// reply into out. rest.Status works on its error.
func (s *Service) Do(ctx context.Context, req rest.Request, out any) error {
	req.URL = s.base + req.URL
	err := s.client.Do(ctx, req, out)
	if err == nil || ctx.Err() != nil {
		return err
	}
	what, advice := s.explain(err)
	if errors.Is(err, rest.ErrOutcomeUnknown) || req.Write && errors.Is(err, rest.ErrUnexpected) {
		advice = "The write may have been carried out, so check before repeating it."
	}
	// Like any error it has no full stop, as callers add to it.
	return &explained{strings.TrimSuffix(Join(" ", Sentence(what), advice), "."), err}
}

// explain says what went wrong, and what to do about it.
func (s *Service) explain(err error) (what, advice string) {
	const checkAddress = "Check the connection and the service's address (--url)."
	failed, answered := errors.AsType[*rest.StatusError](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Sprintf("Request timed out after %s", timeout), "Try again later."
	case errors.Is(err, rest.ErrUnexpected):
		return "The reply is not the JSON expected", checkAddress
	case errors.Is(err, rest.ErrTooLarge):
		return fmt.Sprintf("The reply is over the limit of %d MiB", rest.MaxReply>>20), "Ask for less at once."
	case !answered:
		return "Network error: " + hint.Cause(err), checkAddress
	}

	reason, advice := s.reason(failed), s.advice[failed.Status]
	later := "Try again later."
	if wait := retry.After(failed.Header, 0).Round(time.Second); wait > 0 {
		later = fmt.Sprintf("Try again in %s.", wait)
	}
	switch status := failed.Status; {
	case status == http.StatusUnauthorized:
		return "Authentication failed: " + reason, advice
	case status == http.StatusForbidden:
		return "Permission denied: " + reason, advice
	case status == http.StatusNotFound:
		return "Resource not found. " + reason, advice
	case status == http.StatusTooManyRequests:
		return "Rate limit exceeded. " + reason, later
	case status >= 500:
		return fmt.Sprintf("Server error (status %d). %s", status, reason), later
	case status < 400:
		return fmt.Sprintf("The service answered with a redirect (status %d)", status), checkAddress
	default:
		return fmt.Sprintf("%s (status %d)", reason, status), cmp.Or(advice, "Correct the arguments and try again.")
	}
}

// reason finds the message in an error body: error.message, message or error, or
// else the body itself.
func (s *Service) reason(failed *rest.StatusError) string {
	body := membersOf(failed.Body)
	nested := membersOf(string(body["error"]))
	reason := cmp.Or(nested["message"], body["message"], body["error"], Value(failed.Body)).Line() + nested["details"].Between(": ", "")
	// Decoding can bring out a secret that JSON escapes had disguised.
	return sanitize.Redact(reason, s.client.Secrets...)
}

// membersOf reads as much of a JSON object as there is, since rest cuts a long error
// body short. The member that was cut keeps what is left of its JSON.
func membersOf(object string) map[any]Value {
	members := map[any]Value{}
	decoder := json.NewDecoder(strings.NewReader(object))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			break
		}
		remainder := object[decoder.InputOffset():]
		var value Value
		if decoder.Decode(&value) != nil {
			members[name] = Value(strings.TrimLeft(remainder, `: "`))
			break
		}
		members[name] = value
	}
	return members
}

// Sentence returns text with a full stop, unless it has an ending already.
func Sentence(text string) string {
	if strings.TrimRight(text, ".!?…") == text {
		return text + "."
	}
	return text
}

type explained struct {
	text  string
	cause error
}

func (e *explained) Error() string { return e.text }
func (e *explained) Unwrap() error { return e.cause }
