package remote

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
)

var (
	// errPassing marks a fault that another attempt may not meet.
	errPassing        = errors.New("passing fault")
	errCut            = rpc.Mark(errors.New("the connection to the server ended before its answer did"), errPassing)
	errAnswerTooLarge = fmt.Errorf("the server's answer was dropped: %w", rpc.ErrTooLarge)
)

// A StatusError is an HTTP reply that holds no MCP answer.
type StatusError struct {
	Code   int
	detail string
	header http.Header
}

func (e *StatusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("the server answered HTTP %d %s: %s", e.Code, http.StatusText(e.Code), e.detail), ": ")
}

func (x *exchange) statusError(resp *http.Response) error {
	status := &StatusError{Code: resp.StatusCode, header: resp.Header}
	var reply struct {
		ID    json.RawMessage
		Error *jsonrpc.Error
	}
	if resp.StatusCode/100 == 2 {
		status.detail = fmt.Sprintf("its content is %.60q, not MCP", resp.Header.Get("Content-Type"))
	} else if location, err := resp.Location(); err == nil {
		status.detail = "it redirects to " + network.Origin(location) + location.EscapedPath()
	} else if body := rest.ReadErrorBody(resp); json.Unmarshal(body, &reply) == nil && reply.Error != nil && reply.Error.Message != "" {
		status.detail = reply.Error.Message
	} else {
		reply.Error = nil
		if text := rest.Summarize(resp, body, x.secrets()...); text != http.StatusText(resp.StatusCode) {
			status.detail = text
		}
	}
	status.detail = sanitize.OneLine(sanitize.Redact(status.detail, x.secrets()...), 300)

	var err error = status
	switch code := resp.StatusCode; {
	case code == http.StatusTooManyRequests || code == http.StatusBadGateway || code == http.StatusServiceUnavailable || code == http.StatusGatewayTimeout:
		if wait := retry.After(resp.Header, 0); wait > retryBudget {
			err = fmt.Errorf("%w; it asks for a wait of %s", err, wait.Round(time.Second))
		}
		return rpc.Mark(rpc.Mark(err, errPassing), rpc.ErrUnavailable)
	case reply.Error != nil && (len(reply.ID) > 0 && string(reply.ID) != "null" || rpc.IsModernCode(reply.Error.Code)):
		err = x.redactError(reply.Error)
	}
	if x.lostSession(status, reply.Error) {
		return rpc.Mark(err, rpc.ErrSessionLost)
	}
	return err
}

// lostSession reports whether the server turned a request away over its session
// or its revision. The specification asks for 404, but many servers answer 400.
func (x *exchange) lostSession(status *StatusError, wire *jsonrpc.Error) bool {
	if status.Code == http.StatusNotFound {
		return x.sessionID != "" || x.stream != nil
	}
	if status.Code != http.StatusBadRequest {
		return false
	}
	if wire != nil && rpc.IsModernCode(wire.Code) {
		return x.version != "" || wire.Code == rpc.CodeUnsupportedVersion
	}
	detail := strings.ToLower(status.detail)
	return slices.ContainsFunc([]string{"session", "not initialized", "protocol version", "protocolversion", "protocol-version"}, func(word string) bool {
		return strings.Contains(detail, word)
	})
}

// suggestsSSE reports whether a failed initialize is what a server on the old
// transport would answer.
func suggestsSSE(err error) bool {
	status, ok := errors.AsType[*StatusError](err)
	return ok && (status.Code == http.StatusBadRequest || status.Code == http.StatusNotFound || status.Code == http.StatusMethodNotAllowed)
}

func (x *exchange) networkError(err error) error {
	if retry.IsUnsent(err) {
		return rpc.Mark(err, rpc.ErrUnavailable)
	}
	passing, origin := retry.IsTransient(err), network.Origin(x.session.Endpoint)
	switch err = sanitize.Error(err, x.secrets()...); {
	case x.connected() && passing:
		return rpc.Mark(fmt.Errorf("the connection to %s broke: %w", origin, err), errPassing)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		err = fmt.Errorf("%w; if its certificate comes from a private authority, log in with --ca-file", err)
	case passing:
		err = rpc.Mark(err, errPassing)
	}
	return rpc.Mark(fmt.Errorf("cannot reach the server at %s: %w", origin, err), rpc.ErrUnavailable)
}

// explain replaces an error of go-sdk's, which names no cause that we could act
// on, quotes the URL, and may pose as a protocol error.
func (x *exchange) explain(err error) error {
	x.mu.Lock()
	fault := x.fault
	x.mu.Unlock()
	switch text := err.Error(); {
	case fault != nil && x.resumed.Load() && !errors.Is(fault, rpc.ErrTooLarge):
		return errCut // never a fault which says that the call did not run
	case fault != nil:
		return fault
	case strings.Contains(text, "SSE event exceeded"):
		return errAnswerTooLarge
	case strings.Contains(text, "terminated without response") || x.resumed.Load():
		return errCut
	case strings.Contains(text, "maximum nesting depth"):
		return errors.New("the server's answer is nested past the limit of 1,000 levels")
	case strings.Contains(text, "failed to decode"): // go-sdk quotes a piece of it, perhaps half a secret
		return errors.New("the server's answer cannot be used: it is not a JSON-RPC message")
	}
	return errors.New("the server's answer cannot be used: " + sanitize.OneLine(sanitize.Error(err, x.secrets()...).Error(), 300))
}

// outcome returns what a response says, without the secrets that it may echo.
func (x *exchange) outcome(response *jsonrpc.Response) (json.RawMessage, error) {
	if wire, ok := response.Error.(*jsonrpc.Error); ok { //nolint:errorlint // go-sdk wraps only errors of its own making
		return nil, x.redactError(wire)
	}
	switch result := response.Result; {
	case response.Error != nil:
		return nil, x.explain(response.Error)
	case len(result) == 0:
		return nil, errors.New("the server's answer has neither a result nor an error")
	case bytes.Contains(result, []byte(`"isError"`)) && rpc.AsObject(result).IsTrue("isError"):
		return redactJSON(result, x.secrets()...), nil
	default:
		return x.redactToken(result), nil
	}
}
