// Package search splits Markdown documents into sections, and ranks those against a
// question. It serves any set of documents, and keeps its index on disk, where
// processes share it.
package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sync/semaphore"
)

// A Document describes a text without holding it. When any field changes, the text
// is read and indexed again.
type Document struct {
	ID    string // unique in its collection
	Path  string // with slashes; it need not be unique
	Title string // if there is one apart from the text
	// Version changes whenever the text does. A document without one is read at
	// every search, to see whether it has changed.
	Version string
}

// A Reader calls each with the text of every document in turn, or with what kept
// that one from being read. Its own error ends the search.
type Reader func(ctx context.Context, docs []Document, each func(i int, text string, err error)) error

// ReadEach makes a Reader of a function that reads one document.
func ReadEach(read func(Document) (string, error)) Reader {
	return func(ctx context.Context, docs []Document, each func(int, string, error)) error {
		for i := 0; i < len(docs) && ctx.Err() == nil; i++ {
			text, err := read(docs[i])
			each(i, text, err)
		}
		return ctx.Err()
	}
}

// A Collection is all the documents to be searched, as they are now.
type Collection struct {
	Documents []Document
	Read      Reader                // asked only for what the index lacks
	Progress  func(done, total int) // if set, called now and then during a long update
}

// A Query asks for one page of the ranked sections.
type Query struct {
	Text          string              // words, and phrases in double quotes
	Filter        func(Document) bool // nil keeps all
	Offset, Limit int
	ExcerptSize   int // in bytes; 0 means 600
}

func (q Query) keeps(doc Document) bool { return q.Filter == nil || q.Filter(doc) }

// A Result answers a Query.
type Result struct {
	Hits  []Hit // best first
	Total int   // hits on all pages

	Mended         []Mend
	Unknown        []string // words that no document has
	MissingPhrases []string // phrases that no section has, and that were sought as words

	// These cover the documents that pass the filter.
	Skipped []Problem // could not be read
	Flawed  []Problem // see Flaw
}

// A Hit is a section that matches. It ends at the next heading of any level.
type Hit struct {
	Document
	Heading            string   // before the first heading, the title in the front matter
	Headings           []string // from the outermost to its own; none before the first
	StartLine, EndLine int
	Score              float64 // comparable only within one search
	Excerpt            string
	AlsoIn             []Document // others that have the very same section
}

// A Mend is a word that no document has, and what was sought in its place.
type Mend struct{ Typed, Used string }

// A Problem says what is wrong with a document.
type Problem struct {
	Document
	Reason string
}

// Note says, in a few sentences, how the query was not taken as typed. It is empty
// if it was.
func (r *Result) Note() string {
	const most = 5
	quoted := func(texts []string) string {
		var list []string
		for _, text := range texts[:min(len(texts), most)] {
			list = append(list, strconv.Quote(clip(text, maxWord)))
		}
		if len(texts) > most {
			list = append(list, fmt.Sprint(len(texts)-most, " more"))
		}
		return strings.Join(list, " or ")
	}
	var sentences []string
	for _, m := range r.Mended[:min(len(r.Mended), most)] {
		sentences = append(sentences, fmt.Sprintf("Searched for %q in place of %q.", m.Used, m.Typed))
	}
	if len(r.Unknown) > 0 {
		sentences = append(sentences, "Nothing contains the word "+quoted(r.Unknown)+".")
	}
	if len(r.MissingPhrases) > 0 {
		sentences = append(sentences, "No section has the phrase "+quoted(r.MissingPhrases)+", so its words were sought separately.")
	}
	return strings.Join(sentences, " ")
}

// An Index searches one collection as that changes over time. It is safe for
// concurrent use, and holds no file open between searches.
type Index struct {
	turn     *semaphore.Weighted // a mutex that a caller can stop waiting for
	store    store
	snapshot *snapshot // of the last search
}

// NewIndex returns the index kept in dir, which must hold nothing else and is made
// at the first search. It has a copy of the documents' text. It may be deleted at
// any time. If dir is "" or cannot be written, the index is kept in memory.
func NewIndex(dir string) *Index {
	return &Index{turn: semaphore.NewWeighted(1), store: store{dir: dir}}
}

// Preload starts to read the stored index, if no search has yet. A caller that needs
// time to list its documents can have both happen at once.
func (x *Index) Preload() {
	if !x.turn.TryAcquire(1) {
		return
	}
	go func() {
		defer x.turn.Release(1)
		if x.snapshot == nil {
			x.store.refresh()
			x.store.close()
		}
	}()
}

// Search brings the index up to date with c, and answers q from it.
func (x *Index) Search(ctx context.Context, c Collection, q Query) (*Result, error) {
	if err := x.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer x.turn.Release(1)
	defer x.store.close()
	q.ExcerptSize = cmp.Or(q.ExcerptSize, defaultExcerpt)
	// Damage shows only when the place is read. The first time, the damaged segment
	// is built again; the second, all are; after that the disk is not trusted.
	for attempt := 1; ; attempt++ {
		result, err := x.search(ctx, c, q)
		damage, ok := errors.AsType[*damageError](err)
		if !ok || attempt > 3 {
			return result, err
		}
		x.store.remove(func(s *segment) bool { return attempt > 1 || s.file == damage.file })
		if attempt == 3 {
			x.store.dir = ""
		}
	}
}

func (x *Index) search(ctx context.Context, c Collection, q Query) (*Result, error) {
	skipped, err := x.update(ctx, c)
	if err != nil {
		return nil, err
	}
	result, err := x.snapshot.search(ctx, q)
	if err != nil {
		return nil, err
	}
	for _, p := range skipped {
		if q.keeps(p.Document) {
			result.Skipped = append(result.Skipped, p)
		}
	}
	for _, p := range x.snapshot.flawed {
		if q.keeps(p.Document) {
			result.Flawed = append(result.Flawed, p)
		}
	}
	return result, nil
}
