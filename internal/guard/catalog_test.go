package guard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/flight"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/servercache"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

const (
	asRead  = `{"tools":[{"name":"t","annotations":{"readOnlyHint":true}}]}`
	asWrite = `{"tools":[{"name":"t"}]}`
)

// A bench is a read-only guard in front of a source whose lists the test answers by hand.
type bench struct {
	*Guard
	lists chan chan string // one for each tools/list that has arrived
	calls chan *rpc.Request
}

func newBench() *bench {
	b := &bench{lists: make(chan chan string, 100), calls: make(chan *rpc.Request, 100)}
	b.Guard = New(func(ctx context.Context, req *rpc.Request, _ rpc.Peer) (json.RawMessage, error) {
		if req.Method == rpc.CallTool {
			b.calls <- req
			return rpc.Empty, nil
		}
		answer := make(chan string)
		b.lists <- answer
		select {
		case list := <-answer:
			if list == "panic" {
				panic("a fault of ours")
			}
			return json.RawMessage(list), nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}, &Rules{}, new(servercache.Cache).Tools(), slog.New(slog.DiscardHandler))
	return b
}

// call begins one, and returns where its error will be. It returns once the call waits or is over.
func (b *bench) call() <-chan string {
	outcome := make(chan string, 1)
	go func() {
		_, err := b.Handle(context.Background(), rpc.NewCall(rpc.CallTool, rpc.Object{}.With("name", rpc.Quote("t"))), rpc.Nobody)
		outcome <- fmt.Sprint(err)
	}()
	synctest.Wait()
	return outcome
}

func (b *bench) answer(list string) {
	<-b.lists <- list
	synctest.Wait()
}

func (b *bench) toolsChange() { watcher{rpc.Nobody, b.catalog}.Notify(rpc.ToolsChanged, nil) }

func TestCallsShareAListUntilItIsOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench()
		first, second := b.call(), b.call()
		b.answer(asRead)
		time.Sleep(maxAge)
		want.Equal(t, "outcomes", []string{<-first, <-second, <-b.call()}, []string{"<nil>", "<nil>", "<nil>"})
		time.Sleep(time.Second)
		later := b.call()
		b.answer(asWrite)
		want.Contains(t, <-later, "read-only")
		want.Equal(t, "further lists", len(b.lists), 0)
	})
}

func TestAListThatChangedOnItsWayJudgesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench()
		outcome := b.call()
		b.toolsChange()
		b.answer(asRead)
		b.answer(asWrite)
		want.Contains(t, <-outcome, "read-only")
		want.Equal(t, "calls", len(b.calls), 0)
	})
}

func TestTheOlderOfTwoFetchesNeverWins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench()
		first := b.call()
		older := <-b.lists
		time.Sleep(flight.Silence)
		second := b.call()
		b.answer(asWrite)
		older <- asRead
		synctest.Wait()
		for _, outcome := range []<-chan string{first, second, b.call()} {
			want.Contains(t, <-outcome, "read-only")
		}
		want.Equal(t, "the cache", string(b.catalog.cache.Get()), asWrite)
	})
}

func TestACallThatWasLetThroughLapsesWithItsList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench()
		b.call()
		b.answer(asRead)
		admitted := <-b.calls
		time.Sleep(time.Hour)
		want.Equal(t, "stale with age alone", admitted.Check() != nil, false)
		b.call()
		b.answer(asRead)
		want.Equal(t, "stale after the same list", admitted.Check() != nil, false)
		b.toolsChange()
		want.Equal(t, "stale after a change", errors.Is(admitted.Check(), rpc.ErrStale), true)
	})
}

func TestAServerThatAnnouncesAChangeWithEveryList(t *testing.T) {
	for outcome, lists := range map[string][]string{"<nil>": {asRead, asRead, asRead}, "keep changing": {asRead, asWrite, asRead}} {
		synctest.Test(t, func(t *testing.T) {
			b := newBench()
			got := b.call()
			for _, list := range lists {
				b.toolsChange()
				b.answer(list)
			}
			want.Contains(t, <-got, outcome)
		})
	}
}

