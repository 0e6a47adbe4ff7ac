package hosted

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/internal/source"
)

// A Value is a field of a reply, as text, and is empty when the field is missing
// or null. Any JSON decodes into it: the services publish no schema, and one field
// of an unexpected type must not cost the whole result.
type Value string

// UnmarshalJSON keeps an object as JSON, and joins a list with commas.
func (v *Value) UnmarshalJSON(raw []byte) error {
	text, _ := source.Scalar(raw)
	switch raw[0] {
	case '{':
		text = string(raw)
	case '[':
		var items []Value
		if err := json.Unmarshal(raw, &items); err != nil {
			return err
		}
		text = Each(", ", items, func(_ int, item Value) string { return string(item) })
	}
	*v = Value(text)
	return nil
}

// Line returns v on one line that cannot open a code block.
func (v Value) Line() string {
	line := sanitize.OneLine(string(v), math.MaxInt)
	if source.Closed(line) != line {
		return `\` + line
	}
	return line
}

// Between returns v's Line between two texts, or nothing at all if it is empty.
func (v Value) Between(before, after string) string { return Wrap(before, v.Line(), after) }

// Number returns v as a number, if it is one.
func (v Value) Number() (float64, bool) {
	n, err := strconv.ParseFloat(strings.TrimSpace(string(v)), 64)
	return n, err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
}

// Time returns v as a time in UTC, if it is epoch milliseconds or RFC 3339.
func (v Value) Time() (time.Time, bool) {
	if milliseconds, ok := v.Number(); ok {
		return time.UnixMilli(int64(milliseconds)).UTC(), true
	}
	t, err := time.Parse(time.RFC3339, string(v))
	return t.UTC(), err == nil
}
