package sanitize

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func FuzzRedact(f *testing.F) {
	f.Add("a/b c+\"<é", "failed for ")
	f.Add("Bearer abcdef", "x")
	f.Fuzz(func(t *testing.T, secret, around string) {
		marker := "[redacted]"
		if len(secret) < 6 || strings.ContainsAny(secret, "[]") || strings.Contains(marker, secret) {
			t.Skip("the replacement could spell it")
		}
		quoted, _ := json.Marshal(secret)
		for _, spelling := range []string{secret, url.QueryEscape(secret), url.PathEscape(secret), string(quoted[1 : len(quoted)-1])} {
			want.Lacks(t, Redact(around+spelling+around, secret), spelling)
		}
	})
}