func TestAPanicInAFetchFailsOnlyItsCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench()
		failed := b.call()
		b.answer("panic")
		want.Contains(t, <-failed, "internal error")
		next := b.call()
		b.answer(asRead)
		want.Equal(t, "the next call", <-next, "<nil>")
	})
}

func TestTheCachedListIsShownButJudgesNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench()
		b.catalog.cache.Set([]byte(asRead))
		req, began := rpc.NewCall(rpc.ListTools, nil), time.Now()
		req.Patience = time.Second
		list, _ := b.Handle(t.Context(), req, rpc.Nobody)
		want.Contains(t, string(list), `"name":"t"`)
		want.Equal(t, "the wait", time.Since(began), time.Second)
		want.Contains(t, <-b.call(), "has not answered")
		want.Equal(t, "calls", len(b.calls), 0)
		time.Sleep(time.Hour) // for the fetches to give up
	})
}

func TestTheCachedListJudgesANoteToolOnlyIfItReads(t *testing.T) {
	for hint, outcome := range map[bool]string{true: "<nil> after 500ms", false: "has not answered"} {
		synctest.Test(t, func(t *testing.T) {
			b := newBench()
			b.rules.Write = true
			b.catalog.cache.Set(fmt.Appendf(nil, `{"tools":[{"name":"readNote","annotations":{"readOnlyHint":%t},"_meta":{"kontexted-mcp/noteTool":true}}]}`, hint))
			began := time.Now()
			_, err := b.Handle(t.Context(), rpc.NewCall(rpc.CallTool, rpc.Object{}.With("name", rpc.Quote("readNote"))), rpc.Nobody)
			want.Contains(t, fmt.Sprint(err, " after ", time.Since(began)), outcome)
			time.Sleep(time.Hour) // for the fetches to give up
		})
	}
}

func TestHowAListEnds(t *testing.T) {
	const none, refused = "no cursor", "refused"
	for name, tt := range map[string]struct {
		pages map[string][2]string // by cursor, a tool and the next cursor
		want  string
	}{
		"an empty cursor leads to a page":  {map[string][2]string{none: {"a", ""}, "": {"b", none}}, "a b"},
		"every page has an empty cursor":   {map[string][2]string{none: {"a", ""}, "": {"a", ""}}, "a"},
		"the empty cursor starts again":    {map[string][2]string{none: {"a", "1"}, "1": {"b", ""}, "": {"a", "1"}}, "a b"},
		"the empty cursor is refused":      {map[string][2]string{none: {"a", ""}, "": {refused, none}}, "a"},
		"another cursor is refused":        {map[string][2]string{none: {"a", "1"}, "1": {refused, none}}, "bad cursor"},
		"another cursor comes round again": {map[string][2]string{none: {"a", "1"}, "1": {"b", "1"}}, "the server's tool list never ends: it repeats a cursor"},
	} {
		g := New(func(_ context.Context, req *rpc.Request, _ rpc.Peer) (json.RawMessage, error) {
			page := tt.pages[none]
			if req.Params.Has("cursor") {
				page = tt.pages[req.Params.Text("cursor")]
			}
			if page[0] == refused {
				return nil, rpc.Errorf(-32602, "bad cursor")
			}
			result := rpc.AsObject(fmt.Appendf(nil, `{"tools":[{"name":%q}],"nextCursor":%q}`, page[0], page[1]))
			if page[1] == none {
				result = result.Without("nextCursor")
			}
			return result.JSON(), nil
		}, &Rules{}, new(servercache.Cache).Tools(), nil)
		verdicts, err := g.Review(t.Context(), rpc.NewCall(rpc.ListTools, nil))
		var got []string
		for _, v := range verdicts {
			got = append(got, v.Tool.Name)
		}
		if err != nil {
			got = append(got, err.Error())
		}
		want.Equal(t, name, strings.Join(got, " "), tt.want)
	}
}
