// Package files is a set of files as the Markdown tools see it, whether it comes
// from a commit or a folder: which files count, which paths may be read, and
// which lines hold a term.
package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/kontexted/kontexted-mcp/internal/search"
)

const (
	// MaxEntries is the number of files that a tree lists at most.
	MaxEntries = 1_000_000

	maxFileSize  = 10 << 20
	maxTotalSize = 1 << 30
	maxLinkHops  = 8
)

var (
	// ErrTooMany is the error of a tree with more than MaxEntries files.
	ErrTooMany = errors.New("there are more files than the limit of 1,000,000")

	errTooLarge = errors.New("over the limit of 10 MiB")
	errBinary   = errors.New("not a text file")
)

// An Entry is a regular file or a symbolic link.
type Entry struct {
	Path    string // from the root, with slashes
	Size    int64
	Version string // changes whenever the content does; "" if it cannot be relied on
	Link    bool
}

// A Problem is a file or folder that was passed over.
type Problem struct {
	Path   string `json:"file_path"`
	Reason string `json:"reason"`
}

// A Reader calls each with the content of every entry in turn, or with what kept
// that one from being read. The content of a link is its target. The bytes are
// valid only during the call.
type Reader func(ctx context.Context, entries []Entry, each func(i int, data []byte, err error)) error

// A Tree lists all that can be read. It never changes.
type Tree struct {
	entries      []Entry // by path
	markdown     []Entry
	problems     []Problem
	read         Reader
	markdownOnly bool
	partial      bool

	collection func() (search.Collection, error) // made at its first use
}

// NewTree returns a tree of entries, less anything inside .git.
func NewTree(entries []Entry, read Reader) *Tree {
	t := &Tree{read: read, entries: slices.DeleteFunc(entries, func(e Entry) bool { return inGitDir(e.Path) })}
	t.collection = sync.OnceValues(t.newCollection)
	slices.SortFunc(t.entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	whole := true // all are Markdown files
	for _, e := range t.entries {
		switch {
		case e.Link || !IsMarkdown(e.Path):
			whole = false
		case !utf8.ValidString(e.Path):
			t.problems, whole = append(t.problems, Problem{e.Path, "its name is not UTF-8"}), false
		case e.Size > maxFileSize:
			t.problems = append(t.problems, Problem{e.Path, errTooLarge.Error()})
		}
	}
	if t.markdown = t.entries; !whole {
		t.markdown = without(t.entries, func(e Entry) bool { return e.Link || !IsMarkdown(e.Path) || !utf8.ValidString(e.Path) })
	}
	return t
}

// without leaves entries as they are, and copies them only if some must go.
func without(entries []Entry, unwanted func(Entry) bool) []Entry {
	if !slices.ContainsFunc(entries, unwanted) {
		return entries
	}
	return slices.DeleteFunc(slices.Clone(entries), unwanted)
}

// Markdown returns the Markdown files in path order, and what is known to be
// unreadable without reading any.
func (t *Tree) Markdown() ([]Entry, []Problem) { return t.markdown, t.problems }

// Partial reports whether ignore rules kept anything out of the tree.
func (t *Tree) Partial() bool { return t.partial }

// ReadFile returns the text at a path as a caller typed it. It follows a symbolic
// link only to another entry of the tree.
func (t *Tree) ReadFile(ctx context.Context, typed string) (string, error) {
	name, err := cleanPath(typed)
	if err != nil {
		return "", err
	}
	for range maxLinkHops {
		entry, below, ok := t.find(name)
		if !ok {
			return "", t.missing(name, typed)
		}
		text, err := t.readOne(ctx, entry)
		if err != nil {
			return "", fmt.Errorf("cannot read %s: %w", typed, err)
		}
		if !entry.Link {
			return text, nil
		}
		if name, err = cleanPath(path.Join(path.Dir(entry.Path), text, below)); err != nil || path.IsAbs(text) {
			return "", pathError("Invalid file path: it is a symbolic link to a place that cannot be read")
		}
	}
	return "", pathError("Invalid file path: too many symbolic links")
}

// find returns the entry at name, or a link on the way to it and the rest of the way.
func (t *Tree) find(name string) (entry Entry, below string, ok bool) {
	for prefix := name; prefix != "."; prefix = path.Dir(prefix) {
		i, ok := slices.BinarySearchFunc(t.entries, prefix, func(e Entry, p string) int { return strings.Compare(e.Path, p) })
		if ok && (prefix == name || t.entries[i].Link) {
			return t.entries[i], name[len(prefix):], true
		}
	}
	// Accents are stored composed or not, and nobody can see which.
	loose := norm.NFC.String(strings.ReplaceAll(strings.TrimSpace(name), `\`, "/"))
	for _, e := range t.entries {
		if norm.NFC.String(e.Path) == loose {
			return e, "", true
		}
	}
	return Entry{}, "", false
}

func (t *Tree) missing(name, typed string) error {
	message := "File not found: " + typed
	for _, e := range t.entries {
		if strings.EqualFold(e.Path, name) {
			return pathError(message + "; did you mean " + e.Path + "?")
		}
		if name == "." || strings.HasPrefix(e.Path, name) && e.Path[len(name)] == '/' {
			return pathError(message + " is a folder; get_markdown_files lists what is in it")
		}
	}
	if t.markdownOnly && !IsMarkdown(name) {
		message += "; only Markdown files can be read from a folder"
	}
	return pathError(message)
}

func (t *Tree) readOne(ctx context.Context, e Entry) (text string, err error) {
	if e.Size > maxFileSize {
		return "", errTooLarge
	}
	failed := t.readTexts(ctx, []Entry{e}, func(_ int, read string, readErr error) { text, err = read, readErr })
	return text, errors.Join(failed, err)
}

func decode(data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	// The test for a binary file is git's.
	if err != nil || bytes.IndexByte(data[:min(len(data), 8000)], 0) >= 0 {
		return "", errBinary
	}
	return string(data), nil
}
