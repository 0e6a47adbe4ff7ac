package chroma_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kontexted/kontexted-mcp/internal/testing/chromatest"
)

var update = flag.Bool("update", false, "rewrite the snapshot of the tool list")

func TestToolList(t *testing.T) {
	b := startBackEnds(t, corpus())
	c := b.connect()
	tools := c.Tools()
	b.expect()

	got, _ := json.MarshalIndent(tools, "", "  ")
	if *update {
		if err := os.WriteFile("testdata/tools.json", append(got, '\n'), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile("testdata/tools.json")
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "the tools; run with -update to accept", string(got)+"\n", strings.ReplaceAll(string(want), "\r\n", "\n"))

	// Clients refuse a result that its tool's output schema does not allow.
	calls := map[string][]object{
		"search":       {{"query": "setup"}, {"query": "setup", "path": "nowhere"}},
		"list_sources": {{}, {"source": "no/such"}},
		"read_file":    {{"source": "acme/api", "path": "src/config/load.go"}},
	}
	for _, tool := range tools {
		var schema jsonschema.Schema
		raw, _ := json.Marshal(tool.OutputSchema)
		if err := json.Unmarshal(raw, &schema); err != nil {
			t.Fatal(err)
		}
		resolved, err := schema.Resolve(nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, arguments := range calls[tool.Name] {
			var result object
			_ = json.Unmarshal(c.MustCall(tool.Name, arguments).Result, &result)
			if err := resolved.Validate(result["structuredContent"]); err != nil {
				t.Errorf("%s %v: %v", tool.Name, arguments, err)
			}
		}
	}
}

func TestSearchKeepsTheLayoutAndTheRequests(t *testing.T) {
	b := startBackEnds(t, corpus())
	c := b.connect()
	answer := c.MustCall("search", object{"query": " setup installer ", "source": " acme/docs@main ", "path": "/docs/*"})
	equal(t, "text", answer.Text, strings.ReplaceAll(`Found 2 relevant repository excerpts, ranked by semantic relevance.

---

### 1

**Repo:** 'acme/docs@main'
**File:** 'docs/guide.md#L5-L7'

Source: [docs/guide.md](https://github.com/acme/docs/blob/`+chromatest.Commit+`/docs/guide.md#L5-L7)
Context: section 'Guide > Setup'

'''markdown
## Setup

Run the installer.
'''

---

### 2

**Repo:** 'acme/docs@main'
**File:** 'docs/guide.md#L1-L4'

Source: [docs/guide.md](https://github.com/acme/docs/blob/`+chromatest.Commit+`/docs/guide.md#L1-L4)
Context: section 'Guide'

'''markdown
# Guide

Hello.
'''
`, "'", "`"))
	found := structured(t, answer).Excerpts
	if !(0 < *found[0].Distance && *found[0].Distance < *found[1].Distance) || found[0].Score != nil || found[1].Text != "# Guide\n\nHello." {
		t.Errorf("want the texts, rising distances and no scores in %s", answer.Result)
	}

	requests := b.expect(lookup, embed, query)
	equal(t, "embedding path", requests[1].path, "/v1/embeddings")
	equal(t, "embedding request", requests[1].body, object{"model": "words", "input": []any{"query: setup installer"}})
	delete(requests[2].body, "query_embeddings")
	equal(t, "query", requests[2].body, object{
		"n_results": 15.0, "include": []any{"documents", "metadatas", "distances"},
		"where": object{"$and": []any{
			object{"organization": object{"$eq": "acme"}}, object{"repository": object{"$eq": "docs"}}, object{"branch": object{"$eq": "main"}},
		}},
		"where_document": object{"$regex": `^Source: [^:\n]+:docs/.*(?:\n|$)`},
	})

	mentions(t, c.MustCall("search", object{"query": "func Load parseSettings", "limit": 1}).Text,
		"Found 1 relevant repository excerpt, ranked", "Context: symbol `function_declaration:Load`\n\n```go\nfunc Load()")
	equal(t, "excerpts for limit 0", len(files(t, c.MustCall("search", object{"query": "x", "limit": 0}))), 5)
}

func TestSearchFilters(t *testing.T) {
	odd := `a+b (1)/[x] é.{y}^$|#&~-\z.txt`
	c := startBackEnds(t, slices.Concat(corpus(), file("odd/names@main", odd, "Odd.\n"))).connect()
	const guide, load = "acme/docs@main:docs/guide.md", "acme/api@main:src/config/load.go"
	const readme, oldReadme, nestedReadme = "acme/docs@main:README.md", "acme/docs@release/1.x:README.md", "acme/api@main:src/README.md"
	for _, tt := range []struct {
		arguments object
		want      []string
	}{
		{object{"source": "acme/api"}, []string{nestedReadme, load}},
		{object{"source": "acme/docs@release/1.x"}, []string{oldReadme}},
		{object{"path": "README.md"}, []string{readme, oldReadme}},
		{object{"path": "**/README.md"}, []string{nestedReadme, readme, oldReadme}},
		{object{"path": "notes:README.md"}, []string{"acme/docs@main:notes:README.md"}},
		{object{"path": "*.go"}, []string{load}},
		{object{"path": "**/*.go"}, []string{load}},
		{object{"path": "src/*"}, []string{nestedReadme, load}},
		{object{"path": "docs/guide.??"}, []string{guide}},
		{object{"path": odd}, []string{"odd/names@main:" + odd}},
		{object{"path": "* ?.{y}*"}, []string{"odd/names@main:" + odd}},
		{object{"path": "docs"}, nil},
		{object{"contains": "parseSettings()"}, []string{load}},
		{object{"contains": "parsesettings"}, nil},
		{object{"contains": "elcome", "path": "*.md", "source": "acme/docs@main"}, []string{readme}},
	} {
		tt.arguments["query"], tt.arguments["limit"] = "anything", 20
		got := files(t, c.MustCall("search", tt.arguments))
		slices.Sort(got)
		equal(t, fmt.Sprint(tt.arguments), slices.Compact(got), tt.want)
	}
}

func TestSearchRefusesBadArguments(t *testing.T) {
	b := startBackEnds(t, nil)
	c := b.connect()
	const badSource = "source must use owner/repository or owner/repository@branch"
	for arguments, want := range map[string]string{
		`{}`:                             "query must be non-empty",
		`{"query":" \n"}`:                "query must be non-empty",
		`{"query":["private"]}`:          "query must be text",
		`{"query":"q","limit":21}`:       "limit must be between 1 and 20",
		`{"query":"q","limit":-1}`:       "limit must be between 1 and 20",
		`{"query":"q","limit":1.5}`:      "limit must be a whole number",
		`{"query":"q","source":"acme"}`:  badSource,
		`{"query":"q","source":"a/b/c"}`: badSource,
		`{"query":"q","source":"/b@c"}`:  badSource,
		`{"query":"q","source":"a/b@"}`:  "source branch must be non-empty after @",
		`{"query":"q","path":"a\nb"}`:    "path must not contain line breaks",
		`{"query":"q","Source":"a/b"}`:   `unknown argument "Source"; this tool takes query, source, path, contains, limit, offset`,
		`{"query":"q","path":"` + strings.Repeat("a", 4097) + `"}`: "path is over the limit of 4,096 bytes",
	} {
		if answer := c.Call("search", json.RawMessage(arguments)); !answer.IsError || answer.Text != want {
			t.Errorf("%.50s: got %q, want the error %q", arguments, answer.Text, want)
		}
	}
	b.expect()
}

func TestSearchSaysWhatWouldHaveMatched(t *testing.T) {
	b := startBackEnds(t, corpus())
	c := b.connect()
	for _, tt := range []struct{ source, path, contains, want string }{
		{source: "Acme/Docs@main", want: "would match: `acme/docs@main`.\nOmit `source`"},
		{source: "ACME/docs", want: "would match: `acme/docs@main`, `acme/docs@release/1.x`."},
		{source: "acme/api@master", want: "would match: `acme/api@main`."},
		{source: "other/api.git", want: "would match: `acme/api@main`."},
		{source: "no/such", path: "src/", want: "Indexed are: `acme/api@main`, `acme/docs@main`, `acme/docs@release/1.x`."},
		{path: "src/", want: "`src/**` would match, for example `src/README.md`."},
		{path: `.\src\config`, want: "`src/config/**` would match"},
		{path: "SRC", want: "`src/**` would match"},
		{path: "load.go", want: "`**/load.go` would match, for example `src/config/load.go`."},
		{path: "config/", want: "`**/config/**` would match"},
		{path: "readme.md", want: "`README.md` would match"},
		{path: "*.GO", want: "`*.go` would match"},
		{source: "acme/docs@main", path: "src/", want: "include `README.md`, `docs/**`, `notes:README.md`."},
		{path: "/", want: "Patterns that would match include"},
		{path: "src/*", contains: "Welcome", want: "exact text of `contains`"},
	} {
		answer := c.MustCall("search", object{"query": "q", "source": tt.source, "path": tt.path, "contains": tt.contains})
		mentions(t, answer.Text, "No relevant repository content was found.\n\n", tt.want)
		mentions(t, strings.Join(structured(t, answer).Notes, "\n"), tt.want)
	}

	b.fill(nil)
	mentions(t, c.MustCall("search", object{"query": "q"}).Text, "The collection is empty")
	b.override(get, reply(403, "queries only"))
	mentions(t, c.MustCall("search", object{"query": "q"}).Text, "No relevant repository content was found.\n\nTry other words")
}

func TestSearchDropsCopiesAndSpreadsOverFiles(t *testing.T) {
	c := startBackEnds(t, slices.Concat(
		file("a/one@main", "big.txt", "fox fox fox fox fox\n", "fox fox fox fox\n", "fox fox fox\n", " \n"),
		file("a/one@main", "licence.txt", "fox terms\n"),
		file("a/two@main", "third/party/licence.txt", "\nfox terms\n\n"),
	)).connect()
	const big, licence = "a/one@main:big.txt", "a/one@main:licence.txt"
	equal(t, "three", files(t, c.MustCall("search", object{"query": "fox", "limit": 3})), []string{big, big, licence})
	answer := c.MustCall("search", object{"query": "fox", "limit": 20})
	equal(t, "all", files(t, answer), []string{big, big, licence, big})
	mentions(t, answer.Text, "Also in: `a/two@main:third/party/licence.txt#L1-L3`\n")
	equal(t, "copies", structured(t, answer).Excerpts[2].AlsoIn, []place{{"a/two@main", "third/party/licence.txt"}})
}

func TestMaxDistance(t *testing.T) {
	c := startBackEnds(t, corpus()).connect("--max-distance", "1.2")
	equal(t, "near", files(t, c.MustCall("search", object{"query": "setup run the installer"})), []string{"acme/docs@main:docs/guide.md"})
	mentions(t, c.MustCall("search", object{"query": "zebra"}).Text, "No relevant repository content was found.", "beyond the limit of 1.2")
}

func TestLinksAndCodeSpans(t *testing.T) {
	records := chromatest.File("a/b@feature/x", "my [1] (a)#.md", chromatest.Piece{Label: "The `go` tool and `vet`", Text: "```sh\ngo vet\n```\n"})
	records[0].Metadata["indexed_commit_sha"] = ""
	c := startBackEnds(t, records).connect("--link-base-url", "https://git.example.com/code/")
	mentions(t, c.MustCall("search", object{"query": "go"}).Text,
		`Source: [my \[1\] (a)#.md](https://git.example.com/code/a/b/blob/feature/x/my%20%5B1%5D%20%28a%29%23.md#L1-L3)`,
		"Context: section `` The `go` tool and `vet` ``\n", "````markdown\n```sh\ngo vet\n```\n````")
}

func TestLongResultsStayWithinTheLimit(t *testing.T) {
	long := func(word string, n int) string { return strings.Repeat(word+" ", n) + "\n" }
	c := startBackEnds(t, slices.Concat(
		file("a/b@main", "three.txt", long("één", 10_000), long("two", 10_000), long("six", 10_000)),
		file("a/b@main", "huge.txt", long("big", 30_000)),
	)).connect()
	for _, tt := range []struct {
		tool      string
		arguments object
		excerpts  int
		note      string
	}{
		{"search", object{"query": "q", "path": "three.txt"}, 2, "1 more did not fit the limit of 100,000 characters"},
		{"search", object{"query": "q", "path": "huge.txt"}, 1, "Cut at the limit of 100,000 characters"},
		{"read_file", object{"source": "a/b", "path": "three.txt"}, 2, "Read on with start_line 3."},
	} {
		answer := c.MustCall(tt.tool, tt.arguments)
		mentions(t, answer.Text, tt.note)
		equal(t, "excerpts", len(files(t, answer)), tt.excerpts)
		if n := utf8.RuneCountInString(answer.Text); n > 100_000 || !strings.HasSuffix(answer.Text, "\n```\n") {
			t.Errorf("%v: %d characters, or an open code block", tt.arguments, n)
		}
	}
}
