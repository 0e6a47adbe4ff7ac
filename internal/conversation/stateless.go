package conversation

import (
	"context"
	"encoding/json"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// Stateless returns the stage for the callers of the HTTP endpoint, for whom nothing
// is kept between requests. What it does in the background has the values of background.
func Stateless(background context.Context, next rpc.Handler) rpc.Handler {
	var patience patience
	return func(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
		meta, modern, err := examine(req)
		if err != nil {
			return nil, err
		}
		switch req = req.WithParams(req.Params); req.Method {
		case rpc.Initialize, rpc.Discover:
			defer patience.spendOnHandshake(req)()
		case rpc.ListTools:
			patience.spendOnList(req)
		case rpc.Listen: // a conversation, and so a session, that lasts as long as the request
			c := New(background, next, rpc.Nobody)
			defer c.Close()
			req.Conversation = c.state
			c.learn(meta.With(rpc.MetaCapabilities, rpc.Empty))
			return c.listen(ctx, req, peer)
		}
		return next(ctx, req, callerPeer{peer, modern})
	}
}

// A callerPeer drops the notifications that a caller's request must not carry.
type callerPeer struct {
	rpc.Peer
	modern bool
}

func (p callerPeer) Notify(method string, params json.RawMessage) {
	if !isInternal(method) && (!p.modern || !rpc.NeedsSubscription(method)) {
		p.Peer.Notify(method, params)
	}
}
