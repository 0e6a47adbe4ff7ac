// Package edit changes parts of a Markdown text, and leaves every other byte as
// it was.
package edit

import (
	"errors"
	"fmt"
	"sort"
	"strconv"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/hint"
)

// A Replacement puts New in the place of Old, which must occur just once unless
// All is set. In both, \n stands for whichever line end the text has.
type Replacement struct {
	Old, New string
	All      bool
}

// ErrTooLong reports a text that would grow past its limit.
var ErrTooLong = errors.New("the text would be too long")

// Replace applies each replacement to the outcome of the one before, and lets the
// text grow to at most limit bytes.
func Replace(text string, replacements []Replacement, limit int) (string, error) {
	for i, r := range replacements {
		var err error
		if text, err = r.apply(text, limit); err != nil {
			if len(replacements) == 1 {
				return "", fmt.Errorf("nothing was changed: %w", err)
			}
			return "", fmt.Errorf("edit %d of %d failed, so none was made: %w", i+1, len(replacements), err)
		}
	}
	return text, nil
}

func (r Replacement) apply(text string, limit int) (string, error) {
	view, old, fresh := newView(text), withLF(r.Old), withLF(r.New)
	if old == "" {
		return "", errors.New("oldText is empty; to add text, use append")
	}
	matches := find(view.text, old, !r.All)
	switch {
	case len(matches) == 0:
		return "", hint.With(errors.New("oldText is not in the note"), "%s", nearest(view.text, old))
	case len(matches) > 1 && !r.All:
		return "", ambiguous(view.text, matches)
	case len(text)+len(matches)*(len(fresh)-len(old)) > limit:
		return "", ErrTooLong
	}
	// What the two have in common is only context, and keeps its own line ends.
	head, tail := commonEnds(old, fresh)
	fresh = fresh[head : len(fresh)-tail]
	var out strings.Builder
	done := 0
	for _, at := range matches {
		start := view.offset(at + head)
		out.WriteString(text[done:start])
		if strings.Contains(fresh, "\n") {
			out.WriteString(strings.ReplaceAll(fresh, "\n", lineEndAt(text, start)))
		} else {
			out.WriteString(fresh)
		}
		done = view.offset(at + len(old) - tail)
	}
	return out.String() + text[done:], nil
}

// A view is a text with each CRLF as LF, and the way back.
type view struct {
	text  string
	crlfs []int // the offsets, in text, of the LFs that stand for a CRLF
}

func newView(original string) view {
	v := view{text: withLF(original)}
	for i, at := range find(original, "\r\n", false) {
		v.crlfs = append(v.crlfs, at-i)
	}
	return v
}

// offset returns where a place in the view is in the original.
func (v view) offset(at int) int { return at + sort.SearchInts(v.crlfs, at) }

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func find(text, part string, overlapping bool) (offsets []int) {
	step := len(part)
	if overlapping {
		step = 1
	}
	for from := 0; ; {
		i := strings.Index(text[from:], part)
		if i < 0 {
			return offsets
		}
		offsets, from = append(offsets, from+i), from+i+step
	}
}

// commonEnds returns how many bytes a and b share at their start and, of the rest,
// at their end.
func commonEnds(a, b string) (head, tail int) {
	most := min(len(a), len(b))
	for head < most && a[head] == b[head] {
		head++
	}
	for head+tail < most && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head, tail
}

// lineEndAt returns the end of the line at that offset, or else of the line before.
func lineEndAt(text string, offset int) string {
	i := strings.IndexByte(text[offset:], '\n')
	if i >= 0 {
		i += offset
	} else {
		i = strings.LastIndexByte(text, '\n')
	}
	if i > 0 && text[i-1] == '\r' {
		return "\r\n"
	}
	return "\n"
}

// WithLineEnds returns text with the line ends of the one that it replaces, if
// that is CRLF throughout and text has none of its own.
func WithLineEnds(text, replaced string) string {
	crlfs := strings.Count(replaced, "\r\n")
	if crlfs == 0 || crlfs != strings.Count(replaced, "\n") || strings.Contains(text, "\r") {
		return text
	}
	return strings.ReplaceAll(text, "\n", "\r\n")
}

// ambiguous shows the first few lines that match, which is often enough to
// try again without reading the note.
func ambiguous(text string, matches []int) error {
	const mostNumbers, mostShown, width = 20, 5, 160
	var numbers []string
	var shown strings.Builder
	lineEnd := -1
	for _, at := range matches {
		if at <= lineEnd {
			continue
		}
		if len(numbers) == mostNumbers {
			numbers = append(numbers, "…")
			break
		}
		start := strings.LastIndexByte(text[:at], '\n') + 1
		line, _, _ := strings.Cut(text[start:], "\n")
		number := strconv.Itoa(1 + strings.Count(text[:at], "\n"))
		if numbers, lineEnd = append(numbers, number), start+len(line); len(numbers) <= mostShown {
			fmt.Fprintf(&shown, "\n%s: %s", number, Around(line, at-start, width))
		}
	}
	where := "lines " + strings.Join(numbers, ", ")
	if len(numbers) == 1 {
		where = "line " + numbers[0]
	}
	return hint.With(fmt.Errorf("oldText is in the note %d times, at %s", len(matches), where),
		"include more of the text around the one you mean, or set replaceAll:%s", &shown)
}
