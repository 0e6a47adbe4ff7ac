package kontexted

import (
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestSlug(t *testing.T) {
	for _, typed := range []string{
		"alpha-1", " Alpha-1/ ", "/workspaces/alpha-1", "https://notes.invalid/sub/Workspaces/alpha-1/notes/n",
		"localhost:4242/workspaces/alpha-1?tab=1", "http://localhost/workspaces/alpha-1#top",
	} {
		want.Equal(t, typed, Slug(typed), "alpha-1")
	}
}
