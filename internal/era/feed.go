package era

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/recall"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

const (
	shortestPause = 250 * time.Millisecond
	longestPause  = 30 * time.Second
)

// A feed is the one stream of what the source sends unasked, kept open across
// failures and sessions. As a Peer it hands each message to those who want it.
type feed struct {
	bridge        *Bridge
	start         func()
	clientIsReady func()
	ready         chan struct{} // a legacy client has had its answer to initialize
	woken         chan struct{}

	mu            sync.Mutex
	legacyURIs    map[string]bool
	subscriptions map[*subscription]bool
	reopen        context.CancelFunc // ends the stream, so that it opens with a new filter
	settled       chan struct{}      // closed when the next stream has opened, or failed to
}

func (f *feed) init(b *Bridge) {
	f.bridge, f.ready, f.woken, f.settled = b, make(chan struct{}), make(chan struct{}, 1), make(chan struct{})
	f.legacyURIs, f.subscriptions = map[string]bool{}, map[*subscription]bool{}
	f.clientIsReady = sync.OnceFunc(func() { close(f.ready) })
	f.start = sync.OnceFunc(func() {
		if b.Client != nil {
			go f.run()
		}
	})
}

// wake cuts a pause short, because the link or the filter has changed.
func (f *feed) wake() {
	select {
	case f.woken <- struct{}{}:
	default:
	}
}

func (f *feed) run() {
	b := f.bridge
	for pause := shortestPause; ; {
		select { // this round takes account of whatever woke it
		case <-f.woken:
		default:
		}
		began := time.Now()
		err := f.stream()
		if time.Since(began) > longestPause/3 {
			pause = shortestPause
		}
		b.Log.Debug("not listening to the server", "error", err)
		var retry <-chan time.Time
		if !errors.Is(err, rpc.ErrNoStream) && !b.Hopeless(err) {
			retry = time.After(pause)
		}
		select {
		case <-retry:
			pause = min(2*pause, longestPause)
		case <-f.woken:
		case <-b.life.Done():
			return
		}
		if b.life.Err() != nil {
			return
		}
	}
}

// stream listens once, connecting first if need be, until the stream ends.
func (f *feed) stream() error {
	b := f.bridge
	ctx, cancel := context.WithCancel(b.life)
	defer cancel()
	f.mu.Lock()
	settled := f.settled
	f.reopen, f.settled = cancel, make(chan struct{})
	f.mu.Unlock()
	settle := sync.OnceFunc(func() { close(settled) })
	defer settle()

	r := &request{peer: rpc.Nobody}
	l, err := b.acquire(ctx, r)
	if err != nil {
		return err
	}
	defer l.settle()
	go func() {
		select {
		case <-l.dropped:
			cancel()
		case <-ctx.Done():
		}
	}()
	var params rpc.Object
	if l.Modern {
		wanted := filter{Tools: true, Prompts: true, Resources: true, URIs: f.uris()}.within(l.Capabilities())
		if wanted.isEmpty() {
			return rpc.ErrNoStream
		}
		params = params.With("_meta", b.modernMeta(r, nil).JSON()).With("notifications", rpc.Marshal(wanted))
	}
	_, err = l.conn.Handle(ctx, rpc.NewCall(rpc.Listen, params), opening{f, func() {
		l.settle()
		if settle(); l.listened.Swap(true) {
			b.Missed()
		}
	}})
	if rpc.IsProtocolError(err) && !errors.Is(err, rpc.ErrSessionLost) {
		return rpc.Mark(err, rpc.ErrNoStream)
	}
	// Some servers answer every GET with 404, so only a stream that once worked
	// says anything about the session, and even then a call has the last word.
	if errors.Is(err, rpc.ErrSessionLost) && l.listened.Load() {
		if !l.Modern {
			_, err = l.conn.Handle(ctx, rpc.NewCall(rpc.Ping, nil), rpc.Nobody)
		}
		if errors.Is(err, rpc.ErrSessionLost) {
			b.drop(l)
		}
	}
	return err
}

// An opening is the feed as one stream's peer.
type opening struct {
	*feed
	opened func()
}

func (o opening) Notify(method string, params json.RawMessage) {
	if method == rpc.Acknowledged {
		o.opened()
	} else {
		o.feed.Notify(method, params)
	}
}

// uris returns the resources that anyone has subscribed to.
func (f *feed) uris() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	uris := slices.Collect(maps.Keys(f.legacyURIs))
	for s := range f.subscriptions {
		uris = append(uris, s.URIs...)
	}
	slices.Sort(uris)
	return slices.Compact(uris)
}

func (f *feed) setLegacySubscription(ctx context.Context, l *link, uri string, on bool) {
	f.mu.Lock()
	if delete(f.legacyURIs, uri); on {
		f.legacyURIs[uri] = true
	}
	f.mu.Unlock()
	if l.Modern {
		f.refilter(ctx)
	}
}

// refilter opens the stream anew and waits for that, so that no change after the
// client's next request can be missed.
func (f *feed) refilter(ctx context.Context) {
	f.mu.Lock()
	settled := f.settled
	if f.reopen != nil {
		f.reopen()
	}
	f.mu.Unlock()
	f.wake()
	f.start()
	select {
	case <-settled:
	case <-ctx.Done():
	case <-time.After(recall.Silence):
	}
}

// legacyClient returns the client, unless it is modern: those take nothing unasked.
func (f *feed) legacyClient() rpc.Peer {
	b := f.bridge
	b.mu.Lock()
	legacy := b.hello != nil && b.Client != nil
	b.mu.Unlock()
	if !legacy {
		return rpc.Nobody
	}
	return b.Client
}

// await holds a call back until the source can send the client a request about it.
// Many legacy servers do that on the feed's stream, and drop it if there is none yet.
func (f *feed) await(ctx context.Context, l *link) {
	b := f.bridge
	if l.Modern || b.Client == nil || l.settled.Err() != nil {
		return
	}
	b.mu.Lock()
	offered := b.hello.Object("capabilities")
	b.mu.Unlock()
	if slices.ContainsFunc([]string{"elicitation", "sampling", "roots"}, offered.Has) {
		select {
		case <-l.settled.Done():
		case <-ctx.Done():
		}
	}
}

// Call passes on a request of a legacy source.
func (f *feed) Call(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	if method == rpc.Ping && !f.isReady() {
		return rpc.Empty, nil
	}
	select {
	case <-f.ready:
		return f.legacyClient().Call(ctx, method, params)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (f *feed) isReady() bool {
	select {
	case <-f.ready:
		return true
	default:
		return false
	}
}

// Notify passes on a notification of the source's.
func (f *feed) Notify(method string, params json.RawMessage) {
	if method == rpc.ToolsChanged {
		f.bridge.ToolsChanged()
	}
	f.deliver(method, withoutMeta(rpc.AsObject(params), rpc.MetaSubscription))
}

// Announce tells the client that its tools have changed.
func (b *Bridge) Announce() { b.feed.deliver(rpc.ToolsChanged, nil) }

func (f *feed) deliver(method string, params rpc.Object) {
	f.legacyClient().Notify(method, params.JSON())
	f.mu.Lock()
	subscriptions := slices.Collect(maps.Keys(f.subscriptions))
	f.mu.Unlock()
	for _, s := range subscriptions {
		if s.wants(method, params) {
			s.Notify(method, params.JSON())
		}
	}
}
