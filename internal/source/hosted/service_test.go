package hosted

import (
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestAnErrorBodyMayBeCutAnywhere(t *testing.T) {
	const first, second = `{"message": "a \"b\"",`, ` "error": {"details": [1, {"c": null}]}}`
	for n := range len(first + second) {
		members := membersOf((first + second)[:n] + "…")
		if n >= len(first) {
			want.Equal(t, "message", members["message"], `a "b"`)
		}
		if got := string(members["error"]); !strings.Contains(second, strings.TrimSuffix(got, "…")) {
			t.Errorf("cut at %d, error is %q", n, got)
		}
	}
}
