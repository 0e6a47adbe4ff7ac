package chroma

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/rest"
)

type embedder struct {
	*service
	model, prefix string
}

// embed returns the query's vector as the service wrote it: only Chroma reads the numbers.
func (e *embedder) embed(ctx context.Context, query string) (json.RawMessage, error) {
	var reply struct {
		Data []struct{ Embedding json.RawMessage }
	}
	body := map[string]any{"model": e.model, "input": []string{e.prefix + query}}
	if err := e.call(ctx, rest.Request{What: "embedding request", Method: http.MethodPost, URL: e.endpoint("embeddings"), Body: body}, &reply); err != nil {
		return nil, err
	}
	if len(reply.Data) != 1 || !isVector(reply.Data[0].Embedding) {
		return nil, errors.New("the embedding reply must hold exactly one vector; check --embedding-api-url and --embedding-model")
	}
	return reply.Data[0].Embedding, nil
}

// isVector reports whether valid JSON is an array of one or more numbers.
func isVector(value json.RawMessage) bool {
	inside, isArray := bytes.CutPrefix(value, []byte("["))
	return isArray && bytes.ContainsAny(inside, "0123456789") && string(bytes.TrimLeft(inside, "0123456789+-.eE, \t\r\n")) == "]"
}

type reranker struct {
	*service
	model                             string
	multiplier, maxCandidates         int
	maxDocumentBytes, maxRequestBytes int // 0 for no limit
}

// rerank sorts chunks by the service's scores, and returns how many it scored.
// The others follow in the order that they had. An error leaves chunks as they were.
func (r *reranker) rerank(ctx context.Context, query string, chunks []chunk) (int, error) {
	documents, total := make([]string, len(chunks)), 0
	for i, c := range chunks {
		documents[i] = fmt.Sprintf("Repository: %s\nFile: %s\n\n%s", c.name(), c.Path+c.anchor(), strings.TrimSpace(c.text))
		if r.maxDocumentBytes > 0 && len(documents[i]) > r.maxDocumentBytes {
			return 0, fmt.Errorf("a candidate of %d bytes is over --rerank-max-document-bytes", len(documents[i]))
		}
		total += len(documents[i])
	}
	if r.maxRequestBytes > 0 && total > r.maxRequestBytes {
		return 0, fmt.Errorf("the candidates, %d bytes together, are over --rerank-max-request-bytes", total)
	}
	var reply struct {
		Results, Data []struct { // Voyage calls them data
			Index *int
			Score *float64 `json:"relevance_score"`
		}
	}
	body := map[string]any{"model": r.model, "query": query, "documents": documents}
	if err := r.call(ctx, rest.Request{What: "reranking request", Method: http.MethodPost, URL: r.endpoint("rerank"), Body: body}, &reply); err != nil {
		return 0, err
	}
	if len(reply.Results) == 0 {
		reply.Results = reply.Data
	}
	if len(reply.Results) == 0 {
		return 0, errors.New("the reranking reply has no results")
	}
	scores := make([]*float64, len(chunks))
	for _, result := range reply.Results {
		if result.Index == nil || result.Score == nil || *result.Index < 0 || *result.Index >= len(chunks) || scores[*result.Index] != nil {
			return 0, errors.New("the reranking reply has a missing, unknown or repeated index, or a missing score")
		}
		scores[*result.Index] = result.Score
	}
	for i := range chunks {
		chunks[i].score = scores[i]
	}
	slices.SortStableFunc(chunks, func(a, b chunk) int { return cmp.Compare(b.rank(), a.rank()) })
	return len(reply.Results), nil
}

// rank is the chunk's score, or less than any score if it has none.
func (c chunk) rank() float64 {
	if c.score == nil {
		return math.Inf(-1)
	}
	return *c.score
}
