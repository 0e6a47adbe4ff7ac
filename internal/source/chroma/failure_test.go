package chroma_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
)

var threeFiles = slices.Concat(file("a/b@main", "1.txt", "fox fox fox\n"), file("a/b@main", "2.txt", "fox\n"), file("a/b@main", "3.txt", "hen\n"))

func inOrder(numbers ...int) (names []string) {
	for _, n := range numbers {
		names = append(names, fmt.Sprintf("a/b@main:%d.txt", n))
	}
	return names
}

func TestReranking(t *testing.T) {
	b := startBackEnds(t, threeFiles)
	c := b.connect(b.reranked("--rerank-candidate-multiplier", "4", "--rerank-max-candidates", "30")...)
	answer := c.MustCall("search", object{"query": "fox"})
	equal(t, "order", files(t, answer), inOrder(3, 2, 1))
	equal(t, "best score", *structured(t, answer).Excerpts[0].Score, 2)
	omits(t, answer.Text, "Note")
	requests := b.expect(lookup, embed, query, rerank)
	equal(t, "candidates", requests[2].body["n_results"], any(20.0))
	equal(t, "request", requests[3].body, object{"model": "reverse", "query": "fox", "documents": []any{
		"Repository: a/b@main\nFile: 1.txt#L1\n\nfox fox fox", "Repository: a/b@main\nFile: 2.txt#L1\n\nfox", "Repository: a/b@main\nFile: 3.txt#L1\n\nhen",
	}})

	c.MustCall("search", object{"query": "fox", "path": "1.txt", "limit": 20})
	equal(t, "candidates at most", b.expect(embed, query)[1].body["n_results"], any(30.0))

	b.override(rerank, reply(200, `{"object":"list","data":[{"index":1,"relevance_score":0.9},{"index":2,"relevance_score":0.5},{"index":0,"relevance_score":0.1}]}`))
	equal(t, "Voyage's order", files(t, c.MustCall("search", object{"query": "fox"})), inOrder(2, 3, 1))
}

func TestRerankingTroubleLeavesVectorOrder(t *testing.T) {
	b := startBackEnds(t, threeFiles)
	check := func(c *clitest.Client, reason string, order []string) {
		t.Helper()
		answer := c.MustCall("search", object{"query": "fox"})
		equal(t, reason, files(t, answer), order)
		mentions(t, answer.Text, "vector order", reason)
		mentions(t, fmt.Sprint(structured(t, answer).Notes), reason)
	}
	for _, limit := range []string{"--rerank-max-document-bytes", "--rerank-max-request-bytes"} {
		check(b.connect(b.reranked(limit, "40")...), limit, inOrder(1, 2, 3))
		b.expect(lookup, embed, query)
	}
	c := b.connect(b.reranked("--retry-attempts", "1")...)
	for body, reason := range map[string]string{
		`{"results":[]}`: "no results",
		`sorry`:          "not the JSON expected",
		`{"results":[{"index":2,"relevance_score":1},{"index":3,"relevance_score":1}]}`: "unknown",
		`{"results":[{"index":2,"relevance_score":1},{"index":2,"relevance_score":1}]}`: "repeated",
		`{"results":[{"index":2}]}`: "missing score",
	} {
		b.override(rerank, reply(200, body))
		check(c, reason, inOrder(1, 2, 3))
	}
	b.override(rerank, reply(503, "overloaded"))
	check(c, "reranking request failed with HTTP 503: overloaded", inOrder(1, 2, 3))
	b.override(rerank, reply(200, `{"results":[{"index":2,"relevance_score":-4}]}`))
	check(c, "scored only 1 of 3", inOrder(3, 1, 2))
}

func TestCollectionIDIsCachedUntilItIsGone(t *testing.T) {
	b := startBackEnds(t, corpus())
	c := b.connect()
	c.MustCall("search", object{"query": "fox"})
	b.expect(lookup, embed, query)
	c.MustCall("search", object{"query": "fox"})
	b.expect(embed, query)

	b.fill(threeFiles)
	equal(t, "files", files(t, c.MustCall("search", object{"query": "fox"})), inOrder(1, 2, 3))
	b.expect(embed, query, lookup, query)

	b.override(query, reply(404, "gone"))
	fails(t, c.Call("search", object{"query": "fox"}), "Chroma query failed with HTTP 404: gone")
	b.expect(embed, query, lookup, query)

	fails(t, b.connect("--collection-name", "other").Call("search", object{"query": "fox"}),
		"repository content search failed: Chroma collection lookup failed with HTTP 404", "check --collection-name")
	b.expect("other")
}

