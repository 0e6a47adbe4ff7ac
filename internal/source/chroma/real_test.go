//go:build interop

package chroma_test

import (
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/chromatest"
)

// startChroma starts a real server: with the interop tag, every test of the
// command in this package runs against one.
func startChroma(t *testing.T) string {
	t.Helper()
	url, stop, err := chromatest.Start(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return url
}
