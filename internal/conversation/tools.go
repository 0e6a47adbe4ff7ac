package conversation

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"sync"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// The back-off after a list of our own has failed.
const (
	shortestPause = 250 * time.Millisecond
	longestPause  = 30 * time.Second
)

// shownTools remembers the assistant's last tools/list, so that it can be told when
// the answer would be another: after a new login, say, or an answer from the cache.
type shownTools struct {
	doubted chan struct{} // the answer may have changed

	mu      sync.Mutex
	last    *listing // nil if the assistant has not asked, or has been told to ask again
	listing int      // its requests under way
	missed  bool     // a doubt came up while it was asking
}

// A listing is one tools/list of the assistant's.
type listing struct {
	params rpc.Object
	digest [sha256.Size]byte // of the tools; a failed request has the digest of nothing
}

func digest(result json.RawMessage) [sha256.Size]byte {
	return sha256.Sum256(rpc.AsObject(result).Get("tools"))
}

func (c *Conversation) listTools(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	if req.Params.Text("cursor") != "" { // it is refused, which says nothing about the tools
		return c.next(ctx, req, peer)
	}
	s := &c.shown
	s.mu.Lock()
	s.listing++
	s.mu.Unlock()
	result, err := c.next(ctx, req, peer)
	if err != nil {
		result = nil
	}
	s.mu.Lock()
	s.listing--
	s.last = &listing{rpc.WithoutMeta(req.Params, "progressToken"), digest(result)}
	missed := s.missed
	s.missed = false
	s.mu.Unlock()
	if missed {
		s.doubt()
	}
	return result, err
}

// doubt has the tools compared with those that the assistant was shown. It never blocks.
func (s *shownTools) doubt() {
	select {
	case s.doubted <- struct{}{}:
	default:
	}
}

// announce reports whether to tell the assistant of a change now. While it is asking,
// the news is only a doubt: some servers announce a change with every list, and an
// assistant that asks again each time would never stop.
func (s *shownTools) announce() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listing > 0 {
		s.missed = true
		return false
	}
	s.last = nil
	return true
}

// toCompare returns the listing to compare with, or nil if now is not the time.
func (s *shownTools) toCompare() *listing {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listing > 0 {
		s.missed = true
		return nil
	}
	return s.last
}

// keepToolsCurrent sends list_changed whenever a doubt proves right.
func (c *Conversation) keepToolsCurrent() {
	for pause := shortestPause; ; {
		select {
		case <-c.state.Life.Done():
			return
		case <-c.shown.doubted:
		}
		shown := c.shown.toCompare()
		if shown == nil {
			continue
		}
		req := c.request(rpc.ListTools, shown.params)
		req.Recent = true
		result, err := c.inBackground(req)
		if err != nil {
			// The next list or handshake that succeeds raises the doubt again. So may this
			// very failure, a lost session say, which without a pause would flood the server.
			if retry.Sleep(c.state.Life, pause) != nil {
				return
			}
			pause = min(2*pause, longestPause)
		} else if pause = shortestPause; digest(result) != shown.digest && c.shown.toCompare() == shown {
			unasked{c}.Notify(rpc.ToolsChanged, rpc.Empty)
		}
	}
}
