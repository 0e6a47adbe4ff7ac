package markdown

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/kontexted/kontexted-mcp/internal/source/markdown/files"
)

// An origin opens every result.
type origin struct {
	Repository string `json:"repository"`
	Branch     string `json:"branch"`
	Commit     string `json:"commit,omitempty"`
}

// A remark closes every result, and is empty when there is nothing to add.
type remark struct {
	Skipped   []files.Problem `json:"skipped,omitempty"`
	Truncated bool            `json:"truncated,omitempty"`
	Note      string          `json:"note,omitempty"`
}

func (r *remark) add(sentence string) { r.Note = strings.TrimSpace(r.Note + " " + sentence) }

// cut says that the result is not all there is, and how to get the rest.
func (r *remark) cut(format string, args ...any) {
	r.Truncated = true
	r.add(fmt.Sprintf(format, args...))
}

// skip reports the problems with paths that are wanted, in a twentieth of the result at most.
func (r *remark) skip(limit int, problems []files.Problem, wanted func(string) bool) {
	space, unlisted := room(limit/20), 0
	for _, p := range problems {
		switch {
		case !wanted(p.Path):
		case space.take(`    {|      "file_path": "",|      "reason": ""|    },|`, p.Path, p.Reason):
			r.Skipped = append(r.Skipped, p)
		default:
			unlisted++
		}
	}
	if unlisted > 0 {
		r.add(fmt.Sprintf("Besides those under skipped, %s could not be read.", plural(unlisted, "file")))
	}
}

// warn names the first file that has a flaw, and counts the others.
func (r *remark) warn(flawed []files.Problem) {
	if len(flawed) > 0 {
		r.add(fmt.Sprintf("%.300s %s.", flawed[0].Path, flawed[0].Reason))
	}
	if len(flawed) > 1 {
		r.add(fmt.Sprintf("In all, %d files need saving as UTF-8 with LF or CRLF line ends.", len(flawed)))
	}
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// encode spells a result as Context Bank does.
func encode(result any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(result) // our results hold only strings and finite numbers
	return strings.TrimSuffix(text.String(), "\n")
}

// room counts the characters that a result can still take. Filling it item by
// item keeps the result whole JSON, which a cut through its text would not.
type room int

// roomIn returns what is left beside result, its closing note and its totals.
func (c *call) roomIn(result any) room { return room(c.limit - len(encode(result)) - 300) }

// echo returns an argument for the result to repeat: whole, unless that would crowd out the answer.
func (c *call) echo(argument string) string {
	if shown := room(c.limit / 4).prefix(argument); len(shown) < len(argument) {
		return shown + "…"
	}
	return argument
}

// takeItem makes room for an item in one of the result's lists, if it can.
func (r *room) takeItem(item any) bool {
	text := encode(item)
	cost := len("    ,\n") + len("    ")*strings.Count(text, "\n")
	for _, c := range text {
		cost += utf16.RuneLen(c)
	}
	return r.spend(cost)
}

// take makes room for texts inside frame, if it can. The frame is the JSON around
// them, with a bar for each line break and numbers at their longest.
func (r *room) take(frame string, texts ...string) bool {
	cost := len(frame)
	for _, text := range texts {
		for _, c := range text {
			cost += encodedLen(c)
		}
	}
	return r.spend(cost)
}

func (r *room) spend(cost int) bool {
	if cost > int(*r) {
		return false
	}
	*r -= room(cost)
	return true
}

// prefix returns as much of text as there is room for.
func (r room) prefix(text string) string {
	for i, c := range text {
		if r -= room(encodedLen(c)); r < 0 {
			return text[:i]
		}
	}
	return text
}

// encodedLen is at least the length of c in a JSON string, in UTF-16 units.
func encodedLen(c rune) int {
	switch {
	case c == '"', c == '\\', c == '\n', c == '\r', c == '\t':
		return 2
	case c < ' ', c == utf8.RuneError, c == '\u2028', c == '\u2029':
		return len(`\u0000`)
	}
	return utf16.RuneLen(c)
}

// skipCharacters returns text without its first n characters.
func skipCharacters(text string, n int) string {
	for i := range text {
		if n--; n < 0 {
			return text[i:]
		}
	}
	return ""
}
