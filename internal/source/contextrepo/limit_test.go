package contextrepo_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/hostedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestAnAssistantCanReadEveryListToItsEnd(t *testing.T) {
	user, f := newUser(t)
	marks := func(prefix string, n int) (all []string) {
		for i := range n {
			all = append(all, fmt.Sprintf("<%s%03d>", prefix, i))
		}
		return all
	}
	padding := strings.Repeat(" é", 150)
	f.Edit(func() {
		for _, kind := range []string{"prompts", "documents", "collections"} {
			for _, mark := range marks(kind[:1], 130) {
				f.create(kind, object{"title": mark + padding, "name": mark + padding, "content": "text"})
			}
		}
		for _, mark := range marks("m", 130) {
			f.members["c1"] = append(f.members["c1"], object{"itemId": "d1", "title": mark + padding})
		}
		for _, mark := range slices.Backward(marks("v", 130)) {
			f.update(f.find("documents", "d1"), object{"content": mark + padding})
		}
	})
	c := hostedtest.ConnectAssistant(t, user, "serve", "context-repo")
	for _, tt := range []struct {
		tool      string
		arguments object
		prefixes  string
	}{
		{"search_prompts", object{"limit": 100}, "p"},
		{"list_documents", object{"limit": 100}, "d"},
		{"list_collections", object{"limit": 100}, "c"},
		{"find_items", object{"query": "é"}, "pdc"},
		{"get_collection", object{"collectionId": "c1"}, "m"},
		{"get_document_versions", object{"documentId": "d1"}, "v"},
	} {
		var all []string
		for _, prefix := range tt.prefixes {
			all = append(all, marks(string(prefix), 130)...)
		}
		want.Equal(t, tt.tool, hostedtest.Matches(`<[`+tt.prefixes+`]\d+>`, c.ReadAll(tt.tool, tt.arguments)...), all)
	}
}

func TestAnAssistantCanReadAllOfALongText(t *testing.T) {
	user, f := newUser(t)
	content := strings.Repeat("é", 50_000)
	f.Edit(func() {
		f.create("prompts", object{"title": "Long", "description": strings.Repeat("x", 30_000), "content": content})
		f.create("documents", object{"title": "Long", "content": content})
	})
	c := hostedtest.ConnectAssistant(t, user, "serve", "context-repo")
	for tool, arguments := range map[string]object{"read_prompt": {"promptId": "p1"}, "get_document": {"documentId": "d1"}, "deep_read": {"chunkId": "d1-0"}} {
		want.Equal(t, tool, len(strings.Join(hostedtest.Matches("é+", c.ReadAll(tool, arguments)...), "")), len(content))
	}
}

func TestChunksThatDoNotFitAreNamed(t *testing.T) {
	user, f := newUser(t)
	f.Edit(func() {
		f.create("documents", object{"title": "Long", "content": strings.Repeat(strings.Repeat("é", 4000)+"end\n\n", 3)})
	})
	c := hostedtest.ConnectAssistant(t, user, "serve", "context-repo")
	for _, answer := range []clitest.Message{
		c.MustCall("deep_search", object{"query": "é"}),
		c.MustCall("deep_expand", object{"chunkId": "d1-1", "direction": "surrounding"}),
	} {
		want.Equal(t, "whole chunks", len(hostedtest.Matches("éend", answer)), 2)
		want.Contains(t, answer.Text, "Use deep_read to get a chunk in full. Not shown: d1-2.]")
	}
}

func TestAnAssistantReadsALongAnswerFromOneRequest(t *testing.T) {
	user, f := newUser(t)
	answer := strings.Repeat("é", 50_000)
	f.Answer(canned{Body: `{"data":{"answer":"` + answer + `","gaps":["The last gap"]}}`})
	parts := hostedtest.ConnectAssistant(t, user, "serve", "context-repo").ReadAll("reason", object{"query": "Why?"})
	want.Equal(t, "bytes read", len(strings.Join(hostedtest.Matches("é+", parts...), "")), len(answer))
	want.Contains(t, parts[len(parts)-1].Text, "The last gap")
	want.Equal(t, "requests", len(f.Requests()), 1)
}

func TestAnAssistantCanReadAllOfALongItem(t *testing.T) {
	user, f := newUser(t)
	long := strings.Repeat("é", 30_000)
	f.Edit(func() {
		f.create("prompts", object{"title": "Long", "description": long, "content": "text"})
		f.create("collections", object{"name": "Long", "description": long})
		f.create("documents", object{"title": "Long", "content": "first"})
		f.update(f.find("documents", "d1"), object{"content": long})
	})
	c := hostedtest.ConnectAssistant(t, user, "serve", "context-repo")
	want.Contains(t, c.MustCall("get_document_versions", object{"documentId": "d1"}).Text, "é...", "set full to true")
	for tool, arguments := range map[string]object{
		"search_prompts": {}, "read_prompt": {"promptId": "p1"}, "list_collections": {}, "get_collection": {"collectionId": "c1"},
		"get_document_versions": {"documentId": "d1", "full": true},
	} {
		want.Equal(t, tool, len(strings.Join(hostedtest.Matches("é+", c.ReadAll(tool, arguments)...), "")), len(long))
	}
}

func TestAnAnswerIsResumedOverStatelessHTTP(t *testing.T) {
	user, f := newUser(t)
	token := strings.Repeat("t", 40)
	user.Setenv("KONTEXTED_HTTP_TOKEN", token)
	url, _ := user.ServeHTTP("serve", "context-repo", "--result-limit", "2000")
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(),
		&mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearer(token)}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	reason := func(resume string) string {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "reason", Arguments: object{"query": "Why?", "resume": resume}})
		if err != nil {
			t.Fatal(err)
		}
		return result.Content[0].(*mcp.TextContent).Text
	}
	f.Answer(canned{Body: `{"data":{"answer":"` + strings.Repeat("word ", 500) + `end"}}`})
	_, resume, _ := strings.Cut(reason(""), `resume="`)
	want.Contains(t, reason(strings.TrimSuffix(resume, `".]`)), "word end", "last part")
	want.Equal(t, "requests", len(f.Requests()), 1)
}
