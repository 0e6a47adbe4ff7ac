package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

const sessionHeader = "Mcp-Session-Id"

// An exchange is one message and its answer. It is also the RoundTripper under
// go-sdk's transport, which on its own would not send the legacy era's headers,
// would not bound a body, and would keep an HTTP status only as text.
type exchange struct {
	session            *session
	message            jsonrpc.Message
	sessionID, version string
	stream             *sseStream
	connected          func() bool
	opened             func() // if set, the request is the GET that opens the legacy stream
	hangUp             func() // ends the request and its resumptions
	resumed            atomic.Bool
	parcel             atomic.Pointer[parcel]

	mu      sync.Mutex
	token   string // the bearer token that went out
	fault   error  // what went wrong below go-sdk
	single  bool   // the body is one JSON message
	drained bool
	grace   *time.Timer
}

func (s *session) newExchange(message jsonrpc.Message) *exchange {
	s.mu.Lock()
	defer s.mu.Unlock()
	never := func() bool { return false }
	return &exchange{session: s, message: message, sessionID: s.id, version: s.version, stream: s.stream, connected: never}
}

func (x *exchange) client() *http.Client {
	return &http.Client{Transport: x, CheckRedirect: network.SameOrigin}
}

// run sends the message and, if it is a call, waits for the result.
func (x *exchange) run(ctx context.Context, peer rpc.Peer) (json.RawMessage, error) {
	ctx, x.connected = retry.TraceConnection(ctx)
	run := x.overHTTP
	if x.stream != nil {
		run = x.overSSE
	}
	response, err := run(ctx, peer)
	if err != nil || response == nil {
		return nil, err
	}
	return x.outcome(response)
}

func (x *exchange) overHTTP(ctx context.Context, peer rpc.Peer) (*jsonrpc.Response, error) {
	// Ending the request's context with its body unread would drop the socket.
	wire, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	x.hangUp = hangUp
	stop := context.AfterFunc(ctx, hangUp)
	defer x.afterDrain()
	defer stop()

	transport := mcp.StreamableClientTransport{Endpoint: x.session.Endpoint.String(), HTTPClient: x.client(), MaxRetries: 2, MaxEventSize: rpc.MaxMessage}
	conn, err := transport.Connect(wire)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := conn.Write(wire, x.message); err != nil {
		return nil, x.explain(err)
	}
	req, ok := x.message.(*jsonrpc.Request)
	if !ok || !req.IsCall() {
		return nil, nil
	}
	for {
		message, err := conn.Read(wire)
		if err != nil {
			return nil, x.explain(err)
		}
		switch message := message.(type) {
		case *jsonrpc.Request:
			x.relay(message, peer)
		case *jsonrpc.Response:
			if message.ID == req.ID {
				return x.redeem(message), nil
			}
		}
		if x.isSingle() {
			return nil, errors.New("the server's answer was not to this request")
		}
	}
}

func (x *exchange) isSingle() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.single
}

// afterDrain hangs up unless the body ends by itself, as it nearly always does.
func (x *exchange) afterDrain() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.drained {
		x.grace = time.AfterFunc(250*time.Millisecond, x.hangUp)
	}
}

// listen relays the legacy era's GET stream. go-sdk opens one only for its own
// client, so a placeholder call stands in for it, and RoundTrip rewrites that.
func (s *session) listen(ctx context.Context, peer rpc.Peer) error {
	x := s.newExchange(&jsonrpc.Request{ID: rpc.IntID(s.lastID.Add(1)), Method: rpc.Listen})
	x.opened = sync.OnceFunc(func() { peer.Notify(rpc.Acknowledged, nil) })
	_, err := x.run(ctx, peer)
	if status, ok := errors.AsType[*StatusError](err); ok && status.Code < 500 && !errors.Is(err, errPassing) && status.Code != http.StatusConflict {
		return rpc.Mark(err, rpc.ErrNoStream)
	}
	return err
}

