// Package remote makes a remote MCP server an rpc.Conn, on go-sdk's transports.
// Each request gets a connection of its own, so one failure never harms another.
package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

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

	lastID atomic.Int64
	sse    atomic.Bool
}

// UsesSSE reports whether the server was found to speak the old HTTP+SSE transport.
func (s *Server) UsesSSE() bool { return s.sse.Load() }

// Open returns a new session. Nothing is sent yet.
func (s *Server) Open() rpc.Conn {
	life, end := context.WithCancel(s.Background)
	return &session{Server: s, life: life, end: end, asked: map[jsonrpc.ID]context.CancelFunc{}}
}

type session struct {
	*Server
	life context.Context
	end  context.CancelFunc

	mu       sync.Mutex
	id       string // Mcp-Session-Id
	version  string // set by initialize, so empty in the modern era
	stream   *sseStream
	closed   bool
	asked    map[jsonrpc.ID]context.CancelFunc // the server's requests that the client is answering
	owed     atomic.Int64                      // those, and the answers on their way
	farewell sync.WaitGroup                    // cancellations on their way
}

func (s *session) state() (id, version string, stream *sseStream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.id, s.version, s.stream
}

func (s *session) HasSession() bool {
	id, _, stream := s.state()
	return id != "" || stream != nil
}

// briefly is how long a courtesy to the server may hold up an exit.
const briefly = 800 * time.Millisecond

func (s *session) Close() {
	defer s.end()
	defer time.AfterFunc(briefly, s.end).Stop()
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.farewell.Wait()
	if id, _, _ := s.state(); id != "" {
		req, _ := http.NewRequestWithContext(s.life, http.MethodDelete, s.Endpoint.String(), nil) // the URL was parsed before
		if resp, err := s.newExchange(nil).RoundTrip(req); err == nil {
			resp.Body.Close()
		}
	}
}

const (
	retryBudget = 5 * time.Second // after a request first fails, for sending it again
	firstWait   = 150 * time.Millisecond
	maxAttempts = 4
)

func (s *session) Handle(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	if _, version, stream := s.state(); req.Method == rpc.Listen && stream != nil {
		return nil, stream.listen(ctx, peer)
	} else if req.Method == rpc.Listen && version != "" {
		return nil, s.listen(ctx, peer)
	}
	var firstFailure time.Time
	for attempt, backOff := 1, firstWait; ; attempt, backOff = attempt+1, 3*backOff {
		result, arrived, err := s.attempt(ctx, req, peer)
		if err == nil || rpc.IsProtocolError(err) || errors.Is(err, rpc.ErrSessionLost) {
			return result, err
		}
		wait, passing := backOff, errors.Is(err, errPassing)
		status, answered := errors.AsType[*StatusError](err)
		if answered {
			wait = retry.After(status.header, backOff)
		}
		if arrived && !isRead(req) {
			if answered && status.Code < 500 {
				return nil, err
			}
			return nil, fmt.Errorf("%w; %w", err, rest.ErrOutcomeUnknown)
		}
		now := time.Now()
		if attempt == 1 {
			firstFailure = now
		}
		if !passing || attempt == maxAttempts || now.Sub(firstFailure)+wait > retryBudget || retry.Sleep(ctx, wait) != nil {
			return nil, err
		}
		s.Log.Debug("trying again", "method", req.Method, "after", wait, "error", err)
	}
}

// isRead reports whether sending req twice is harmless.
func isRead(req *rpc.Request) bool {
	switch req.Method {
	case rpc.CallTool:
		return req.ReadOnly
	case rpc.Initialize, rpc.Initialized, rpc.Discover, rpc.Ping, rpc.ListTools, rpc.Listen, "prompts/list", "prompts/get",
		"resources/list", "resources/templates/list", "resources/read", "resources/subscribe", "resources/unsubscribe",
		"completion/complete", "logging/setLevel", "tasks/get", "tasks/list", "tasks/result":
		return true
	}
	return false
}