func TestBadRepliesAreExplained(t *testing.T) {
	b := startBackEnds(t, corpus())
	c := b.connect()
	for _, tt := range []struct{ step, body, want string }{
		{lookup, `{}`, "check --server-url"},
		{embed, `{"data":[{"embedding":[0.1,0.2]}]}`, `the embedding model "words" differs from the indexer's`},
		{embed, `{"data":[{"embedding":[1]},{"embedding":[1]}]}`, "exactly one vector"},
		{embed, `{"data":[{"embedding":[]}]}`, "exactly one vector"},
		{embed, `{"data":[{"embedding":"AAAA1"}]}`, "exactly one vector"},
		{embed, `{"data":[{"embedding":[[1]]}]}`, "exactly one vector"},
		{query, `{"documents":[["a"]],"metadatas":[[]],"distances":[[1]]}`, "no matching lists"},
	} {
		b.override(tt.step, reply(200, tt.body))
		fails(t, c.Call("search", object{"query": "fox"}), tt.want)
		b.override(tt.step, nil)
	}
}

func TestRetries(t *testing.T) {
	b := startBackEnds(t, corpus())
	c := b.connect("--retry-attempts", "2")
	var refusedAt atomic.Pointer[time.Time]
	b.override(embed, func(w http.ResponseWriter, r *http.Request, usual http.Handler) {
		if refusedAt.CompareAndSwap(nil, new(time.Now())) {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		if waited := time.Since(*refusedAt.Load()); waited < time.Second {
			t.Errorf("tried again after %v, although Retry-After was 1", waited)
		}
		usual.ServeHTTP(w, r)
	})
	c.MustCall("search", object{"query": "fox"})
	b.expect(lookup, embed, embed, query)

	b.override(embed, reply(500, "broken"))
	equal(t, "error", c.Call("search", object{"query": "o"}).Text, "repository content search failed: embedding request failed with HTTP 500: broken")
	b.expect(embed, embed)

	b.override(embed, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Retry-After", "60")
		http.Error(w, "no quota", http.StatusTooManyRequests)
	})
	fails(t, c.Call("search", object{"query": "fox"}), "HTTP 429: no quota; try again in 1m0s")
	b.expect(embed)
}

func TestAServiceOutOfReachIsNamed(t *testing.T) {
	b := startBackEnds(t, corpus())
	b.override(embed, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_ = conn.(*net.TCPConn).SetLinger(0) // so that closing resets it
		conn.Close()
	})
	fails(t, b.connect("--retry-attempts", "1").Call("search", object{"query": "fox"}), "embedding request failed", "; check --embedding-api-url, and that")
	b.override(embed, reply(404, ""))
	fails(t, b.connect().Call("search", object{"query": "fox"}), "HTTP 404: Not Found; check --embedding-api-url and the model's name")
}

func TestCancellingEndsTheRequest(t *testing.T) {
	b := startBackEnds(t, corpus())
	var arrived, ended atomic.Bool
	b.override(rerank, func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		arrived.Store(true)
		<-r.Context().Done()
		ended.Store(true)
	})
	c := b.connect(b.reranked()...)
	id := c.BeginCall("search", object{"query": "fox"})
	clitest.Eventually(t, "the reranking request", arrived.Load)
	c.Notify("notifications/cancelled", object{"requestId": id})
	clitest.Eventually(t, "the reranking request to end", ended.Load)
	c.MustCall("list_sources", nil)
	b.expect(lookup, embed, query, rerank, get)
}

// echo refuses a request, and repeats it with every key that a gateway could know.
func echo(w http.ResponseWriter, r *http.Request, _ http.Handler) {
	body, _ := io.ReadAll(r.Body)
	http.Error(w, fmt.Sprintf("refused %s %s chroma-secret embed-secret rerank-secret %.200s", r.Header.Get("Authorization"), r.Header.Get("Api-Key"), body), http.StatusUnauthorized)
}

func TestErrorsHoldNoKeyAndLogsNoQuery(t *testing.T) {
	b := startBackEnds(t, corpus())
	c := b.connect(b.reranked("--debug", "--bearer-token", "chroma-secret", "--embedding-api-key", "Bearer embed-secret",
		"--rerank-api-key", "rerank-secret", "--rerank-key-header", "api-key")...)
	for _, tt := range []struct{ step, key string }{{lookup, "BEARER_TOKEN"}, {embed, "EMBEDDING_API_KEY"}, {query, "BEARER_TOKEN"}, {rerank, "RERANK_API_KEY"}} {
		b.override(tt.step, echo)
		answer := c.Call("search", object{"query": "merger <with>\n\"Initech\""})
		mentions(t, answer.Text, "failed with HTTP 401: refused", "; check the key in CHROMA_REPO_SEARCH_"+tt.key)
		omits(t, string(answer.Result), "-secret")
		b.override(tt.step, nil)
	}
	c.AwaitStderr("reranking request")
	omits(t, c.Stderr(), "-secret", "merger", "Initech")
}
