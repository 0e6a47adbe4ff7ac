package source

import (
	"bytes"
	"encoding/json"
	"sort"
	"strconv"
	"strings"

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

// Assistants count UTF-8 and lines rather than characters. These are the most that
// all of those that were measured pass on to their model whole.
const (
	AssistantBytes = 19_980
	AssistantLines = 950
)

// A Result is a tool's answer. A tool fits it to Call.Limit itself, with [Fit] or
// [Fits], since only the tool knows where a record ends; see also Toolset.Resumable.
// As a last resort, text with too many characters is cut, and structured content that
// does not fit is left out.
type Result struct {
	Text       string
	Structured json.RawMessage // optional
}

// Structured encodes a value of our own for Result.Structured. Unlike json.Marshal
// it leaves <, > and & alone, which would each count six times against the limit.
func Structured(value any) json.RawMessage {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSpace(line.Bytes())
}

func (r Result) encode(limit int) rpc.Object {
	text := r.Text
	if !hasAtMost(text, limit) {
		text = Cut(text, limit, "The user can raise --result-limit.")
	}
	content := append(append([]byte(`[{"type":"text","text":`), rpc.Quote(text)...), "}]"...)
	result := append(make(rpc.Object, 0, 4), rpc.Member{Key: "content", Value: content})
	if r.Structured != nil && Fits(string(r.Structured), limit) {
		result = append(result, rpc.Member{Key: "structuredContent", Value: r.Structured})
	}
	return result
}

// Fit returns render(n) for the largest n, from 1 to most, at which the result keeps
// to limit. If there is none, it returns render(1) and false. Short of most, where a
// note on how to go on may fall away, a result must grow with n.
func Fit(limit, most int, render func(n int) Result) (result Result, ok bool) {
	fits := func(n int) bool {
		result = render(n)
		return Fits(result.Text, limit) && Fits(string(result.Structured), limit)
	}
	if fits(most) {
		return result, true
	} else if most <= 1 {
		return result, false
	}
	n := sort.Search(most-1, func(i int) bool { return !fits(i + 1) })
	return render(max(1, n)), n > 0
}

// Fits reports whether text keeps to a limit in characters. At AssistantLimit or
// below, it must also keep to AssistantBytes and AssistantLines.
func Fits(text string, limit int) bool {
	if limit <= AssistantLimit && (len(text) > AssistantBytes || strings.Count(text, "\n") >= AssistantLines) {
		return false
	}
	return hasAtMost(text, limit)
}

func hasAtMost(text string, characters int) bool {
	return len(text) <= characters || len(Head(text, characters)) == len(text)
}

// Cut returns as much of the start of markdown as Fits together with a CutNote.
func Cut(markdown string, limit int, rest string) string {
	note := "\n\n" + CutNote(limit, rest)
	result, _ := Fit(limit, limit, func(n int) Result { return Result{Text: Closed(Head(markdown, n)) + note} })
	return result.Text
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
