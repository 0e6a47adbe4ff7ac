package conversation

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/flight"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// A subscription is one subscriptions/listen request. As a Peer it tags each
// notification with the id that the client knows the request by.
type subscription struct {
	rpc.Filter
	rpc.Peer
	id json.RawMessage

	// The acknowledgement must come first. What is ahead of it is queued rather than
	// kept waiting, since the answer that it depends on may be next on the same stream.
	mu      sync.Mutex
	queuing bool
	queue   []*jsonrpc.Request
}

func (s *subscription) tag(o rpc.Object) json.RawMessage {
	return o.With("_meta", o.Object("_meta").With(rpc.MetaSubscription, s.id).JSON()).JSON()
}

func (s *subscription) Notify(method string, params json.RawMessage) {
	if isInternal(method) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if params = s.tag(rpc.AsObject(params)); s.queuing {
		s.queue = append(s.queue, &jsonrpc.Request{Method: method, Params: params})
	} else {
		s.Peer.Notify(method, params)
	}
}

func (s *subscription) acknowledge(honoured rpc.Filter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Peer.Notify(rpc.Acknowledged, s.tag(rpc.Object{}.With("notifications", rpc.Marshal(honoured))))
	for _, notice := range s.queue {
		s.Peer.Notify(notice.Method, notice.Params)
	}
	s.queuing, s.queue = false, nil
}

// listen serves a modern client's subscription until ctx ends.
func (c *Conversation) listen(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	s := &subscription{Peer: peer, id: rpc.Marshal(req.ID.Raw())}
	meta, modern := rpc.ModernMeta(req.Params)
	if !modern || !req.Params.Has("notifications") || json.Unmarshal(req.Params.Get("notifications"), &s.Filter) != nil {
		return nil, rpc.Errorf(jsonrpc.CodeInvalidParams, "%s needs revision %s and a notifications filter", rpc.Listen, rpc.Modern)
	}
	discover := c.request(rpc.Discover, rpc.Object{}.With("_meta", meta.JSON()))
	answered := c.patience.spendOnHandshake(discover)
	handshake, err := c.next(ctx, discover, requestPeer{rpc.Nobody, c, true})
	if answered(); err != nil {
		return nil, err
	}
	// Only a modern source with a stream knows what an extension's filter means. With any other, we serve the rest.
	if len(req.Params.Object("notifications").Without("toolsListChanged", "promptsListChanged", "resourcesListChanged", "resourceSubscriptions")) > 0 {
		raw, err := c.next(ctx, req, s)
		if ctx.Err() == nil && !errors.Is(err, rpc.ErrNoStream) && rpc.Code(err) != jsonrpc.CodeMethodNotFound {
			return s.tag(rpc.AsObject(raw)), err
		}
	}
	if ctx.Err() == nil {
		tools := s.Tools // which we announce ourselves too
		s.Filter = s.Within(rpc.AsObject(handshake).Object("capabilities"))
		s.Tools = tools
		c.serve(ctx, s)
	}
	return s.tag(rpc.Object{}.With("resultType", rpc.Complete)), nil
}

func (c *Conversation) serve(ctx context.Context, s *subscription) {
	s.queuing = true
	c.resubscribe(ctx, func() { c.subscriptions[s] = true })
	c.mu.Lock()
	honoured := s.Filter
	c.mu.Unlock()
	if s.acknowledge(honoured); honoured.Tools {
		c.shown.doubt() // they may have changed while there was nobody to tell
	}

	<-ctx.Done()

	c.mu.Lock()
	delete(c.subscriptions, s)
	c.mu.Unlock()
	go c.resubscribe(c.state.Life, func() {})
}

// resubscribe applies a change of subscriptions, and tells the source of each resource
// that is wanted anew or no longer. One that the source refuses is taken out of the
// subscriptions. If the source is away, its next session starts with all of them.
func (c *Conversation) resubscribe(ctx context.Context, change func()) {
	c.subscribing.Lock()
	defer c.subscribing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, flight.Silence)
	defer cancel()
	tell := func(method, uri string) error {
		_, err := c.next(ctx, c.request(method, rpc.Object{}.With("uri", rpc.Quote(uri))), unasked{c})
		return err
	}
	var refused []string
	before, after := c.changeResources(change)
	for _, uri := range before {
		if !slices.Contains(after, uri) && ctx.Err() == nil {
			_ = tell(rpc.Unsubscribe, uri) // a failure costs only notifications that nobody wants
		}
	}
	for _, uri := range after {
		if !slices.Contains(before, uri) && rpc.IsProtocolError(tell(rpc.Subscribe, uri)) {
			refused = append(refused, uri)
		}
	}
	c.changeResources(func() {
		for s := range c.subscriptions {
			s.URIs = slices.DeleteFunc(slices.Clone(s.URIs), func(uri string) bool { return slices.Contains(refused, uri) })
		}
	})
}

// changeResources runs change under c.mu, and returns the resources that were wanted
// before it and are wanted after.
func (c *Conversation) changeResources(change func()) (before, after []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	after = slices.Collect(maps.Keys(c.legacyURIs))
	for s := range c.subscriptions {
		after = append(after, s.URIs...)
	}
	slices.Sort(after)
	after = slices.Compact(after)
	c.state.Update(func(s *rpc.Setup) { before, s.Resources = s.Resources, after })
	return before, after
}

// subscribe serves a legacy client's resources/subscribe and resources/unsubscribe.
func (c *Conversation) subscribe(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	c.subscribing.Lock()
	defer c.subscribing.Unlock()
	uri := req.Params.Text("uri")
	set := func(wanted bool) (was bool) {
		c.changeResources(func() {
			was = c.legacyURIs[uri]
			if delete(c.legacyURIs, uri); wanted {
				c.legacyURIs[uri] = true
			}
		})
		return was
	}
	was := set(req.Method == rpc.Subscribe)
	result, err := c.next(ctx, req, peer)
	if err != nil {
		set(was)
	}
	return result, err
}
