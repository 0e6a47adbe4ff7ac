package oauth

import (
	"context"
	"fmt"
	"net/http/httptrace"
	"sync"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// refreshPatience is how long the answer to a refresh is awaited, whoever has given up.
const refreshPatience = 5 * time.Minute

// renewPatiently is renew for a running process. A refresh token that has been sent is
// spent, and only the answer holds its successor, so from then on the end of alive stops nothing.
func (c *client) renewPatiently(alive context.Context) error {
	if c.choice.Grant == profiles.GrantClientCredentials {
		return c.renew(alive)
	}
	ctx, release := untilConnected(alive)
	defer release()
	ctx, cancel := withRunningTimeout(ctx, refreshPatience, fmt.Errorf("no answer in %s", refreshPatience))
	defer cancel()
	c.timeout = 0
	return c.renew(ctx)
}

// untilConnected returns the context for a request that ends with parent only
// while it has no connection, and so cannot have been sent.
func untilConnected(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	detach := sync.OnceValue(context.AfterFunc(parent, cancel))
	trace := &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		if !detach() {
			got.Conn.Close() // net/http would still write the request, and then not wait for the answer
		}
	}}
	return httptrace.WithClientTrace(ctx, trace), func() { detach(); cancel() }
}

// withRunningTimeout is a timeout that leaves out the time for which the process was
// suspended. A plain one would fire on waking, before an answer that has long arrived is read.
func withRunningTimeout(parent context.Context, limit time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		for left := limit; left > 0 && retry.Sleep(ctx, time.Second) == nil; {
			left -= time.Second
		}
		cancel(cause)
	}()
	return ctx, func() { cancel(nil) }
}
