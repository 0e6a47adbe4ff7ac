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

func TestAFailureThatRaisesADoubtIsRetriedWithBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, func(_ context.Context, _ *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
			time.Sleep(100 * time.Millisecond)
			peer.Notify(rpc.ToolsOutdated, nil)
			return nil, rpc.ErrSessionLost
		})
		s.greet(nil)
		_, _ = s.Handle(t.Context(), rpc.NewCall(rpc.ListTools, nil), s)
		time.Sleep(time.Minute)
		s.mu.Lock()
		defer s.mu.Unlock()
		want.Equal(t, "lists in a minute", len(s.requests), 9)
	})
}

func TestAChangeThatIsAnnouncedWithEveryListIsNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, func(_ context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
			if !req.Recent {
				peer.Notify(rpc.ToolsChanged, nil)
			}
			return []byte(`{"tools":[]}`), nil
		})
		s.greet(nil)
		_, _ = s.Handle(t.Context(), rpc.NewCall(rpc.ListTools, nil), s)
		synctest.Wait()
		want.Equal(t, "announcements", len(s.heard), 0)
	})
}

func TestALateSubscriberIsToldOfTheChangeThatItMissed(t *testing.T) {
	for _, news := range []string{rpc.ToolsListed, rpc.ToolsChanged} {
		synctest.Test(t, func(t *testing.T) {
			var tools atomic.Int32
			s := newStage(t, func(context.Context, *rpc.Request, rpc.Peer) (json.RawMessage, error) {
				return rpc.Object{}.With("tools", rpc.Marshal(tools.Load())).JSON(), nil
			})
			params := rpc.Object{}.With("_meta", rpc.Object{}.With(rpc.MetaVersion, rpc.Quote(rpc.Modern)).With(rpc.MetaCapabilities, rpc.Empty).JSON())
			_, _ = s.Handle(t.Context(), rpc.NewCall(rpc.ListTools, params), s)
			synctest.Wait()
			tools.Add(1)
			s.stream.Notify(news, nil)
			synctest.Wait()
			listen := rpc.NewCall(rpc.Listen, params.With("notifications", []byte(`{"toolsListChanged":true}`)))
			go func() { _, _ = s.Handle(t.Context(), listen, s) }()
			synctest.Wait()
			want.Equal(t, "notifications", len(s.heard), 2)
			want.Contains(t, s.heard[len(s.heard)-1], rpc.ToolsChanged)
		})
	}
}
