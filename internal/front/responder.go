package front

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// keepAliveInterval is shorter than the idle limit of common load balancers.
const keepAliveInterval = 20 * time.Second

// What an event stream has around a message, or a comment.
const eventStart, commentStart, eventEnd = "event: message\ndata: ", ":", "\n\n"

// A responder writes one HTTP response: JSON, or an event stream once something
// has to go out ahead of the answer. It is the caller's rpc.Peer.
type responder struct {
	w         http.ResponseWriter
	control   *http.ResponseController
	mayStream bool

	mu              sync.Mutex
	streaming, done bool
	status, bytes   int
}

// Notify streams a notification, unless the answer has gone already.
func (r *responder) Notify(method string, params json.RawMessage) {
	r.stream(eventStart, outgoing(nil, method, params))
}

// Call refuses: the caller's answer could arrive at another copy of this program.
func (r *responder) Call(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	return rpc.Nobody.Call(ctx, method, params)
}

// keepAlive sends comments during a long wait, until the returned function is called.
func (r *responder) keepAlive() (stop func() bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var timer *time.Timer
	timer = time.AfterFunc(keepAliveInterval, func() {
		if r.stream(commentStart, nil) {
			timer.Reset(keepAliveInterval)
		}
	})
	return timer.Stop
}

func (r *responder) stream(start string, f frame) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.done || !r.mayStream {
		return false
	}
	if !r.streaming {
		r.streaming = true
		r.w.Header().Set("X-Accel-Buffering", "no")
		r.begin(http.StatusOK, "text/event-stream")
	}
	r.write(start, f, eventEnd)
	_ = r.control.Flush() // a caller that has gone cancels the request's context
	return true
}

// send ends the response with f, which may be nil.
func (r *responder) send(status int, f frame) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.done = true
	if r.streaming {
		r.write(eventStart, f, eventEnd)
		return
	}
	r.begin(status, "application/json")
	r.write("", f, "")
}

func (r *responder) refuse(status int, why string) {
	r.send(status, reply(message{id: null}, nil, rpc.Errorf(jsonrpc.CodeInvalidRequest, "%s", why)))
}

func (r *responder) begin(status int, contentType string) {
	if r.status = status; status != http.StatusAccepted {
		r.w.Header().Set("Content-Type", contentType)
	}
	r.w.Header().Set("Cache-Control", "no-store")
	r.w.WriteHeader(status)
}

func (r *responder) write(start string, f frame, end string) {
	_ = r.control.SetWriteDeadline(time.Now().Add(writeTimeout)) // the server's own writer supports it
	_, _ = io.WriteString(r.w, start)                            // as for Flush
	r.bytes += len(start) + f.writeLine(r.w) + len(end)
	_, _ = io.WriteString(r.w, end)
}
