// Package chromatest has what the tests and the benchmark of the chroma kind
// share: records in the indexer's format, stand-ins for the embedding and
// reranking services, and a real Chroma server. It is not part of the product.
package chromatest

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"
)

// Commit is the commit that every record was indexed at.
const Commit = "0123456789abcdef0123456789abcdef01234567"

// A Record is one chunk, as chromadb-repo-indexer writes it.
type Record struct {
	ID       string
	Document string
	Metadata map[string]any
}

// A Piece is one chunk's text, with its section in Markdown or its symbol in Go.
type Piece struct{ Label, Text string }

// File returns the records of a file that consists of pieces. Source is
// owner/repository@branch.
func File(source, filePath string, pieces ...Piece) []Record {
	repository, branch, _ := strings.Cut(source, "@")
	owner, name, _ := strings.Cut(repository, "/")
	namespace := hash(fmt.Sprintf("[%q,%q,%q]", owner, name, branch))
	var whole strings.Builder
	for _, p := range pieces {
		whole.WriteString(p.Text)
	}
	strategy, fileType, language := "generic", "text", ""
	switch path.Ext(filePath) {
	case ".md":
		strategy, fileType = "markdown", "markdown"
	case ".go":
		strategy, fileType, language = "code", "go", "go"
	}
	var records []Record
	line := 1
	for i, p := range pieces {
		header := fmt.Sprintf("Source: %s:%s\nType: %s\n", source, filePath, fileType)
		var section, symbol string
		switch {
		case p.Label == "":
		case strategy == "code":
			symbol, header = p.Label, header+"Symbol: "+p.Label+"\n"
		default:
			section, header = p.Label, header+"Section: "+p.Label+"\n"
		}
		records = append(records, Record{
			ID:       fmt.Sprintf("repochunk:v1:%s:%s:%s:%08d", namespace, hash(filePath), hash(whole.String()), i),
			Document: header + "\n" + p.Text,
			Metadata: map[string]any{
				"schema_version": 1, "chunking_version": 2,
				"namespace_id": namespace, "document_id": "repodoc:v1:" + namespace + ":" + hash(filePath),
				"organization": owner, "repository": name, "branch": branch, "indexed_commit_sha": Commit,
				"path": filePath, "file_name": path.Base(filePath), "file_extension": strings.ToLower(path.Ext(filePath)),
				"chunking_strategy": strategy, "file_type": fileType, "language": language,
				"file_hash": hash(whole.String()), "chunk_hash": hash(p.Text),
				"chunk_index": i, "chunk_count": len(pieces),
				"start_line": line, "end_line": line + strings.Count(strings.TrimSuffix(p.Text, "\n"), "\n"),
				"section": section, "symbol": symbol,
			},
		})
		line += strings.Count(p.Text, "\n")
	}
	return records
}

func hash(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
