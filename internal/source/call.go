package source

import (
	"sync"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

const progressInterval = 250 * time.Millisecond

// A Call is what a tool knows of one call, besides its arguments.
type Call struct {
	Limit   int // characters that the result's text may have, and its structured content
	Request *rpc.Request

	peer     rpc.Peer
	mu       sync.Mutex
	reports  int
	reported time.Time
}

// Progress tells the client what is going on, if it asked to be told. A message that
// comes soon after the last one is dropped, so a loop may report every step.
func (c *Call) Progress(message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.peer == nil || time.Since(c.reported) < progressInterval {
		return
	}
	c.reports, c.reported = c.reports+1, time.Now()
	if meta := c.Request.Params.Object("_meta"); meta.Has("progressToken") {
		c.peer.Notify("notifications/progress", rpc.Object{}.
			With("progressToken", meta.Get("progressToken")).With("progress", rpc.Marshal(c.reports)).With("message", rpc.Quote(message)).JSON())
	}
}