// attempt sends req once, and reports whether it may have reached the server.
func (s *session) attempt(ctx context.Context, req *rpc.Request, peer rpc.Peer) (result json.RawMessage, arrived bool, err error) {
	out := jsonrpc.Request{Method: req.Method, Extra: req.Header}
	if req.Params != nil {
		out.Params = req.Params.JSON()
	}
	if req.IsCall() {
		out.ID = rpc.IntID(s.lastID.Add(1)) // clients' ids may collide with each other's and ours
	}
	if req.Method == rpc.Initialize {
		result, err = s.initialize(ctx, &out, peer)
	} else {
		x := s.newExchange(&out)
		result, err = x.run(ctx, peer)
		arrived = x.connected() && !retry.IsUnsent(err)
	}
	if err != nil && ctx.Err() != nil {
		if arrived && req.IsCall() {
			s.cancel(ctx, out.ID)
		}
		err = context.Cause(ctx)
	}
	return result, arrived, err
}

// initialize finds the transport as the specification says: if the POST is turned
// away, a GET may open the stream of the old one.
func (s *session) initialize(ctx context.Context, req *jsonrpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	result, err := s.newExchange(req).run(ctx, peer)
	if suggestsSSE(err) && !s.HasSession() {
		stream, sseErr := s.openSSE(ctx, peer)
		if retry.IsUnsent(sseErr) {
			return nil, sseErr // the stream is there, behind a sign-in
		} else if sseErr != nil {
			return nil, err
		}
		s.mu.Lock()
		s.stream = stream
		s.mu.Unlock()
		result, err = s.newExchange(req).run(ctx, peer)
	}
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sse.Store(s.stream != nil)
	s.version = cmp.Or(rpc.AsObject(result).Text("protocolVersion"), rpc.Legacy)
	return result, nil
}

// cancel tells a legacy server to stop. A modern one sees the stream close.
func (s *session) cancel(ctx context.Context, id jsonrpc.ID) {
	var params rpc.Object
	if cancellation, ok := errors.AsType[*rpc.Cancellation](context.Cause(ctx)); ok {
		params = cancellation.Params
	}
	notice := &jsonrpc.Request{Method: rpc.Cancelled, Params: params.With("requestId", rpc.Marshal(id.Raw())).JSON()}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.version == "" || s.closed {
		return
	}
	s.farewell.Go(func() {
		ctx, cancel := context.WithTimeout(s.life, 10*time.Second)
		defer cancel()
		_, _ = s.newExchange(notice).run(ctx, rpc.Nobody) // no one is left to tell
	})
}

// maxOwed bounds the goroutines and connections that a server can cause by asking.
const maxOwed = 1024

// relay passes on a notification or a request of the server's.
func (x *exchange) relay(req *jsonrpc.Request, peer rpc.Peer) {
	s, params := x.session, x.redactToken(req.Params)
	if req.Method == rpc.Cancelled {
		var id any
		_ = json.Unmarshal(rpc.AsObject(params).Get("requestId"), &id) // an invalid one matches nothing
		key, _ := jsonrpc.MakeID(id)
		s.forget(key)
		return
	}
	if !req.IsCall() {
		peer.Notify(req.Method, params)
		return
	}
	if s.owed.Add(1) > maxOwed { // even a refusal would take a connection
		s.owed.Add(-1)
		s.Log.Debug("dropped a request of the server's, which has too many open", "method", req.Method)
		return
	}
	ctx, cancel := context.WithCancel(s.life)
	s.mu.Lock()
	s.asked[req.ID] = cancel
	s.mu.Unlock()
	go func() {
		defer s.owed.Add(-1)
		result, err := peer.Call(ctx, req.Method, params)
		if ctx.Err() != nil {
			return
		}
		s.forget(req.ID) // before the answer, after which the server may use the id again
		if err != nil && !rpc.IsProtocolError(err) {
			err = rpc.Errorf(jsonrpc.CodeInternalError, "%v", err)
		}
		ctx, cancel := context.WithTimeout(s.life, time.Minute)
		defer cancel()
		if _, err := s.newExchange(&jsonrpc.Response{ID: req.ID, Result: result, Error: err}).run(ctx, rpc.Nobody); err != nil {
			s.Log.Debug("the server did not get an answer", "method", req.Method, "error", err)
		}
	}()
}

func (s *session) forget(id jsonrpc.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.asked[id]; cancel != nil {
		cancel()
		delete(s.asked, id)
	}
}
