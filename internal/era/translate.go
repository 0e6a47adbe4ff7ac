package era

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// maxRounds bounds how often a modern source may ask for input within one request.
const maxRounds = 32

// modernMeta adds to meta what a legacy client said in its handshake.
func (b *Bridge) modernMeta(r *request, meta rpc.Object) rpc.Object {
	b.mu.Lock()
	hello, level := b.hello, b.level
	b.mu.Unlock()
	info, offered := b.clientInfo(r), hello.Object("capabilities").Without("tasks")
	if hello.Has("clientInfo") {
		info = hello.Get("clientInfo")
	}
	if r.modern && !b.Shared {
		offered = r.meta.Object(rpc.MetaCapabilities)
	}
	meta = meta.With(rpc.MetaVersion, rpc.Quote(rpc.Modern)).With(rpc.MetaClientInfo, info).With(rpc.MetaCapabilities, offered.JSON())
	if level != "" {
		meta = meta.With(rpc.MetaLogLevel, rpc.Quote(level))
	}
	return meta
}

// askModern serves a legacy client from a modern source. Where the source asks
// for input, the client gets the requests that a legacy server would send.
func (b *Bridge) askModern(ctx context.Context, l *link, r *request) (json.RawMessage, error) {
	first := r.params.With("_meta", b.modernMeta(r, r.params.Object("_meta")).JSON())
	params := first
	for range maxRounds {
		raw, err := l.conn.Handle(ctx, r.Request.WithParams(params), r.peer)
		if err != nil {
			return nil, err
		}
		result := rpc.AsObject(raw)
		if result.Text("resultType") != "input_required" {
			return legacyResult(result).JSON(), nil
		}
		params = first
		if state := result.Get("requestState"); state != nil {
			params = params.With("requestState", state)
		}
		var responses rpc.Object
		for _, input := range result.Object("inputRequests") {
			response, err := askClient(ctx, r.peer, rpc.AsObject(input.Value))
			if err != nil {
				return nil, err
			}
			responses = responses.With(input.Key, response)
			params = params.With("inputResponses", responses.JSON())
		}
	}
	return nil, fmt.Errorf("the server still asks for input after the limit of %d rounds", maxRounds)
}

func askClient(ctx context.Context, peer rpc.Peer, input rpc.Object) (json.RawMessage, error) {
	method, params := input.Text("method"), input.Object("params")
	if params.Text("mode") == "url" && !params.Has("elicitationId") { // which the legacy era requires
		params = params.With("elicitationId", rpc.Quote(rand.Text()))
	}
	response, err := peer.Call(ctx, method, params.JSON())
	if err != nil {
		// Not wrapped: the client's error code is not the answer to its own request.
		return nil, fmt.Errorf("the server needs an answer to %.80q, which the client did not give: %s", method, err.Error())
	}
	return response, nil
}

// legacyResult takes out what only the modern era has. That includes structured
// output other than an object, for which a legacy client would reject the whole
// result; the specification has servers repeat it as text.
func legacyResult(result rpc.Object) rpc.Object {
	result = withoutMeta(result, rpc.MetaServerInfo, rpc.MetaSubscription).Without("resultType", "ttlMs", "cacheScope")
	if structured := result.Get("structuredContent"); structured != nil && structured[0] != '{' {
		result = result.Without("structuredContent")
	}
	tools := result.List("tools")
	for i, raw := range tools {
		if tool := rpc.AsObject(raw); tool.Has("outputSchema") && tool.Object("outputSchema").Text("type") != "object" {
			tools[i] = tool.Without("outputSchema").JSON()
		}
	}
	if len(tools) > 0 {
		result = result.With("tools", rpc.Array(tools))
	}
	return result
}

func withoutMeta(o rpc.Object, keys ...string) rpc.Object {
	if meta := o.Object("_meta").Without(keys...); len(meta) > 0 {
		return o.With("_meta", meta.JSON())
	}
	return o.Without("_meta")
}

// askLegacy serves a modern client from a legacy source.
func (b *Bridge) askLegacy(ctx context.Context, l *link, r *request) (json.RawMessage, error) {
	if r.meta.Has(rpc.MetaLogLevel) && l.Capabilities().Has("logging") {
		l.logging.Do(func() { tell(ctx, l.conn, setLevel, "level", "debug") }) // each request filters for itself
	}
	params := withoutMeta(r.params, rpc.MetaVersion, rpc.MetaClientInfo, rpc.MetaCapabilities, rpc.MetaLogLevel)
	raw, err := l.conn.Handle(ctx, r.Request.WithParams(params), b.legacyPeer(r))
	if wire, ok := errors.AsType[*jsonrpc.Error](err); ok && wire.Code == codeLegacyResourceNotFound {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: wire.Message, Data: wire.Data}
	} else if err != nil {
		return nil, err
	}
	result := rpc.AsObject(raw).With("resultType", rpc.Complete)
	if info := rpc.AsObject(l.Result).Get("serverInfo"); info != nil {
		result = result.With("_meta", result.Object("_meta").With(rpc.MetaServerInfo, info).JSON())
	}
	if slices.Contains([]string{rpc.ListTools, "prompts/list", "resources/list", "resources/templates/list", "resources/read"}, r.Method) {
		result = rpc.Uncacheable(result)
	}
	return result.JSON(), nil
}

const codeLegacyResourceNotFound = -32002

// legacyPeer returns the request's peer as a legacy source may use it.
func (b *Bridge) legacyPeer(r *request) rpc.Peer {
	if !r.modern {
		return r.peer
	}
	return modernPeer{r.peer, &b.feed, r.meta.Text(rpc.MetaLogLevel)}
}

// A modernPeer takes no requests, and only the notifications that it asked for.
type modernPeer struct {
	peer  rpc.Peer
	feed  *feed
	level string
}

var levels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

func (p modernPeer) Notify(method string, params json.RawMessage) {
	switch method {
	case rpc.ToolsChanged, promptsChanged, resourcesChanged, resourceUpdated: // these belong to subscriptions, never to a request
		p.feed.Notify(method, params)
	case "notifications/message":
		if p.level != "" && slices.Index(levels, rpc.AsObject(params).Text("level")) >= slices.Index(levels, p.level) {
			p.peer.Notify(method, params)
		}
	default:
		p.peer.Notify(method, params)
	}
}

func (modernPeer) Call(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	return rpc.Nobody.Call(ctx, method, params)
}
