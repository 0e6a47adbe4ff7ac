package chroma_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/chromatest"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
)

func numberedLines(n int) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = fmt.Sprintf("\tline %d\n", i+1)
	}
	return lines
}

func TestListSources(t *testing.T) {
	b := startBackEnds(t, corpus())
	c := b.connect()
	answer := c.MustCall("list_sources", nil)
	mentions(t, answer.Text, "\n\n- `acme/api@main`\n- `acme/docs@main`\n- `acme/docs@release/1.x`")
	equal(t, "sources", fmt.Sprint(structured(t, answer).Sources), "[{acme/api [main]} {acme/docs [main release/1.x]}]")
	b.expect(lookup, get)

	mentions(t, c.MustCall("list_sources", object{"source": "acme/API"}).Text, "would match: `acme/api@main`")
	omits(t, b.connect("--pin", "source=acme/api").MustCall("list_sources", nil).Text, "acme/docs")

	b.fill(nil)
	mentions(t, c.MustCall("list_sources", nil).Text, "The collection is empty")
}

func TestListSourcesOfALargeCollection(t *testing.T) {
	foreign := file("other/writer@main", "a.txt", numberedLines(350)...)
	for _, r := range foreign {
		delete(r.Metadata, "namespace_id")
	}
	b := startBackEnds(t, slices.Concat(file("big/one@main", "a.txt", numberedLines(1300)...), foreign, file("last/one@main", "a.txt", "x")))
	answer := b.connect().MustCall("list_sources", nil)
	equal(t, "sources", fmt.Sprint(structured(t, answer).Sources), "[{big/one [main]} {last/one [main]} {other/writer [main]}]")
	if n := len(b.take()); n > 6 {
		t.Errorf("it took %d requests; the records of a known branch should be skipped", n)
	}
}

func TestReadFile(t *testing.T) {
	long := file("a/b@main", "long.txt", numberedLines(450)...)
	slices.Reverse(long) // Chroma promises no order
	c := startBackEnds(t, slices.Concat(corpus(), long)).connect()
	for _, tt := range []struct {
		start, lines, first, last int
		note                      string
	}{
		{0, 0, 1, 200, "Read on with start_line 201."},
		{401, 0, 401, 450, "This is the end of the file."},
		{7, 1, 7, 7, "Read on with start_line 8."},
		{141, 2000, 141, 450, "This is the end of the file."},
	} {
		answer := c.MustCall("read_file", object{"source": "a/b", "path": "/long.txt", "start_line": tt.start, "lines": tt.lines})
		var got []string
		for _, e := range structured(t, answer).Excerpts {
			got = append(got, e.Text+"\n")
		}
		equal(t, "lines", got, numberedLines(tt.last)[tt.first-1:])
		mentions(t, answer.Text, tt.note, fmt.Sprintf("`long.txt#L%d`", tt.last))
	}

	answer := c.MustCall("read_file", object{"source": "acme/api@main", "path": "src/config/load.go", "start_line": 4, "lines": 1})
	if !strings.HasSuffix(answer.Text, "```go\nfunc Load() error {\n\treturn parseSettings()\n}\n```\n") {
		t.Errorf("want the whole excerpt around line 4, got:\n%s", answer.Text)
	}

	for want, arguments := range map[string]object{
		"give one as source: `acme/docs@main`, `acme/docs@release/1.x`": {"source": "acme/docs", "path": "README.md"},
		"may end before start_line":                                     {"source": "a/b", "path": "long.txt", "start_line": 451},
		"`**/load.go` would match":                                      {"source": "acme/api", "path": "load.go"},
		"would match: `acme/api@main`":                                  {"source": "Acme/api", "path": "load.go"},
		"path must be one file's exact path":                            {"source": "acme/api", "path": "*.go"},
		"source must be non-empty":                                      {"path": "README.md"},
		"lines must be between 1 and 2000":                              {"source": "a/b", "path": "long.txt", "lines": 2001},
		"start_line must be 1 or more":                                  {"source": "a/b", "path": "long.txt", "start_line": -1},
	} {
		fails(t, c.Call("read_file", arguments), want)
	}
}

// predicates counts a filter's conditions as Chroma Cloud does.
func predicates(filter any) (n int) {
	switch filter := filter.(type) {
	case object:
		for _, part := range filter {
			n += predicates(part)
		}
	case []any:
		for _, part := range filter {
			n += predicates(part)
		}
	default:
		n = 1
	}
	return n
}

func TestListSourcesWithinChromaCloudsQuota(t *testing.T) {
	var records []chromatest.Record
	var branches []string
	for i := range 14 {
		branches = append(branches, fmt.Sprintf("b%02d", i))
		for j := range 60 {
			records = append(records, file("a/b@"+branches[i], fmt.Sprint(j), "first\n", "second\n")...)
		}
	}
	b := startBackEnds(t, records)
	b.override(get, func(w http.ResponseWriter, r *http.Request, usual http.Handler) {
		if predicates(b.last().body["where"]) > 8 {
			usual = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				http.Error(w, "Quota exceeded", http.StatusUnprocessableEntity)
			})
		}
		usual.ServeHTTP(w, r)
	})
	c := b.connect()
	for _, within := range []string{"", "a/b"} {
		equal(t, "branches in "+within, structured(t, c.MustCall("list_sources", object{"source": within})).Sources[0].Branches, branches)
	}
}

func TestReadFileInTheMiddleOfASync(t *testing.T) {
	older, newer := file("a/b@main", "f", "old 1\n", "old 2\n"), file("a/b@main", "f", "new 1\n", "new 2\n", "new 3\n", "new 4\n")
	b := startBackEnds(t, nil)
	c := b.connect()
	read := func(start int) (texts string, answer clitest.Message) {
		answer = c.Call("read_file", object{"source": "a/b", "path": "f", "start_line": start})
		for _, e := range structured(t, answer).Excerpts {
			texts += e.Text + ";"
		}
		return texts, answer
	}
	const whole = "new 1;new 2;new 3;new 4;"
	for _, tt := range []struct {
		name    string
		records []chromatest.Record
		texts   []string // any one of them
		note    string
	}{
		{"while writing", slices.Concat(older, newer[:3]), []string{"old 1;old 2;"}, "This is the complete one"},
		{"before deleting", slices.Concat(older, newer), []string{"old 1;old 2;", whole}, "This is one of them"},
		{"while deleting", slices.Concat(older[:1], newer), []string{whole}, "This is the complete one"},
		{"after two failures", slices.Concat(older[:1], newer[:2]), []string{"old 1;"}, "None is complete"},
	} {
		b.fill(tt.records)
		texts, answer := read(1)
		if !slices.Contains(tt.texts, texts) {
			t.Errorf("%s: got %s", tt.name, texts)
		}
		mentions(t, fmt.Sprint(structured(t, answer).Notes), "two versions", tt.note)
		if later, _ := read(3); !strings.HasSuffix(texts, later) {
			t.Errorf("%s: line 3 on is %s, of another version than %s", tt.name, later, texts)
		}
	}
}
