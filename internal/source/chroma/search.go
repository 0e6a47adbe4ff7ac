package chroma

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/internal/source"
)

const (
	defaultLimit = 5
	maxLimit     = 20
	maxDepth     = pageSize / 3 // offset plus limit; there are three candidates for each
	perFile      = 2            // excerpts of one file that may come before those of other files
	maxPathBytes = 4096
)

type searchArguments struct {
	Query    string `json:"query" text:"trim" missing:"must be non-empty" doc:"What you are looking for, in natural language."`
	Source   string `json:"source,omitzero" text:"trim" doc:"Search only owner/repository (every indexed branch) or owner/repository@branch. Exact and case-sensitive."`
	Path     string `json:"path,omitzero" text:"trim" doc:"Search only paths that match this case-sensitive pattern, from the repository's root to the file's name. * is any characters, including /; ? is one; **/ is any number of folders. Examples: docs/*, *.go, **/README.md."`
	Contains string `json:"contains,omitzero" text:"trim" doc:"Search only excerpts that have this exact, case-sensitive text. Use it for an identifier or an error message."`
	Limit    int    `json:"limit,omitzero" doc:"How many excerpts to return, from 1 to 20. The default is 5."`
	Offset   int    `json:"offset,omitzero" min:"0" doc:"How many of the best excerpts to skip, to go on from an earlier result."`
}

func (a searchArguments) filter() (filter, error) {
	if a.Limit < 0 || a.Limit > maxLimit {
		return filter{}, errors.New("limit must be between 1 and 20")
	}
	if a.Offset+cmp.Or(a.Limit, defaultLimit) > maxDepth {
		return filter{}, errors.New("offset plus limit must be at most 100; narrow the search instead")
	}
	within, err := parseScope(a.Source)
	return filter{scope: within, path: a.Path, contains: a.Contains}, cmp.Or(err, checkPath(a.Path))
}

func checkPath(path string) error {
	switch {
	case strings.ContainsAny(path, "\r\n"):
		return errors.New("path must not contain line breaks")
	case len(path) > maxPathBytes:
		return errors.New("path is over the limit of 4,096 bytes")
	}
	return nil
}

func (x *index) search(ctx context.Context, call *source.Call, a searchArguments) (source.Result, error) {
	caller := rpc.CallerOf(ctx)
	limit := cmp.Or(a.Limit, defaultLimit)
	caller.Note(slog.Group("parameters", "source", brief(a.Source), "path", brief(a.Path), "limit", limit))
	f, err := a.filter()
	if err != nil {
		return source.Result{}, err
	}
	chunks, notes, err := x.find(ctx, a.Query, f, a.Offset+limit)
	if err != nil {
		return source.Result{}, fmt.Errorf("repository content search failed: %w", err)
	}
	if len(chunks) > 0 && len(chunks) <= a.Offset {
		notes = []string{fmt.Sprintf("The search found only %s, so there is nothing at offset %d.", plural(len(chunks), "excerpt"), a.Offset)}
	}
	chunks = chunks[min(a.Offset, len(chunks)):]
	caller.Note(slog.Int("documents_found", len(chunks)))
	if len(chunks) == 0 {
		return nothingFound(call.Limit, "No relevant repository content was found.\n\n", notes, func(notes []string) any { return excerpts{[]excerpt{}, notes} }), nil
	}
	return x.layOut(call.Limit, chunks, func(n, cutAt int) (string, []string) {
		notes := slices.Clip(notes)
		if cutAt > 0 {
			notes = append(notes, source.CutNote(call.Limit, fmt.Sprintf("For the rest of this excerpt, use read_file with start_line %d.", int(chunks[0].StartLine))))
		}
		// The same offset plus limit gives the same candidates, and so the same order.
		if left := len(chunks) - n; left > 0 {
			notes = append(notes, fmt.Sprintf("Note: %d more did not fit the limit of %s characters. For them, call again with offset %d and limit %d.",
				left, source.Thousands(call.Limit), a.Offset+n, limit-n))
		}
		heading := fmt.Sprintf("Found %s, ranked by semantic relevance.", plural(n, "relevant repository excerpt"))
		return strings.Join(append([]string{heading}, notes...), "\n\n"), notes
	}), nil
}

