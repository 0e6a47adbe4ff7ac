//go:build assistants && linux

package assistants_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

// numbered returns the lines of a note, each of which differs from the others.
func numbered(count int, text string) []string {
	lines := make([]string, count)
	for i := range lines {
		lines[i] = fmt.Sprintf("- %d %s", i+1, text)
	}
	return lines
}

// readsNotes checks that what the note tools return is what the model is given.
// Assistants cut a result by its bytes or its lines, so the long notes have many of each.
func readsNotes(s *session) {
	t := s.t
	server := kontextedtest.New(t, kontextedtest.Options{})
	web := server.Web("alpha")
	almanac := "# Almanac\n\n## Frost\n\nCover the dahlias with fleece.\n\n## Rows\n\n" +
		strings.Join(numbered(245, `Sow "early" peas <5 cm> apart & water them, then thin the row in a week.`), "\n")
	web.Add("guides/almanac", almanac)
	chinese, list := numbered(400, strings.Repeat("春天播种豌豆，一周后间苗。", 6)), numbered(4000, "a")
	web.Add("chinese", strings.Join(chinese, "\n"))
	web.Add("list", strings.Join(list, "\n"))
	s.Login(server, "--alias", "prod", "--store", "keyring")
	s.install()

	results := s.converse([]call{
		{"searchNotes", object{"query": "protecting dahlias with fleece"}},
		{"readNote", object{"note": "guides/almanac"}},
		{"readNote", object{"note": "chinese"}},
		{"readNote", object{"note": "list"}},
	})
	want.Contains(t, results[0], "1. guides/almanac", "Cover the dahlias")
	if !strings.Contains(results[1], almanac) {
		t.Errorf("of a note of %d characters, the model was given %d, ending:\n%s", len(almanac), len(results[1]), ending(results[1]))
	}
	wantFirstPart(s, results[2], chinese)
	wantFirstPart(s, results[3], list)
}

var linesHeader = regexp.MustCompile(`(?m)^lines: 1-(\d+) of `)

// wantFirstPart expects every line that the result's header announces, and then the way to go on.
func wantFirstPart(s *session, result string, lines []string) {
	s.t.Helper()
	header := linesHeader.FindStringSubmatch(result)
	if header == nil {
		s.t.Errorf("the model was not told which lines it has:\n%.1000s", result)
		return
	}
	count, _ := strconv.Atoi(header[1])
	if !strings.Contains(result, strings.Join(lines[:count], "\n")) || !strings.Contains(result, "startLine") {
		s.t.Errorf("the model was not given the first %d lines and the way to go on; its %d bytes end:\n%s", count, len(result), ending(result))
	}
}
