package source

import (
	"encoding/json"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// Limits on the characters in one result of our own tools.
const (
	// AssistantLimit is the default for an assistant. Past it, several of them cut a
	// result or show their model only the name of a file.
	AssistantLimit = 20_000
	// MaxText is the default for any other client.
	MaxText = 100_000
	// MinLimit is the lowest limit that a user may set. It leaves room for a result's
	// heading, some content, and the way to go on.
	MinLimit = 2_000
)

// A Result is a tool's answer. A tool fits it to Call.Limit itself, since only the
// tool knows where a record ends. As a last resort, text that is still too long is
// cut, and structured content that is too long is left out.
type Result struct {
	Text       string
	Structured json.RawMessage // optional
	Rest       string          // how to get what is missing, should Text be cut
}

// Structured encodes a value of our own for Result.Structured. Unlike encoding/json
// it leaves <, > and & alone, which would each count six times against the limit.
func Structured(value any) json.RawMessage {
	raw, err := jsonv2.Marshal(value, jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false))
	if err != nil {
		panic(err)
	}
	return raw
}

func (r Result) encode(limit int) rpc.Object {
	text := r.Text
	if !Fits(text, limit) {
		text = Cut(text, limit, r.Rest)
	}
	content := append(append([]byte(`[{"type":"text","text":`), rpc.Quote(text)...), "}]"...)
	result := append(make(rpc.Object, 0, 4), rpc.Member{Key: "content", Value: content})
	if r.Structured != nil && r.structuredFits(limit) {
		result = append(result, rpc.Member{Key: "structuredContent", Value: r.Structured})
	}
	return result
}

func (r Result) structuredFits(limit int) bool {
	return len(r.Structured) <= limit || utf8.RuneCount(r.Structured) <= limit
}

// Fit returns render(n) for the largest n, from 1 to most, at which the result keeps
// to limit. If there is none, it returns render(1) and false. Short of most, where a
// note on how to go on may fall away, a result must grow with n.
func Fit(limit, most int, render func(n int) Result) (result Result, ok bool) {
	fits := func(n int) bool {
		result = render(n)
		return Fits(result.Text, limit) && result.structuredFits(limit)
	}
	if fits(most) {
		return result, true
	} else if most <= 1 {
		return result, false
	}
	n := sort.Search(most-1, func(i int) bool { return !fits(i + 1) })
	return render(max(1, n)), n > 0
}

// Fits reports whether text has at most limit characters.
func Fits(text string, limit int) bool {
	return len(text) <= limit || len(Head(text, limit)) == len(text)
}

// Cut returns the start of markdown and a CutNote, in limit characters in all.
func Cut(markdown string, limit int, rest string) string {
	note := "\n\n" + CutNote(limit, Head(rest, limit/2))
	room := max(0, limit-utf8.RuneCountInString(note))
	for keep := room; ; {
		// A code block that the cut leaves open needs room for its closing fence.
		head := Closed(Head(markdown, keep))
		excess := utf8.RuneCountInString(head) - room
		if excess <= 0 {
			return head + note
		}
		keep -= excess
	}
}

// CutNote says that a result is not all there is, and how to get the rest.
func CutNote(limit int, rest string) string {
	return strings.TrimSpace("[Cut at the limit of "+Thousands(limit)+" characters. "+rest) + "]"
}

// Thousands spells a count with commas, as in 20,000.
func Thousands(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
