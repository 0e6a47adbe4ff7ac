// Package conversation is the assistant's side of the proxy. It keeps what outlasts a
// server's sessions and a profile's logins: what the assistant said in its handshake,
// what it has subscribed to, which tools it has been shown, and the calls that wait
// for its user.
package conversation

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// A Conversation is the stage for one assistant that stays connected.
type Conversation struct {
	next  rpc.Handler
	peer  rpc.Peer // the assistant
	state *rpc.Conversation
	end   context.CancelFunc

	startWatching func()
	markReady     func()
	ready         chan struct{} // closed once a legacy client has had its answer to initialize
	patience      patience
	shown         shownTools
	calls         openCalls
	subscribing   sync.Mutex // held while the source is told of subscriptions, so that it hears them in order

	mu            sync.Mutex
	legacy        bool            // the client has sent initialize
	capabilities  json.RawMessage // those of a modern client's last request
	legacyURIs    map[string]bool
	subscriptions map[*subscription]bool
}

// New returns the stage in front of next, for the assistant that peer reaches. What it
// does in the background has the values of ctx.
func New(ctx context.Context, next rpc.Handler, peer rpc.Peer) *Conversation {
	c := &Conversation{
		next: next, peer: peer, state: new(rpc.Conversation), ready: make(chan struct{}),
		patience: patience{starting: true}, shown: shownTools{doubted: make(chan struct{}, 1)},
		calls:      openCalls{running: map[*openCall]bool{}, waiting: map[string]*openCall{}},
		legacyURIs: map[string]bool{}, subscriptions: map[*subscription]bool{},
	}
	c.state.Life, c.end = context.WithCancel(ctx)
	c.markReady = sync.OnceFunc(func() { close(c.ready) })
	c.startWatching = sync.OnceFunc(func() {
		go c.inBackground(c.request(rpc.Watch, nil)) //nolint:errcheck // it ends only with the conversation
		go c.keepToolsCurrent()
	})
	return c
}

// Close ends the conversation, and the calls that wait for its user.
func (c *Conversation) Close() {
	c.end()
	c.calls.close()
}

// request returns one of our own, on the assistant's behalf.
func (c *Conversation) request(method string, params rpc.Object) *rpc.Request {
	req := rpc.NewCall(method, params)
	req.Conversation = c.state
	return req
}

func (c *Conversation) inBackground(req *rpc.Request) (_ json.RawMessage, err error) {
	defer rpc.Recover(&err)
	return c.next(c.state.Life, req, unasked{c})
}

// examine returns the _meta of a modern request, and refuses one that cannot be served.
func examine(req *rpc.Request) (meta rpc.Object, modern bool, err error) {
	if req.Method == rpc.Watch {
		return nil, false, rpc.Errorf(jsonrpc.CodeMethodNotFound, "method not found: %q", req.Method)
	}
	if meta, modern = rpc.ModernMeta(req.Params); !modern || req.Method == rpc.Initialize || !req.IsCall() {
		return nil, false, nil
	}
	return meta, true, rpc.CheckMeta(meta)
}

// Handle is the stage as an rpc.Handler.
func (c *Conversation) Handle(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	meta, modern, err := examine(req)
	if err != nil {
		return nil, err
	}
	req = req.WithParams(req.Params)
	req.Conversation = c.state
	switch {
	case req.Method == rpc.Initialize && req.IsCall():
		c.greet(req.Params)
	case modern:
		c.learn(meta)
		fallthrough
	default:
		c.markReady()
	}
	back := requestPeer{peer, c, modern}
	switch {
	case !req.IsCall():
	case req.Method == rpc.Initialize || req.Method == rpc.Discover:
		defer c.patience.spendOnHandshake(req)()
	case req.Method == rpc.ListTools:
		c.patience.spendOnList(req)
		return c.listTools(ctx, req, back)
	case req.Method == rpc.Listen:
		return c.listen(ctx, req, peer)
	case modern && mayNeedInput(req.Method):
		return c.callWithInput(ctx, req, meta, back)
	case !modern && (req.Method == rpc.Subscribe || req.Method == rpc.Unsubscribe):
		return c.subscribe(ctx, req, back)
	case !modern && req.Method == rpc.SetLevel:
		return c.setLevel(ctx, req, back)
	}
	return c.next(ctx, req, back)
}

// greet takes a legacy client's parameters of initialize.
func (c *Conversation) greet(hello rpc.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.legacy = true
	c.setHello(append(rpc.Object{}, hello...))
}

// learn makes a hello for a modern client, which has no handshake, from the _meta of
// its requests. A legacy session must be opened anew for each change, so the
// capabilities in it only ever grow.
func (c *Conversation) learn(meta rpc.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	offered := meta.Get(rpc.MetaCapabilities)
	if c.legacy || string(offered) == string(c.capabilities) {
		return
	}
	c.capabilities = append(json.RawMessage{}, offered...)
	known := c.state.Setup().Hello.Get("capabilities")
	if all := union(known, rpc.WithoutTasks(rpc.AsObject(offered)).JSON()); string(all) != string(known) {
		hello := rpc.Object{}.With("protocolVersion", rpc.Quote(rpc.Legacy)).With("capabilities", all)
		if meta.Has(rpc.MetaClientInfo) {
			hello = hello.With("clientInfo", meta.Get(rpc.MetaClientInfo))
		}
		c.setHello(hello)
	}
}

// union returns known with the members that only more has, at any depth.
func union(known, more json.RawMessage) json.RawMessage {
	all := rpc.AsObject(known)
	if known == nil {
		return more
	} else if all == nil {
		return known
	}
	for _, m := range rpc.AsObject(more) {
		all = all.With(m.Key, union(all.Get(m.Key), m.Value))
	}
	return all.JSON()
}

// setHello needs c.mu.
func (c *Conversation) setHello(hello rpc.Object) {
	c.state.Update(func(s *rpc.Setup) { s.Hello, s.HelloID = hello, s.HelloID+1 })
	c.startWatching()
}

func (c *Conversation) setLevel(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	result, err := c.next(ctx, req, peer)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.state.Update(func(s *rpc.Setup) { s.LogLevel = req.Params.Text("level") })
	}
	return result, err
}

func (c *Conversation) isLegacy() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.legacy
}
