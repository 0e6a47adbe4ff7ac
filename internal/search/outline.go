package search

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/hint"
)

// A Section is a heading and all that is under it.
type Section struct {
	Level   int    // 1 to 6
	Heading string // as plain text
	// Start, Body and End are offsets in the text: of the heading, of the line after
	// it, and of the line after the last one that is not blank.
	Start, Body, End   int
	StartLine, EndLine int // from 1, both included

	parent *Section
}

// Path returns the headings from the outermost to the section's own, as "A > B".
func (s Section) Path() string {
	if s.parent == nil {
		return s.Heading
	}
	return s.parent.Path() + " > " + s.Heading
}

// parts yields the sections of text as they are ranked: each ends at the next
// heading of any level. What precedes the first heading has level 0. Every text has
// at least one part.
func parts(text string, front frontMatter) iter.Seq[Section] {
	return func(yield func(Section) bool) {
		line, lineAt := 1, 0
		lineOf := func(offset int) int {
			line, lineAt = line+strings.Count(text[lineAt:offset], "\n"), offset
			return line
		}
		finish := func(s Section, next int) Section {
			last := s.Start + len(strings.TrimRight(text[s.Start:next], " \t\r\n"))
			if s.End = next; strings.Contains(text[last:next], "\n") {
				s.End = last + strings.IndexByte(text[last:], '\n') + 1
			}
			s.StartLine, s.EndLine = lineOf(s.Start), lineOf(last)
			return s
		}
		first := len(text) - len(strings.TrimLeft(text[front.end:], " \t\r\n"))
		start := max(front.end, strings.LastIndexByte(text[:first], '\n')+1)
		if first == len(text) {
			yield(finish(Section{Heading: front.title}, len(text)))
			return
		}
		current := Section{Heading: front.title, Start: start, Body: start}
		for h := range headings(text, start) {
			if h.start > current.Start && !yield(finish(current, h.start)) {
				return
			}
			current = Section{Level: h.level, Heading: plain(h.markup), Start: h.start, Body: h.end}
		}
		yield(finish(current, len(text)))
	}
}

// Outline returns the sections of text, in order. Each includes its subsections.
func Outline(text string) []Section {
	front, count := readFrontMatter(text), 0
	for range headings(text, front.end) {
		count++
	}
	outline := make([]Section, 0, count) // sections point at each other, so it must not move
	var above *Section
	for s := range parts(text, front) {
		if s.Level == 0 {
			continue
		}
		for above != nil && above.Level >= s.Level {
			above = above.parent
		}
		s.parent = above
		for ; above != nil; above = above.parent {
			above.End, above.EndLine = s.End, s.EndLine
		}
		outline = append(outline, s)
		above = &outline[len(outline)-1]
	}
	return outline
}

// FindSection returns the section of text that has the given heading. "A > B" is a
// B anywhere under an A, and "> B" one that is under nothing. Letter case, accents and
// markup count only where they tell two sections apart. If no section fits, or
// several do, the error lists the candidates.
func FindSection(text, name string) (Section, error) {
	outline := Outline(text)
	name = oneLine(name)
	shown := clip(name, maxHeading)
	if len(outline) == 0 {
		return Section{}, fmt.Errorf("there is no section %q, as the text has no headings", shown)
	}
	path, rooted := strings.CutPrefix(name, "> ")
	var steps []string
	for step := range strings.SplitSeq(path, ">") {
		steps = append(steps, fold(typedHeading(step)))
	}
	// A heading may itself have a ">" in it, or what looks like markup.
	literal, whole := fold(path), fold(typedHeading(path))
	var found []*Section
	for i := range outline {
		s := &outline[i]
		own := fold(s.Heading)
		if !rooted && (own == literal || own == whole || own == steps[len(steps)-1] && s.isUnder(steps[:len(steps)-1])) ||
			strings.HasSuffix(literal, own) && fold(s.Path()) == literal {
			found = append(found, s)
		}
	}
	level, _ := hashHeading(path)
	for _, fitsBetter := range []func(*Section) bool{
		func(s *Section) bool { return s.parent != nil && s.Path() == path },
		func(s *Section) bool { return s.Level == level },
		func(s *Section) bool { return s.Heading == path },
	} {
		if better := slices.DeleteFunc(slices.Clone(found), func(s *Section) bool { return !fitsBetter(s) }); len(better) == 1 {
			found = better
		}
	}
	switch len(found) {
	case 1:
		return *found[0], nil
	case 0:
		return Section{}, hint.With(fmt.Errorf("there is no section %q", shown), "name one of these:%s", candidates(nearestFirst(outline, steps[len(steps)-1]), false))
	}
	return Section{}, hint.With(fmt.Errorf("%d sections are named %q", len(found), shown), "name one of these in full, or use its lines:%s", candidates(found, true))
}

func typedHeading(typed string) string {
	typed = strings.TrimSpace(typed)
	if level, markup := hashHeading(typed); level > 0 {
		typed = markup
	}
	return plain(typed)
}

// isUnder reports whether the folded headings are above s, in that order.
func (s *Section) isUnder(headings []string) bool {
	for above := s.parent; above != nil && len(headings) > 0; above = above.parent {
		if fold(above.Heading) == headings[len(headings)-1] {
			headings = headings[:len(headings)-1]
		}
	}
	return len(headings) == 0
}

// nearestFirst puts the sections whose heading contains the folded name before the others.
func nearestFirst(outline []Section, name string) []*Section {
	var near, far []*Section
	for i := range outline {
		if strings.Contains(fold(outline[i].Heading), name) {
			near = append(near, &outline[i])
		} else {
			far = append(far, &outline[i])
		}
	}
	return append(near, far...)
}

// candidates lists sections, one on a line, for as long as an error can bear.
func candidates(sections []*Section, namesakes bool) string {
	const most = 2000 // bytes
	var list strings.Builder
	for i, s := range sections {
		path := s.Path()
		if namesakes && s.parent == nil && slices.ContainsFunc(sections, func(s *Section) bool { return s.parent != nil }) {
			path = "> " + path
		}
		line := fmt.Sprintf("\n%s (lines %d-%d)", path, s.StartLine, s.EndLine)
		if list.Len()+len(line) > most {
			fmt.Fprintf(&list, "\nand %d more, which the outline shows", len(sections)-i)
			break
		}
		list.WriteString(line)
	}
	return list.String()
}
