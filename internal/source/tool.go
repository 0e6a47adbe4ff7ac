package source

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// An Effect is what a tool does to the source. It decides the tool's annotations,
// and so whether the guard asks for --write.
type Effect int

// The effects. Every tool must name one.
const (
	Reads      Effect = iota + 1
	Adds              // writes, but loses nothing
	Overwrites        // replaces or removes something; a second call changes nothing more
	Changes           // replaces or removes something, and does so again if repeated
)

// A Tool describes one of our own tools.
type Tool struct {
	Name, Title, Description string
	Effect                   Effect

	// Strict refuses unknown arguments, which are otherwise ignored.
	Strict bool
	// Docs holds, by argument name, the descriptions that a constant tag cannot give.
	Docs map[string]string
	// Output, if set, is the type of Result.Structured, and is declared as a schema.
	Output reflect.Type
}

// A Toolset lists our own tools and runs their calls. Its zero value is ready for
// [Add]; once all tools are added, it is safe for concurrent use.
type Toolset struct {
	// Limit is the number of characters in one result. If it is 0, the limit is
	// AssistantLimit for an assistant and MaxText for any other client.
	Limit int
	// Explain, if set, words a failed call for the assistant. Otherwise the text is
	// "Error: " and the error.
	Explain func(context.Context, error) string
	// Resumable gives each tool that reads the argument "resume". A text that does not
	// fit is then kept, and that argument gets its next part without running the tool.
	// It is for tools that are not Strict, and have no Output.
	Resumable bool

	tools []boundTool
	kept  keptTexts
}

type boundTool struct {
	Tool
	input *shape
	run   func(ctx context.Context, call *Call, arguments json.RawMessage) (Result, error)
}

// Add adds a tool whose arguments are the fields of the struct A, embedded ones
// included. A field is a string, bool, int or float64, a pointer to one, a struct,
// or a slice of those. Its tags give both the schema and the checks made before run:
//
//	json     the name; the argument is required unless it has omitzero or a default
//	doc      the description
//	default  the value of an absent argument, as JSON
//	missing  the words after a required argument's name when it is absent
//	enum     the values allowed, in lower case with commas between
//	min, max the range of a number; max needs min
//	text     "trim" drops the white space around text; "exact" makes white space a value
//
// Arguments are read as assistants really send them: a number, boolean, list or
// object may come as a string, and one item stands for a list of one. Null and
// blank text mean absent, with three exceptions: in "exact" text only the empty
// string does, a *string keeps any text, and blank text empties a list. A field's
// UnmarshalText or Check method may refuse a value, in words that follow its name.
//
// An error from run becomes a result with isError.
func Add[A any](set *Toolset, tool Tool, run func(context.Context, *Call, A) (Result, error)) {
	if tool.Effect == 0 {
		panic("tool " + tool.Name + " names no effect")
	}
	input := shapeOf(reflect.TypeFor[A](), tool.Strict)
	for _, p := range input.properties {
		p.doc = cmp.Or(tool.Docs[p.name], p.doc)
	}
	declared := *input
	if set.Resumable && tool.Effect == Reads {
		declared.properties, run = append(declared.properties, resumeArgument), resumable(&set.kept, tool.Name, run)
	}
	set.tools = append(set.tools, boundTool{tool, &declared, func(ctx context.Context, call *Call, arguments json.RawMessage) (Result, error) {
		var args A
		if err := input.decodeArguments(arguments, reflect.ValueOf(&args).Elem()); err != nil {
			return Result{}, err
		}
		return run(ctx, call, args)
	}})
}

// Definitions returns the tools as tools/list gives them, in the order of their adding.
func (set *Toolset) Definitions() []json.RawMessage {
	type annotations struct {
		Destructive bool `json:"destructiveHint"`
		Idempotent  bool `json:"idempotentHint"`
		OpenWorld   bool `json:"openWorldHint"`
		ReadOnly    bool `json:"readOnlyHint"`
	}
	type definition struct {
		Annotations annotations     `json:"annotations"`
		Description string          `json:"description"`
		Input       json.RawMessage `json:"inputSchema"`
		Name        string          `json:"name"`
		Output      json.RawMessage `json:"outputSchema,omitempty"`
		Title       string          `json:"title,omitempty"`
	}
	definitions := make([]json.RawMessage, len(set.tools))
	for i, t := range set.tools {
		d := definition{Name: t.Name, Title: t.Title, Description: t.Description, Input: t.input.schema(false), Annotations: annotations{
			ReadOnly: t.Effect == Reads, Destructive: t.Effect >= Overwrites, Idempotent: t.Effect == Reads || t.Effect == Overwrites, OpenWorld: true,
		}}
		if t.Output != nil {
			d.Output = shapeOf(t.Output, true).schema(true)
		}
		definitions[i] = rpc.Marshal(d)
	}
	return definitions
}

// Call is the handler of tools/call, in either era. It returns only when the tool
// has, so that whatever a tool started is cleaned up before the process exits.
func (set *Toolset) Call(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	result, err := set.call(ctx, req, peer)
	if err != nil {
		return nil, err
	}
	if _, modern := rpc.ModernMeta(req.Params); modern {
		result = result.With("resultType", rpc.Complete)
	}
	return result.JSON(), nil
}

func (set *Toolset) call(ctx context.Context, req *rpc.Request, peer rpc.Peer) (rpc.Object, error) {
	name := req.Params.Text("name")
	i := slices.IndexFunc(set.tools, func(t boundTool) bool { return t.Name == name })
	if i < 0 {
		return nil, rpc.Errorf(jsonrpc.CodeInvalidParams, "unknown tool %.200q", name)
	}
	call := &Call{Limit: cmp.Or(set.Limit, defaultLimit(req.Client)), Request: req, peer: peer}
	result, err := set.tools[i].run(ctx, call, req.Params.Get("arguments"))
	switch {
	case err == nil:
		return result.encode(call.Limit), nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case set.Explain != nil:
		result = Result{Text: set.Explain(ctx, err)}
	default:
		result = Result{Text: "Error: " + err.Error()}
	}
	return result.encode(call.Limit).With("isError", json.RawMessage("true")), nil
}
