package chroma

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source"
)

const (
	defaultLines  = 200
	maxLines      = 2000
	maxFileChunks = 20 * pageSize
)

type readArguments struct {
	Source    string `json:"source" text:"trim" missing:"must be non-empty; copy it from a search result" doc:"owner/repository@branch, as in the search result."`
	Path      string `json:"path" text:"trim" missing:"must be non-empty; copy it from a search result" doc:"The file's exact path, without #L and line numbers."`
	StartLine int    `json:"start_line,omitzero" doc:"The first line to read. The default is 1."`
	Lines     int    `json:"lines,omitzero" doc:"How many lines to read, from 1 to 2000. The default is 200."`
	Offset    int    `json:"offset,omitzero" min:"0" doc:"Characters to skip, when an earlier result was cut and gave this number."`
}

func (x *index) readFile(ctx context.Context, call *source.Call, a readArguments) (source.Result, error) {
	caller := rpc.CallerOf(ctx)
	path, first, lines := strings.TrimPrefix(a.Path, "/"), cmp.Or(a.StartLine, 1), cmp.Or(a.Lines, defaultLines)
	caller.Note(slog.Group("parameters", "source", brief(a.Source), "path", brief(a.Path), "start_line", first, "lines", lines))
	within, err := parseScope(a.Source)
	switch err = cmp.Or(err, checkPath(path)); {
	case err != nil:
		return source.Result{}, err
	case first < 1:
		return source.Result{}, errors.New("start_line must be 1 or more")
	case lines < 1 || lines > maxLines:
		return source.Result{}, errors.New("lines must be between 1 and 2000")
	}
	chunks, notes, err := x.collection.read(ctx, within, path, first, first+lines-1)
	if err != nil {
		return source.Result{}, fmt.Errorf("reading the indexed file failed: %w", err)
	}
	if chunks = skip(chunks, a.Offset); len(chunks) == 0 {
		return source.Result{}, errors.New("those lines end before offset; leave it out")
	}
	caller.Note(slog.Int("documents_found", len(chunks)))
	return x.layOut(call.Limit, chunks, func(n, cutAt int) (string, []string) {
		note, cut := "This is the end of the file.", "Cut at the limit of "+source.Thousands(call.Limit)+" characters. "
		switch last := chunks[n-1]; {
		case n < len(chunks) && cutAt == 0 && a.Offset == 0 && int(chunks[n].StartLine) > first:
			note = cut + fmt.Sprintf("Read on with start_line %d.", int(chunks[n].StartLine))
		case n < len(chunks) || cutAt > 0: // within an excerpt or a line, which no start_line can name
			note = cut + fmt.Sprintf("Read on with the same arguments and offset %d.", a.Offset+cmp.Or(cutAt, lengthOf(chunks[:n])))
		case last.ChunkIndex+1 < last.ChunkCount:
			// A line that is split between chunks has to be asked for again, unless it was in the range.
			note = fmt.Sprintf("The file goes on. Read on with start_line %d.", max(int(last.EndLine), first+lines))
		}
		notes := append(slices.Clip(notes), note)
		return plural(n, "indexed excerpt") + " of the file, in order. Neighbours may overlap. " + strings.Join(notes, " "), notes
	}), nil
}

func lengthOf(chunks []chunk) (characters int) {
	for _, c := range chunks {
		characters += utf8.RuneCountInString(c.text)
	}
	return characters
}

// skip returns chunks without the first n characters of their texts.
func skip(chunks []chunk, n int) []chunk {
	for ; n > 0 && len(chunks) > 0; chunks = chunks[1:] {
		c := &chunks[0]
		if skipped := source.Head(c.text, n); len(skipped) < len(c.text) {
			c.text, c.StartLine = c.text[len(skipped):], c.StartLine+float64(strings.Count(skipped, "\n"))
			break
		}
		n -= utf8.RuneCountInString(c.text)
	}
	return chunks
}

var errNothingThere = errors.New("the file has nothing indexed at those lines; it may end before start_line")

// read returns the one or more chunks of a file that touch a range of lines, in
// order and all of one version, with a note if the file has another.
func (c *collection) read(ctx context.Context, within scope, path string, first, last int) (chunks []chunk, notes []string, err error) {
	s, err := c.open(ctx)
	if err != nil {
		return nil, nil, err
	}
	file := append(within.clauses(), compare("path", "$eq", path))
	lines := []clause{compare("end_line", "$gte", first), compare("start_line", "$lte", last)}
	if chunks, err = s.getAll(ctx, slices.Concat(file, lines), "documents"); err != nil {
		return nil, nil, err
	}
	if len(chunks) == 0 {
		return nil, nil, s.explainUnread(ctx, allOf(file...), filter{scope: within, path: path})
	}
	var branches []string
	for i, c := range chunks {
		chunks[i].text = strings.Trim(c.text, "\n") // keeps the first line's indentation
		branches = append(branches, code(c.name()))
	}
	slices.Sort(branches)
	if branches = slices.Compact(branches); len(branches) > 1 {
		return nil, nil, fmt.Errorf("several branches have this file; give one as source: %s", some(branches, 20))
	}
	if chunks, notes, err = s.oneVersion(ctx, chunks); err != nil {
		return nil, nil, err
	}
	slices.SortFunc(chunks, func(a, b chunk) int { return cmp.Compare(a.ChunkIndex, b.ChunkIndex) })
	return chunks, notes, nil
}

// getAll reads every page of the chunks of one file that meet all the clauses.
func (s *session) getAll(ctx context.Context, clauses []clause, include ...string) ([]chunk, error) {
	var chunks []chunk
	for len(chunks) < maxFileChunks {
		page, err := s.get(ctx, selection{Where: allOf(clauses...), Include: include, Limit: pageSize, Offset: len(chunks)})
		if chunks = append(chunks, page...); err != nil || len(page) < pageSize {
			return chunks, err
		}
	}
	return nil, errors.New("those lines are over the limit of 6,000 excerpts; ask for fewer")
}

func (s *session) explainUnread(ctx context.Context, file clause, f filter) error {
	if other, err := s.get(ctx, selection{Where: file, Limit: 1}); err != nil {
		return err
	} else if len(other) > 0 {
		return errNothingThere
	}
	hint, err := s.missHint(ctx, f)
	if err != nil {
		return err
	}
	return fmt.Errorf("path must be one file's exact path, without #L. %s", hint)
}
