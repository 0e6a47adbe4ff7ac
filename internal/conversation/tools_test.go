package conversation

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/flight"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestWhenListChangedIsSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tools atomic.Value
		s := newStage(t, func(_ context.Context, req *rpc.Request, _ rpc.Peer) (json.RawMessage, error) {
			now, _ := tools.Load().(string)
			time.Sleep(time.Second)
			if req.Method == rpc.ListTools && now == "broken" {
				return nil, errors.New("broken")
			}
			return rpc.Object{}.With("tools", rpc.Quote(now)).JSON(), nil
		})
		ask := func(method string) { _, _ = s.Handle(t.Context(), rpc.NewCall(method, nil), s) }
		told := 0
		change := func(why, now string, announcements int) {
			t.Helper()
			synctest.Wait()
			tools.Store(now)
			s.stream.Notify(rpc.ToolsListed, nil)
			time.Sleep(time.Minute)
			s.mu.Lock()
			defer s.mu.Unlock()
			want.Equal(t, why, len(s.heard)-told, announcements)
			told = len(s.heard)
		}
		ask(rpc.Initialize)
		change("before any list", "a", 0)
		ask(rpc.ListTools)
		change("for the same tools", "a", 0)
		change("for other tools", "b", 1)
		change("when the assistant has been told already", "c", 0)
		ask(rpc.ListTools)
		change("while the source is broken", "broken", 0)
		ask(rpc.ListTools)
		change("after a list that failed", "c", 1)
		go ask(rpc.ListTools)
		change("for a change during a list", "d", 1)
	})
}

// The source takes all the time that it is given, as one that is silent does.
func TestHowLongTheCacheIsWaitedFor(t *testing.T) {
	silent := func(_ context.Context, req *rpc.Request, _ rpc.Peer) (json.RawMessage, error) {
		time.Sleep(req.Patience)
		return rpc.Empty, nil
	}
	timed := func(h rpc.Handler, methods ...string) time.Duration {
		began := time.Now()
		for _, method := range methods {
			_, _ = h(context.Background(), rpc.NewCall(method, nil), rpc.Nobody)
		}
		return time.Since(began)
	}
	synctest.Test(t, func(t *testing.T) {
		stdio, http := newStage(t, silent).Handle, Stateless(t.Context(), silent)
		want.Equal(t, "an assistant's start, in both eras", timed(stdio, rpc.Discover, rpc.Initialize, rpc.ListTools), 400*time.Millisecond)
		want.Equal(t, "its later list", timed(stdio, rpc.ListTools), flight.Silence)
		want.Equal(t, "an HTTP caller's start", timed(http, rpc.Initialize, rpc.ListTools), 4250*time.Millisecond)
	})
}

func TestAModernClientsCapabilitiesOnlyGrow(t *testing.T) {
	s := newStage(t, nil)
	for _, offered := range []string{`{"roots":{}}`, `{}`, `{"elicitation":{"form":{}}}`, `{"elicitation":{"url":{}},"tasks":{}}`, `{"roots":{}}`} {
		s.learn(rpc.Object{}.With(rpc.MetaCapabilities, []byte(offered)))
	}
	setup := s.state.Setup()
	want.Equal(t, "capabilities", string(setup.Hello.Get("capabilities")), `{"roots":{},"elicitation":{"form":{},"url":{}}}`)
	want.Equal(t, "sessions", setup.HelloID, 3)
}
