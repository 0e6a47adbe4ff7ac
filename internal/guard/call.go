package guard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/catalog"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// ErrRefused matches the error of a call that the guard kept from the source.
var ErrRefused = errors.New("refused")

func refusef(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrRefused, fmt.Sprintf(format, args...))
}

func invalidf(format string, args ...any) error {
	return rpc.Mark(rpc.Errorf(jsonrpc.CodeInvalidParams, format, args...), ErrRefused)
}

// A Call is one tool call, as the assistant made it, and how it ended.
type Call struct {
	Tool      string
	Arguments rpc.Object
	Writes    bool
	Began     time.Time
	Result    json.RawMessage
	Err       error
}

func (g *Guard) call(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	call := Call{Began: time.Now(), Writes: true}
	for again := true; ; again = false {
		var judged *rpc.Request
		if judged, call.Err = g.judge(ctx, req, peer, &call); call.Err != nil {
			break
		}
		call.Result, call.Err = g.Next(ctx, judged, peer)
		// In both cases the server did not run the call, and its tools may have changed.
		if !again || !errors.Is(call.Err, rpc.ErrSessionLost) && rpc.Code(call.Err) != rpc.CodeHeaderMismatch {
			break
		}
		g.Invalidate()
	}
	g.Record(call)
	return call.Result, call.Err
}

// judge returns the request that the source may get. It is encoded afresh from
// what was judged, so no repeated or escaped key can mean something else there.
func (g *Guard) judge(ctx context.Context, req *rpc.Request, peer rpc.Peer, call *Call) (*rpc.Request, error) {
	params := req.Params
	arguments, err := rpc.ParseObject(params.Get("arguments"))
	call.Tool, call.Arguments = params.Text("name"), arguments
	switch key := cmp.Or(lookalike(params, "name"), lookalike(params, "arguments")); {
	case !req.IsCall():
		return nil, invalidf("tools/call needs an id")
	case key != "":
		return nil, invalidf("tools/call has the key %q; spell it in lower case", key)
	case call.Tool == "":
		return nil, invalidf("tools/call needs the name of a tool")
	case err != nil:
		return nil, invalidf("the arguments of tools/call must be a JSON object")
	}
	rules, err := g.Rules()
	if err != nil {
		return nil, err
	}
	meta, modern := rpc.ModernMeta(params)
	tool, err := g.find(ctx, call.Tool, meta, peer)
	if tool == nil && rules.unrestricted() && (err == nil || rpc.IsProtocolError(err)) {
		return req, nil // nothing to enforce, and a server may have tools that it does not list
	}
	if err != nil {
		return nil, err
	}
	if tool == nil {
		return nil, invalidf("unknown tool %.200q", call.Tool)
	}

	verdict := rules.Judge(tool)
	call.Writes = verdict.Writes
	if verdict.Withheld != "" {
		return nil, refusef("%s is withheld: %s", tool.Name, verdict.Withheld)
	}
	if caller := rpc.CallerOf(ctx); caller != nil && modern {
		if err := tool.CheckHeaders(caller.Header, arguments, rules.Pins); err != nil {
			return nil, rpc.Mark(err, ErrRefused)
		}
	}
	if arguments, err = rules.pin(arguments, verdict); err != nil {
		return nil, err
	}
	params = params.With("name", rpc.Quote(tool.Name))
	if arguments != nil {
		params = params.With("arguments", arguments.JSON())
	}
	judged := req.WithParams(params)
	judged.ReadOnly, judged.Header = !verdict.Writes, tool.Headers(arguments)
	return judged, nil
}

// find returns the named tool, or nil if the source does not list it now.
func (g *Guard) find(ctx context.Context, name string, meta rpc.Object, peer rpc.Peer) (*catalog.Tool, error) {
	if list := g.catalog.Recent(); list != nil && list.Tool(name) != nil {
		return list.Tool(name), nil
	}
	var params rpc.Object
	if meta != nil {
		params = params.With("_meta", meta.Without("progressToken").JSON())
	}
	list, err := g.catalog.Fetch(ctx, params, peer)
	if err != nil {
		return nil, err
	}
	return list.Tool(name), nil
}
