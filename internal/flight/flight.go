// Package flight shares a request to a server among all who need its answer, and
// decides how long each of them waits for it.
package flight

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

const (
	// Silence is how long a server may say nothing before it counts as absent.
	Silence = 4 * time.Second
	// Limit is how long to wait for an answer that no cache can stand in for. It is
	// less than the 30 s that assistants allow for start-up.
	Limit = 25 * time.Second

	// An attempt outlasts its waiters, so that a slow server is ready next time.
	attemptLife = time.Minute
)

// A Flight is one piece of work, such as a handshake, that is done whenever someone
// needs it. Unlike singleflight, it does not let an attempt that hangs hold up those
// who come after. The zero value is ready to use.
type Flight[T any] struct {
	// Unshared gives each caller an attempt of its own.
	Unshared bool

	mu     sync.Mutex
	latest *attempt[T]
	// absentSince is when the first attempt began that a caller gave up on for the
	// cache. It is zero once the server has answered again.
	absentSince time.Time
}

type attempt[T any] struct {
	began time.Time
	done  chan struct{}
	value T
	err   error
}

// Do waits for the attempt under way, or starts one. A caller that has a cached
// answer to fall back on says how much patience it has; others pass 0.
//
// If an attempt that began before the call meets Silence, another is started beside
// it: the server may be back, and never answer what it got earlier. The work gets
// the values of ctx, and goes on after Do returns.
func (f *Flight[T]) Do(ctx context.Context, patience time.Duration, work func(context.Context) (T, error)) (T, error) {
	var zero T
	var silent <-chan time.Time
	arrived, limit := time.Now(), f.limit(patience)
	deadline := time.After(limit)
	first := f.join(ctx, work)
	if first.began.Before(arrived) {
		silent = time.After(time.Until(first.began.Add(Silence)))
	}
	for second := first; ; second = f.join(ctx, work) {
		select {
		case <-first.done:
			return first.value, first.err
		case <-second.done:
			return second.value, second.err
		case <-ctx.Done():
			return zero, context.Cause(ctx)
		case <-deadline:
			if patience > 0 {
				f.giveUp(first)
			}
			return zero, Silent(limit)
		case <-silent:
		}
	}
}

// limit is shorter once the server has kept us waiting, so that each request does
// not find that out afresh.
func (f *Flight[T]) limit(patience time.Duration) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch absent := time.Since(f.absentSince); {
	case patience > 0 && !f.absentSince.IsZero() && absent >= Silence:
		return min(patience, Silence/16)
	case patience > 0:
		return patience
	case !f.absentSince.IsZero():
		return max(2*Silence, 3*Silence-absent)
	}
	return Limit
}

func (f *Flight[T]) giveUp(a *attempt[T]) {
	f.mu.Lock()
	defer f.mu.Unlock()
	select {
	case <-a.done:
	default:
		if f.absentSince.IsZero() {
			f.absentSince = a.began
		}
	}
}

func (f *Flight[T]) join(ctx context.Context, work func(context.Context) (T, error)) *attempt[T] {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.Unshared || f.latest == nil || time.Since(f.latest.began) >= Silence {
		f.latest = &attempt[T]{began: time.Now(), done: make(chan struct{})}
		go f.run(context.WithoutCancel(ctx), f.latest, work)
	}
	return f.latest
}

func (f *Flight[T]) run(ctx context.Context, a *attempt[T], work func(context.Context) (T, error)) {
	ctx, cancel := context.WithTimeoutCause(ctx, attemptLife, Silent(attemptLife))
	defer cancel()
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.latest == a {
			f.latest = nil
		}
		if a.err == nil {
			f.absentSince = time.Time{}
		}
		close(a.done)
	}()
	defer rpc.Recover(&a.err)
	a.value, a.err = work(ctx)
}

// Forget makes the next Do start afresh.
func (f *Flight[T]) Forget() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.latest = nil
}

// Silent returns the error for a server that has not answered in d.
func Silent(d time.Duration) error {
	err := fmt.Errorf("the server is unavailable: it has not answered in %s; try again in a moment", d.Round(10*time.Millisecond))
	return rpc.Mark(rpc.Mark(err, rpc.ErrUnavailable), context.DeadlineExceeded)
}
