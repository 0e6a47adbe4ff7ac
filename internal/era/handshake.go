package era

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// A Handshake is a server's answer to initialize or, if Modern, to server/discover.
type Handshake struct {
	Modern bool
	Result json.RawMessage
}

// Capabilities returns what the server offers.
func (h Handshake) Capabilities() rpc.Object { return rpc.AsObject(h.Result).Object("capabilities") }

func (h Handshake) encode() json.RawMessage {
	return rpc.Object{}.With("modern", rpc.Marshal(h.Modern)).With("result", h.Result).JSON()
}

// LastHandshake returns the source's last, from this run or an earlier one. Its
// Result is nil if there was none.
func (b *Bridge) LastHandshake() Handshake {
	cached := rpc.AsObject(b.cache.Get())
	if cached.Object("result") == nil {
		return Handshake{}
	}
	return Handshake{cached.IsTrue("modern"), cached.Get("result")}
}

// handshake returns the source's, or else the cached one if the source is slow or absent.
func (n *line) handshake(ctx context.Context, r *request) (h Handshake, fresh bool, err error) {
	cached, patience := n.LastHandshake(), r.Patience
	if cached.Result == nil {
		patience = 0
	}
	l, err := n.acquire(ctx, r, patience)
	if err == nil {
		return l.Handshake, true, nil
	}
	if patience == 0 || ctx.Err() != nil || rpc.IsProtocolError(err) {
		return h, false, err
	}
	level := slog.LevelWarn
	if !n.shared() && errors.Is(err, context.DeadlineExceeded) { // an assistant is given so little time that this is usual
		level = slog.LevelDebug
	}
	n.log.Log(ctx, level, "starting without the server: "+err.Error())
	return cached, false, nil
}

// offer returns the source's capabilities as this client can use them.
func (n *line) offer(h Handshake, r *request) json.RawMessage {
	offered := h.Capabilities()
	if !n.shared() && offered.Has("tools") { // a new login or a returning server can change them, and we then say so
		offered = offered.With("tools", offered.Object("tools").With("listChanged", json.RawMessage("true")).JSON())
	}
	if h.Modern != r.modern {
		offered = rpc.WithoutTasks(offered)
	}
	if n.shared() { // legacy tasks need a session
		offered = offered.Without("tasks")
	}
	if n.shared() && !r.modern { // there is no stream to tell it on
		for _, feature := range []string{"tools", "prompts", "resources"} {
			if offered.Has(feature) {
				offered = offered.With(feature, offered.Object(feature).Without("listChanged", "subscribe").JSON())
			}
		}
	}
	return offered.JSON()
}

func (b *Bridge) serverInfo(h Handshake) json.RawMessage {
	result := rpc.AsObject(h.Result)
	if meta := result.Object("_meta"); meta.Has(rpc.MetaServerInfo) {
		return meta.Get(rpc.MetaServerInfo)
	}
	if result.Has("serverInfo") {
		return result.Get("serverInfo")
	}
	return b.ownInfo()
}

func (n *line) initialize(ctx context.Context, r *request) (json.RawMessage, error) {
	h, fresh, err := n.handshake(ctx, r)
	if err != nil {
		return nil, err
	}
	result, asked := rpc.AsObject(h.Result), r.Params.Text("protocolVersion")
	version := result.Text("protocolVersion")
	if h.Modern {
		result, version = legacyResult(result).Without("supportedVersions").With("serverInfo", n.serverInfo(h)), negotiate(asked, rpc.Legacy)
	} else if !fresh || n.shared() {
		version = negotiate(asked, version)
	}
	return result.With("protocolVersion", rpc.Quote(version)).With("capabilities", n.offer(h, r)).JSON(), nil
}

func (n *line) discover(ctx context.Context, r *request) (json.RawMessage, error) {
	if !r.modern {
		return nil, rpc.Errorf(jsonrpc.CodeInvalidParams, "%s needs %s in _meta", rpc.Discover, rpc.MetaVersion)
	}
	h, _, err := n.handshake(ctx, r)
	if err != nil {
		return nil, err
	}
	result := rpc.AsObject(h.Result)
	result = result.Without("protocolVersion", "serverInfo").
		With("supportedVersions", rpc.Marshal(rpc.Versions)).
		With("capabilities", n.offer(h, r)).
		With("_meta", result.Object("_meta").With(rpc.MetaServerInfo, n.serverInfo(h)).JSON())
	return rpc.Uncacheable(result).JSON(), nil
}
