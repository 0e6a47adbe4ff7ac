package chromatest

import "testing"

// The expected values are the indexer's own, for the same file.
func TestFileMatchesTheIndexer(t *testing.T) {
	got := File("acme/docs@main", "docs/guide.md", Piece{"Guide", "# Guide\n\nHello.\n\n"}, Piece{"Guide > Setup", "## Setup\n\nRun it.\n"})[1]
	const id = "repochunk:v1:abc69a86f092d325562f7af7328957c3000d18fca2fb974104382f211e7c11cc" +
		":07fdd026b11c494c3b62c97f764f6939803c453389ebefd6b05e6f187d44859a" +
		":fe702f53b3103b2d2b4f2157d7ae13ce6c6041c9e02ce2c02f3cebef247c4007:00000001"
	const document = "Source: acme/docs@main:docs/guide.md\nType: markdown\nSection: Guide > Setup\n\n## Setup\n\nRun it.\n"
	if got.ID != id || got.Document != document {
		t.Errorf("got %s %q, want %s %q", got.ID, got.Document, id, document)
	}
	m := got.Metadata
	if len(m) != 22 || m["start_line"] != 5 || m["end_line"] != 7 || m["chunk_hash"] != "bfbf871f5becf81511de22ff065dc863cbd1b61622c20fd0117d90072012f1a7" {
		t.Errorf("metadata = %v, want 22 keys, lines 5 to 7 and the indexer's chunk hash", m)
	}
}
