package chromatest

import (
	"encoding/json"
	"hash/crc32"
	"math"
	"net/http"
	"strings"
	"unicode"
)

const dimensions = 384

// Embed returns a unit vector that counts words, so texts that share words are
// near. It knows nothing of meaning. No component is zero, so that the vector
// takes as much JSON as a real model's.
func Embed(text string) []float32 {
	vector := make([]float32, dimensions)
	for i := range vector {
		vector[i] = 0.001
	}
	for _, word := range strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		vector[crc32.ChecksumIEEE([]byte(word))%dimensions]++
	}
	var squares float32
	for _, v := range vector {
		squares += v * v
	}
	for i := range vector {
		vector[i] /= float32(math.Sqrt(float64(squares)))
	}
	return vector
}

// Embeddings answers like an OpenAI-compatible embedding service, with Embed.
func Embeddings(w http.ResponseWriter, r *http.Request) {
	var request struct{ Input []string }
	if json.NewDecoder(r.Body).Decode(&request) != nil {
		http.Error(w, "input must be a list of strings", http.StatusBadRequest)
		return
	}
	var data []map[string]any
	for i, text := range request.Input {
		data = append(data, map[string]any{"index": i, "embedding": Embed(text)})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"data": data}) // the client may have left
}

// Rerank answers like a reranking service. A document's score is its position, so
// the order comes back reversed.
func Rerank(w http.ResponseWriter, r *http.Request) {
	var request struct{ Documents []string }
	if json.NewDecoder(r.Body).Decode(&request) != nil {
		http.Error(w, "documents must be a list of strings", http.StatusBadRequest)
		return
	}
	var results []map[string]any
	for i := range request.Documents {
		results = append(results, map[string]any{"index": i, "relevance_score": i})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"results": results}) // the client may have left
}
