// Package rpc holds the one type that joins front ends, the guard and sources,
// and helpers that edit JSON without losing what they do not understand.
package rpc

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// MaxMessage is the size of the largest message, either way.
const MaxMessage = 64 << 20

// ErrTooLarge reports a message over MaxMessage.
var ErrTooLarge = fmt.Errorf("the message is over the limit of %d MiB", MaxMessage>>20)

// A Handler answers one request with its raw result, or takes one notification.
// Whatever the server sends in the meantime goes to peer. Handlers are safe for
// concurrent use, and never change req.
type Handler func(ctx context.Context, req *Request, peer Peer) (json.RawMessage, error)

// A Peer is the client, as a handler sees it.
type Peer interface {
	// Notify sends a notification. Those from one goroutine arrive in order.
	Notify(method string, params json.RawMessage)
	// Call sends a request and waits for its result.
	Call(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error)
}

// Nobody is the peer of a request that no client is waiting on.
var Nobody Peer = nobody{}

type nobody struct{}

func (nobody) Notify(string, json.RawMessage) {}

func (nobody) Call(_ context.Context, method string, _ json.RawMessage) (json.RawMessage, error) {
	if method == Ping {
		return Empty, nil
	}
	return nil, Errorf(jsonrpc.CodeMethodNotFound, "no client is there to answer %s", method)
}

// Recover turns a panic into *err. Each goroutine that handles what a server sent
// defers it, so that one fault cannot take the other requests with it.
func Recover(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("internal error in kontexted-mcp: %v", p)
	}
}

// Errorf returns an error that reaches the client with the given code.
func Errorf(code int64, format string, args ...any) *jsonrpc.Error {
	return &jsonrpc.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// IntID returns n as a request id.
func IntID(n int64) jsonrpc.ID {
	id, _ := jsonrpc.MakeID(float64(n)) // a number is always a valid id
	return id
}
