package rpc

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// A Request is a call or a notification on its way to a source. The front end
// parses it once, and each stage adds what later ones need to know. A stage that
// changes it passes on a copy.
type Request struct {
	ID     jsonrpc.ID // not valid in a notification
	Method string
	Params Object // nil if there were none

	// Client is the clientInfo.name of whoever asks, or "" if that is unknown.
	Client string
	// Conversation is nil for a caller of the stateless HTTP endpoint.
	Conversation *Conversation

	// Patience is how long a handshake or a tools/list waits for the server before it
	// is answered from the cache. With 0 it never is.
	Patience time.Duration
	// Recent lets a tools/list be answered with the list that calls are judged by.
	Recent bool

	// The guard sets these on a tool call that it lets through.
	ReadOnly bool        // the tool only reads, so sending the call twice is harmless
	Header   http.Header // the call's Mcp-Param-* headers
	Local    bool        // the tool is one that we add to the server's, so the call must not be forwarded

	leases []Lease
}

// NewCall returns a request of our own. Its id only marks it as a call: each
// source numbers the requests that it sends.
func NewCall(method string, params Object) *Request {
	return &Request{ID: IntID(0), Method: method, Params: params}
}

// IsCall reports whether r expects an answer.
func (r *Request) IsCall() bool { return r.ID.IsValid() }

// WithParams returns a copy of r that has other parameters.
func (r *Request) WithParams(params Object) *Request {
	changed := *r
	changed.Params = params
	return &changed
}

// InEra returns params for a request of our own that is made on r's behalf. They take
// a modern r's _meta, less its progress token.
func (r *Request) InEra(params Object) Object {
	if meta, modern := ModernMeta(r.Params); modern {
		return params.With("_meta", meta.Without("progressToken").JSON())
	}
	return params
}

// Failure returns the result, in r's era, of a tool call that failed. Unlike a
// protocol error, its text is shown to the model.
func (r *Request) Failure(text string) json.RawMessage {
	block := Object{}.With("type", Quote("text")).With("text", Quote(text))
	result := Object{}.With("content", Array([]json.RawMessage{block.JSON()})).With("isError", json.RawMessage("true"))
	if _, modern := ModernMeta(r.Params); modern {
		result = result.With("resultType", Complete)
	}
	return result.JSON()
}
