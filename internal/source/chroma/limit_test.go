package chroma_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/chromatest"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/hostedtest"
)

func TestAnAssistantCanReadEveryResultToItsEnd(t *testing.T) {
	// Quotes take twice the room in structured content.
	var hits []string
	for i := range 20 {
		hits = append(hits, fmt.Sprintf("hit%02d %s\n", i, strings.Repeat(`"`, 2000)))
	}
	texts := map[string][]string{
		"lines":    numberedLines(300),
		"minified": {strings.Repeat("a", 15_000), strings.Repeat("é", 45_000), strings.Repeat("c", 15_000) + "\n", "last\n"},
		"hits":     hits,
	}
	var records []chromatest.Record
	for path, pieces := range texts {
		records = append(records, file("a/b@main", path, pieces...)...)
	}
	var branches []string
	for i := range 30 {
		branches = append(branches, fmt.Sprintf("%02d", i)+strings.Repeat("b", 1000))
		records = append(records, file("many/branches@"+branches[i], "f", "x")...)
	}
	c := hostedtest.ConnectAssistant(t, clitest.NewUser(t), startBackEnds(t, records).command()...)
	excerpts := func(answers []clitest.Message) (all []string) {
		for _, answer := range answers {
			for _, e := range structured(t, answer).Excerpts {
				mentions(t, answer.Text, e.Text)
				all = append(all, e.Text+"\n")
			}
		}
		return all
	}
	joined := func(texts []string) string { return strings.ReplaceAll(strings.Join(texts, ""), "\n", "") }

	for path, pieces := range texts {
		got := excerpts(c.ReadAll("read_file", object{"source": "a/b", "path": path}))
		equal(t, path, joined(got), joined(pieces))
	}
	found := excerpts(c.ReadAll("search", object{"query": "q", "path": "hits", "limit": 20}))
	equal(t, "hits", slices.Sorted(slices.Values(found)), hits)

	var listed []string
	for _, answer := range c.ReadAll("list_sources", object{"source": "many/branches"}) {
		listed = append(listed, structured(t, answer).Sources[0].Branches...)
	}
	equal(t, "branches", listed, branches)

	mentions(t, c.MustCall("search", object{"query": "q", "path": "hits", "offset": 20}).Text, "nothing at offset 20")
	fails(t, c.Call("search", object{"query": "q", "offset": 96}), "at most 100")
	fails(t, c.Call("read_file", object{"source": "a/b", "path": "lines", "offset": 1e6}), "end before offset")
	fails(t, c.Call("list_sources", object{"offset": 31}), "must be below 31")
}

func TestTheLowestLimitStillLeadsOn(t *testing.T) {
	text := strings.Repeat("word ", 1000)
	b := startBackEnds(t, slices.Concat(file("a/b@main", "one", text), file("a/b@main", "copy", text), file("a/b@main", "two", "other")))
	c := b.connect("--result-limit", "2000")
	answer := c.MustCall("search", object{"query": "word"})
	mentions(t, fmt.Sprint(structured(t, answer).Notes), "limit of 2,000 characters", "use read_file with start_line 1", "offset 1 and limit 4")
	mentions(t, answer.Text, "word word")

	var read string
	for more := true; more; {
		part := structured(t, c.MustCall("read_file", object{"source": "a/b", "path": "one", "offset": len(read)}))
		read += part.Excerpts[0].Text
		more = strings.Contains(part.Notes[0], fmt.Sprint("offset ", len(read)))
	}
	equal(t, "the file", read, text)
}
