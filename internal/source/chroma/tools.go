package chroma

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/internal/source"
)

func (x *index) server(version string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "kontexted-mcp", Title: "Repository search in Chroma", Version: version},
		&mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}})

	addTool[excerpts](server, x.search, &mcp.Tool{
		Name:  "search",
		Title: "Search Repository Content",
		Description: "Find code and documentation in the indexed repositories by meaning. Returns excerpts, best first, " +
			"each with its repository, file, lines and link. The nearest excerpts come back even if none is a good match, so judge them. " +
			"Use list_sources to see what is indexed, and read_file to read around an excerpt.",
	}, []argument{
		{name: "query", required: true, about: "What you are looking for, in natural language."},
		{name: "source", about: "Search only owner/repository (every indexed branch) or owner/repository@branch. Exact and case-sensitive."},
		{name: "path", about: "Search only paths that match this case-sensitive pattern, from the repository's root to the file's name. " +
			"* is any characters, including /; ? is one; **/ is any number of folders. Examples: docs/*, *.go, **/README.md."},
		{name: "contains", about: "Search only excerpts that have this exact, case-sensitive text. Use it for an identifier or an error message."},
		{name: "limit", integer: true, about: "How many excerpts to return, from 1 to 20. The default is 5."},
	})

	// It takes a source so that a profile that pins one shows no others.
	addTool[sourceList](server, x.listSources, &mcp.Tool{
		Name:        "list_sources",
		Title:       "List Indexed Repositories",
		Description: "List the repositories and branches that can be searched, spelled as the source argument of the other tools needs them.",
	}, []argument{
		{name: "source", about: "List only the branches of this owner/repository."},
	})

	addTool[excerpts](server, x.readFile, &mcp.Tool{
		Name:  "read_file",
		Title: "Read Indexed File",
		Description: "Read a file as it was indexed, to see what comes before or after an excerpt that search found. " +
			"Returns, in order, the whole excerpts that touch the lines asked for.",
	}, []argument{
		{name: "source", required: true, about: "owner/repository@branch, as in the search result."},
		{name: "path", required: true, about: "The file's exact path, without #L and line numbers."},
		{name: "start_line", integer: true, about: "The first line to read. The default is 1."},
		{name: "lines", integer: true, about: "How many lines to read, from 1 to 2000. The default is 200."},
	})
	return server
}

// An argument is a string unless it is an integer.
type argument struct {
	name, about       string
	integer, required bool
}

// addTool adds a read-only tool whose structured content is an Out. It stands in
// for mcp.AddTool, whose errors quote the arguments, and with them the query.
func addTool[Out, In any](server *mcp.Server, run func(context.Context, In) (*mcp.CallToolResult, error), tool *mcp.Tool, arguments []argument) {
	input := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}, AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}}}
	for _, a := range arguments {
		input.Properties[a.name] = &jsonschema.Schema{Type: "string", Description: a.about}
		if a.integer {
			input.Properties[a.name].Type = "integer"
		}
		if a.required {
			input.Required = append(input.Required, a.name)
		}
		input.PropertyOrder = append(input.PropertyOrder, a.name)
	}
	output, err := jsonschema.For[Out](nil)
	if err != nil {
		panic(err) // Out is one of this package's types
	}
	tool.InputSchema, tool.OutputSchema, tool.Annotations = input, output, source.ReadOnly()
	server.AddTool(tool, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var in In
		var result *mcp.CallToolResult
		err := decodeArguments(req.Params.Arguments, input.PropertyOrder, &in)
		if err == nil {
			result, err = run(ctx, in)
		}
		if err != nil {
			rpc.CallerOf(ctx).Note(slog.String("error", brief(forLog(err))))
			result = &mcp.CallToolResult{}
			result.SetError(err)
		}
		return result, nil
	})
}

// brief keeps what a caller sent from making a log line of any length.
func brief(text string) string { return sanitize.OneLine(text, 500) }

// decodeArguments trims strings, and refuses names other than the known ones.
func decodeArguments(raw json.RawMessage, known []string, into any) error {
	var given map[string]any
	if len(raw) > 0 && json.Unmarshal(raw, &given) != nil {
		return errors.New("arguments must be a JSON object")
	}
	for name, value := range given {
		if !slices.Contains(known, name) {
			return fmt.Errorf("unknown argument %.40q; this tool takes %s", name, strings.Join(known, ", "))
		}
		if text, ok := value.(string); ok {
			given[name] = strings.TrimSpace(text)
		}
	}
	raw, _ = json.Marshal(given) // it was JSON a moment ago
	err := json.Unmarshal(raw, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Type.Kind() == reflect.Int {
			return fmt.Errorf("%s must be a whole number", wrong.Field)
		}
		return fmt.Errorf("%s must be a string", wrong.Field)
	}
	return err
}
