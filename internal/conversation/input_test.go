package conversation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

// A stage is a conversation between a client and a source that the test plays.
type stage struct {
	*Conversation
	rpc.Peer
	stream rpc.Peer // the peer of rpc.Watch

	mu       sync.Mutex
	requests []*rpc.Request
	heard    []string
}

func newStage(t *testing.T, source rpc.Handler) *stage {
	s := &stage{Peer: rpc.Nobody}
	s.Conversation = New(t.Context(), func(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
		s.mu.Lock()
		if req.Method == rpc.Watch {
			s.stream = peer
			s.mu.Unlock()
			<-ctx.Done()
			return nil, ctx.Err()
		}
		s.requests = append(s.requests, req)
		s.mu.Unlock()
		return source(ctx, req, peer)
	}, s)
	t.Cleanup(s.Close)
	return s
}

func (s *stage) Notify(method string, params json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heard = append(s.heard, method+" "+string(params))
}

// round sends a modern tools/call with the given members, from a client that can elicit.
func (s *stage) round(ctx context.Context, token int, members string) (rpc.Object, error) {
	params := fmt.Appendf(nil, `{"name":"t",%s"_meta":{"progressToken":%d,%q:%q,%q:{"elicitation":{}}}}`, members, token, rpc.MetaVersion, rpc.Modern, rpc.MetaCapabilities)
	result, err := s.Handle(ctx, rpc.NewCall(rpc.CallTool, rpc.AsObject(params)), s)
	return rpc.AsObject(result), err
}

// reply returns the members that answer each question of an input-required result.
func reply(asking rpc.Object, answer string) string {
	var answers rpc.Object
	for _, question := range asking.Object("inputRequests") {
		answers = answers.With(question.Key, rpc.Quote(answer))
	}
	return fmt.Sprintf(`"requestState":%s,"inputResponses":%s,`, asking.Get("requestState"), answers.JSON())
}

func elicit(ctx context.Context, peer rpc.Peer) string {
	answer, err := peer.Call(ctx, "elicitation/create", []byte(`{"message":"Name?"}`))
	if err != nil {
		return err.Error()
	}
	text, _ := rpc.Unquote(answer)
	return text
}

func saying(text string) json.RawMessage { return rpc.Object{}.With("said", rpc.Quote(text)).JSON() }

func asksOnce(ctx context.Context, _ *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	return saying(elicit(ctx, peer)), nil
}

func TestAServersQuestionsBecomeRoundsOfOneCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, func(ctx context.Context, _ *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
			first := elicit(ctx, peer)
			peer.Notify("notifications/progress", []byte(`{"progressToken":1}`))
			return saying(first + " " + elicit(ctx, peer)), nil
		})
		first, _ := s.round(t.Context(), 1, "")
		want.Contains(t, string(first.JSON()), `"resultType":"input_required"`, `{"method":"elicitation/create","params":{"message":"Name?"}}`)
		again, _ := s.round(t.Context(), 2, fmt.Sprintf(`"requestState":%s,`, first.Get("requestState")))
		want.Equal(t, "an unanswered question", again.Get("inputRequests"), first.Get("inputRequests"))
		time.Sleep(inputLimit - time.Second)
		second, _ := s.round(t.Context(), 3, reply(again, "Ada"))
		time.Sleep(inputLimit - time.Second)
		last, _ := s.round(t.Context(), 4, reply(second, "Lovelace"))
		want.Equal(t, "the result", last.Text("said"), "Ada Lovelace")
		want.Equal(t, "progress", s.heard, []string{`notifications/progress {"progressToken":3}`})

		for _, spent := range []string{reply(first, "x"), reply(second, "x"), `"requestState":"` + statePrefix + `guess",`} {
			_, err := s.round(t.Context(), 5, spent)
			want.Equal(t, "refused", errors.Is(err, rpc.ErrUnknownState), true)
		}
		want.Equal(t, "calls at the source", len(s.requests), 1)
	})
}

func TestAStateIsGoodOnlyForItsOwnTool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, asksOnce)
		asking, _ := s.round(t.Context(), 1, "")
		_, err := s.round(t.Context(), 2, reply(asking, "x")+`"name":"other",`)
		want.Equal(t, "refused", errors.Is(err, rpc.ErrUnknownState), true)
		last, _ := s.round(t.Context(), 3, reply(asking, "Ada"))
		want.Equal(t, "the result", last.Text("said"), "Ada")
	})
}

func TestHowAnOpenCallEnds(t *testing.T) {
	for cause, end := range map[string]func(*stage, rpc.Object){
		"limit of 10 minutes": func(*stage, rpc.Object) { time.Sleep(inputLimit) },
		"the client has gone": func(s *stage, _ rpc.Object) { s.Close() },
		"cancelled the request": func(s *stage, asking rpc.Object) {
			ctx, cancel := context.WithCancelCause(context.Background())
			time.AfterFunc(time.Second, func() { cancel(&rpc.Cancellation{}) })
			_, _ = s.round(ctx, 2, reply(asking, "Ada"))
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			ended := make(chan error, 1)
			s := newStage(t, func(ctx context.Context, _ *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
				elicit(ctx, peer)
				<-ctx.Done()
				ended <- context.Cause(ctx)
				return nil, ctx.Err()
			})
			asking, _ := s.round(t.Context(), 1, "")
			end(s, asking)
			want.Contains(t, (<-ended).Error(), cause)
			_, err := s.round(t.Context(), 3, reply(asking, "late"))
			want.Equal(t, "a late round fails", err != nil, true)
			want.Equal(t, "calls at the source", len(s.requests), 1)
		})
	}
}

func TestAResultThatComesWhileTheUserIsAskedIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, func(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			return asksOnce(ctx, req, peer)
		})
		asking, _ := s.round(t.Context(), 1, "")
		time.Sleep(2 * time.Minute)
		last, _ := s.round(t.Context(), 2, reply(asking, "late"))
		want.Contains(t, last.Text("said"), "deadline exceeded")
	})
}

func TestOnlyWhatTheClientDeclaredIsAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, func(ctx context.Context, _ *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
			var outcomes []string
			for _, method := range []string{rpc.Ping, "sampling/createMessage", "vendor/ask"} {
				_, err := peer.Call(ctx, method, nil)
				outcomes = append(outcomes, fmt.Sprint(rpc.Code(err)))
			}
			return saying(strings.Join(outcomes, " ")), nil
		})
		result, _ := s.round(t.Context(), 1, "")
		want.Equal(t, "codes", result.Text("said"), "0 -32601 -32601")
	})
}

func TestAQuestionOnTheStreamGoesToTheOnlyCall(t *testing.T) {
	for calls, answer := range []string{"no client is there", "Ada", "no client is there"} {
		synctest.Test(t, func(t *testing.T) {
			answered := make(chan struct{})
			s := newStage(t, func(context.Context, *rpc.Request, rpc.Peer) (json.RawMessage, error) {
				<-answered
				return rpc.Empty, nil
			})
			s.learn(rpc.Object{}.With(rpc.MetaCapabilities, rpc.Empty))
			for range calls {
				go func() {
					if asking, _ := s.round(t.Context(), 1, ""); asking.Has("requestState") {
						_, _ = s.round(t.Context(), 2, reply(asking, "Ada"))
					}
				}()
			}
			synctest.Wait()
			want.Contains(t, elicit(t.Context(), s.stream), answer)
			close(answered)
		})
	}
}
