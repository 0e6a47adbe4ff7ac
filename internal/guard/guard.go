// Package guard holds an assistant to a profile's rules: it pins arguments, and
// withholds tools. A server's token may open far more than the profile allows, so
// this is the only barrier, and when in doubt it refuses.
package guard

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/flight"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/servercache"
)

// A Guard is the one way to a source, under one set of rules.
type Guard struct {
	next    rpc.Handler
	rules   *Rules
	catalog *catalog
	log     *slog.Logger
}

// New returns a guard in front of next. It keeps the last list of tools in cache.
func New(next rpc.Handler, rules *Rules, cache servercache.Entry, log *slog.Logger) *Guard {
	return &Guard{next: next, rules: rules, catalog: &catalog{source: next, rules: rules, cache: cache}, log: log}
}

// passes reports whether a method only reads or manages the conversation.
func passes(req *rpc.Request) bool {
	switch req.Method {
	case rpc.Initialize, rpc.Discover, rpc.Ping, rpc.Listen, rpc.Watch, "prompts/list", "prompts/get", "completion/complete", rpc.SetLevel,
		"resources/list", "resources/templates/list", "resources/read", rpc.Subscribe, rpc.Unsubscribe,
		"tasks/get", "tasks/result", "tasks/list", "tasks/cancel", "tasks/update":
		return req.IsCall()
	case rpc.Initialized, rpc.Cancelled, "notifications/progress", "notifications/roots/list_changed", "notifications/tasks/status":
		return !req.IsCall()
	}
	return false
}

// Handle is the guard as an rpc.Handler.
func (g *Guard) Handle(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	switch {
	case req.Method == rpc.CallTool:
		result, _, err := g.Call(ctx, req, peer)
		return result, err
	case req.Method == rpc.ListTools && req.IsCall():
		return g.serveList(ctx, req, peer)
	case passes(req) || g.rules.unrestricted():
		return g.next(ctx, req, watcher{peer, g.catalog})
	}
	return nil, rpc.Errorf(jsonrpc.CodeMethodNotFound,
		"the method %.80q is refused: one that kontexted-mcp does not know passes only with --write and no workspace, pin or tool rule", req.Method)
}

// serveList answers with one page, so that no page is empty for having been filtered.
func (g *Guard) serveList(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	if req.Params.Text("cursor") != "" {
		return nil, rpc.Errorf(jsonrpc.CodeInvalidParams, "invalid cursor: all tools are on the first page")
	}
	list, err := g.list(ctx, req, peer)
	if list == nil {
		return nil, err
	}
	if err != nil {
		level := slog.LevelWarn
		if req.Patience < flight.Silence && errors.Is(err, context.DeadlineExceeded) { // usual as an assistant starts
			level = slog.LevelDebug
		}
		g.log.Log(ctx, level, "listing the tools from last time: "+err.Error())
	}
	_, modern := rpc.ModernMeta(req.Params)
	return list.result(modern), req.Check()
}

// Review returns what the rules make of each tool that req, a tools/list, finds.
func (g *Guard) Review(ctx context.Context, req *rpc.Request) ([]Verdict, error) {
	list, err := g.list(ctx, req, rpc.Nobody)
	if list == nil {
		return nil, err
	}
	return list.verdicts, nil
}

// list returns the source's tools. If req has patience and the source is slow or
// absent, it returns the cached list along with the cause.
func (g *Guard) list(ctx context.Context, req *rpc.Request, peer rpc.Peer) (*toolList, error) {
	if list := g.catalog.recent(); list != nil && req.Recent {
		return list, nil
	}
	patience := req.Patience
	if g.catalog.cache.Get() == nil {
		patience = 0
	}
	// Others share the fetch, so it is bound by none of this request's leases.
	shared := rpc.NewCall(rpc.ListTools, req.Params.Without("cursor"))
	shared.Client, shared.Conversation = req.Client, req.Conversation
	list, err := g.catalog.fetch(ctx, shared, patience, watcher{peer, g.catalog})
	if err == nil || patience == 0 || ctx.Err() != nil || rpc.IsProtocolError(err) || errors.Is(err, rpc.ErrListLimit) {
		return list, err
	}
	return g.catalog.cached(), err
}

// A watcher notices news of the tools on its way to the assistant.
type watcher struct {
	rpc.Peer
	catalog *catalog
}

func (w watcher) Notify(method string, params json.RawMessage) {
	if method == rpc.ToolsChanged || method == rpc.ToolsOutdated {
		w.catalog.invalidate()
	}
	w.Peer.Notify(method, params)
}
