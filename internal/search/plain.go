package search

import (
	"html"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// maxHeading is in bytes. A paragraph with a rule under it is a heading too, of any length.
const maxHeading = 300

var (
	inlineParser = sync.OnceValue(func() parser.Parser {
		return parser.NewParser(
			parser.WithBlockParsers(util.Prioritized(parser.NewParagraphParser(), 0)),
			parser.WithInlineParsers(parser.DefaultInlineParsers()...))
	})
	// anchor is how site generators let a heading name its link: {#id}, or {/* #id */} in MDX.
	anchor = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\s*\\?\{(:? *#|/\*)[^{}]*\}$`) })
)

// plain returns a heading as it reads: without emphasis, links, tags or escapes.
func plain(markup string) string {
	markup = oneLine(clip(markup, 4*maxHeading))
	if strings.HasSuffix(markup, "}") {
		markup = anchor().ReplaceAllString(markup, "")
	}
	if !strings.ContainsAny(markup, "*_`[<&\\") {
		return clip(markup, maxHeading)
	}
	var words strings.Builder
	source := []byte(markup)
	_ = ast.Walk(inlineParser().Parse(text.NewReader(source)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Text:
			if value := node.Value(source); node.IsRaw() {
				words.Write(value)
			} else {
				words.WriteString(html.UnescapeString(string(util.UnescapePunctuations(value))))
			}
		case *ast.AutoLink:
			words.Write(node.Label(source))
		case *ast.RawHTML:
			// A bare tag that nothing closes is meant as text, as in Vec<T>.
			if tag := string(node.Segments.Value(source)); strings.HasPrefix(tag, "<br") {
				words.WriteByte(' ')
			} else if !strings.ContainsAny(tag, " /!") && !strings.Contains(markup, "</"+tag[1:]) {
				words.WriteString(tag)
			}
		}
		return ast.WalkContinue, nil
	})
	return clip(oneLine(words.String()), maxHeading)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// clip returns at most size bytes of text, in whole characters.
func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	for size > 0 && !utf8.RuneStart(text[size]) {
		size--
	}
	return text[:size]
}

// Flaw says how text was saved, if that misleads a search, in words that follow the
// document's name in a sentence. It is "" for most.
func Flaw(text string) string {
	switch text = strings.TrimRight(text, "\r\n"); {
	case !utf8.ValidString(text):
		return "is not UTF-8, so only its ASCII text can be found"
	case !strings.Contains(text, "\n") && strings.Contains(text, "\r"):
		return "ends its lines with CR alone, so it counts as one line"
	}
	return ""
}
