package chroma

import (
	"context"
	"log/slog"
	"reflect"

	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/internal/source"
)

func (x *index) tools(limit int) *source.Toolset {
	tools := &source.Toolset{Limit: limit, Explain: func(ctx context.Context, err error) string {
		rpc.CallerOf(ctx).Note(slog.String("error", brief(rest.WithoutBody(err))))
		return err.Error()
	}}
	source.Add(tools, source.Tool{
		Name: "search", Title: "Search Repository Content", Effect: source.Reads, Strict: true, Output: reflect.TypeFor[excerpts](),
		Description: "Find code and documentation in the indexed repositories by meaning. Returns excerpts, best first, " +
			"each with its repository, file, lines and link. The nearest excerpts come back even if none is a good match, so judge them. " +
			"Use list_sources to see what is indexed, and read_file to read around an excerpt.",
	}, x.search)
	source.Add(tools, source.Tool{
		Name: "list_sources", Title: "List Indexed Repositories", Effect: source.Reads, Strict: true, Output: reflect.TypeFor[sourceList](),
		Description: "List the repositories and branches that can be searched, spelled as the source argument of the other tools needs them.",
	}, x.listSources)
	source.Add(tools, source.Tool{
		Name: "read_file", Title: "Read Indexed File", Effect: source.Reads, Strict: true, Output: reflect.TypeFor[excerpts](),
		Description: "Read a file as it was indexed, to see what comes before or after an excerpt that search found. " +
			"Returns, in order, the whole excerpts that touch the lines asked for.",
	}, x.readFile)
	return tools
}

// brief keeps what a caller sent from making a log line of any length.
func brief(text string) string { return sanitize.OneLine(text, 500) }