// find returns the best chunks, and notes for the model: why there are none, or
// why their order is not the best that it could be.
func (x *index) find(ctx context.Context, query string, f filter, limit int) ([]chunk, []string, error) {
	wanted := 3 * limit
	if r := x.reranker; r != nil {
		wanted = min(min(r.multiplier, r.maxCandidates)*limit, r.maxCandidates)
	}
	// The lookup comes first, so that nobody pays for an embedding that cannot be used.
	s, err := x.collection.open(ctx)
	if err != nil {
		return nil, nil, err
	}
	chunks, err := x.nearest(ctx, s, query, f, wanted)
	if err != nil {
		return nil, nil, err
	}
	if len(chunks) == 0 {
		return nil, s.explainMiss(ctx, f), nil
	}
	if x.maxDistance != nil {
		closest := *chunks[0].distance
		chunks = slices.DeleteFunc(chunks, func(c chunk) bool { return *c.distance > *x.maxDistance })
		if len(chunks) == 0 {
			return nil, []string{fmt.Sprintf("The nearest excerpt is at distance %.4g, beyond the limit of %g that --max-distance sets. Try other words.", closest, *x.maxDistance)}, nil
		}
	}
	var notes []string
	if x.reranker != nil && len(chunks) > 1 {
		switch scored, err := x.reranker.rerank(ctx, query, chunks); {
		case ctx.Err() != nil:
			return nil, nil, ctx.Err()
		case err != nil:
			rpc.CallerOf(ctx).Note(slog.String("rerank_error", rest.WithoutBody(err)))
			cause, advice := hint.Split(err)
			reason := strings.TrimSuffix(sanitize.OneLine(cause, 300)+"; "+advice, "; ")
			notes = append(notes, fmt.Sprintf("Note: reranking failed, so these excerpts are in vector order (%s).", reason))
		case scored < len(chunks):
			notes = append(notes, fmt.Sprintf("Note: reranking scored only %d of %d candidates; the others follow in vector order.", scored, len(chunks)))
		}
	}
	return diversify(deduplicate(chunks), limit), notes, nil
}

func (x *index) nearest(ctx context.Context, s *session, query string, f filter, n int) ([]chunk, error) {
	vector, err := x.embedder.embed(ctx, query)
	if err != nil {
		return nil, err
	}
	chunks, err := s.query(ctx, vector, f, n)
	if failed, ok := errors.AsType[*rest.StatusError](err); ok && failed.Status == http.StatusBadRequest && strings.Contains(failed.Body, "dimension") {
		return nil, hint.With(err, "the embedding model %q differs from the indexer's: set --embedding-model to the one that the collection was indexed with", x.embedder.model)
	}
	return chunks, err
}

// deduplicate trims the excerpts, drops the empty ones, and keeps the first of
// those that are equal, with the other files that have it.
func deduplicate(chunks []chunk) []chunk {
	var distinct []chunk
	position := map[string]int{}
	for _, c := range chunks {
		c.text = strings.TrimSpace(c.text)
		if i, seen := position[c.text]; seen {
			if first := &distinct[i]; !c.sameFile(first.metadata) && !slices.ContainsFunc(first.copies, c.sameFile) {
				first.copies = append(first.copies, c.metadata)
			}
		} else if c.text != "" {
			position[c.text] = len(distinct)
			distinct = append(distinct, c)
		}
	}
	return distinct
}

// diversify returns the first limit chunks, with a file's third and later ones
// moved behind all others.
func diversify(chunks []chunk, limit int) []chunk {
	type file struct {
		scope scope
		path  string
	}
	var chosen, setAside []chunk
	taken := map[file]int{}
	for _, c := range chunks {
		if taken[file{c.scope, c.Path}]++; taken[file{c.scope, c.Path}] > perFile {
			setAside = append(setAside, c)
		} else {
			chosen = append(chosen, c)
		}
	}
	return append(chosen, setAside...)[:min(limit, len(chunks))]
}
