package era

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/flight"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// The back-off between two tries to open the stream.
const (
	shortestPause = 250 * time.Millisecond
	longestPause  = 30 * time.Second
)

// A stream is the state of a line's one stream of what the source sends unasked.
type stream struct {
	woken chan struct{}

	mu        sync.Mutex
	resources []string           // the subscriptions that it was opened with
	end       context.CancelFunc // nil before the first
	next      chan struct{}      // closed when the next stream has opened, or failed to
}

func newStream() stream { return stream{woken: make(chan struct{}, 1), next: make(chan struct{})} }

// wake cuts a pause short, because the link or the subscriptions have changed.
func (s *stream) wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

// watch serves rpc.Watch: it keeps the stream open until ctx ends.
func (n *line) watch(ctx context.Context, r *request) error {
	// It begins with a pause, to leave the first handshake to the client's own request,
	// which unlike this one may ask the user to sign in.
	pause, retry := shortestPause, time.After(shortestPause)
	for {
		select {
		case <-retry:
		case <-n.stream.woken:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		began := time.Now()
		err := n.listen(ctx, r)
		n.log.Debug("not listening to the server", "error", err)
		if time.Since(began) > longestPause/3 {
			pause = shortestPause
		}
		if retry = nil; !errors.Is(err, rpc.ErrNoStream) && !errors.As(err, new(*oauth.LoginError)) {
			retry, pause = time.After(pause), min(2*pause, longestPause)
		}
	}
}

// listen opens the stream, connecting first if need be, and relays it until it ends.
func (n *line) listen(ctx context.Context, r *request) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &n.stream
	s.mu.Lock()
	resources, opened := n.conversation.Setup().Resources, s.next
	s.resources, s.end, s.next = resources, cancel, make(chan struct{})
	s.mu.Unlock()
	settle := sync.OnceFunc(func() { close(opened) })
	defer settle()

	l, err := n.acquire(ctx, r, 0)
	if err != nil {
		return err
	}
	// If the handshake was our own, its wake-up would skip the next pause, and a server
	// that ends each stream at once would get one session after another.
	select {
	case <-s.woken:
		if ctx.Err() != nil || l.life.Err() != nil { // it was meant for the next stream
			s.wake()
		}
	default:
	}
	defer l.settle()
	defer context.AfterFunc(l.life, cancel)()
	var params rpc.Object
	if l.Modern {
		wanted := rpc.Filter{Tools: true, Prompts: true, Resources: true, URIs: resources}.Within(l.Capabilities())
		if wanted.IsEmpty() {
			return rpc.ErrNoStream
		}
		params = params.With("_meta", n.modernMeta(nil).JSON()).With("notifications", rpc.Marshal(wanted))
	}
	_, err = l.conn.Handle(ctx, rpc.NewCall(rpc.Listen, params), streamPeer{r.peer, func() {
		if l.listened.Swap(true) { // a change may have been missed between two streams
			r.peer.Notify(rpc.ToolsOutdated, nil)
		}
		l.settle()
		settle()
	}})
	if l.Modern && rpc.Code(err) == rpc.CodeUnsupportedVersion {
		err = rpc.Mark(err, rpc.ErrSessionLost)
	}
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
			n.drop(l)
		}
	}
	return err
}

// A streamPeer takes the acknowledgement that a stream begins with, and passes on the rest.
type streamPeer struct {
	rpc.Peer
	opened func()
}

func (p streamPeer) Notify(method string, params json.RawMessage) {
	if method == rpc.Acknowledged {
		p.opened()
	} else {
		p.Peer.Notify(method, rpc.WithoutMeta(rpc.AsObject(params), rpc.MetaSubscription).JSON())
	}
}

// reopenStream opens a modern source's stream anew if the subscriptions have changed.
// It waits for that, so that no update after the client's next request can be missed.
func (n *line) reopenStream(ctx context.Context) {
	s := &n.stream
	s.mu.Lock()
	opened, upToDate := s.next, slices.Equal(s.resources, n.conversation.Setup().Resources)
	if !upToDate && s.end != nil {
		s.end()
	}
	s.mu.Unlock()
	if upToDate {
		return
	}
	s.wake()
	select {
	case <-opened:
	case <-ctx.Done():
	case <-time.After(flight.Silence):
	}
}

// awaitStream holds a call back until a legacy source can send the client a request
// about it. Many servers do that on the stream, and drop it if there is none yet.
func (n *line) awaitStream(ctx context.Context, l *link) {
	if !l.Modern && l.settled.Err() == nil && rpc.TakesInputRequests(n.conversation.Setup().Hello.Object("capabilities")) {
		select {
		case <-l.settled.Done():
		case <-ctx.Done():
		}
	}
}
