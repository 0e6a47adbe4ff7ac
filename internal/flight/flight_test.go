package flight

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

// server returns work whose nth attempt takes the nth time, and gives n.
func server(times ...time.Duration) func(context.Context) (int32, error) {
	var attempts atomic.Int32
	return func(ctx context.Context) (int32, error) {
		n := attempts.Add(1)
		select {
		case <-time.After(times[min(int(n), len(times))-1]):
			return n, nil
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
}

func timed(f *Flight[int32], patience time.Duration, work func(context.Context) (int32, error)) (int32, time.Duration, error) {
	began := time.Now()
	n, err := f.Do(context.Background(), patience, work)
	return n, time.Since(began), err
}

func TestCallersShareOneAttempt(t *testing.T) {
	for unshared, sum := range map[bool]int32{false: 1 + 1 + 1, true: 1 + 2 + 3} {
		synctest.Test(t, func(t *testing.T) {
			f, work := &Flight[int32]{Unshared: unshared}, server(time.Second)
			var got atomic.Int32
			var callers sync.WaitGroup
			for range 3 {
				callers.Go(func() {
					n, _ := f.Do(t.Context(), 0, work)
					got.Add(n)
				})
			}
			callers.Wait()
			want.Equal(t, "the sum of the attempts' numbers", got.Load(), sum)
		})
	}
}

func TestAnAttemptThatHangsHoldsUpNoLaterCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, work := new(Flight[int32]), server(time.Hour, 0)
		_, waited, err := timed(f, time.Second, work)
		want.Equal(t, "the first caller", []any{waited, errors.Is(err, rpc.ErrUnavailable)}, []any{time.Second, true})
		n, waited, _ := timed(f, 0, work)
		want.Equal(t, "the second", []any{n, waited}, []any{int32(2), Silence - time.Second})
		time.Sleep(attemptLife)
	})
}

func TestWaitsAreShortWhileTheServerIsAbsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, silent := new(Flight[int32]), server(time.Hour)
		var waits []time.Duration
		wait := func(patience time.Duration) {
			_, waited, _ := timed(f, patience, silent)
			waits = append(waits, waited)
		}
		wait(time.Second) // the cache stands in
		wait(0)
		wait(Silence)
		wait(0)
		time.Sleep(attemptLife)
		_, _, _ = timed(f, 0, server(0))
		wait(0)
		want.Equal(t, "waits", waits, []time.Duration{time.Second, 11 * time.Second, Silence / 16, 2 * Silence, Limit})
		time.Sleep(attemptLife)
	})
}
