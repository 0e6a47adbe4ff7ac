package era

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/recall"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// A link is a connection whose handshake is done.
type link struct {
	recall.Handshake
	conn rpc.Conn
	// release is called after each use. It closes a link that served one caller.
	release func()

	// settled is done once the feed's first stream has opened, failed to, or taken too long.
	settled context.Context
	settle  context.CancelFunc

	dropped  chan struct{}
	listened atomic.Bool // the feed has had a stream on it
	logging  sync.Once   // a legacy source has been asked for its log

	mu         sync.Mutex // held while a legacy source is told of subscriptions, so that it hears them in order
	subscribed []string
}

func (b *Bridge) current() *link {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.link
}

// acquire returns the link, after a handshake if there is none.
func (b *Bridge) acquire(ctx context.Context, r *request) (*link, error) {
	if l := b.current(); l != nil {
		return l, nil
	}
	if b.Shared {
		ctx, cancel := context.WithTimeoutCause(ctx, b.Memory.Limit(), recall.Silent(b.Memory.Limit()))
		defer cancel()
		return b.establish(ctx, r)
	}
	return b.flight.Do(ctx, b.Memory.Limit(), func(ctx context.Context) (*link, error) { return b.establish(ctx, r) })
}

func (b *Bridge) establish(ctx context.Context, r *request) (*link, error) {
	b.mu.Lock()
	epoch, existing := b.epoch, b.link
	b.mu.Unlock()
	if existing != nil {
		return existing, nil
	}
	l, err := b.connect(ctx, r)
	if err != nil {
		b.mu.Lock()
		b.gap = true
		b.mu.Unlock()
		return nil, err
	}
	b.Memory.SetHandshake(l.Handshake)
	if b.Shared && l.conn.HasSession() {
		l.release = func() { b.retire(l) }
		return l, nil
	}

	b.mu.Lock()
	keep, gap := b.link == nil && epoch == b.epoch && b.life.Err() == nil, b.gap
	if keep {
		b.link, b.gap = l, false
	}
	b.mu.Unlock()
	if !keep {
		b.retire(l)
		if err := b.life.Err(); err != nil {
			return nil, err
		}
		return b.establish(ctx, r)
	}
	b.feed.wake()
	if gap {
		b.Missed()
	}
	return l, nil
}

// drop forgets l, unless it has been replaced already.
func (b *Bridge) drop(l *link) {
	b.mu.Lock()
	isCurrent := l != nil && b.link == l
	if isCurrent {
		b.link, b.gap = nil, true
	}
	b.mu.Unlock()
	if isCurrent {
		close(l.dropped)
		b.retire(l)
	}
}

// retire closes l without making anyone but Close wait.
func (b *Bridge) retire(l *link) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.life.Err() != nil {
		go l.conn.Close()
	} else {
		b.closing.Go(l.conn.Close)
	}
}

// connect tries the era that worked last time, or else the modern one, and then
// the other.
func (b *Bridge) connect(ctx context.Context, r *request) (*link, error) {
	known := b.Memory.Handshake()
	modern := known.Modern || known.Result == nil
	l, err := b.shake(ctx, r, modern)
	if err == nil || ctx.Err() != nil || errors.Is(err, rpc.ErrUnavailable) {
		return l, err
	}
	b.Log.Debug("trying the other era", "modern", !modern, "error", err)
	l, otherErr := b.shake(ctx, r, !modern)
	if modern && demandsModern(otherErr) { // so the probe failed for a reason of its own, which may have passed
		return b.shake(ctx, r, true)
	}
	if otherErr != nil && !modern && !errors.Is(otherErr, rpc.ErrUnavailable) {
		return nil, err // a failed probe explains nothing
	}
	return l, otherErr
}

func (b *Bridge) shake(ctx context.Context, r *request, modern bool) (*link, error) {
	conn, err := b.Open()
	if err != nil {
		return nil, rpc.Mark(err, rpc.ErrUnavailable)
	}
	l := &link{conn: conn, release: func() {}, dropped: make(chan struct{})}
	if l.Modern = modern; modern {
		l.Result, err = b.probe(ctx, conn, r)
	} else {
		l.Result, err = b.greet(ctx, l, r)
	}
	if err != nil {
		b.retire(l)
		return nil, err
	}
	l.settled, l.settle = context.WithTimeout(context.Background(), recall.Silence)
	return l, nil
}

