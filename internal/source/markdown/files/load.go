package files

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/search"
)

// searchable returns the Markdown files that are within the limits.
func (t *Tree) searchable() ([]Entry, error) {
	entries := without(t.markdown, func(e Entry) bool { return e.Size > maxFileSize })
	if totalSize(entries) > maxTotalSize {
		return nil, errors.New("there is more Markdown than the limit of 1 GiB for a search")
	}
	return entries, nil
}

func totalSize(entries []Entry) (total int64) {
	for _, e := range entries {
		total += e.Size
	}
	return total
}

// From these sizes on, indexing a file or holding a set takes much memory.
const largeFile, largeSet = 2 << 20, 16 << 20

// collectSooner keeps garbage from doubling a large heap. Text holds no pointers, so
// collecting more often costs little.
func collectSooner(large bool) {
	if large && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(30)
	}
}

// readTexts is a Reader that decodes.
func (t *Tree) readTexts(ctx context.Context, entries []Entry, each func(i int, text string, err error)) error {
	return t.read(ctx, entries, func(i int, data []byte, err error) {
		var text string
		if err == nil {
			collectSooner(len(data) > largeFile)
			text, err = decode(data)
		}
		each(i, text, err)
	})
}

// Collection returns the Markdown files for a ranked search, without reading any.
func (t *Tree) Collection() (search.Collection, error) { return t.collection() }

func (t *Tree) newCollection() (search.Collection, error) {
	entries, err := t.searchable()
	docs := make([]search.Document, len(entries))
	for i, e := range entries {
		docs[i] = search.Document{ID: e.Path, Path: e.Path, Version: e.Version}
	}
	return search.Collection{Documents: docs, Read: func(ctx context.Context, docs []search.Document, each func(int, string, error)) error {
		wanted := make([]Entry, len(docs))
		for i, doc := range docs {
			wanted[i], _, _ = t.find(doc.Path)
		}
		return t.readTexts(ctx, wanted, each)
	}}, err
}

// Problems returns those of a ranked search in path order.
func Problems(found []search.Problem) (problems []Problem) {
	for _, p := range found {
		problems = append(problems, Problem{p.Path, p.Reason})
	}
	slices.SortFunc(problems, func(a, b Problem) int { return strings.Compare(a.Path, b.Path) })
	return problems
}

// A Doc is a Markdown file that has been read. It never changes.
type Doc struct {
	Path    string
	Text    string
	Flaw    string // see search.Flaw
	even    string // Text after evenCases
	version string
}

// Load reads the Markdown files, in path order. Those of earlier that have not
// changed are used again.
func (t *Tree) Load(ctx context.Context, earlier []Doc) ([]Doc, []Problem, error) {
	entries, err := t.searchable()
	if err != nil {
		return nil, nil, err
	}
	collectSooner(totalSize(entries) > largeSet)
	known := make(map[string]Doc, len(earlier))
	for _, doc := range earlier {
		known[doc.Path] = doc
	}
	docs := make([]Doc, 0, len(entries))
	var unread []Entry
	for _, e := range entries {
		if doc := known[e.Path]; e.Version != "" && doc.version == e.Version {
			docs = append(docs, doc)
		} else {
			unread = append(unread, e)
		}
	}
	problems := slices.Clone(t.problems)
	if len(unread) == 0 {
		return docs, problems, nil
	}
	err = t.readTexts(ctx, unread, func(i int, text string, err error) {
		if e := unread[i]; err != nil {
			problems = append(problems, Problem{e.Path, err.Error()})
		} else {
			docs = append(docs, Doc{e.Path, text, search.Flaw(text), evenCases(text), e.Version})
		}
	})
	slices.SortFunc(docs, func(a, b Doc) int { return strings.Compare(a.Path, b.Path) })
	return docs, problems, err
}
