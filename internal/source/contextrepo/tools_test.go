package contextrepo_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/hostedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

type step struct {
	tool string
	args json.RawMessage
}

// steps returns calls that use every tool, in an order that makes sense.
func steps(t *testing.T) (all []step) {
	calls, err := os.ReadFile("testdata/calls.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(calls)) {
		tool, args, _ := strings.Cut(strings.TrimSpace(line), " ")
		all = append(all, step{tool, json.RawMessage(args)})
	}
	return all
}

func structured(t *testing.T, answer clitest.Message) object {
	var result struct{ StructuredContent object }
	if err := json.Unmarshal(answer.Result, &result); err != nil {
		t.Fatal(err)
	}
	return result.StructuredContent
}

func TestToolList(t *testing.T) {
	c, f := serve(t)
	hostedtest.SnapshotTools(t, c.Request("tools/list", nil).Result)
	f.Expect()
}

// The transcript has each call (>), its requests (>>) and its result.
func TestEveryTool(t *testing.T) {
	c, f := serve(t)
	untried := c.ToolNames()
	var transcript strings.Builder
	for _, s := range steps(t) {
		answer := c.Call(s.tool, s.args)
		fmt.Fprintf(&transcript, "> %s %s\n>> %s\n%s\n\n", s.tool, s.args, strings.Join(f.Requests(), "\n>> "), answer.Text)
		if (structured(t, answer) == nil) != answer.IsError {
			t.Errorf("%s %s gave %s", s.tool, s.args, answer.Result)
		}
		untried = slices.DeleteFunc(untried, func(name string) bool { return name == s.tool })
	}
	hostedtest.Snapshot(t, "testdata/transcript.txt", transcript.String())
	if len(untried) > 0 {
		t.Errorf("no call to %v", untried)
	}
}

func TestStructuredContentIsTheBody(t *testing.T) {
	c, f := serve(t)
	f.Answer(canned{Body: `{"data":{"_id":"c1","novel":9007199254740993},"meta":1}`}, canned{Body: `{"data":[{"itemId":"d1","novel":2}]}`})
	want.Contains(t, string(c.MustCall("get_collection", object{"collectionId": "c1"}).Result),
		`"structuredContent":{"data":{"_id":"c1","novel":9007199254740993},"items":[{"itemId":"d1","novel":2}],"meta":1}`)
	want.Contains(t, string(c.MustCall("delete_prompt", object{"promptId": "p9"}).Result), `"structuredContent":{"deleted":true,"id":"p9"}`)
}

func TestMissingFieldsLeaveNoTrace(t *testing.T) {
	c, f := serve(t)
	trace := regexp.MustCompile(`(?m)undefined|null|<nil>|%!|NaN|\*\*\*\*|\(\)|""|: $|:\*\* ?$|\n\n\n|1970|0001`)
	const bare = `{"data":{"variables":[{}],"results":[{}],"chunks":[{}],"prompts":[{}],"documents":[{}],"collections":[{}],"citations":[{}],"gaps":[null],"title":null}}`
	for _, s := range steps(t) {
		if strings.HasPrefix(s.tool, "list_") || strings.HasSuffix(s.tool, "_versions") || s.tool == "search_prompts" {
			f.Answer(canned{Body: `{"data":[{},{"title":null}],"pagination":null}`})
		} else {
			f.Answer(canned{Match: "GET /v1/collections/c1/items", Body: `{"data":[{}]}`}, canned{Body: bare}, canned{Match: "POST", Body: bare}, canned{Body: `{"data":[]}`})
		}
		if got := c.MustCall(s.tool, s.args).Text; trace.MatchString(got) {
			t.Errorf("%s shows %q in:\n%s", s.tool, trace.FindString(got), got)
		}
	}
}

func TestOptionalAndOddFields(t *testing.T) {
	c, f := serve(t)
	f.Answer(
		canned{Body: `{"data":{"title":"A\nB","isPublic":true,"content":"x","variables":[{"name":"a","description":"The a"},{"name":"b"}]}}`},
		canned{Body: `{"data":{"sourceType":"url","sourceUrl":"https://example.com/a","createdAt":"2026-03-31T23:30:00-02:00"}}`},
		canned{Body: `{"data":{"prompts":[{"promptId":"p1","title":"T","score":0,"description":"` + strings.Repeat("é", 101) + `"}]}}`},
		canned{Body: `{"data":{"answer":"So:\n~~~\nx","conflicts":[{"claim":"a"}]}}`},
		canned{Body: `{"data":[{"_id":"d1"}],"pagination":{"cursor":null,"hasMore":true}}`},
	)
	want.Equal(t, "prompt", c.MustCall("read_prompt", object{"promptId": "p1"}).Text,
		"# A B\n\n**Public:** Yes\n\n## Content\n\n```\nx\n```\n\n## Variables\n\n- `${a}` - The a\n- `${b}`")
	want.Contains(t, c.MustCall("get_document", object{"documentId": "d1"}).Text, "**Source:** url (https://example.com/a)\n**Created:** 2026-04-01\n")
	want.Contains(t, c.MustCall("find_items", object{"query": "x"}).Text, "- **T** (id: p1, score: 0.00) - "+strings.Repeat("é", 100)+"...")
	want.Equal(t, "reason", c.MustCall("reason", object{"query": "x"}).Text, "# Answer\n\nSo:\n~~~\nx\n~~~\n\n## Conflicts\n- {\"claim\":\"a\"}")
	want.Contains(t, c.MustCall("list_documents", nil).Text, "Type: text | ID: d1\n\nMore are available, but")
}

