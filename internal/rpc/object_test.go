package rpc

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestAnObjectKeepsOrderAndBytes(t *testing.T) {
	const raw = `{"z":9007199254740993, "a" : {"b": 1.50} ,"\u007a":"last"}`
	o := AsObject([]byte(raw))
	want.Equal(t, "edited", string(o.With("new", Quote("<é>")).Without("none").JSON()), `{"z":"last","a":{"b": 1.50},"new":"<é>"}`)
	o.With("a", Empty)
	o.Without("z")
	want.Equal(t, "the original", string(o.JSON()), `{"z":"last","a":{"b": 1.50}}`)
}

func FuzzParseObjectAgreesWithEncodingJSON(f *testing.F) {
	for _, raw := range []string{
		`{}`, `null`, ` {"a":1,"a":[2]} `, `{"\ud800":"\ud800x","\u00e9":1e400}`, "{\"\xff\":\"\xff\"}", `{"a":1}{}`, `{"a":1,}`, `[{}]`, `{"a"}`, `{"a":tru}`,
	} {
		f.Add([]byte(raw))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		var expected, again map[string]json.RawMessage
		wantErr := json.Unmarshal(raw, &expected)
		o, err := ParseObject(slices.Clone(raw))
		if err != nil || wantErr != nil {
			if (err == nil) != (wantErr == nil) && len(raw) > 0 && expected != nil || err == nil && len(raw) > 0 {
				t.Fatalf("ParseObject(%q) gives %v, encoding/json %v", raw, err, wantErr)
			}
			return
		}
		if err := json.Unmarshal(o.JSON(), &again); err != nil || len(o) != len(expected) {
			t.Fatalf("%q became %q: %v", raw, o.JSON(), err)
		}
		want.Equal(t, "members", again, expected)
		for key, value := range expected {
			var text string
			_ = json.Unmarshal(value, &text) // any other type gives ""
			want.Equal(t, "text", o.Text(key), text)
		}
	})
}

func FuzzHeaderValue(f *testing.F) {
	for _, text := range []string{"plain", " padded ", "a\r\nB: c", "世界", "=?base64?literal?=", "=?base64?=", ""} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value := HeaderValue(text)
		if ParseHeaderValue(value) != text || strings.TrimSpace(value) != value || strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Errorf("HeaderValue(%q) = %q", text, value)
		}
	})
}
