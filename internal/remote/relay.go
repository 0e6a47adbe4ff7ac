package remote

import (
	"context"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// maxOwed bounds the goroutines and connections that a server can cause by asking.
const maxOwed = 1024

// relay passes on a notification or a request of the server's.
func (x *exchange) relay(m rpc.Object, peer rpc.Peer) {
	s, params := x.session, x.redactToken(m.Get("params"))
	if !m.Has("params") {
		params = nil // and not null, which clients refuse
	}
	id, method := m.Get("id"), m.Text("method")
	switch {
	case method == "":
		return
	case method == rpc.Cancelled:
		if cancel, ok := s.asked.LoadAndDelete(string(rpc.AsObject(params).Get("requestId"))); ok {
			cancel.(context.CancelFunc)()
		}
		return
	case !m.Has("id"):
		peer.Notify(method, params)
		return
	case s.owed.Add(1) > maxOwed: // even a refusal would take a connection
		s.owed.Add(-1)
		s.Log.Debug("dropped a request of the server's, which has too many open", "method", method)
		return
	}
	ctx, cancel := context.WithCancel(s.life)
	s.asked.Store(string(id), cancel)
	go func() {
		defer s.owed.Add(-1)
		defer cancel()
		result, err := peer.Call(ctx, method, params)
		if ctx.Err() != nil {
			return
		}
		s.asked.Delete(string(id)) // before the answer, after which the server may use the id again
		response := envelope.With("result", result)
		if wire, ok := errors.AsType[*jsonrpc.Error](err); ok {
			response = envelope.With("error", rpc.Marshal(wire))
		} else if err != nil {
			response = envelope.With("error", rpc.Marshal(rpc.Errorf(jsonrpc.CodeInternalError, "%v", err)))
		}
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		if _, err := s.newExchange(x.jar, rpc.Nobody).post(ctx, response.With("id", id)); err != nil {
			s.Log.Debug("the server did not get an answer", "method", method, "error", err)
		}
	}()
}
