package source

import (
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/search"
)

// Fence returns code as a Markdown code block that nothing in code can close.
func Fence(language, code string) string {
	longest := 2
	for _, line := range strings.FieldsFunc(code, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = strings.TrimLeft(line, " \t")
		longest = max(longest, len(line)-len(strings.TrimLeft(line, "`")))
	}
	if strings.ContainsAny(language, "`\r\n") {
		language = ""
	}
	fence := strings.Repeat("`", longest+1)
	return fence + language + "\n" + code + "\n" + fence
}

// Head returns the first n characters of text.
func Head(text string, n int) string {
	for i := range text {
		if n--; n < 0 {
			return text[:i]
		}
	}
	return text
}

// Closed returns markdown with its last code block closed, if it was left open
// and would swallow whatever follows.
func Closed(markdown string) string {
	var open, indent string
	for line := range strings.FieldsFuncSeq(markdown, func(r rune) bool { return r == '\n' || r == '\r' }) {
		text := strings.TrimLeft(line, " ")
		fence, spaces := search.OpeningFence(text), line[:len(line)-len(text)]
		switch {
		case fence == "" || len(spaces) > 3:
		case open == "":
			open, indent = fence, spaces
		case strings.HasPrefix(fence, open) && strings.Trim(text[len(fence):], " \t") == "":
			open = ""
		}
	}
	if open == "" {
		return markdown
	}
	return markdown + "\n" + indent + open
}
