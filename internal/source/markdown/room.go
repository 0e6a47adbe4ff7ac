package markdown

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/kontexted/kontexted-mcp/internal/source"
)

// room is what a result can still take. Filling it item by item keeps the result whole
// JSON, which a cut through its text would not.
//
// It counts UTF-16 units. Under an assistant's limit, where source.Fits also bounds
// bytes and lines, it counts bytes, and at least lineCost for each line.
type room struct {
	left   int
	strict bool
}

const (
	lineCost    = source.AssistantBytes/source.AssistantLines + 1
	closingRoom = 300 // for the totals, and the note of a cut
)

// share returns room for one nth of the call's result.
func (c *call) share(n int) room {
	if c.limit > source.AssistantLimit {
		return room{left: c.limit / n}
	}
	return room{min(c.limit, source.AssistantBytes) / n, true}
}

// roomIn returns what is left beside result.
func (c *call) roomIn(result any) room {
	r := c.share(1)
	text := encode(result)
	r.left -= r.atLeast(len(text), strings.Count(text, "\n")) + closingRoom
	return r
}

// echo returns an argument for the result to repeat: whole, unless that would crowd out the answer.
func (c *call) echo(argument string) string {
	if shown := c.share(4).prefix(argument); len(shown) < len(argument) {
		return shown + "…"
	}
	return argument
}

// take makes room for texts inside frame, if it can. The frame is the JSON around
// them, with a bar for each line break and numbers at their longest.
func (r *room) take(frame string, texts ...string) bool {
	cost := len(frame)
	for _, text := range texts {
		for _, c := range text {
			cost += r.escapedLen(c)
		}
	}
	return r.spend(r.atLeast(cost, strings.Count(frame, "|")))
}

// takeItem makes room for an item in one of the result's lists, if it can.
func (r *room) takeItem(item any) bool {
	text := encode(item)
	lines := strings.Count(text, "\n") + 1
	cost := lines*len("    ") + len(",\n")
	for _, c := range text {
		cost += r.runeLen(c)
	}
	return r.spend(r.atLeast(cost, lines))
}

func (r *room) spend(cost int) bool {
	if cost > r.left {
		return false
	}
	r.left -= cost
	return true
}

func (r room) atLeast(cost, lines int) int {
	if r.strict {
		return max(cost, lines*lineCost)
	}
	return cost
}

// prefix returns as much of text as there is room for. That is at least one character,
// so that a result always gets further than the one before.
func (r room) prefix(text string) string {
	for i, c := range text {
		if r.left -= r.escapedLen(c); r.left < 0 && i > 0 {
			return text[:i]
		}
	}
	return text
}

// escapedLen is at least what c takes in a JSON string.
func (r room) escapedLen(c rune) int {
	switch {
	case c == '"', c == '\\', c == '\n', c == '\r', c == '\t':
		return 2
	case c < ' ', c == utf8.RuneError, c == '\u2028', c == '\u2029':
		return len(`\u0000`)
	}
	return r.runeLen(c)
}

func (r room) runeLen(c rune) int {
	if r.strict {
		return utf8.RuneLen(c)
	}
	return utf16.RuneLen(c)
}
