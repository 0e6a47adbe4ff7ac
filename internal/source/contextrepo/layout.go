package contextrepo

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/hosted"
)

// The vocabulary of the layouts. Whatever is built from a missing value is empty,
// and what is empty is left out.

type value = hosted.Value

func lines(parts ...string) string      { return hosted.Lines(parts...) }
func paragraphs(parts ...string) string { return hosted.Paragraphs(parts...) }
func words(parts ...string) string      { return hosted.Join(" ", parts...) }

// aside returns "(a, b)".
func aside(parts ...string) string { return hosted.Wrap("(", hosted.Join(", ", parts...), ")") }

// field returns "**Label:** value", with the value's own line breaks. One that may
// hold a code fence, or half of one, goes below the label in a longer fence.
func field(label string, v value) string {
	text := string(v)
	if strings.ContainsAny(text, "\r\n") && (strings.Contains(text, "```") || strings.Contains(text, "~~~")) {
		return "**" + label + ":**\n" + source.Fence("", text)
	}
	return hosted.Wrap("**"+label+":** ", text, "")
}

func bullet(label string, v value) string { return hosted.Wrap("- ", field(label, v), "") }

// row returns a list item, with its details indented below.
func row(title string, details ...string) string {
	return hosted.Wrap("- ", hosted.Join("\n  ", title, hosted.Join("\n  ", details...)), "")
}

func bold(v value) string { return v.Between("**", "**") }

// twoDecimals formats a score.
func twoDecimals(v value) value {
	if n, ok := v.Number(); ok {
		return value(fmt.Sprintf("%.2f", n))
	}
	return v
}

// shorten cuts v to n characters, and marks the cut.
func shorten(v value, n int) value {
	if head := source.Head(string(v), n); len(head) < len(v) {
		return value(head + "...")
	}
	return v
}

// A window is the argument of a tool that shows content of any length.
type window struct {
	Offset int `json:"offset,omitzero" min:"0" doc:"Characters of content to skip, when an earlier result was cut and gave this number."`
}

// show lays out as much of content as fits in limit, and says how to go on.
func (w window) show(limit int, content value, layout func(part string) string) string {
	total := utf8.RuneCountInString(string(content))
	if w.Offset > 0 && w.Offset >= total {
		return paragraphs(layout(""), fmt.Sprintf("[The content has only %d characters, so there is nothing at offset %d.]", total, w.Offset))
	}
	remaining := string(content[len(source.Head(string(content), w.Offset)):])
	// Details that would crowd the content out of every window are shown once, in parts.
	if whole := layout(remaining); source.Fits(whole, limit) || !source.Fits(layout(""), limit/2) {
		return whole
	}
	result, _ := source.Fit(limit, min(total-w.Offset, limit), func(n int) source.Result {
		part := source.Closed(layout(source.Head(remaining, n)))
		if w.Offset+n == total {
			return source.Result{Text: part}
		}
		return source.Result{Text: paragraphs(part, source.CutNote(limit, fmt.Sprintf(
			"The content has %d. Call again with offset=%d for the rest, and never save this part as the whole.", total, w.Offset+n)))}
	})
	return result.Text
}
