//go:build !interop

package chroma_test

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/chromatest"
)

type storedRecord struct {
	document string
	metadata object
	vector   []float64
	distance float64
}

// A standIn is as much of Chroma as these tests need, for one collection. The
// interop tag swaps it for a real server, which keeps it honest.
type standIn struct {
	mu       sync.Mutex
	name, id string
	records  []storedRecord
}

type chromaRequest struct {
	Name          string
	Documents     []string
	Metadatas     []object
	Embeddings    [][]float64
	Vectors       [][]float64 `json:"query_embeddings"`
	Nearest       int         `json:"n_results"`
	Limit, Offset int
	Where         object
	WhereDocument object `json:"where_document"`
}

func startChroma(t *testing.T) string {
	server := httptest.NewServer(&standIn{})
	t.Cleanup(server.Close)
	return server.URL
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var req chromaRequest
	_ = json.NewDecoder(r.Body).Decode(&req) // a GET has no body
	status, reply := s.answer(strings.TrimPrefix(r.URL.Path, chromatest.Collections), req)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply)
}

func (s *standIn) answer(path string, req chromaRequest) (int, any) {
	found := slices.DeleteFunc(slices.Clone(s.records), func(r storedRecord) bool { return !r.meets(req.Where) || !r.meets(req.WhereDocument) })
	switch path {
	case "":
		s.name, s.id, s.records = req.Name, rand.Text(), nil
		return http.StatusOK, object{"id": s.id}
	case "/" + s.name:
		return http.StatusOK, object{"id": s.id}
	case "/" + s.id + "/upsert":
		for i, document := range req.Documents {
			s.records = append(s.records, storedRecord{document: document, metadata: req.Metadatas[i], vector: req.Embeddings[i]})
		}
		return http.StatusOK, object{}
	case "/" + s.id + "/count":
		return http.StatusOK, len(s.records)
	case "/" + s.id + "/get":
		return http.StatusOK, columns(found[min(req.Offset, len(found)):min(req.Offset+req.Limit, len(found))])
	case "/" + s.id + "/query":
		for i, r := range found {
			if len(r.vector) != len(req.Vectors[0]) {
				return http.StatusBadRequest, object{"message": fmt.Sprintf("Collection expecting embedding with dimension of %d, got %d", len(r.vector), len(req.Vectors[0]))}
			}
			for j, v := range req.Vectors[0] {
				found[i].distance += (v - r.vector[j]) * (v - r.vector[j])
			}
		}
		slices.SortStableFunc(found, func(a, b storedRecord) int { return cmp.Compare(a.distance, b.distance) })
		reply := object{}
		for name, column := range columns(found[:min(req.Nearest, len(found))]) {
			reply[name] = []any{column}
		}
		return http.StatusOK, reply
	}
	return http.StatusNotFound, object{"error": "NotFoundError"}
}

func columns(records []storedRecord) map[string][]any {
	all := map[string][]any{"documents": {}, "metadatas": {}, "distances": {}}
	for _, r := range records {
		all["documents"] = append(all["documents"], r.document)
		all["metadatas"] = append(all["metadatas"], r.metadata)
		all["distances"] = append(all["distances"], r.distance)
	}
	return all
}

func (r storedRecord) meets(clause object) bool {
	for key, operand := range clause {
		switch key {
		case "$and":
			return !slices.ContainsFunc(operand.([]any), func(part any) bool { return !r.meets(part.(object)) })
		case "$regex":
			return regexp.MustCompile(operand.(string)).MatchString(r.document)
		case "$contains":
			return strings.Contains(r.document, operand.(string))
		}
		for operator, value := range operand.(object) {
			switch operator {
			case "$eq":
				return r.metadata[key] == value
			case "$ne":
				return r.metadata[key] != value
			case "$nin":
				return !slices.Contains(value.([]any), r.metadata[key])
			case "$gte":
				return r.metadata[key].(float64) >= value.(float64)
			case "$lte":
				return r.metadata[key].(float64) <= value.(float64)
			}
		}
		panic(fmt.Sprint("the stand-in does not know ", clause))
	}
	return true
}
