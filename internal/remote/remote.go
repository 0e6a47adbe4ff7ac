// Package remote makes a remote MCP server an rpc.Conn, over Streamable HTTP or the
// older HTTP+SSE. Each message is an HTTP request of its own, so one failure never
// harms another call.
package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// A Server is one remote endpoint.
type Server struct {
	Endpoint *url.URL
	// Transport adds the credentials. It marks its own errors with retry.Unsent.
	Transport http.RoundTripper
	// Secrets returns what must not be repeated from the server's answers.
	Secrets func() []string
	// Background is the context of requests that no one is waiting for.
	Background context.Context
	Log        *slog.Logger

	cookies    network.Jar // of requests whose context has no jar
	lastID     atomic.Int64
	redirected atomic.Pointer[url.URL] // where the last POST to Endpoint ended up
	sse        atomic.Bool
}

// UsesSSE reports whether the server was found to speak the old HTTP+SSE transport.
func (s *Server) UsesSSE() bool { return s.sse.Load() }

// Open returns a new session. Nothing is sent yet.
func (s *Server) Open() rpc.Conn {
	life, end := context.WithCancel(s.Background)
	return &session{Server: s, life: life, end: end}
}

type session struct {
	*Server
	life context.Context
	end  context.CancelFunc

	asked sync.Map     // the server's requests that the client is answering: id to context.CancelFunc
	owed  atomic.Int64 // those, and the answers on their way

	mu       sync.Mutex
	state    state
	closed   bool
	farewell sync.WaitGroup // cancellations on their way
}

// A state is what initialize has settled. In the modern era it stays empty.
type state struct {
	sessionID, version string
	stream             *sseStream   // nil on Streamable HTTP
	jar                *network.Jar // a session keeps the one that its handshake filled
}

func (s state) hasSession() bool { return s.sessionID != "" || s.stream != nil }

func (s *session) current() state {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

func (s *session) HasSession() bool { return s.current().hasSession() }

// closeLimit is how long telling the server may hold up an exit.
const closeLimit = 800 * time.Millisecond

func (s *session) Close() {
	defer s.end()
	defer time.AfterFunc(closeLimit, s.end).Stop()
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.farewell.Wait()
	s.newExchange(nil, rpc.Nobody).endSession(s.life)
}

// endSession tells the server to forget the session, if there is one.
func (x *exchange) endSession(ctx context.Context) {
	if x.sessionID == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, closeLimit)
	defer cancel()
	if resp, err := x.request(ctx, http.MethodDelete, nil); err == nil {
		resp.Body.Close()
	}
	x.sessionID = ""
}

var retries = retry.Policy{Attempts: 4, FirstWait: 250 * time.Millisecond, LongestWait: 5 * time.Second, Budget: 5 * time.Second}

func (s *session) Handle(ctx context.Context, req *rpc.Request, peer rpc.Peer) (result json.RawMessage, err error) {
	if state := s.current(); req.Method == rpc.Listen && state.stream != nil {
		return nil, state.stream.listen(ctx, peer)
	} else if req.Method == rpc.Listen && state.version != "" {
		return nil, s.newExchange(network.JarOf(ctx), peer).listen(ctx)
	}
	err = retries.Do(ctx, func() (err error) {
		x := s.newExchange(network.JarOf(ctx), peer)
		switch result, err = s.attempt(ctx, x, req); {
		case err == nil || rpc.IsProtocolError(err) || errors.Is(err, rpc.ErrSessionLost):
			return err
		case x.arrived && !isRead(req):
			return rest.WriteFailed(err)
		case errors.Is(err, errTransient):
			s.Log.Debug("an attempt failed", "method", req.Method, "error", err)
			return retry.Again(err, x.replyHeader)
		}
		return err
	})
	return result, err
}

// isRead reports whether sending req twice is harmless.
func isRead(req *rpc.Request) bool {
	switch req.Method {
	case rpc.CallTool:
		return req.ReadOnly
	case rpc.Initialize, rpc.Initialized, rpc.Cancelled, rpc.Discover, rpc.Ping, rpc.ListTools, rpc.Listen, "prompts/list", "prompts/get",
		"resources/list", "resources/templates/list", "resources/read", "resources/subscribe", "resources/unsubscribe",
		"completion/complete", "logging/setLevel", "tasks/get", "tasks/list", "tasks/result":
		return true
	}
	return false
}

// attempt sends req once.
func (s *session) attempt(ctx context.Context, x *exchange, req *rpc.Request) (result json.RawMessage, err error) {
	var id json.RawMessage
	if req.IsCall() {
		id = strconv.AppendInt(nil, s.lastID.Add(1), 10) // clients' ids may collide with each other's and ours
	}
	if req.Method == rpc.Initialize {
		result, err = s.initialize(ctx, x, req, id)
	} else {
		result, err = x.call(ctx, req, id)
	}
	if err != nil && ctx.Err() != nil {
		if x.arrived && id != nil {
			x.cancel(ctx, id)
		}
		err = context.Cause(ctx)
	}
	return result, err
}

// initialize finds the transport as the specification says: if the POST is turned
// away, a GET may open the stream of the old one.
func (s *session) initialize(ctx context.Context, x *exchange, req *rpc.Request, id json.RawMessage) (json.RawMessage, error) {
	x.endSession(ctx) // of an attempt that was cut off: initialize must carry none
	result, err := x.call(ctx, req, id)
	if suggestsSSE(err) && !x.hasSession() {
		var sseErr error
		if x.stream, sseErr = s.newExchange(x.jar, x.peer).openSSE(ctx); sseErr == nil {
			result, err = x.call(ctx, req, id)
		} else if retry.IsUnsent(sseErr) || errors.Is(sseErr, errForeignOrigin) {
			err = sseErr // the stream is there, but behind a sign-in or unsafe
		}
	}
	if err == nil {
		s.sse.Store(x.stream != nil)
		x.version = cmp.Or(rpc.AsObject(result).Text("protocolVersion"), rpc.Legacy)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = x.state // even after a failure, so that Close ends a session that the server has opened
	if !x.hasSession() {
		s.state.jar = nil // later requests may be other callers'
	}
	return result, err
}

// cancel tells a legacy server to stop. A modern one sees the stream close.
func (x *exchange) cancel(ctx context.Context, id json.RawMessage) {
	s := x.session
	var params rpc.Object
	if cancellation, ok := errors.AsType[*rpc.Cancellation](context.Cause(ctx)); ok {
		params = cancellation.Params
	}
	notice := &rpc.Request{Method: rpc.Cancelled, Params: params.With("requestId", id)}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state.version == "" || s.closed {
		return
	}
	s.farewell.Go(func() {
		ctx, cancel := context.WithTimeout(s.life, 10*time.Second)
		defer cancel()
		_, _ = s.newExchange(x.jar, rpc.Nobody).call(ctx, notice, nil) // no one is left to tell
	})
}
