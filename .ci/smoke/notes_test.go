package smoke

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

const noteText = "Water the seedlings."

func addNotes(server *kontextedtest.Server) {
	for i := range 50 {
		server.Web("alpha").Add(fmt.Sprintf("beds/bed-%d", i), fmt.Sprintf("# Bed %d\n\n%s Its code is plot%dx.\n", i, noteText, i))
	}
}

// shareNotes has two proxies search and edit at once. They have one copy, one index
// and one undo history, so each replaces files that the other is reading.
func shareNotes(t *testing.T, server *kontextedtest.Server, proxies [2]*clitest.Client) {
	const rounds = 5
	beds := [2]string{"beds/bed-1", "beds/bed-2"}
	word := func(proxy, round int) string { return fmt.Sprintf("visit%dx%d", proxy, round) }

	for round := range rounds {
		var searches, edits [2]int
		for i, proxy := range proxies {
			searches[i] = proxy.BeginCall("searchNotes", clitest.Args{"query": "plot7x"})
			edits[i] = proxy.BeginCall("editNote", clitest.Args{"note": beds[i], "append": word(i, round)})
		}
		for i, proxy := range proxies {
			want.Contains(t, proxy.Answer(searches[i]).Text, "1. beds/bed-7")
			if edit := proxy.Answer(edits[i]); edit.Failed() {
				t.Fatalf("editNote: %s", edit.Text)
			}
		}
	}

	for i, other := range [2]*clitest.Client{proxies[1], proxies[0]} {
		last := word(i, rounds-1)
		clitest.Eventually(t, "one proxy to find what the other wrote", func() bool {
			return strings.Contains(other.MustCall("searchNotes", clitest.Args{"query": last}).Text, "1. "+beds[i])
		})
		want.Contains(t, other.MustCall("readNote", clitest.Args{"note": beds[i]}).Text, noteText, word(i, 0), last)

		other.MustCall("undoNote", clitest.Args{"note": beds[i]})
		undone := server.Web("alpha").Note(beds[i]).Content
		want.Contains(t, undone, word(i, rounds-2))
		want.Lacks(t, undone, last)
	}
}

func isIndex(path string) bool { return strings.HasSuffix(path, ".segment") }

// notesIn returns the paths of the files that hold a note's text or its index.
func notesIn(files map[string]string) (paths []string) {
	for path, text := range files {
		if isIndex(path) || strings.Contains(text, noteText) {
			paths = append(paths, path)
		}
	}
	return paths
}
