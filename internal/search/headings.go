package search

import (
	"iter"
	"strings"
)

// A heading is one as it stands in a text.
type heading struct {
	level      int
	markup     string // its words, with any emphasis and links
	start, end int    // offsets of its whole lines
}

// maxHeadings bounds the memory that one text can take. What follows that many
// headings belongs to the last.
const maxHeadings = 500_000

// headings yields the headings of text from an offset on. They are CommonMark's,
// less those in quotes and lists, and with those directly under an HTML or MDX tag.
//
// A full parser takes hundreds of bytes for each line. This follows only the blocks
// that can hide a heading, and the tests compare it with one.
func headings(text string, from int) iter.Seq[heading] {
	return func(yield func(heading) bool) {
		s, found := blockScanner{text: text, paragraph: -1}, 0
		for line := range strings.Lines(text[from:]) {
			if h, ok := s.next(from, from+len(line)); ok {
				if found++; !yield(h) || found == maxHeadings {
					return
				}
			}
			from += len(line)
		}
	}
}

// A blockScanner knows which block is open at the end of a line.
type blockScanner struct {
	text       string
	fence      string // that opened a code block
	htmlEnd    string // that will close a comment, a script or the like
	itemIndent int    // of the content of a list item
	paragraph  int    // where it starts, or -1
	nested     bool   // running text continues a quote, an item or a tag, and cannot become a heading
}

func (s *blockScanner) next(start, end int) (h heading, ok bool) {
	indent, line := cutIndent(strings.TrimRight(s.text[start:end], " \t\r\n"), 0)
	switch {
	case s.fence != "":
		if indent < 4 && strings.HasPrefix(line, s.fence) && strings.Trim(line, s.fence[:1]) == "" {
			s.fence = ""
		}
		return h, false
	case s.htmlEnd != "":
		s.closeHTML(line)
		return h, false
	case line == "":
		s.paragraph, s.nested = -1, false
		return h, false
	case s.itemIndent > 0 && indent >= s.itemIndent:
		s.nested = isRunningText(line)
		return h, false
	case indent >= 4:
		return h, false
	}

	before := *s
	s.paragraph, s.nested, s.itemIndent = -1, false, 0
	if level, markup := hashHeading(line); level > 0 {
		return heading{level, markup, start, end}, markup != ""
	}
	if level := strings.IndexByte("=-", line[0]) + 1; level > 0 && before.paragraph >= 0 && strings.Trim(line, line[:1]) == "" {
		return heading{level, strings.TrimSpace(s.text[before.paragraph:start]), before.paragraph, end}, true
	}
	if s.fence = OpeningFence(line); s.fence != "" || isRule(line) {
		return h, false
	}
	if s.htmlEnd = htmlEnd(line); s.htmlEnd != "" {
		s.closeHTML(line)
		return h, false
	}
	switch marker := listMarker(line, before.paragraph >= 0); {
	case marker > 0:
		column, content := cutIndent(line[marker:], indent+marker)
		if s.itemIndent = column; content == "" || column > indent+marker+4 {
			s.itemIndent = indent + marker + 1
		}
		s.nested = isRunningText(content)
	case line[0] == '>':
		s.nested = isRunningText(strings.TrimLeft(line, "> \t"))
	case before.nested:
		s.nested, s.itemIndent = true, before.itemIndent
	case line[0] == '<' && line[len(line)-1] == '>':
		s.nested = true
	case before.paragraph >= 0:
		s.paragraph = before.paragraph
	default:
		s.paragraph = start
	}
	return h, false
}

func (s *blockScanner) closeHTML(line string) {
	if strings.Contains(strings.ToLower(line), s.htmlEnd) {
		s.htmlEnd = ""
	}
}

// cutIndent returns the column of the first character that is not blank, and the rest from there.
func cutIndent(line string, column int) (int, string) {
	for i := range len(line) {
		switch line[i] {
		case ' ':
			column++
		case '\t':
			column += 4 - column%4
		default:
			return column, line[i:]
		}
	}
	return column, ""
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

// hashHeading reads "## Words ##". The level of any other line is 0.
func hashHeading(line string) (level int, markup string) {
	markup = strings.TrimLeft(line, "#")
	if level = len(line) - len(markup); level == 0 || level > 6 || markup != "" && !isBlank(markup[0]) {
		return 0, ""
	}
	if open := strings.TrimRight(markup, "#"); open != "" && isBlank(open[len(open)-1]) {
		markup = open
	}
	return level, strings.TrimSpace(markup)
}

// OpeningFence returns the code fence that line starts with, if any (CommonMark 4.5).
func OpeningFence(line string) string {
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return ""
	}
	info := strings.TrimLeft(line, line[:1])
	if line[0] == '`' && strings.Contains(info, "`") {
		return ""
	}
	return line[:len(line)-len(info)]
}

func isRule(line string) bool {
	return strings.ContainsAny(line[:1], "-*_") && strings.Trim(line, line[:1]+" \t") == "" && strings.Count(line, line[:1]) >= 3
}

func isRunningText(line string) bool {
	level, _ := hashHeading(line)
	return line != "" && level == 0 && OpeningFence(line) == "" && !isRule(line)
}

// htmlEnd returns what closes the block that line opens, if its content is not Markdown.
func htmlEnd(line string) string {
	if line[0] != '<' {
		return ""
	}
	if strings.HasPrefix(line, "<!--") {
		return "-->"
	}
	name := line[1:]
	if end := strings.IndexAny(name, " \t>"); end >= 0 {
		name = name[:end]
	}
	switch name = strings.ToLower(name); name {
	case "pre", "script", "style", "textarea":
		if !strings.HasSuffix(line, "/>") { // an MDX component may be called Script
			return "</" + name + ">"
		}
	}
	return ""
}

// listMarker returns the length of the bullet or number that opens line, or 0.
func listMarker(line string, inParagraph bool) int {
	digits := len(line) - len(strings.TrimLeft(line, "0123456789"))
	signs := "-+*"
	if digits > 0 {
		signs = ".)"
	}
	rest := line[digits:]
	if digits > 9 || rest == "" || !strings.Contains(signs, rest[:1]) || len(rest) > 1 && !isBlank(rest[1]) {
		return 0
	}
	if inParagraph && (len(rest) == 1 || digits > 0 && line[:digits] != "1") {
		return 0
	}
	return digits + 1
}
