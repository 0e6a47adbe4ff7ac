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
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/recall"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// Options connect a Bridge to the rest of the chain.
type Options struct {
	Open    func() (rpc.Conn, error)
	Memory  *recall.Memory
	Log     *slog.Logger
	Version string // this program's

	// Client gets what the source sends unasked. If it is nil, nothing is listened for.
	Client rpc.Peer
	// Shared means that requests come from many callers, so that no state of one
	// may be kept, here or in a session at the source.
	Shared bool
	// Background is the context of requests that no one is waiting for.
	Background context.Context
	// Hopeless reports an error that trying again cannot mend.
	Hopeless func(error) bool

	// ToolsChanged is called when the source says so, before the client hears it.
	ToolsChanged func()
	// Missed is called when the source is back, and may have changed meanwhile.
	Missed func()
}

// A Bridge joins a client to a source.
type Bridge struct {
	Options
	life    context.Context
	end     context.CancelFunc
	flight  recall.Flight[*link]
	closing sync.WaitGroup
	feed    feed

	mu    sync.Mutex
	link  *link
	epoch int        // a handshake that began before Reset is not kept
	gap   bool       // the source has been out of touch
	hello rpc.Object // a legacy client's initialize parameters
	level string     // the log level that a legacy client set
}

// New returns a bridge that has not contacted its source yet.
func New(o Options) *Bridge {
	b := &Bridge{Options: o}
	b.life, b.end = context.WithCancel(o.Background)
	b.feed.init(b)
	return b
}

// Reset drops the session, so that the next request opens another.
func (b *Bridge) Reset() {
	b.mu.Lock()
	l := b.link
	b.epoch++
	b.flight.Forget()
	b.mu.Unlock()
	b.drop(l)
	b.feed.wake()
}

// Close ends the session.
func (b *Bridge) Close() {
	b.Reset()
	b.mu.Lock()
	b.end()
	b.mu.Unlock()
	b.closing.Wait()
}

// Handle is the bridge as an rpc.Handler.
func (b *Bridge) Handle(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	if req.Method != rpc.Initialize {
		b.feed.clientIsReady()
	}
	if !req.IsCall() {
		return nil, b.notify(ctx, req)
	}
	params := req.Params
	meta, modern := rpc.ModernMeta(params)
	r := &request{Request: req, params: params, meta: meta, modern: modern && req.Method != rpc.Initialize, peer: peer}
	if r.modern {
		if err := rpc.CheckMeta(meta); err != nil {
			return nil, err
		}
	}
	switch {
	case req.Method == rpc.Initialize:
		return b.initialize(ctx, r)
	case req.Method == rpc.Discover:
		return b.discover(ctx, r)
	case req.Method == rpc.Listen:
		return b.listen(ctx, r)
	case req.Method == rpc.Ping:
		return b.ping(ctx, r), nil
	case !r.modern && slices.Contains([]string{setLevel, subscribe, unsubscribe}, req.Method):
		return b.keepState(ctx, r)
	}
	return b.forward(ctx, r)
}

// A request is a client's, taken apart once.
type request struct {
	*rpc.Request
	params, meta rpc.Object
	modern       bool
	peer         rpc.Peer
}

func (b *Bridge) forward(ctx context.Context, r *request) (json.RawMessage, error) {
	return b.withLink(ctx, r, func(l *link) (json.RawMessage, error) {
		if r.Method == rpc.CallTool {
			b.feed.await(ctx, l)
		}
		switch {
		case l.Modern == r.modern:
			return l.conn.Handle(ctx, r.Request, r.peer)
		case l.Modern:
			return b.askModern(ctx, l, r)
		}
		return b.askLegacy(ctx, l, r)
	})
}

// withLink runs send on a live link, and once more on a new one if the source
// had forgotten the first. A tool call goes back to the guard instead, since the
// tools may have changed with the session.
func (b *Bridge) withLink(ctx context.Context, r *request, send func(*link) (json.RawMessage, error)) (json.RawMessage, error) {
	for again := r.Method != rpc.CallTool; ; again = false {
		l, err := b.acquire(ctx, r)
		if err != nil {
			return nil, err
		}
		if r.modern { // such a client need not begin with a handshake
			b.feed.start()
		}
		result, err := send(l)
		l.release()
		// A legacy server may use the code for a fault of its own, after it ran the request.
		if !errors.Is(err, rpc.ErrSessionLost) && (!l.Modern || rpc.Code(err) != rpc.CodeUnsupportedVersion) {
			return result, err
		}
		b.Log.Debug("the session is lost", "error", err)
		if b.drop(l); !again {
			return nil, rpc.Mark(err, rpc.ErrSessionLost)
		}
	}
}

// notify passes a client's notification to a legacy session, if there is one. The
// modern era has none, and those about the handshake and cancelling are ours to send.
func (b *Bridge) notify(ctx context.Context, req *rpc.Request) error {
	l := b.current()
	if l == nil || l.Modern || b.Shared || req.Method == rpc.Initialized || req.Method == rpc.Cancelled {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, recall.Silence)
	defer cancel()
	_, err := l.conn.Handle(ctx, req, rpc.Nobody)
	return err
}

// ping keeps a legacy session alive, but always succeeds: a client that pings
// would end the proxy, which is well, for the sake of a server that is not.
func (b *Bridge) ping(ctx context.Context, r *request) json.RawMessage {
	if r.modern {
		return rpc.Object{}.With("resultType", rpc.Complete).JSON()
	}
	if l := b.current(); l != nil && !l.Modern {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if result, err := l.conn.Handle(ctx, r.Request, r.peer); err == nil {
			return result
		}
	}
	return rpc.Empty
}

const (
	setLevel    = "logging/setLevel"
	subscribe   = "resources/subscribe"
	unsubscribe = "resources/unsubscribe"
)

// keepState serves the legacy requests whose effect must outlive a session, and
// which a modern source takes in other ways.
func (b *Bridge) keepState(ctx context.Context, r *request) (json.RawMessage, error) {
	return b.withLink(ctx, r, func(l *link) (result json.RawMessage, err error) {
		if result = rpc.Empty; !l.Modern {
			result, err = l.conn.Handle(ctx, r.Request, r.peer)
		}
		switch {
		case err != nil || b.Shared:
		case r.Method == setLevel && l.Modern && !slices.Contains(levels, r.params.Text("level")): // it would spoil every later request
			return nil, rpc.Errorf(jsonrpc.CodeInvalidParams, "the level must be one of %s", strings.Join(levels, ", "))
		case r.Method == setLevel:
			b.mu.Lock()
			b.level = r.params.Text("level")
			b.mu.Unlock()
		case l.Modern && !l.Capabilities().Object("resources").IsTrue("subscribe"):
			return nil, rpc.Errorf(jsonrpc.CodeMethodNotFound, "the server offers no subscriptions to resources")
		default:
			b.feed.setLegacySubscription(ctx, l, r.params.Text("uri"), r.Method == subscribe)
		}
		return result, err
	})
}
