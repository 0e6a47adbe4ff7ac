package era

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/flight"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// A line is one conversation's way to the source. It has one link at a time, and
// makes another when that is lost.
type line struct {
	*Bridge
	conversation *rpc.Conversation
	life         context.Context
	handshakes   flight.Flight[*link]
	stream       stream

	mu   sync.Mutex
	link *link
	gap  bool // the source has been out of touch, and may have changed meanwhile
}

// A link is a connection whose handshake is done.
type link struct {
	Handshake
	conn    rpc.Conn
	helloID int // of the hello that a legacy session was opened with

	life  context.Context // conn is closed when this ends
	close context.CancelFunc

	// settled ends once the first stream has opened, failed to, or taken too long.
	settled context.Context
	settle  context.CancelFunc

	requests atomic.Int32 // of the client's, under way
	listened atomic.Bool  // a stream has been open on it
	logging  sync.Once    // a legacy source has been asked for its log
}

func (b *Bridge) lineOf(conversation *rpc.Conversation) *line {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n := b.lines[conversation]; n != nil {
		return n
	}
	n := &line{Bridge: b, conversation: conversation, life: b.life, stream: newStream()}
	n.handshakes.Unshared, b.lines[conversation] = n.shared(), n
	if conversation != nil {
		var end context.CancelFunc
		n.life, end = context.WithCancel(b.life)
		stop := context.AfterFunc(conversation.Life, end)
		context.AfterFunc(n.life, func() {
			stop()
			if l := n.current(); l != nil {
				n.drop(l)
			}
			b.mu.Lock()
			defer b.mu.Unlock()
			delete(b.lines, conversation)
		})
	}
	return n
}

// shared reports whether the line serves many callers, so that no state of one may
// be kept, here or in a session at the source.
func (n *line) shared() bool { return n.conversation == nil }

// fits reports whether l may be used. A legacy session speaks for the hello that opened
// it, but is not replaced while it has requests, which would end with it.
func (n *line) fits(l *link) bool {
	return l.Modern || l.helloID == n.conversation.Setup().HelloID || l.requests.Load() > 0
}

// current returns the link, or nil if there is none that fits.
func (n *line) current() *link {
	n.mu.Lock()
	l := n.link
	n.mu.Unlock()
	if l != nil && !n.fits(l) {
		n.drop(l)
		return nil
	}
	return l
}

// acquire returns the link, after a handshake if there is none.
func (n *line) acquire(ctx context.Context, r *request, patience time.Duration) (*link, error) {
	if l := n.current(); l != nil {
		return l, nil
	}
	// The handshake is finished even if the caller hangs up, as only then can its session be ended.
	return n.handshakes.Do(ctx, patience, func(ctx context.Context) (*link, error) {
		for {
			if l := n.current(); l != nil {
				return l, nil
			}
			l, err := n.connect(ctx, r)
			if err != nil {
				n.mu.Lock()
				n.gap = true
				n.mu.Unlock()
				return nil, err
			}
			n.cache.Set(l.encode())
			if n.shared() && l.conn.HasSession() {
				context.AfterFunc(r.life, l.close)
				return l, nil
			}
			n.adopt(l, r.peer)
		}
	})
}

// adopt makes l the line's link, unless another handshake was quicker or the line has ended.
func (n *line) adopt(l *link, peer rpc.Peer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.link != nil || n.life.Err() != nil {
		l.close()
		return
	}
	if n.gap { // before any call can use the link
		peer.Notify(rpc.ToolsOutdated, nil)
	}
	n.link, n.gap = l, false
	n.stream.wake()
}

// drop closes l, so that the next request makes another link.
func (n *line) drop(l *link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.link == l {
		n.link, n.gap = nil, true
	}
	l.close()
}

var errClosed = rpc.Mark(errors.New("the connection to the server is being closed"), rpc.ErrUnavailable)

// newLink opens a connection, which Bridge.Close waits for. Until it is adopted it
// outlasts the conversation: closed during its handshake, it could not end its session.
func (n *line) newLink() (*link, error) {
	n.Bridge.mu.Lock()
	defer n.Bridge.mu.Unlock()
	if n.life.Err() != nil {
		return nil, errClosed
	}
	l := &link{conn: n.source.Open()}
	l.life, l.close = context.WithCancel(n.Bridge.life)
	n.open.Add(1)
	context.AfterFunc(l.life, func() {
		defer n.open.Done()
		l.conn.Close()
	})
	return l, nil
}
