package contextrepo

import (
	"context"
	"encoding/json"

	"github.com/kontexted/kontexted-mcp/internal/source"
)

// A tool's effect also decides whether its request may be sent again.
const reads, adds, overwrites = source.Reads, source.Adds, source.Overwrites

func tool(name string, effect source.Effect, description string) source.Tool {
	return source.Tool{Name: name, Effect: effect, Description: description}
}

// add serves a tool that is one request, made from its arguments, and a rendering
// of the reply. source.Add says how A declares the arguments.
func add[A, D any](r *repo, t source.Tool, ask func(A) request, render func(A, reply[D]) string) {
	source.Add(r.tools, t, func(ctx context.Context, call *source.Call, args A) (source.Result, error) {
		req := ask(args)
		req.write = t.Effect != reads
		got, err := send[D](ctx, r, req)
		if err != nil {
			return source.Result{}, err
		}
		got.limit = call.Limit
		return result(render(args, got), got.members), nil
	})
}

// result returns text, with the REST body as structured content.
func result(text string, body map[string]json.RawMessage) source.Result {
	if body == nil {
		return source.Result{Text: text}
	}
	return source.Result{Text: text, Structured: source.Structured(body)}
}