// RoundTrip turns a failed reply into an error of ours.
func (x *exchange) RoundTrip(req *http.Request) (*http.Response, error) {
	if x.stream != nil && network.Origin(req.URL) != network.Origin(x.session.Endpoint) {
		return nil, x.fail(fmt.Errorf("the server asked for messages to go to another origin, %s, which is refused", network.Origin(req.URL)))
	}
	if req.Header.Get("Last-Event-ID") != "" {
		x.resumed.Store(true)
	}
	x.prepare(req)
	resp, err := x.session.Transport.RoundTrip(req)
	if err != nil {
		return nil, x.fail(x.networkError(err))
	}
	x.mu.Lock()
	if resp.Request != nil {
		_, x.token, _ = strings.Cut(resp.Request.Header.Get("Authorization"), " ")
	}
	x.single, x.drained, x.fault = !strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream"), false, nil
	single := x.single
	x.mu.Unlock()

	switch {
	case resp.StatusCode == http.StatusTemporaryRedirect || resp.StatusCode == http.StatusPermanentRedirect,
		resp.StatusCode/100 != 2 && x.resumed.Load(): // go-sdk gives up on a status, but would retry an error
		resp.Body.Close()
		resp.Body = http.NoBody // go-sdk would read it, however long it is or takes
		return resp, nil
	case resp.StatusCode/100 != 2 || !x.understands(req, resp, single):
		defer resp.Body.Close()
		return nil, x.fail(x.statusError(resp))
	case x.opened != nil:
		x.opened()
	}
	// Hidden from go-sdk, which would end the session along with this exchange.
	if id := resp.Header.Get(sessionHeader); id != "" {
		resp.Header.Del(sessionHeader)
		if req, ok := x.message.(*jsonrpc.Request); ok && req.Method == rpc.Initialize {
			x.session.mu.Lock()
			x.session.id = id
			x.session.mu.Unlock()
			x.sessionID = id
		}
	}
	resp.Body = &body{ReadCloser: resp.Body, x: x, bounded: single}
	if call, ok := x.message.(*jsonrpc.Request); ok && call.IsCall() && x.stream == nil && x.opened == nil {
		resp.Body = &bypass{ReadCloser: resp.Body, x: x, id: call.ID, single: single}
	}
	return resp, nil
}

// prepare may change req, which go-sdk made for this exchange alone.
func (x *exchange) prepare(req *http.Request) {
	if x.opened != nil {
		req.Method, req.Body, req.GetBody, req.ContentLength = http.MethodGet, nil, nil, 0
		req.Header.Del("Content-Type")
		req.Header.Set("Accept", "text/event-stream")
	}
	if x.sessionID != "" {
		req.Header.Set(sessionHeader, x.sessionID)
	}
	if x.version != "" {
		req.Header.Set(rpc.VersionHeader, x.version)
	} else if call, ok := x.message.(*jsonrpc.Request); ok {
		header, _ := call.Extra.(http.Header)
		maps.Copy(req.Header, header)
	}
}

// understands reports whether a successful reply has a type that can hold what
// the request expects, and is not, say, a web page.
func (x *exchange) understands(req *http.Request, resp *http.Response, single bool) bool {
	if req.Method == http.MethodGet {
		return !single
	}
	call, ok := x.message.(*jsonrpc.Request)
	return !single || !ok || !call.IsCall() || x.stream != nil || strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "application/json")
}

func (x *exchange) fail(err error) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.fault = err
	return err
}

// A body stops a JSON reply at the limit. go-sdk bounds each event of a stream.
type body struct {
	io.ReadCloser
	x       *exchange
	bounded bool
	read    int
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.read += n; b.bounded && b.read > rpc.MaxMessage {
		return 0, b.x.fail(errAnswerTooLarge)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		b.x.fail(errCut) //nolint:errcheck // it returns its argument
	}
	return n, err
}

func (b *body) Close() error {
	b.x.mu.Lock()
	if b.x.drained = true; b.x.grace != nil {
		b.x.grace.Stop()
	}
	b.x.mu.Unlock()
	return b.ReadCloser.Close()
}
