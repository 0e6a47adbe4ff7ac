package rpc

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// A Conn is one client's line to a source: in the legacy era, one session.
type Conn interface {
	// Handle is a Handler. In both eras a Listen request opens the stream of what
	// the source sends unasked, tells peer Acknowledged, and lasts as long as it.
	// A Conn that can keep a request waiting calls its Check before each attempt.
	Handle(ctx context.Context, req *Request, peer Peer) (json.RawMessage, error)
	// HasSession reports whether the source keeps state for this Conn.
	HasSession() bool
	// Close ends the session, waiting a moment at most.
	Close()
}

// Faults of a Conn that another stage acts on. Test for them with errors.Is.
var (
	// ErrSessionLost means that the source turned a request away without running
	// it, because it no longer knows the session or speaks the revision.
	ErrSessionLost = errors.New("session lost")
	// ErrUnavailable means that the source was not reached, or would not let us
	// in, so that nothing was learnt about what it speaks.
	ErrUnavailable = errors.New("source unavailable")
	// ErrNoStream means that the source offers nothing to listen to.
	ErrNoStream = errors.New("no stream")
)

// Mark returns err with its text unchanged, and matching fault as well.
func Mark(err, fault error) error { return &marked{err, fault} }

type marked struct{ err, fault error }

func (e *marked) Error() string   { return e.err.Error() }
func (e *marked) Unwrap() []error { return []error{e.err, e.fault} }

// Code returns the JSON-RPC code of err, or 0 if it is not a protocol error.
func Code(err error) int64 {
	if wire, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return wire.Code
	}
	return 0
}

// IsProtocolError reports whether err is an answer in the protocol's own terms,
// rather than a failure to get one.
func IsProtocolError(err error) bool { return errors.As(err, new(*jsonrpc.Error)) }

// A Cancellation is the cause of a context whose client cancelled the request.
type Cancellation struct{ Params Object }

func (*Cancellation) Error() string { return "the client cancelled the request" }
