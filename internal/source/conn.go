package source

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// SDK returns a go-sdk server as a Source.
func SDK(server *mcp.Server, prove func(context.Context) (string, error)) Source {
	return conn{server, prove}
}

type conn struct {
	server *mcp.Server
	prove  func(context.Context) (string, error)
}

func (c conn) Open() rpc.Conn                            { return c }
func (c conn) Prove(ctx context.Context) (string, error) { return c.prove(ctx) }

func (conn) HasSession() bool { return false }
func (conn) Close()           {}

// Handle gives the request a session of its own, so that nothing can cross from
// one to the next. It returns only when the tool has, even if ctx ends first, so
// that whatever a tool started is cleaned up before the process exits.
func (c conn) Handle(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	if !req.IsCall() {
		return nil, nil
	}
	p := &pipe{peer: peer, in: make(chan jsonrpc.Message, 1), out: make(chan *jsonrpc.Response, 1), closed: make(chan struct{})}
	p.in <- &jsonrpc.Request{ID: rpc.IntID(0), Method: req.Method, Params: req.Params.JSON()}
	session, err := c.server.Connect(ctx, p, nil)
	if err != nil {
		return nil, err
	}
	select {
	case response := <-p.out:
		p.Close()
		return response.Result, toolError(response.Error)
	case <-ctx.Done():
		p.Close() // the server cancels what is in flight when its input ends
		_ = session.Wait()
		return nil, context.Cause(ctx)
	}
}

// toolError gives an error of the server's the form that it would have on the wire.
func toolError(err error) error {
	if err == nil {
		return nil
	}
	wire := rpc.Errorf(jsonrpc.CodeInternalError, "%v", err)
	if cause, ok := errors.AsType[*jsonrpc.Error](err); ok {
		wire.Code, wire.Data = cause.Code, cause.Data
	}
	return wire
}

// A pipe is the server's end of one request. Unlike go-sdk's in-memory transport,
// it does not encode the messages.
type pipe struct {
	peer   rpc.Peer
	in     chan jsonrpc.Message
	out    chan *jsonrpc.Response
	closed chan struct{}
	once   sync.Once
}

func (p *pipe) Connect(context.Context) (mcp.Connection, error) { return p, nil }
func (p *pipe) SessionID() string                               { return "" }

func (p *pipe) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-p.in:
		return message, nil
	case <-p.closed:
		return nil, io.EOF
	}
}

func (p *pipe) Write(_ context.Context, message jsonrpc.Message) error {
	switch message := message.(type) {
	case *jsonrpc.Response:
		p.out <- message
	case *jsonrpc.Request: // a modern server sends only notifications
		p.peer.Notify(message.Method, message.Params)
	}
	return nil
}

func (p *pipe) Close() error {
	p.once.Do(func() { close(p.closed) })
	return nil
}
