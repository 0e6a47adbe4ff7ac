package contextrepo_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

const startSession = "POST /v1/pd/session {}"

var query = object{"query": "make"}

func searchIn(session string) string {
	if session == "" {
		return `POST /v1/pd/search {"query":"make"}`
	}
	return `POST /v1/pd/search {"query":"make","sessionId":"` + session + `"}`
}

func TestAutomaticSession(t *testing.T) {
	c, f := serve(t)
	f.Edit(func() { f.create("documents", object{"content": "make"}); f.sessions["mine"] = nil })

	c.MustCall("deep_search", object{"query": "make", "sessionId": "mine"})
	f.Expect(searchIn("mine"))

	first := c.MustCall("deep_search", query)
	want.Contains(t, first.Text, "### Result 1", "**Session:** s1 ")
	want.Contains(t, string(first.Result), `"sessionId":"s1"`)
	c.MustCall("deep_search", object{"query": "make", "sessionId": "mine"})
	want.Contains(t, c.MustCall("deep_search", query).Text, "No results", "**Session:** s1 ", "newSession")
	f.Expect(startSession, searchIn("s1"), searchIn("mine"), searchIn("s1"))

	want.Contains(t, c.MustCall("deep_search", object{"query": "make", "newSession": true}).Text, "### Result 1", "**Session:** s2 ")
	c.MustCall("deep_search", query)
	f.Expect(startSession, searchIn("s2"), searchIn("s2"))
}

func TestExpiredSessionIsReplaced(t *testing.T) {
	c, f := serve(t)
	f.Edit(func() { f.sessionsExpireAt = 1 })
	c.MustCall("deep_search", query)
	f.Edit(func() { f.sessionsExpireAt = 1 << 50 })
	c.MustCall("deep_search", query)
	f.Expect(startSession, searchIn("s1"), startSession, searchIn("s2"))

	f.Edit(func() { clear(f.sessions) })
	c.MustCall("deep_search", query)
	c.MustCall("deep_search", query)
	f.Expect(searchIn("s2"), startSession, searchIn("s3"), searchIn("s3"))

	// An explicit session is the caller's to replace.
	want.Contains(t, c.Call("deep_search", object{"query": "make", "sessionId": "s1"}).Text, "Error: ", "newSession")
	f.Expect(searchIn("s1"))

	// A refusal that another session meets too is no reason to give this one up.
	want.Contains(t, c.Call("deep_search", object{"query": "make", "documentId": "d9"}).Text, "Error: Resource not found.")
	want.Contains(t, c.MustCall("deep_search", query).Text, "**Session:** s3 ")
}

func TestSearchGoesAheadWithoutASession(t *testing.T) {
	c, f := serve(t)
	f.Answer(canned{Match: startSession, Status: 500})
	want.Equal(t, "result", c.MustCall("deep_search", query).Text, `No results found for "make".`)
	c.MustCall("deep_search", query)
	f.Expect(startSession, searchIn(""), startSession, searchIn("s1"))
}

func TestSearchesAtOnceShareASession(t *testing.T) {
	c, _ := serve(t)
	var ids []int
	for range 8 {
		ids = append(ids, c.BeginCall("deep_search", query))
	}
	for _, id := range ids {
		want.Contains(t, c.Answer(id).Text, "**Session:** s1 ")
	}
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func TestHTTPKeepsNoSession(t *testing.T) {
	user, f := newUser(t)
	token := strings.Repeat("t", 40)
	user.Setenv("KONTEXTED_HTTP_TOKEN", token)
	url, _ := user.ServeHTTP("serve", "context-repo")
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(),
		&mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearer(token)}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	for _, args := range []object{query, {"query": "make", "newSession": true}, query, {"query": "make", "sessionId": "s1"}} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "deep_search", Arguments: args})
		text, _ := json.Marshal(result)
		if err != nil || result.IsError || strings.Contains(string(text), "**Session:** s1 ") != (len(args) > 1) {
			t.Errorf("%v gave %s, %v", args, text, err)
		}
	}
	f.Expect(searchIn(""), startSession, searchIn("s1"), searchIn(""), searchIn("s1"))
}