func TestTagsOnUpdate(t *testing.T) {
	c, f := serve(t)
	for _, kind := range []string{"prompt", "document", "collection"} {
		f.Edit(func() { f.create(kind+"s", nil) })
		for given, sent := range map[string]string{
			``: `{}`, `,"tags":null`: `{}`, `,"tags":[]`: `{"tags":[]}`, `,"tags":""`: `{"tags":[]}`,
			`,"tags":["a,b"]`: `{"tags":["a,b"]}`, `,"tags":"[\"a\"]"`: `{"tags":["a"]}`, `,"tags":"a"`: `{"tags":["a"]}`,
		} {
			c.MustCall("update_"+kind, json.RawMessage(fmt.Sprintf(`{"%sId":"%.1s1"%s}`, kind, kind, given)))
			f.Expect(fmt.Sprintf("PATCH /v1/%ss/%.1s1 %s", kind, kind, sent))
		}
	}
}

func TestBadArgumentsSendNothing(t *testing.T) {
	c, f := serve(t)
	for _, tt := range [][3]string{
		{"read_prompt", `{}`, "promptId is required"},
		{"delete_prompt", `{"promptId":"../documents/d1"}`, "promptId is not an id"},
		{"delete_document", `{"documentId":".."}`, "documentId is not an id"},
		{"delete_collection", `{"collectionId":""}`, "collectionId must not be empty"},
		{"deep_read", `{"chunkId":"a\\b"}`, "chunkId is not an id"},
		{"create_prompt", `{"title":"a"}`, "description is required; content is required"},
		{"update_document", `{"documentId":"d1","content":{}}`, "content must be text"},
		{"list_documents", `{"limit":101}`, "limit must be a whole number from 1 to 100"},
		{"find_items", `{"query":"a","tags":["a,b"]}`, "tags cannot filter on a tag that holds a comma"},
		{"add_to_collection", `{"collectionId":"c1","itemIds":"","itemType":"note"}`, "itemIds must not be empty; itemType must be one of"},
		{"deep_expand", `{"chunkId":"a","direction":"left"}`, "direction must be one of"},
		{"deep_search", `{"query":"a","sessionId":"s1","newSession":true}`, "give sessionId"},
		{"reason", `{"query":"a","limit":51}`, "limit must be a whole number from 1 to 50"},
	} {
		if got := c.Call(tt[0], json.RawMessage(tt[1])); !got.IsError || !strings.HasPrefix(got.Text, "Error: "+tt[2]) {
			t.Errorf("%s %s gave %q; want %q", tt[0], tt[1], got.Text, tt[2])
		}
	}
	f.Expect()
	c.MustCall("delete_prompt", object{"promptId": "%2e%2e?a=b#c"})
	f.Expect("DELETE /v1/prompts/%252e%252e%3Fa=b%23c")
}

func TestCollectionMembersAreNotCut(t *testing.T) {
	c, f := serve(t)
	const count = 350 // with these titles, two pages fit in a result and three just do not
	var ids []string
	f.Edit(func() {
		f.create("collections", object{"itemCount": count})
		for i := range count {
			ids = append(ids, fmt.Sprint("ID: d", i))
			f.members["c1"] = append(f.members["c1"], object{"itemId": fmt.Sprint("d", i), "itemType": "document", "title": strings.Repeat("long ", 65)})
		}
	})
	first := c.MustCall("get_collection", object{"collectionId": "c1"}).Text
	want.Contains(t, first, "## Items (200)", `cursor="at+200"`)
	both := first + "\n" + c.MustCall("get_collection", object{"collectionId": "c1", "cursor": "at+200"}).Text
	want.Equal(t, "members", regexp.MustCompile(`ID: .*`).FindAllString(both, -1), ids)
	want.Lacks(t, both, "returned only", "Cut at the limit")

	unpaged, stuck := `{"data":[{"itemId":"d1"}]}`, `{"data":[{"itemId":"d1"}],"pagination":{"cursor":"same","hasMore":true}}`
	for _, body := range []string{unpaged, stuck} {
		f.Answer(slices.Repeat([]canned{{Match: "GET /v1/collections/c1/items", Body: body}}, 3)...)
		want.Contains(t, c.MustCall("get_collection", object{"collectionId": "c1"}).Text, "## Items (1)", "only 1 of this collection's 350 items")
	}
}

func TestLongContentComesInParts(t *testing.T) {
	c, f := serve(t)
	const length = 250_000
	content := "```\n" + strings.Repeat("é", length)
	for tool, kind := range map[string]string{"read_prompt": "prompt", "get_document": "document"} {
		f.Edit(func() { f.create(kind+"s", object{"title": "Long", "content": content}) })
		var read int
		for offset, more := 0, true; more; {
			answer := c.MustCall(tool, object{kind + "Id": kind[:1] + "1", "offset": offset})
			if n := utf8.RuneCountInString(answer.Text); n > source.MaxText || structured(t, answer) != nil {
				t.Fatalf("%s gave %d characters, in a result of %d bytes", tool, n, len(answer.Result))
			}
			read += strings.Count(answer.Text, "é")
			var note string
			_, note, more = strings.Cut(answer.Text, "offset=")
			number, _, _ := strings.Cut(note, " ")
			offset, _ = strconv.Atoi(number)
		}
		if read != length {
			t.Errorf("%s gave %d of %d characters", tool, read, length)
		}
	}
	want.Contains(t, c.MustCall("get_document", object{"documentId": "d1", "offset": 2 * length}).Text, "only 250004 characters")

	f.Edit(func() { f.update(f.find("documents", "d1"), object{"content": content}) })
	want.Contains(t, c.MustCall("get_document_versions", object{"documentId": "d1"}).Text, "### Version 2 (Latest", "### Version 1\n- **ID:** v", "é...\n````")
	want.Contains(t, c.MustCall("deep_read", object{"chunkId": "d1-0"}).Text, "é\n````\n\n", "[Cut at the limit", "offset=")
}
