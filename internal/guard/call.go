package guard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted"
)

// ErrRefused matches the error of a call that the guard kept from the source.
var ErrRefused = errors.New("refused")

func refusef(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrRefused, fmt.Sprintf(format, args...))
}

func invalidf(format string, args ...any) error {
	return rpc.Mark(rpc.Errorf(jsonrpc.CodeInvalidParams, format, args...), ErrRefused)
}

// Call serves a tools/call, and also reports whether the tool is known only to read.
func (g *Guard) Call(ctx context.Context, req *rpc.Request, peer rpc.Peer) (result json.RawMessage, reads bool, err error) {
	name := req.Params.Text("name")
	arguments, err := rpc.ParseObject(req.Params.Get("arguments"))
	switch key := cmp.Or(lookalike(req.Params, "name"), lookalike(req.Params, "arguments")); {
	case !req.IsCall():
		return nil, false, invalidf("tools/call needs an id")
	case key != "":
		return nil, false, invalidf("tools/call has the key %q; spell it in lower case", key)
	case name == "":
		return nil, false, invalidf("tools/call needs the name of a tool")
	case err != nil:
		return nil, false, invalidf("the arguments of tools/call must be a JSON object")
	}
	list, err := g.listFor(ctx, name, req, peer)
	verdict := list.verdict(name)
	switch {
	case verdict.Tool != nil:
		reads = !verdict.Writes
		if req, err = g.admit(ctx, req, arguments, verdict); err != nil {
			return nil, reads, err
		}
		if !req.Local { // a note tool does not change with the server's
			req = req.Bind(list)
		}
	case g.rules.unrestricted() && (err == nil || rpc.IsProtocolError(err)):
		// There is nothing to enforce, and a server may have tools that it does not list.
	case err != nil:
		return nil, false, err
	default:
		return nil, false, invalidf("unknown tool %.200q", name)
	}
	if err := req.Check(); err != nil {
		return nil, reads, err
	}
	result, err = g.next(ctx, req, watcher{peer, g.catalog})
	return result, reads, err
}

// noteReadPatience is how long a note tool that reads waits for a fresh list, before the
// cached one judges it. The tool then asks the server itself, or answers from its copy.
const noteReadPatience = 500 * time.Millisecond

// listFor returns the list by which a call of the named tool is judged.
func (g *Guard) listFor(ctx context.Context, name string, call *rpc.Request, peer rpc.Peer) (*toolList, error) {
	if list := g.catalog.recent(); list.verdict(name).Tool != nil {
		return list, nil
	}
	req := call.WithParams(call.InEra(nil))
	if kontexted.StandsFor(name) != nil {
		if cached := g.catalog.cached().verdict(name); cached.Tool != nil && cached.Tool.Local && !cached.Writes {
			req.Patience = noteReadPatience
		}
	}
	list, err := g.list(ctx, req, peer)
	if v := list.verdict(name); err != nil && (v.Tool == nil || !v.Tool.Local || v.Writes) {
		return nil, err
	}
	return list, nil
}

// admit returns the request that the source may get. It is encoded afresh from
// what was judged, so no repeated or escaped key can mean something else there.
func (g *Guard) admit(ctx context.Context, req *rpc.Request, arguments rpc.Object, verdict Verdict) (*rpc.Request, error) {
	tool := verdict.Tool
	if verdict.Withheld != "" {
		return nil, refusef("%s is withheld: %s", tool.Name, verdict.Withheld)
	}
	if caller := rpc.CallerOf(ctx); caller != nil {
		if _, modern := rpc.ModernMeta(req.Params); modern {
			if err := tool.checkHeaders(caller.Header, arguments, g.rules.Pins); err != nil {
				return nil, rpc.Mark(err, ErrRefused)
			}
		}
	}
	arguments, err := g.rules.pin(arguments, verdict)
	if err != nil {
		return nil, err
	}
	params := req.Params.With("name", rpc.Quote(tool.Name))
	if arguments != nil {
		params = params.With("arguments", arguments.JSON())
	}
	admitted := req.WithParams(params)
	admitted.ReadOnly, admitted.Local, admitted.Header = !verdict.Writes, tool.Local, tool.headers(arguments)
	return admitted, nil
}
