package chroma

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// metadata is what we read of a record's metadata. The numbers are whole, but a
// writer may have stored them as floats.
type metadata struct {
	scope
	Namespace  string  `json:"namespace_id"`
	Commit     string  `json:"indexed_commit_sha"`
	Path       string  `json:"path"`
	FileHash   string  `json:"file_hash"`
	FileType   string  `json:"file_type"`
	Language   string  `json:"language"`
	Section    string  `json:"section"`
	Symbol     string  `json:"symbol"`
	StartLine  float64 `json:"start_line"`
	EndLine    float64 `json:"end_line"`
	ChunkIndex float64 `json:"chunk_index"`
	ChunkCount float64 `json:"chunk_count"`
}

// A chunk is one record: a part of a file.
type chunk struct {
	metadata
	text     string
	distance *float64   // from the query, if there was one
	score    *float64   // the reranker's, if it gave one
	copies   []metadata // other files that have the same text
}

// excerptOf returns a stored document without the indexer's header.
func excerptOf(document string) string {
	if strings.HasPrefix(document, "Source: ") {
		if _, excerpt, ok := strings.Cut(document, "\n\n"); ok {
			return excerpt
		}
	}
	return document
}

func (m metadata) sameFile(other metadata) bool {
	return m.scope == other.scope && m.Path == other.Path
}

// anchor returns the lines as a link's fragment, or "" if they are unknown.
func (m metadata) anchor() string {
	switch {
	case m.StartLine <= 0:
		return ""
	case m.EndLine <= m.StartLine:
		return fmt.Sprintf("#L%d", int(m.StartLine))
	}
	return fmt.Sprintf("#L%d-L%d", int(m.StartLine), int(m.EndLine))
}

// link returns the address of the lines at the indexed commit, or "" if a part is missing.
func (m metadata) link(base string) string {
	parts := []string{m.Organization, m.Repository, "blob", cmp.Or(m.Commit, m.Branch), m.Path}
	if slices.Contains(parts, "") {
		return ""
	}
	for segment := range strings.SplitSeq(strings.Join(parts, "/"), "/") {
		base += "/" + url.PathEscape(segment)
	}
	return base + m.anchor()
}

func (m metadata) fenceLanguage() string {
	if m.Language == "" && m.FileType == "markdown" {
		return "markdown"
	}
	return m.Language
}
