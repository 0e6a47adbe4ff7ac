package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// An sseStream is a session on the HTTP+SSE transport of 2024-11-05, where one
// long stream carries every answer.
type sseStream struct {
	endpoint   *url.URL                // where messages are posted
	redirected atomic.Pointer[url.URL] // where the last of them ended up
	open       context.Context         // ends with the stream, and gives the reason
	waiting    sync.Map                // id of a call to *sseCall
}

type sseCall struct {
	progressToken string
	peer          rpc.Peer
	response      chan rpc.Object
}

var (
	// errStreamEnded is the error of a request that was not sent.
	errStreamEnded   = rpc.Mark(errors.New("the server's event stream has ended"), rpc.ErrSessionLost)
	errForeignOrigin = errors.New("the server asked for messages to go to another origin")
)

// openSSE opens the stream. What belongs to no call goes to x.peer.
func (x *exchange) openSSE(ctx context.Context) (stream *sseStream, err error) {
	open, end := context.WithCancelCause(x.session.life)
	defer context.AfterFunc(ctx, func() { end(ctx.Err()) })()
	resp, err := x.request(open, http.MethodGet, nil)
	if err != nil {
		end(err)
		return nil, err
	}
	context.AfterFunc(open, func() { resp.Body.Close() })
	events := newBodyReader(resp.Body)
	endpoint, err := readEndpoint(events, x.session.Endpoint)
	if err != nil {
		end(err)
		return nil, err
	}
	stream = &sseStream{endpoint: endpoint, open: open}
	go func() { end(stream.read(x, events)) }()
	return stream, nil
}

func readEndpoint(events *bodyReader, base *url.URL) (*url.URL, error) {
	for {
		e, err := events.event()
		switch {
		case err != nil:
			return nil, readError(err)
		case e.data == nil:
			continue
		}
		endpoint, err := base.Parse(strings.TrimSpace(string(e.data)))
		if e.name != "endpoint" || err != nil {
			return nil, errors.New("the server's event stream does not begin with an endpoint")
		}
		if network.Origin(endpoint) != network.Origin(base) {
			return nil, fmt.Errorf("%w, %s, which is refused", errForeignOrigin, network.Origin(endpoint))
		}
		return endpoint, nil
	}
}

// read hands out the stream's messages, and returns why it ended.
func (s *sseStream) read(x *exchange, events *bodyReader) error {
	for message, err := range new(cursor).messages(events) {
		if err != nil {
			return err
		}
		if message.Has("method") {
			x.relay(message, s.peerFor(message, x.peer))
		} else if call, ok := s.waiting.LoadAndDelete(idKey(message.Get("id"))); ok {
			call.(*sseCall).response <- message
		}
	}
	return errCut
}

// peerFor returns the peer of the call whose progress m reports, or else unasked.
func (s *sseStream) peerFor(m rpc.Object, unasked rpc.Peer) rpc.Peer {
	token := string(m.Object("params").Get("progressToken"))
	for _, waiting := range s.waiting.Range {
		if call := waiting.(*sseCall); token != "" && token == call.progressToken {
			return call.peer
		}
	}
	return unasked
}

func (s *sseStream) listen(ctx context.Context, peer rpc.Peer) error {
	peer.Notify(rpc.Acknowledged, nil)
	select {
	case <-s.open.Done():
		return errStreamEnded
	case <-ctx.Done():
		return ctx.Err()
	}
}

// postBesideStream is post for the old transport, where the response comes on the stream.
func (x *exchange) postBesideStream(ctx context.Context, out rpc.Object) (rpc.Object, error) {
	s := x.stream
	if s.open.Err() != nil {
		return nil, errStreamEnded
	}
	if x.callID == nil {
		return x.post(ctx, out)
	}
	token := out.Object("params").Object("_meta").Get("progressToken")
	call := &sseCall{progressToken: string(token), peer: x.peer, response: make(chan rpc.Object, 1)}
	s.waiting.Store(string(x.callID), call)
	defer s.waiting.Delete(string(x.callID))
	if _, err := x.post(ctx, out); err != nil {
		return nil, err
	}
	select {
	case response := <-call.response:
		return response, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-s.open.Done():
		if len(call.response) > 0 {
			return <-call.response, nil
		}
		// Whose message ended the stream is not known, so a read may try again.
		return nil, rpc.Mark(context.Cause(s.open), errTransient)
	}
}
