package search

import (
	"fmt"
	"strings"
	"testing"
)

// The scores lie far apart, so the queue has to lower its floor many times.
func TestEveryMatchComesOnceHoweverLowItsScore(t *testing.T) {
	const distinct = 600
	docs := texts{"best.md": "rare common", "none.md": "nothing"}
	for i := range distinct {
		text := fmt.Sprintf("common n%d %s", i, strings.Repeat("filler ", i))
		if i%20 == 0 {
			text += "rare"
		}
		if docs[fmt.Sprintf("v1/%d.md", i)] = text; i%3 == 0 {
			docs[fmt.Sprintf("v2/%d.md", i)] = text
		}
	}
	x, c := NewIndex(""), docs.collection()
	ask(t, x, c, Query{Text: "nothing", Limit: 1}) // its scores must not linger
	result := ask(t, x, c, Query{Text: "rare common", Limit: 2 * distinct})
	if result.Total != distinct+1 || len(result.Hits) != result.Total {
		t.Fatalf("got %d hits of %d, want %d", len(result.Hits), result.Total, distinct+1)
	}
	for _, hit := range result.Hits {
		delete(docs, hit.Path)
		for _, doc := range hit.AlsoIn {
			delete(docs, doc.Path)
		}
	}
	if len(docs) != 1 || docs["none.md"] == "" {
		t.Errorf("%d documents were not found, want only none.md", len(docs))
	}
}
