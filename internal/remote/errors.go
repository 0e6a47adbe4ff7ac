package remote

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
)

var (
	// errTransient marks a fault that another attempt may not meet.
	errTransient      = errors.New("transient fault")
	errCut            = rpc.Mark(errors.New("the connection to the server ended before its answer did"), errTransient)
	errAnswerTooLarge = fmt.Errorf("the server's answer was dropped: %w", rpc.ErrTooLarge)
)

// statusError returns the error for an HTTP reply that holds no result.
func (x *exchange) statusError(resp *http.Response) error {
	var reply rpc.Object
	var detail string
	mayAnswer := false // the body may be the response to this very message
	if resp.StatusCode/100 == 2 {
		detail = fmt.Sprintf("its content is %.60q, not MCP", resp.Header.Get("Content-Type"))
	} else if location, err := resp.Location(); err == nil {
		detail = "it redirects to " + network.Origin(location) + location.EscapedPath()
	} else {
		body := rest.ReadErrorBody(resp)
		var invalid error
		reply, invalid = decode(body)
		mayAnswer = sameID(reply.Get("id"), x.callID) || invalid != nil && bytes.Contains(body, []byte("{"))
		detail = cmp.Or(reply.Object("error").Text("message"), rest.Summarize(resp, body, x.secrets()...))
	}
	status := &rest.StatusError{Status: resp.StatusCode, Header: resp.Header, Body: sanitize.OneLine(sanitize.Redact(detail, x.secrets()...), 300)}

	var err error = status
	x.replyHeader = resp.Header
	wire := wireError(reply)
	switch code := resp.StatusCode; {
	case code == http.StatusTooManyRequests || code == http.StatusBadGateway || code == http.StatusServiceUnavailable || code == http.StatusGatewayTimeout:
		return rpc.Mark(rpc.Mark(status.WithWait(retries.LongestWait), errTransient), rpc.ErrUnavailable)
	case wire != nil && wire.Message != "" && (reply.Has("id") || rpc.IsModernCode(wire.Code)):
		err = x.redactError(wire)
	}
	if x.lostSession(status, wire, mayAnswer) {
		return rpc.Mark(err, rpc.ErrSessionLost)
	}
	return err
}

// lostSession reports whether the server turned a request away over its session
// or its revision. The specification asks for 404, but many servers answer 400.
//
// The request will be sent again, so for a write a likely cause is not enough: a
// tool that has run may well fail with a 400 that speaks of some session.
func (x *exchange) lostSession(status *rest.StatusError, wire *jsonrpc.Error, mayAnswer bool) bool {
	mentions := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(status.Body), word) })
	}
	aboutSession := mentions("session", "not initialized")
	switch {
	case status.Status != http.StatusBadRequest:
		return status.Status == http.StatusNotFound && x.hasSession()
	case x.write:
		return aboutSession && x.hasSession() && !mayAnswer || x.version != "" && onlyModern(wire)
	case wire != nil && rpc.IsModernCode(wire.Code):
		return x.version != "" || wire.Code == rpc.CodeUnsupportedVersion
	}
	return aboutSession || mentions("protocol version", "protocolversion", "protocol-version")
}

// onlyModern reports whether wire is how a modern server refuses a legacy request. A
// legacy server may use the same code, but does not list the modern revision with it.
func onlyModern(wire *jsonrpc.Error) bool {
	return wire != nil && wire.Code == rpc.CodeUnsupportedVersion && bytes.Contains(rpc.AsObject(wire.Data).Get("supported"), rpc.Quote(rpc.Modern))
}

// statusOf returns the HTTP status of the server's own reply behind err, or 0. That of
// a token endpoint does not count.
func statusOf(err error) int {
	if retry.IsUnsent(err) {
		return 0
	}
	return rest.Status(err)
}

// suggestsSSE reports whether a failed initialize is what a server on the old
// transport would answer.
func suggestsSSE(err error) bool {
	status := statusOf(err)
	return status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed
}

// networkError returns the error for a request that got no reply.
func (x *exchange) networkError(err error, connected bool) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // the URL may hold a secret
	}
	if errors.Is(err, rpc.ErrStale) {
		return rpc.ErrStale
	}
	if retry.IsUnsent(err) {
		return rpc.Mark(err, rpc.ErrUnavailable)
	}
	transient, origin := retry.IsTransient(err), network.Origin(x.session.Endpoint)
	switch err = sanitize.Error(err, x.secrets()...); {
	case connected && transient:
		return rpc.Mark(fmt.Errorf("the connection to %s broke: %w", origin, err), errTransient)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		err = hint.With(err, "if its certificate comes from a private authority, log in with --ca-file")
	case transient:
		err = rpc.Mark(err, errTransient)
	}
	return rpc.Mark(fmt.Errorf("cannot reach the server at %s: %w", origin, err), rpc.ErrUnavailable)
}

// readError returns the error for a body that ended before the answer.
func readError(err error) error {
	if errors.Is(err, rpc.ErrTooLarge) {
		return err
	}
	return errCut
}

// wireError returns the error of a response, or nil if it has none. What a malformed
// one lacks is filled in, as a strict client would drop it and wait for ever.
func wireError(response rpc.Object) *jsonrpc.Error {
	if !response.Has("error") {
		return nil
	}
	failure := response.Object("error")
	code, err := strconv.ParseInt(idKey(failure.Get("code")), 10, 64)
	if err != nil {
		code = jsonrpc.CodeInternalError
	}
	return &jsonrpc.Error{Code: code, Message: cmp.Or(failure.Text("message"), response.Text("error")), Data: failure.Get("data")}
}

// outcome returns what a response says, without the secrets that it may echo.
func (x *exchange) outcome(response rpc.Object) (json.RawMessage, error) {
	switch result := response.Get("result"); {
	case response.Has("error"):
		return nil, x.redactError(wireError(response))
	case len(result) == 0:
		return nil, errors.New("the server's answer has neither a result nor an error")
	case string(result) == "null":
		return rpc.Empty, nil
	case contains(result, `"isError"`) && rpc.AsObject(result).IsTrue("isError"):
		return redactJSON(result, x.secrets()...), nil
	default:
		return x.redactToken(result), nil
	}
}
