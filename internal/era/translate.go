package era

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// maxRounds bounds how often a modern source may ask for input within one request.
const maxRounds = 32

// errRan marks the failure of a request that the source has begun on, and that so
// must not be sent again, whatever the error says.
var errRan = errors.New("the request has run in part")

// modernMeta adds to meta what a legacy client said in its handshake.
func (n *line) modernMeta(meta rpc.Object) rpc.Object {
	setup := n.conversation.Setup()
	meta = meta.With(rpc.MetaVersion, rpc.Quote(rpc.Modern)).
		With(rpc.MetaClientInfo, n.withClientInfo(setup.Hello).Get("clientInfo")).
		With(rpc.MetaCapabilities, rpc.WithoutTasks(setup.Hello.Object("capabilities")).JSON())
	if setup.LogLevel != "" {
		meta = meta.With(rpc.MetaLogLevel, rpc.Quote(setup.LogLevel))
	}
	return meta
}

// askModern sends a request to a modern source. Where that asks a legacy client for
// input, the client gets the requests that a legacy server would send.
func (n *line) askModern(ctx context.Context, l *link, r *request) (json.RawMessage, error) {
	if r.modern {
		return l.conn.Handle(ctx, r.Request, r.peer)
	}
	first := r.Params.With("_meta", n.modernMeta(r.Params.Object("_meta")).JSON())
	params := first
	for round := range maxRounds {
		raw, err := l.conn.Handle(ctx, r.WithParams(params), r.peer)
		switch {
		case round > 0 && errors.Is(err, rpc.ErrStale):
			return nil, errors.New("the answer was not sent, because the profile or the server's tools changed meanwhile; call the tool again")
		case round > 0 && err != nil:
			return nil, rpc.Mark(err, errRan)
		case err != nil:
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
	result = rpc.WithoutMeta(result, rpc.MetaServerInfo, rpc.MetaSubscription).Without("resultType", "ttlMs", "cacheScope")
	if structured := result.Get("structuredContent"); structured != nil && structured[0] != '{' {
		result = result.Without("structuredContent")
	}
	return result
}

// askLegacy sends a request to a legacy source.
func (n *line) askLegacy(ctx context.Context, l *link, r *request) (json.RawMessage, error) {
	isList := strings.HasSuffix(r.Method, "/list")
	switch {
	case !r.modern && r.Method == rpc.ListTools:
		raw, err := l.conn.Handle(ctx, r.Request, r.peer)
		return withoutEmptyCursor(rpc.AsObject(raw)).JSON(), err
	case !r.modern:
		return l.conn.Handle(ctx, r.Request, r.peer)
	case r.Method == rpc.Listen:
		return nil, rpc.ErrNoStream
	case r.Params.Has("requestState") || len(r.Params.Object("inputResponses")) > 0: // the source would take it for a new call
		return nil, rpc.ErrUnknownState
	case r.meta.Has(rpc.MetaLogLevel) && l.Capabilities().Has("logging"):
		l.logging.Do(func() { tell(ctx, l.conn, rpc.SetLevel, "level", "debug") }) // each request filters for itself
	}
	params := rpc.WithoutMeta(r.Params, rpc.MetaVersion, rpc.MetaClientInfo, rpc.MetaCapabilities, rpc.MetaLogLevel)
	raw, err := l.conn.Handle(ctx, r.WithParams(params), r.legacyPeer())
	if wire, ok := errors.AsType[*jsonrpc.Error](err); ok && wire.Code == codeLegacyResourceNotFound {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: wire.Message, Data: wire.Data}
	} else if err != nil {
		return nil, err
	}
	result := rpc.AsObject(raw).With("resultType", rpc.Complete)
	if info := rpc.AsObject(l.Result).Get("serverInfo"); info != nil {
		result = result.With("_meta", result.Object("_meta").With(rpc.MetaServerInfo, info).JSON())
	}
	if isList || r.Method == "resources/read" {
		result = rpc.Uncacheable(withoutEmptyCursor(result))
	}
	return result.JSON(), nil
}

const codeLegacyResourceNotFound = -32002

// withoutEmptyCursor drops a legacy server's nextCursor of "", which ends its list.
// In the modern era that is a cursor like any other.
func withoutEmptyCursor(page rpc.Object) rpc.Object {
	if page.Text("nextCursor") == "" {
		return page.Without("nextCursor")
	}
	return page
}

// legacyPeer returns the request's peer as a legacy source may use it.
func (r *request) legacyPeer() rpc.Peer {
	if !r.modern {
		return r.peer
	}
	return logFilter{r.peer, r.meta.Text(rpc.MetaLogLevel)}
}

// A logFilter passes on only the log messages that a modern request asked for.
type logFilter struct {
	rpc.Peer
	level string
}

var logLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

func (p logFilter) Notify(method string, params json.RawMessage) {
	if method != "notifications/message" || p.level != "" && slices.Index(logLevels, rpc.AsObject(params).Text("level")) >= slices.Index(logLevels, p.level) {
		p.Peer.Notify(method, params)
	}
}
