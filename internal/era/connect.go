package era

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/flight"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// ErrNoEndpoint matches the error of an address at which something answers, but not in MCP.
var ErrNoEndpoint = errors.New("not an MCP endpoint")

// connect makes a link in the era that worked last time, or else the modern one, and
// then in the other.
func (n *line) connect(ctx context.Context, r *request) (*link, error) {
	known := n.LastHandshake()
	modern := known.Modern || known.Result == nil
	l, err := n.connectIn(ctx, r, modern)
	if err == nil || ctx.Err() != nil || errors.Is(err, rpc.ErrUnavailable) {
		return l, err
	}
	n.log.Debug("trying the other era", "modern", !modern, "error", err)
	l, otherErr := n.connectIn(ctx, r, !modern)
	if modern && demandsModern(otherErr) { // so the probe failed for a reason of its own, which may have passed
		l, otherErr = n.connectIn(ctx, r, true)
	}
	if otherErr == nil || ctx.Err() != nil || errors.Is(otherErr, rpc.ErrUnavailable) {
		return l, otherErr
	}
	if !modern { // a failed probe explains nothing
		otherErr = err
	}
	return nil, rpc.Mark(otherErr, ErrNoEndpoint)
}

func (n *line) connectIn(ctx context.Context, r *request, modern bool) (*link, error) {
	l, err := n.newLink()
	if err != nil {
		return nil, err
	}
	if l.Modern = modern; modern {
		l.Result, err = n.probe(ctx, l.conn, r)
	} else {
		l.Result, err = n.openSession(ctx, l, r)
	}
	if err == nil && l.life.Err() != nil {
		err = errClosed
	}
	if err != nil {
		l.close()
		return nil, err
	}
	l.settled, l.settle = context.WithTimeout(l.life, flight.Silence)
	return l, nil
}

// probeLimit gives up on a legacy server that ignores a method it does not know.
const probeLimit = 15 * time.Second

func (n *line) probe(ctx context.Context, conn rpc.Conn, r *request) (json.RawMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	meta := n.modernMeta(nil)
	if r.modern && !n.shared() {
		meta = meta.With(rpc.MetaCapabilities, r.meta.Get(rpc.MetaCapabilities))
	}
	req := rpc.NewCall(rpc.Discover, rpc.Object{}.With("_meta", meta.JSON()))
	result, err := conn.Handle(ctx, req, rpc.Nobody)
	if demandsModern(err) {
		result, err = conn.Handle(ctx, req, rpc.Nobody)
	}
	if err == nil && !listsModern(result, "supportedVersions") {
		return nil, errors.New("the server does not speak revision " + rpc.Modern)
	}
	return result, err
}

// demandsModern reports whether err turns a revision down, and offers the modern one.
func demandsModern(err error) bool {
	wire, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && wire.Code == rpc.CodeUnsupportedVersion && listsModern(wire.Data, "supported")
}

func listsModern(raw json.RawMessage, key string) bool {
	return slices.ContainsFunc(rpc.AsObject(raw).List(key), func(version json.RawMessage) bool {
		text, _ := rpc.Unquote(version)
		return text == rpc.Modern
	})
}

// openSession opens a legacy session, and restores what the client had set in the last.
func (n *line) openSession(ctx context.Context, l *link, r *request) (json.RawMessage, error) {
	setup, peer := n.conversation.Setup(), r.legacyPeer()
	hello := setup.Hello
	if l.helloID = setup.HelloID; hello == nil {
		hello = n.ownHello(ctx, r)
	}
	if n.shared() {
		peer = newSessionPeer{peer}
	}
	result, err := l.conn.Handle(ctx, rpc.NewCall(rpc.Initialize, n.withClientInfo(hello)), peer)
	if err != nil {
		return nil, err
	}
	if !rpc.AsObject(result).Has("protocolVersion") {
		return nil, errors.New("the server's answer to initialize names no protocol version")
	}
	if _, err := l.conn.Handle(ctx, &rpc.Request{Method: rpc.Initialized}, peer); errors.Is(err, rpc.ErrUnavailable) {
		return nil, err // some servers work well, but refuse notifications
	}
	if setup = n.conversation.Setup(); setup.LogLevel != "" {
		tell(ctx, l.conn, rpc.SetLevel, "level", setup.LogLevel)
	}
	for _, uri := range setup.Resources {
		tell(ctx, l.conn, rpc.Subscribe, "uri", uri)
	}
	return result, nil
}

// A newSessionPeer drops the list_changed that many servers greet a session with.
// Each HTTP request has a new session, so no call could otherwise get through.
type newSessionPeer struct{ rpc.Peer }

func (p newSessionPeer) Notify(method string, params json.RawMessage) {
	if method != rpc.ToolsChanged {
		p.Peer.Notify(method, params)
	}
}

// tell makes a request whose failure costs only notifications.
func tell(ctx context.Context, conn rpc.Conn, method, key, value string) {
	_, _ = conn.Handle(ctx, rpc.NewCall(method, rpc.Object{}.With(key, rpc.Quote(value))), rpc.Nobody)
}

// ownHello returns the parameters of initialize for a client that gave none to keep.
// It could not answer a server's requests, so of its capabilities only extensions count.
func (n *line) ownHello(ctx context.Context, r *request) rpc.Object {
	version, offered := r.Params.Text("protocolVersion"), r.meta.Object(rpc.MetaCapabilities)
	if caller := rpc.CallerOf(ctx); caller != nil {
		version = cmp.Or(version, caller.Header.Get(rpc.VersionHeader))
	}
	var capabilities rpc.Object
	if offered.Has("extensions") {
		capabilities = rpc.WithoutTasks(capabilities.With("extensions", offered.Get("extensions")))
	}
	return rpc.Object{}.With("protocolVersion", rpc.Quote(negotiate(version, rpc.Legacy))).With("capabilities", capabilities.JSON())
}

// negotiate returns the version that a client asked for if we speak it, or newest if
// that is older.
func negotiate(asked, newest string) string {
	if rpc.IsLegacy(asked) {
		return min(asked, newest)
	}
	return newest
}

// withClientInfo names us as the client in a hello that names none.
func (b *Bridge) withClientInfo(hello rpc.Object) rpc.Object {
	if hello.Has("clientInfo") {
		return hello
	}
	return hello.With("clientInfo", b.ownInfo())
}

func (b *Bridge) ownInfo() json.RawMessage {
	return rpc.Object{}.With("name", rpc.Quote("kontexted-mcp")).With("version", rpc.Quote(b.version)).JSON()
}
