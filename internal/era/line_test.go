package era

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/servercache"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

// A forgetful source takes a second to open a legacy session, and loses it as soon as
// its stream has opened.
type forgetful struct{ opened, ended atomic.Int32 }

type forgetfulConn struct {
	source  *forgetful
	session atomic.Bool
}

func (s *forgetful) Open() rpc.Conn { return &forgetfulConn{source: s} }

func (c *forgetfulConn) Handle(_ context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	switch req.Method {
	case rpc.Initialize:
		time.Sleep(time.Second)
		c.source.opened.Add(1)
		c.session.Store(true)
		return []byte(`{"protocolVersion":"2025-11-25"}`), nil
	case rpc.Listen:
		peer.Notify(rpc.Acknowledged, nil)
	}
	return nil, rpc.ErrSessionLost
}

func (c *forgetfulConn) HasSession() bool { return c.session.Load() }

func (c *forgetfulConn) Close() {
	if c.HasSession() {
		c.source.ended.Add(1)
	}
}

// converse makes one request in a conversation that lasts for d, and returns the
// source some time after that.
func converse(t *testing.T, method string, d time.Duration) *forgetful {
	source := new(forgetful)
	bridge := New(source, new(servercache.Cache).Handshake(), "1", slog.New(slog.DiscardHandler))
	t.Cleanup(bridge.Close)
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	req := rpc.NewCall(method, nil)
	req.Conversation = &rpc.Conversation{Life: ctx}
	_, _ = bridge.Handle(ctx, req, rpc.Nobody)
	time.Sleep(time.Hour)
	return source
}

func TestSessionsThatEndAtOnceAreReopenedWithBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		want.Equal(t, "sessions in a minute", converse(t, rpc.Watch, time.Minute).opened.Load(), 8)
	})
}

func TestASessionEndsWithItsConversation(t *testing.T) {
	for when, d := range map[string]time.Duration{"during the handshake": time.Millisecond, "after it": time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			source := converse(t, rpc.Initialize, d)
			want.Equal(t, "sessions opened and ended, "+when, []int32{source.opened.Load(), source.ended.Load()}, []int32{1, 1})
		})
	}
}
