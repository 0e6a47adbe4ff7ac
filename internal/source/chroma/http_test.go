package chroma_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
)

// post calls a tool with no handshake before it, and returns the reply's body.
func post(t *testing.T, url, authorization, tool string, arguments object) string {
	t.Helper()
	message, _ := json.Marshal(object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": object{"name": tool, "arguments": arguments}})
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(message))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	if authorization != "" {
		req.Header.Set("Authorization", authorization)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Error(err)
		return ""
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return string(body)
}

// demand lets only one Authorization header through to Chroma.
func demand(authorization string) override {
	return func(w http.ResponseWriter, r *http.Request, usual http.Handler) {
		if got := r.Header.Get("Authorization"); got != authorization {
			http.Error(w, "no entry for "+got, http.StatusUnauthorized)
			return
		}
		usual.ServeHTTP(w, r)
	}
}

func TestCallersCredentialsGoToChromaAlone(t *testing.T) {
	b := startBackEnds(t, corpus())
	const good, bad = "Bearer good-secret", "Token bad-secret"
	// Only the lookup is guarded, so a shared id would open the collection to anyone.
	b.override(lookup, demand(good))
	url, server := clitest.NewUser(t).ServeHTTP(b.command(b.reranked("--debug", "--embedding-api-key", "own")...)...)

	mentions(t, post(t, url, good, "search", object{"query": "fox"}), "Found 5 relevant")
	equal(t, "Authorization", headers(b.expect(lookup, embed, query, rerank), "Authorization"), []string{good, "Bearer own", good, ""})

	var callers sync.WaitGroup
	for tool, arguments := range map[string]object{"search": {"query": "fox"}, "list_sources": {}, "read_file": {"source": "acme/api", "path": "src/README.md"}} {
		mentions(t, post(t, url, good, tool, arguments), "acme/api")
		callers.Go(func() { mentions(t, post(t, url, good, tool, arguments), "acme/api") })
		for other, advice := range map[string]string{"": "check the key in", bad: "the Authorization header that you sent"} {
			callers.Go(func() {
				body := post(t, url, other, tool, arguments)
				mentions(t, body, "HTTP 401: no entry", advice)
				omits(t, body, "acme/", "-secret")
			})
		}
	}
	callers.Wait()
	clitest.Eventually(t, "a log line for each request", func() bool { return strings.Count(server.Stderr(), "mcp.request.completed") == 13 })
	omits(t, server.Stderr(), "-secret")
}

func TestOnlyTheCallersOwnCredentialsAreForwarded(t *testing.T) {
	b := startBackEnds(t, corpus())
	u := clitest.NewUser(t)
	url, _ := u.ServeHTTP(b.command("--bearer-token", "configured")...)
	post(t, url, "Bearer callers", "list_sources", object{})
	equal(t, "with a Chroma token", headers(b.expect(lookup, get), "Authorization"), []string{"Bearer configured", "Bearer configured"})

	const token = "the-token-of-our-own-endpoint-0123456789"
	u.Setenv("KONTEXTED_HTTP_TOKEN", token)
	url, _ = u.ServeHTTP(b.command()...)
	post(t, url, "Bearer "+token, "list_sources", object{})
	equal(t, "with an HTTP token", headers(b.expect(lookup, get), "Authorization"), []string{"", ""})
}

func TestRequestLog(t *testing.T) {
	b := startBackEnds(t, corpus())
	u := clitest.NewUser(t)
	u.Setenv("MCP_CHROMADB_REPO_SEARCH_HTTP", "0")
	server := u.Spawn(b.command(b.reranked()...)...)
	url := server.AwaitURL()

	b.override(rerank, echo)
	post(t, url, "", "search", object{"query": "the merger", "source": "acme/docs", "path": "*.md", "contains": "elcome"})
	server.AwaitStderr("documents_found")
	b.override(embed, echo)
	post(t, url, "", "search", object{"query": "the merger"})
	server.AwaitStderr("embedding request")

	post(t, url, "", "search", object{"query": "the merger", "path": strings.Repeat("x", 5000)})
	server.AwaitStderr("4,096 bytes")

	var logged []string
	for line := range strings.Lines(server.Stderr()) {
		var entry struct{ MCP object }
		if json.Unmarshal([]byte(line), &entry) == nil && entry.MCP != nil {
			logged = append(logged, fmt.Sprint(entry.MCP["tool"], " ", entry.MCP["parameters"], " ", entry.MCP["documents_found"], " ", entry.MCP["rerank_error"], " ", entry.MCP["error"]))
		}
	}
	equal(t, "log", logged, []string{
		"search map[limit:5 path:*.md source:acme/docs] 2 reranking request failed with HTTP 401; check the key in CHROMA_REPO_SEARCH_RERANK_API_KEY <nil>",
		"search map[limit:5 path: source:] <nil> <nil> repository content search failed: embedding request failed with HTTP 401; check the key in CHROMA_REPO_SEARCH_EMBEDDING_API_KEY",
		"search map[limit:5 path:" + strings.Repeat("x", 500) + "… source:] <nil> <nil> path is over the limit of 4,096 bytes",
	})
	omits(t, server.Stderr(), "merger", "elcome")
}
