package remote

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

const (
	sessionHeader = "Mcp-Session-Id"
	eventStream   = "text/event-stream"
)

// An exchange is one message to the server and its answer, with the HTTP requests
// that they take. It belongs to one goroutine.
type exchange struct {
	session *session
	state   // the session's, when the exchange began
	peer    rpc.Peer

	header      http.Header     // sent beside the session's
	callID      json.RawMessage // nil unless the message is a call
	arrived     bool            // the message may have reached the server
	replyHeader http.Header     // of the last failed reply
	token       string          // the bearer token that went out
}

func (s *session) newExchange(peer rpc.Peer) *exchange {
	return &exchange{session: s, state: s.current(), peer: peer}
}

// call sends req under the given id, which is nil for a notification.
func (x *exchange) call(ctx context.Context, req *rpc.Request, id json.RawMessage) (json.RawMessage, error) {
	out := envelope.With("method", rpc.Quote(req.Method))
	if id != nil {
		out = out.With("id", id)
	}
	if req.Params != nil {
		out = out.With("params", req.Params.JSON())
	}
	if x.callID = id; x.version == "" {
		x.header = modernHeaders(req)
	}
	send := x.post
	if x.stream != nil {
		send = x.postBesideStream
	}
	response, err := send(ctx, out)
	if err != nil || id == nil {
		return nil, err
	}
	return x.outcome(response)
}

// modernHeaders repeats parts of a modern request for gateways, which route by them.
func modernHeaders(req *rpc.Request) http.Header {
	meta, modern := rpc.ModernMeta(req.Params)
	if !modern {
		return nil
	}
	header := http.Header{rpc.VersionHeader: {meta.Text(rpc.MetaVersion)}, "Mcp-Method": {req.Method}}
	switch req.Method {
	case rpc.CallTool, "prompts/get":
		header.Set("Mcp-Name", rpc.HeaderValue(req.Params.Text("name")))
	case "resources/read":
		header.Set("Mcp-Name", rpc.HeaderValue(req.Params.Text("uri")))
	}
	maps.Copy(header, req.Header)
	return header
}

// post sends out and, if that is a call over Streamable HTTP, returns its response.
func (x *exchange) post(ctx context.Context, out rpc.Object) (rpc.Object, error) {
	// A request has a context of its own, as ending it with the body unread would drop the socket.
	wire, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, hangUp)()
	resp, err := x.request(wire, http.MethodPost, out.JSON())
	if err != nil {
		hangUp()
		return nil, err
	}
	reply := &bodyReader{body: resp.Body}
	defer release(resp.Body, reply, hangUp)
	if x.callID == nil || x.stream != nil {
		return nil, nil
	}
	x.sessionID = cmp.Or(x.sessionID, resp.Header.Get(sessionHeader))
	if hasType(resp, eventStream) {
		return x.follow(ctx, reply)
	}
	if !hasType(resp, "application/json") {
		return nil, x.statusError(resp)
	}
	data, err := reply.all()
	if err != nil {
		return nil, err
	}
	response, err := decode(data)
	if err == nil && !answers(response, x.callID) {
		err = errors.New("the server's answer was not to this request")
	}
	return response, err
}

// release lets a connection go back to the pool if its body ends by itself, as it
// nearly always does, and hangs up otherwise.
func release(body io.ReadCloser, reply *bodyReader, hangUp func()) {
	if reply.err != nil {
		body.Close()
		hangUp()
		return
	}
	go func() {
		defer hangUp()
		defer body.Close()
		defer time.AfterFunc(250*time.Millisecond, hangUp).Stop()
		_, _ = io.CopyN(io.Discard, body, 64<<10) // a failure costs only the connection
	}()
}

// request makes one HTTP request. A reply outside 2xx, or one to a GET that is no
// event stream, becomes an error.
func (x *exchange) request(ctx context.Context, method string, body []byte) (*http.Response, error) {
	ctx, connected := retry.TraceConnection(ctx)
	address := x.session.Endpoint
	if x.stream != nil {
		address = x.stream.endpoint
	}
	req, _ := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body)) // the URL was parsed before
	switch req.Header.Set("Accept", "application/json, "+eventStream); method {
	case http.MethodPost:
		req.Header.Set("Content-Type", "application/json")
	case http.MethodGet:
		req.Header.Set("Accept", eventStream)
	}
	if x.sessionID != "" {
		req.Header.Set(sessionHeader, x.sessionID)
	}
	if x.version != "" {
		req.Header.Set(rpc.VersionHeader, x.version)
	}
	maps.Copy(req.Header, x.header)
	resp, err := (&http.Client{Transport: x.session.Transport, CheckRedirect: followRedirect}).Do(req)
	x.arrived = x.arrived || connected() && !retry.IsUnsent(err)
	if err != nil {
		return nil, x.networkError(err, connected())
	}
	if resp.Request != nil {
		_, x.token, _ = strings.Cut(resp.Request.Header.Get("Authorization"), " ")
	}
	if resp.StatusCode/100 != 2 || method == http.MethodGet && !hasType(resp, eventStream) {
		defer resp.Body.Close()
		return nil, x.statusError(resp)
	}
	return resp, nil
}

func followRedirect(req *http.Request, via []*http.Request) error {
	req.Response.Body.Close() // net/http would wait for it
	return network.SameOrigin(req, via)
}

func hasType(resp *http.Response, mediaType string) bool {
	return strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), mediaType)
}

// follow reads a stream up to the response to the call. One that ends before it is
// resumed, if its events have ids.
func (x *exchange) follow(ctx context.Context, events *bodyReader) (rpc.Object, error) {
	response, err := x.await(events)
	for fruitless := 0; errors.Is(err, errCut) && events.lastID != "" && fruitless < 3; fruitless++ {
		if retry.Sleep(ctx, cmp.Or(events.resumeWait, time.Second)) != nil {
			break
		}
		before := events.lastID
		x.header = http.Header{"Last-Event-Id": {before}}
		if resp, failure := x.request(ctx, http.MethodGet, nil); failure == nil {
			events = &bodyReader{body: resp.Body, lastID: before, resumeWait: events.resumeWait}
			response, err = x.await(events)
			resp.Body.Close()
		} else if !errors.Is(failure, errTransient) {
			break // with errCut: failure may say that its own request did not run, but the call did
		}
		if events.lastID != before {
			fruitless = -1
		}
	}
	return response, err
}

// await relays the messages of a stream until the response to the call comes.
func (x *exchange) await(events *bodyReader) (rpc.Object, error) {
	for {
		message, err := events.nextMessage()
		if err != nil || answers(message, x.callID) {
			return message, err
		}
		x.relay(message, x.peer)
	}
}

// listen relays the legacy era's GET stream, for as long as it lasts.
func (x *exchange) listen(ctx context.Context) error {
	resp, err := x.request(ctx, http.MethodGet, nil)
	if status := statusOf(err); status != 0 && status < 500 && status != http.StatusConflict && !errors.Is(err, errTransient) {
		return rpc.Mark(err, rpc.ErrNoStream)
	} else if err != nil {
		return err
	}
	defer resp.Body.Close()
	x.peer.Notify(rpc.Acknowledged, nil)
	_, err = x.follow(ctx, &bodyReader{body: resp.Body})
	return err
}
