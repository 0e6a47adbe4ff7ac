package remote

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func FuzzRedactedJSONKeepsItsShape(f *testing.F) {
	secrets := []string{"s3cret-key", "12345678", "nother"}
	deep := strings.Repeat("[", 10_001)
	for raw, redacted := range map[string]string{
		``:                                      ``,
		`{"a" : [1.50, "\u00e9", 12345678901]}`: `{"a" : [1.50, "\u00e9", "[redacted]901"]}`,
		`{"s3cret-key": "is s3cret\u002dkey"}`:  `{"[redacted]": "is [redacted]"}`,
		`["one\nother", "another"]`:             `["one\nother", "a[redacted]"]`,
		deep + `"s3cret-key"`:                   deep + `"[redacted]"`,
	} {
		want.Equal(f, "redacted", string(redactJSON([]byte(raw), secrets...)), redacted)
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		if redacted := redactJSON([]byte(raw), secrets...); json.Valid([]byte(raw)) {
			want.Equal(t, "valid", json.Valid(redacted), true)
			want.Lacks(t, string(redacted), secrets[0])
		}
	})
}
