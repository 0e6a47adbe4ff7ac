// Package guard holds an assistant to a profile's rules: it pins arguments, and
// withholds tools. A server's token may open far more than the profile allows, so
// this is the only barrier, and when in doubt it refuses.
package guard

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"log/slog"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/catalog"
	"github.com/kontexted/kontexted-mcp/internal/recall"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// Options connect a Guard to the rest of the chain.
type Options struct {
	Next   rpc.Handler
	Memory *recall.Memory
	Log    *slog.Logger
	// Rules returns the rules now in force, or why nothing may pass.
	Rules func() (*Rules, error)
	// Announce tells the assistant that its tools have changed.
	Announce func()
	// Record is told of each tool call when it is over.
	Record func(Call)
}

// A Guard is the one way to a source.
type Guard struct {
	Options
	catalog *catalog.Catalog

	mu    sync.Mutex
	shown *[sha256.Size]byte // the tools that the assistant was last given
}

// New returns a guard in front of o.Next.
func New(o Options) *Guard {
	g := &Guard{Options: o}
	g.catalog = catalog.New(o.Next, o.Memory, g.compare)
	return g
}

// passes reports whether a method only reads or manages the conversation.
func passes(req *rpc.Request) bool {
	switch req.Method {
	case rpc.Initialize, rpc.Discover, rpc.Listen, "prompts/list", "prompts/get", "completion/complete", "logging/setLevel",
		"resources/list", "resources/templates/list", "resources/read", "resources/subscribe", "resources/unsubscribe",
		"tasks/get", "tasks/result", "tasks/list", "tasks/cancel", "tasks/update":
		return req.IsCall()
	case rpc.Initialized, rpc.Cancelled, "notifications/progress", "notifications/roots/list_changed", "notifications/tasks/status":
		return !req.IsCall()
	}
	return false
}

// Handle is the guard as an rpc.Handler.
func (g *Guard) Handle(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	peer = watcher{peer, g}
	switch {
	case req.Method == rpc.CallTool:
		return g.call(ctx, req, peer)
	case req.Method == rpc.Ping && req.IsCall(): // answered even when the profile is gone
		return g.Next(ctx, req, peer)
	}
	rules, err := g.Rules()
	switch {
	case err != nil:
		return nil, err
	case req.Method == rpc.ListTools && req.IsCall():
		return g.list(ctx, req, peer, rules)
	case passes(req) || rules.unrestricted():
		return g.Next(ctx, req, peer)
	}
	return nil, rpc.Errorf(jsonrpc.CodeMethodNotFound,
		"the method %.80q is refused: one that kontexted-mcp does not know passes only with --write and no workspace, pin or tool rule", req.Method)
}

// Review asks the source for its tools, and returns what the rules make of each.
func (g *Guard) Review(ctx context.Context) ([]Verdict, error) {
	rules, err := g.Rules()
	if err != nil {
		return nil, err
	}
	list, err := g.catalog.Fetch(ctx, nil, rpc.Nobody)
	if err != nil {
		return nil, err
	}
	verdicts := make([]Verdict, len(list.Tools))
	for i, tool := range list.Tools {
		verdicts[i] = rules.Judge(tool)
	}
	return verdicts, nil
}

// Invalidate makes the guard judge the tools afresh before the next call.
func (g *Guard) Invalidate() { g.catalog.Invalidate() }

// Recheck is Invalidate for a change that the assistant has not heard of: it is
// told if its tools turn out to differ.
func (g *Guard) Recheck(ctx context.Context) {
	g.catalog.Invalidate()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.shown != nil {
		go g.catalog.Fetch(ctx, nil, rpc.Nobody) //nolint:errcheck // the next call meets the same error, and reports it
	}
}

// list answers with one page, so that no page is empty for having been filtered.
func (g *Guard) list(ctx context.Context, req *rpc.Request, peer rpc.Peer, rules *Rules) (json.RawMessage, error) {
	params := req.Params
	if params.Text("cursor") != "" {
		return nil, rpc.Errorf(jsonrpc.CodeInvalidParams, "invalid cursor: all tools are on the first page")
	}
	g.mu.Lock()
	g.shown = nil // it is about to hear the news anyway
	g.mu.Unlock()

	list, err := g.catalog.FetchOrRecall(ctx, params, peer)
	if list == nil {
		return nil, err
	}
	if err != nil {
		g.Log.Warn("listing the tools from last time: " + err.Error())
	}
	tools := visible(list, rules)
	if rpc.CallerOf(ctx) == nil {
		g.mu.Lock()
		g.shown = new(sha256.Sum256(tools))
		g.mu.Unlock()
	}
	result := list.Result.With("tools", tools)
	// Clients of either era may have shared the fetch.
	if _, modern := rpc.ModernMeta(params); modern {
		return rpc.Uncacheable(result).JSON(), nil
	}
	return result.Without("resultType", "ttlMs", "cacheScope").JSON(), nil
}

func visible(list *catalog.List, rules *Rules) json.RawMessage {
	var tools []json.RawMessage
	for _, tool := range list.Tools {
		if v := rules.Judge(tool); v.Withheld == "" {
			tools = append(tools, v.Definition())
		}
	}
	return rpc.Array(tools)
}

// compare announces a list that differs from what the assistant has.
func (g *Guard) compare(list *catalog.List) {
	rules, err := g.Rules()
	g.mu.Lock()
	differs := err == nil && g.shown != nil && *g.shown != sha256.Sum256(visible(list, rules))
	if differs {
		g.shown = nil
	}
	g.mu.Unlock()
	if differs {
		g.Announce()
	}
}

// A watcher notices a change of tools on its way to the assistant.
type watcher struct {
	rpc.Peer
	guard *Guard
}

func (w watcher) Notify(method string, params json.RawMessage) {
	if method == rpc.ToolsChanged {
		w.guard.Invalidate()
	}
	w.Peer.Notify(method, params)
}