// probeLimit gives up on a legacy server that ignores a method it does not know.
const probeLimit = 15 * time.Second

func (b *Bridge) probe(ctx context.Context, conn rpc.Conn, r *request) (json.RawMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	req := rpc.NewCall(rpc.Discover, rpc.Object{}.With("_meta", b.modernMeta(r, nil).JSON()))
	result, err := conn.Handle(ctx, req, rpc.Nobody)
	if demandsModern(err) {
		result, err = conn.Handle(ctx, req, rpc.Nobody)
	}
	if err == nil && !listsModern(result, "supportedVersions") {
		return nil, errors.New("the server does not speak revision " + rpc.Modern)
	}
	return result, err
}

// demandsModern reports whether err turns a revision down, and offers the modern one.
func demandsModern(err error) bool {
	wire, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && wire.Code == rpc.CodeUnsupportedVersion && listsModern(wire.Data, "supported")
}

func listsModern(raw json.RawMessage, key string) bool {
	return slices.ContainsFunc(rpc.AsObject(raw).List(key), func(version json.RawMessage) bool {
		text, _ := rpc.Unquote(version)
		return text == rpc.Modern
	})
}

// greet opens a legacy session, and restores what the client had set in the last.
func (b *Bridge) greet(ctx context.Context, l *link, r *request) (json.RawMessage, error) {
	conn, unasked := l.conn, rpc.Peer(&b.feed)
	if b.Shared {
		unasked = b.legacyPeer(r)
	}
	result, err := conn.Handle(ctx, rpc.NewCall(rpc.Initialize, b.legacyHello(ctx, r)), unasked)
	if err != nil {
		return nil, err
	}
	if !rpc.AsObject(result).Has("protocolVersion") {
		return nil, errors.New("the server's answer to initialize names no protocol version")
	}
	if _, err := conn.Handle(ctx, &rpc.Request{Method: rpc.Initialized}, unasked); errors.Is(err, rpc.ErrUnavailable) {
		return nil, err // some servers work well, but refuse notifications
	}
	b.mu.Lock()
	level := b.level
	b.mu.Unlock()
	if level != "" {
		tell(ctx, conn, setLevel, "level", level)
	}
	b.feed.align(ctx, l)
	return result, nil
}

// tell makes a request whose failure costs only notifications, and reports whether it worked.
func tell(ctx context.Context, conn rpc.Conn, method, key, value string) bool {
	_, err := conn.Handle(ctx, rpc.NewCall(method, rpc.Object{}.With(key, rpc.Quote(value))), rpc.Nobody)
	return err == nil
}

// legacyHello returns the parameters of initialize. Only a legacy client with the
// process to itself can answer a server's requests, so only its capabilities count.
func (b *Bridge) legacyHello(ctx context.Context, r *request) rpc.Object {
	b.mu.Lock()
	hello := b.hello
	b.mu.Unlock()
	if hello != nil {
		return hello
	}
	version := r.params.Text("protocolVersion")
	if caller := rpc.CallerOf(ctx); caller != nil {
		version = cmp.Or(version, caller.Header.Get(rpc.VersionHeader))
	}
	return rpc.Object{}.With("protocolVersion", rpc.Quote(agree(version, rpc.Legacy))).With("capabilities", rpc.Empty).With("clientInfo", b.clientInfo(r))
}

// agree returns the version that a client asked for if we speak it, or newest if
// that is older.
func agree(asked, newest string) string {
	if rpc.IsLegacy(asked) {
		return min(asked, newest)
	}
	return newest
}

func (b *Bridge) clientInfo(r *request) json.RawMessage {
	if r.meta.Has(rpc.MetaClientInfo) && !b.Shared {
		return r.meta.Get(rpc.MetaClientInfo)
	}
	return b.ownInfo()
}

func (b *Bridge) ownInfo() json.RawMessage {
	return rpc.Object{}.With("name", rpc.Quote("kontexted-mcp")).With("version", rpc.Quote(b.Version)).JSON()
}
