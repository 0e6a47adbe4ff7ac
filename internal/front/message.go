// Package front serves a handler to assistants, over stdio or stateless HTTP.
package front

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

const maxInFlight = 1024

var (
	errBusy     = rpc.Errorf(jsonrpc.CodeInternalError, "the request was not sent: there are already 1,024 in flight, which is the limit")
	errTooLarge = rpc.Errorf(jsonrpc.CodeInvalidRequest, "the request was not sent: %v", rpc.ErrTooLarge)
	errShutdown = errors.New("kontexted-mcp is shutting down")
)

var null = json.RawMessage("null")

// A message is one of a client's. It is decoded here rather than by go-sdk, which
// would round an id such as 1.5, and take a null id for none.
type message struct {
	id      json.RawMessage // as written; nil in a notification
	request *rpc.Request    // nil in a response
	result  json.RawMessage
	err     error // a response's
	invalid error // the message gets this as its answer
}

// decode splits data into its messages.
func decode(data []byte) (messages []message, batch bool) {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if !bytes.HasPrefix(data, []byte("[")) {
		return []message{decodeOne(data)}, false
	}
	// One element at a time: a line can hold millions.
	elements := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	_, _ = elements.ReadToken() // the bracket
	for elements.PeekKind() != ']' && len(messages) <= maxInFlight {
		element, err := elements.ReadValue()
		if err != nil {
			return []message{unparsed()}, false
		}
		messages = append(messages, decodeOne(element.Clone()))
	}
	if len(messages) == 0 || len(messages) > maxInFlight {
		return []message{invalid(null, "a batch must hold from 1 to the limit of 1,024 messages")}, false
	}
	if _, err := elements.ReadToken(); err != nil || int(elements.InputOffset()) != len(data) {
		return []message{unparsed()}, false
	}
	return messages, true
}

func decodeOne(data []byte) message {
	o, err := rpc.ParseObject(data)
	if len(data) == 0 || err != nil && !errors.Is(err, rpc.ErrNotObject) {
		return unparsed()
	}
	m := message{id: o.Get("id")}
	isResponse := o.Get("method") == nil && (o.Has("error") || m.id != nil && o.Get("result") != nil)
	var id jsonrpc.ID
	if text, isString := rpc.Unquote(m.id); isString {
		id, _ = jsonrpc.MakeID(text) // a string is always valid
	} else if m.id != nil {
		if id, err = jsonrpc.MakeID(json.Number(m.id)); err != nil && !isResponse {
			return invalid(null, "an id must be a string or a number")
		}
	}
	method, isRequest := rpc.Unquote(o.Get("method"))
	switch {
	// A response gets no answer, even a malformed one: its id is ours, and the
	// client may have a request of its own under the same.
	case isResponse && o.Has("error"):
		wire := new(jsonrpc.Error)
		_ = json.Unmarshal(o.Get("error"), wire) // a malformed error is still one
		m.err = wire
	case isResponse:
		m.result = o.Get("result")
	case o.Text("jsonrpc") != "2.0":
		return invalid(m.id, `a message must be an object with "jsonrpc":"2.0"`)
	case isRequest:
		params, err := rpc.ParseObject(o.Get("params"))
		if err != nil && m.id != nil {
			return message{id: m.id, invalid: rpc.Errorf(jsonrpc.CodeInvalidParams, "params must be a JSON object")}
		}
		m.request = &rpc.Request{ID: id, Method: method, Params: params}
		m.request.Client = clientName(m.request)
	default:
		return invalid(m.id, "a request needs a method")
	}
	return m
}

func unparsed() message {
	return message{id: null, invalid: rpc.Errorf(jsonrpc.CodeParseError, "parse error: the message is not valid JSON, or is nested past the limit of 10,000 levels")}
}

func invalid(id json.RawMessage, why string) message {
	if id == nil {
		id = null
	}
	return message{id: id, invalid: rpc.Errorf(jsonrpc.CodeInvalidRequest, "invalid request: %s", why)}
}

// handle runs h, and keeps a panic from taking the other requests with it.
func handle(ctx context.Context, h rpc.Handler, req *rpc.Request, peer rpc.Peer, log *slog.Logger) (result json.RawMessage, err error) {
	defer func() {
		if p := recover(); p != nil {
			log.Error("internal error", "method", req.Method, "panic", p, "stack", string(debug.Stack()))
			result, err = nil, fmt.Errorf("internal error in kontexted-mcp while serving %s", req.Method)
		}
	}()
	return h(ctx, req, peer)
}

// clientName returns the name that req gives for its client, as initialize and
// every modern request do, or "".
func clientName(req *rpc.Request) string {
	if req.Method == rpc.Initialize {
		return req.Params.Object("clientInfo").Text("name")
	}
	return req.Params.Object("_meta").Object(rpc.MetaClientInfo).Text("name")
}

// A frame is an encoded message, in pieces so that a large result is not copied.
type frame [][]byte

// writeLine writes f without its line breaks, which in valid JSON are only ever white
// space, and returns the bytes written. It goes a part at a time, so that the reader
// of a large result is at work on one while the next is looked over.
func (f frame) writeLine(w io.Writer) (written int) {
	for _, piece := range f {
		for part := range slices.Chunk(piece, 64<<10) {
			for _, lineBreak := range [][]byte{{'\n'}, {'\r'}} {
				if bytes.Contains(part, lineBreak) {
					part = bytes.ReplaceAll(part, lineBreak, nil)
				}
			}
			n, _ := w.Write(part) // both front ends learn otherwise that their reader has gone
			written += n
		}
	}
	return written
}

// reply encodes the answer to m. A tool call that failed for a reason of ours gets
// an error result, which unlike a protocol error is shown to the model.
func reply(m message, result json.RawMessage, err error) frame {
	if len(result) > rpc.MaxMessage {
		err = fmt.Errorf("the answer was dropped: %w", rpc.ErrTooLarge)
	}
	member := `,"result":`
	switch wire, isProtocolError := errors.AsType[*jsonrpc.Error](err); {
	case isProtocolError:
		member, result = `,"error":`, rpc.Marshal(wire)
	case err != nil && m.request.Method == rpc.CallTool:
		result = m.request.Failure(err.Error())
	case err != nil:
		member, result = `,"error":`, rpc.Marshal(rpc.Errorf(jsonrpc.CodeInternalError, "%v", err))
	case len(result) == 0:
		result = rpc.Empty
	}
	head := append(append(append(make([]byte, 0, 48), `{"jsonrpc":"2.0","id":`...), m.id...), member...)
	return frame{head, result, []byte("}")}
}

// outgoing encodes a notification or, with an id, a request.
func outgoing(id json.RawMessage, method string, params json.RawMessage) frame {
	o := rpc.Object{}.With("jsonrpc", rpc.Quote("2.0"))
	if id != nil {
		o = o.With("id", id)
	}
	if o = o.With("method", rpc.Quote(method)); len(params) > 0 {
		o = o.With("params", params)
	}
	return frame{o.JSON()}
}

// joined encodes the answers to a batch, or nothing if there are none.
func joined(replies []frame) frame {
	var all frame
	separator := []byte("[")
	for _, r := range replies {
		if r != nil {
			all, separator = append(append(all, separator), r...), []byte(",")
		}
	}
	if all == nil {
		return nil
	}
	return append(all, []byte("]"))
}
