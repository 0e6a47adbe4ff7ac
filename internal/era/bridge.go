// Package era lets a client of either protocol era talk to a source of either.
// It owns the handshake and the session, renews them out of the client's sight,
// and translates where the two sides differ.
//
// "Legacy" is every revision that opens with initialize; "modern" is 2026-07-28,
// in which each request carries what the handshake used to say.
package era

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/flight"
	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/servercache"
)

// A Source opens connections to one server, remote or ours.
type Source interface {
	Open() rpc.Conn
}

// A Bridge joins clients to one source.
type Bridge struct {
	source  Source
	cache   servercache.Entry // the last Handshake
	version string            // this program's
	log     *slog.Logger

	life context.Context
	end  context.CancelFunc

	mu    sync.Mutex
	lines map[*rpc.Conversation]*line // under nil, the one that all HTTP callers share
	open  sync.WaitGroup              // connections that are not closed yet
}

// New returns a bridge that has not contacted its source yet.
func New(source Source, cache servercache.Entry, version string, log *slog.Logger) *Bridge {
	b := &Bridge{source: source, cache: cache, version: version, log: log, lines: map[*rpc.Conversation]*line{}}
	b.life, b.end = context.WithCancel(context.Background())
	return b
}

// Close ends the sessions.
func (b *Bridge) Close() {
	b.mu.Lock()
	b.end()
	b.mu.Unlock()
	b.open.Wait()
}

// A request is a client's, with its era made out and the peer that waits for it.
type request struct {
	*rpc.Request
	meta   rpc.Object // in a modern request
	modern bool
	peer   rpc.Peer
	// life is set for an HTTP caller, whose session ends with it. Unlike the request's
	// context it lasts until the source has been told of a cancellation.
	life context.Context
}

// Handle is the bridge as an rpc.Handler.
func (b *Bridge) Handle(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	n := b.lineOf(req.Conversation)
	if !req.IsCall() {
		return nil, n.notify(ctx, req)
	}
	r := &request{Request: req, peer: peer}
	if n.shared() {
		var end context.CancelFunc
		r.life, end = context.WithCancel(context.Background())
		defer end()
	}
	if req.Method != rpc.Initialize {
		r.meta, r.modern = rpc.ModernMeta(req.Params)
	}
	switch {
	case req.Method == rpc.Initialize:
		return n.initialize(ctx, r)
	case req.Method == rpc.Discover:
		return n.discover(ctx, r)
	case req.Method == rpc.Watch:
		return nil, n.watch(ctx, r)
	case req.Method == rpc.Ping:
		return n.ping(ctx, r), nil
	case !r.modern && slices.Contains([]string{rpc.SetLevel, rpc.Subscribe, rpc.Unsubscribe}, req.Method):
		return n.send(ctx, r, n.changeSetup)
	}
	return n.send(ctx, r, n.forward)
}

// send runs exchange on a live link, and once more on a new one if the source had
// forgotten the first. A request is repeated only on proof that it did not run.
func (n *line) send(ctx context.Context, r *request, exchange func(context.Context, *link, *request) (json.RawMessage, error)) (json.RawMessage, error) {
	for again := true; ; again = false {
		l, err := n.acquire(ctx, r, 0)
		if err != nil {
			return nil, err
		}
		l.requests.Add(1)
		result, err := exchange(ctx, l, r)
		l.requests.Add(-1)
		// A legacy server may use the modern codes for faults of its own, after it ran the request.
		switch code := rpc.Code(err); {
		case errors.Is(err, errRan):
			return nil, err
		case l.Modern && code == rpc.CodeHeaderMismatch && r.Method == rpc.CallTool: // the headers came from an outdated schema
			r.peer.Notify(rpc.ToolsOutdated, nil)
			return nil, rpc.Mark(err, rpc.ErrStale)
		case l.Modern && code == rpc.CodeUnsupportedVersion:
			err = rpc.Mark(err, rpc.ErrSessionLost)
		case errors.Is(err, rpc.ErrSessionLost):
		case rest.Status(err) == http.StatusBadRequest:
			// The server may have been replaced. A write proves nothing, but listing the tools will.
			r.peer.Notify(rpc.ToolsOutdated, nil)
			fallthrough
		default:
			return result, err
		}
		n.log.Debug("the session is lost", "error", err)
		n.drop(l)
		r.peer.Notify(rpc.ToolsOutdated, nil)
		if r.Check() != nil {
			return nil, rpc.Mark(err, rpc.ErrStale)
		} else if !again {
			return nil, err
		}
	}
}

func (n *line) forward(ctx context.Context, l *link, r *request) (json.RawMessage, error) {
	if r.Method == rpc.CallTool {
		n.awaitStream(ctx, l)
	}
	ask := n.askLegacy
	if l.Modern {
		ask = n.askModern
	}
	result, err := ask(ctx, l, r)
	if r.Method == rpc.ListTools && !r.Params.Has("cursor") && rpc.Code(err) == jsonrpc.CodeMethodNotFound {
		return json.RawMessage(`{"tools":[]}`), nil // a server of prompts or resources alone
	}
	return result, err
}

// notify passes a client's notification to a legacy session, if there is one. The
// modern era has none, and those about the handshake and cancelling are ours to send.
func (n *line) notify(ctx context.Context, req *rpc.Request) error {
	l := n.current()
	if l == nil || l.Modern || n.shared() || req.Method == rpc.Initialized || req.Method == rpc.Cancelled {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, flight.Silence)
	defer cancel()
	_, err := l.conn.Handle(ctx, req, rpc.Nobody)
	return err
}

// ping keeps a legacy session alive, but always succeeds: a client that pings
// would end the proxy, which is well, for the sake of a server that is not.
func (n *line) ping(ctx context.Context, r *request) json.RawMessage {
	if l := n.current(); l != nil && !l.Modern && !r.modern {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if result, err := l.conn.Handle(ctx, r.Request, r.peer); err == nil {
			return result
		}
	}
	return Pong(r.Request)
}

// Pong returns the answer to a ping, in the request's era.
func Pong(ping *rpc.Request) json.RawMessage {
	if _, modern := rpc.ModernMeta(ping.Params); modern {
		return rpc.Object{}.With("resultType", rpc.Complete).JSON()
	}
	return rpc.Empty
}

// changeSetup serves the legacy requests that set a log level or a subscription. A
// modern source learns of those from the conversation's setup instead: of the level
// with each request, and of the subscriptions when its stream is opened.
func (n *line) changeSetup(ctx context.Context, l *link, r *request) (json.RawMessage, error) {
	switch {
	case !l.Modern:
		return l.conn.Handle(ctx, r.Request, r.peer)
	case n.shared():
	case r.Method == rpc.SetLevel:
		if !slices.Contains(logLevels, r.Params.Text("level")) { // it would spoil every later request
			return nil, rpc.Errorf(jsonrpc.CodeInvalidParams, "the level must be one of %s", strings.Join(logLevels, ", "))
		}
	case !l.Capabilities().Object("resources").IsTrue("subscribe"):
		return nil, rpc.Errorf(jsonrpc.CodeMethodNotFound, "the server offers no subscriptions to resources")
	default:
		n.reopenStream(ctx)
	}
	return rpc.Empty, nil
}
