package chroma_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/chromatest"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
)

func writeConfig(t *testing.T, u *clitest.User, b *backEnds) string {
	t.Helper()
	path := filepath.Join(u.Home, "indexer.yaml")
	text := fmt.Sprintf("version: 1\nchroma: {server_url: %q, collection_name: code}\nembedding: {api_url: %[1]q, model: from-file, api_key: file-secret}\n", b.url)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFlagThenVariableThenFile(t *testing.T) {
	b := startBackEnds(t, corpus())
	u := clitest.NewUser(t)
	u.Setenv("CHROMA_REPO_SEARCH_CONFIG_FILE", writeConfig(t, u, b))
	for _, tt := range []struct {
		variable string
		flags    []string
		want     string
	}{
		{"", nil, "from-file"},
		{"from-variable", nil, "from-variable"},
		{"from-variable", []string{"--embedding-model", "from-flag"}, "from-flag"},
	} {
		u.Setenv("CHROMA_REPO_SEARCH_EMBEDDING_MODEL", tt.variable)
		u.Connect(append([]string{"serve", "chroma"}, tt.flags...)...).MustCall("search", object{"query": "fox"})
		equal(t, "model", b.expect(lookup, embed, query)[1].body["model"], any(tt.want))
	}
}

func TestLoginStoresWhatTheFileSaid(t *testing.T) {
	b := startBackEnds(t, corpus())
	u := clitest.NewUser(t)
	path := writeConfig(t, u, b)
	u.Setenv("CHROMA_REPO_SEARCH_BEARER_TOKEN", "chroma-secret")
	login := u.MustRun("login", "chroma", "--alias", "code", "--config", "indexer.yaml", "--query-prefix", "")
	mentions(t, login.Stdout+login.Stderr, "8 indexed excerpts in collection code")
	u.Unsetenv("CHROMA_REPO_SEARCH_BEARER_TOKEN")
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	b.take()

	u.Connect("--alias", "code").MustCall("search", object{"query": "fox"})
	requests := b.expect(lookup, embed, query)
	equal(t, "embedding request", requests[1].body, object{"model": "from-file", "input": []any{"fox"}})
	equal(t, "keys", headers(requests, "Authorization"), []string{"Bearer chroma-secret", "Bearer file-secret", "Bearer chroma-secret"})
	shown := u.MustRun("show-config").Stdout
	mentions(t, shown, "from-file")
	omits(t, shown+login.Stdout+login.Stderr, "-secret")

	b.override(rerank, reply(401, "wrong key"))
	refused := u.Run(slices.Concat([]string{"login", "chroma", "--alias", "other"}, b.settings(b.reranked()...))...)
	if refused.Code == 0 {
		t.Error("login succeeded although the reranker refuses")
	}
	mentions(t, refused.Stderr, "reranking request failed with HTTP 401")
}

func headers(requests []request, name string) (values []string) {
	for _, r := range requests {
		values = append(values, r.header.Get(name))
	}
	return values
}

func TestAddressesWithPathsAndOtherWaysToAuthenticate(t *testing.T) {
	b := startBackEnds(t, corpus())
	b.connect("--server-url", b.url+"/gateway/api/v2/", "--bearer-token", "one", "--token-header", "x-chroma-token",
		"--embedding-api-url", b.url+"/gateway/v1/", "--embedding-api-key", "Basic dHdv", "--query-prefix", "search_query: ",
		"--rerank-api-url", b.url+"/gateway", "--rerank-model", "reverse", "--rerank-api-key", "Bearer three",
	).MustCall("search", object{"query": "fox"})
	requests := b.expect(lookup, embed, query, rerank)
	equal(t, "paths", []string{requests[0].path, requests[1].path, requests[3].path},
		[]string{"/gateway" + chromatest.Collections + "/code", "/gateway/v1/embeddings", "/gateway/v1/rerank"})
	equal(t, "input", requests[1].body["input"], any([]any{"search_query: fox"}))
	equal(t, "Authorization", headers(requests, "Authorization"), []string{"", "Basic dHdv", "", "Bearer three"})
	equal(t, "X-Chroma-Token", headers(requests, "X-Chroma-Token"), []string{"one", "", "one", ""})
}

func TestBadSettingsAreUsageErrors(t *testing.T) {
	b := startBackEnds(t, nil)
	u := clitest.NewUser(t)
	for _, tt := range []struct{ flag, value, want string }{
		{"--server-url", "", "is required"},
		{"--server-url", "localhost:8000", "http://"},
		{"--embedding-api-url", "http://me:a-secret@localhost", "no credentials"},
		{"--link-base-url", "github.com", "https://"},
		{"--collection-name", "ab", "3 to 512"},
		{"--collection-name", "a/../b", "3 to 512"},
		{"--collection-name", "code-", "at each end"},
		{"--rerank-model", "", "both or neither"},
		{"--retry-attempts", "0", "at least 1"},
		{"--rerank-candidate-multiplier", "1", "at least 2"},
		{"--rerank-max-candidates", "1", "at least 2"},
		{"--rerank-max-request-bytes", "-1", "at least 0"},
		{"--max-distance", "-1", "at least 0"},
		{"--request-timeout", "0s", "above zero"},
		{"--bearer-token", "a-secret\nmore", "line break"},
		{"--token-header", "X-Key: a-secret", "name of a header"},
		{"--config", "missing.yaml", "missing.yaml"},
	} {
		result := u.Run(b.command(b.reranked(tt.flag, tt.value)...)...)
		equal(t, tt.flag+" exit code", result.Code, 2)
		mentions(t, result.Stderr, tt.flag, tt.want)
		omits(t, result.Stderr, "a-secret")
	}
	u.MustRun(b.command("--rerank-max-candidates", "0")...) // it counts only with reranking on
	b.expect()
}
