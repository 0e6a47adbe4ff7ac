package conversation

import (
	"context"
	"encoding/json"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// isInternal reports whether a notification is from one of our stages, and not for a client.
func isInternal(method string) bool { return method == rpc.ToolsOutdated || method == rpc.ToolsListed }

// unasked is the peer for what a source sends outside any request of the assistant's.
type unasked struct{ *Conversation }

func (c unasked) Notify(method string, params json.RawMessage) {
	if isInternal(method) {
		c.shown.doubt()
		return
	}
	audience := c.audience(method, rpc.AsObject(params))
	if method == rpc.ToolsChanged && len(audience) > 0 && !c.shown.announce() {
		return
	}
	for _, peer := range audience {
		peer.Notify(method, params)
	}
}

// audience returns who takes a notification: a legacy client, and the subscriptions that ask for it.
func (c *Conversation) audience(method string, params rpc.Object) (peers []rpc.Peer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.legacy {
		peers = append(peers, c.peer)
	}
	for s := range c.subscriptions {
		if s.Wants(method, params) {
			peers = append(peers, s)
		}
	}
	return peers
}

func (c unasked) Call(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	if c.isLegacy() {
		return c.askLegacy(ctx, c.peer, method, params)
	}
	return c.calls.askOnly(ctx, method, params)
}

// askLegacy passes on a server's request, but not before the client's handshake is over.
func (c *Conversation) askLegacy(ctx context.Context, peer rpc.Peer, method string, params json.RawMessage) (json.RawMessage, error) {
	select {
	case <-c.ready:
	default:
		if method == rpc.Ping {
			return rpc.Empty, nil
		}
	}
	select {
	case <-c.ready:
		return peer.Call(ctx, method, params)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// A requestPeer is the peer of one of the assistant's requests.
type requestPeer struct {
	peer         rpc.Peer
	conversation *Conversation
	modern       bool
}

func (p requestPeer) Notify(method string, params json.RawMessage) {
	if isInternal(method) || rpc.NeedsSubscription(method) && (p.modern || p.conversation.isLegacy()) {
		unasked{p.conversation}.Notify(method, params)
	} else {
		p.peer.Notify(method, params)
	}
}

func (p requestPeer) Call(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	if p.modern { // such a client takes no requests
		return p.conversation.calls.askOnly(ctx, method, params)
	}
	return p.conversation.askLegacy(ctx, p.peer, method, params)
}
