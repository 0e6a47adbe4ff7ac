package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// An exchange is one message to the server and its answer, with the HTTP requests
// that they take. It belongs to one goroutine.
type exchange struct {
	session *session
	state   // the session's, when the exchange began
	peer    rpc.Peer

	// Of the message.
	callID       json.RawMessage // nil unless it is a call
	header       http.Header     // sent beside the session's
	write        bool            // it must not be carried out twice
	precondition func() error    // checked just before it is sent, unless nil

	// Of what became of it.
	arrived     bool        // it may have reached the server
	token       string      // the bearer token that went out
	replyHeader http.Header // of the last failed reply
}

// newExchange takes the cookies of whoever asks, which may be nil.
func (s *session) newExchange(jar *network.Jar, peer rpc.Peer) *exchange {
	x := &exchange{session: s, state: s.current(), peer: peer}
	x.jar = cmp.Or(x.jar, jar, &s.cookies)
	return x
}

// call sends req under the given id, which is nil for a notification.
func (x *exchange) call(ctx context.Context, req *rpc.Request, id json.RawMessage) (json.RawMessage, error) {
	out := envelope.With("method", rpc.Quote(req.Method))
	if id != nil {
		out = out.With("id", id)
	}
	if req.Params != nil {
		out = out.With("params", req.Params.JSON())
	}
	if err := req.Check(); err != nil {
		return nil, err
	}
	x.callID, x.write, x.precondition = id, !isRead(req), req.Check
	if x.version == "" {
		x.header = modernHeaders(req)
	}
	send := x.post
	if x.stream != nil {
		send = x.postBesideStream
	}
	response, err := send(ctx, out)
	if err != nil || id == nil {
		return nil, err
	}
	return x.outcome(response)
}

// post sends out and, if that is a call over Streamable HTTP, returns its response.
func (x *exchange) post(ctx context.Context, out rpc.Object) (rpc.Object, error) {
	// A request has a context of its own, as ending it with the body unread would drop the socket.
	wire, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, hangUp)()
	if x.precondition != nil {
		wire = retry.WithPrecondition(wire, x.precondition)
	}
	resp, err := x.request(wire, http.MethodPost, out.JSON())
	if err != nil {
		hangUp()
		return nil, err
	}
	if x.callID == nil || x.stream != nil {
		release(resp.Body, false, hangUp)
		return nil, nil
	}
	x.sessionID = cmp.Or(x.sessionID, resp.Header.Get(sessionHeader))
	reply := newBodyReader(resp.Body)
	defer func() { release(resp.Body, reply.err != nil, hangUp) }()
	// Servers mislabel their replies, so the content counts before its type.
	switch isJSON := reply.startsWith("{", "["); {
	case !isJSON && (hasType(resp, eventStream) || reply.startsWith("data:", "event:", "id:", "retry:", ":")):
		return x.follow(ctx, reply)
	case !isJSON && !hasType(resp, "application/json"):
		return nil, x.statusError(resp)
	}
	data, err := reply.all()
	if err != nil {
		return nil, err
	}
	return x.await(decodeAll(data))
}

// release lets a connection go back to the pool if its body ends by itself, as it
// nearly always does, and hangs up otherwise.
func release(body io.ReadCloser, ended bool, hangUp func()) {
	if ended {
		body.Close()
		hangUp()
		return
	}
	go func() {
		defer hangUp()
		defer body.Close()
		defer time.AfterFunc(250*time.Millisecond, hangUp).Stop()
		_, _ = io.CopyN(io.Discard, body, 64<<10) // a failure costs only the connection
	}()
}
