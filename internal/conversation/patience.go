package conversation

import (
	"sync"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/flight"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

const (
	// startPatience keeps an assistant's first handshake and list within half a second:
	// Codex goes on without our tools soon after that.
	startPatience = 300 * time.Millisecond
	// leastPatience is enough for a server on this machine that is well.
	leastPatience = 50 * time.Millisecond
)

// patience decides how long a handshake and the tools/list after it wait for the
// server before they are answered from the cache. The two share one allowance.
type patience struct {
	mu       sync.Mutex
	starting bool // an assistant has not had its first list yet
	spent    time.Duration
}

// spendOnHandshake sets req's patience. Call the result when req has been answered.
func (p *patience) spendOnHandshake(req *rpc.Request) func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.starting { // at the start, a client may try the handshakes of both eras
		p.spent = 0
	}
	req.Patience = p.left()
	began, before := time.Now(), p.spent
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if took := time.Since(began); p.starting || took >= req.Patience {
			p.spent = before + took
		}
	}
}

// spendOnList sets req's patience.
func (p *patience) spendOnList(req *rpc.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	req.Patience = p.left()
	p.starting, p.spent = false, 0
}

func (p *patience) left() time.Duration {
	if p.starting {
		return max(startPatience-p.spent, leastPatience)
	}
	return max(flight.Silence-p.spent, flight.Silence/16)
}
