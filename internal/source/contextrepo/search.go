package contextrepo

import (
	"cmp"
	"fmt"
	"net/url"

	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/hosted"
)

type findArgs struct {
	Query    string `json:"query" doc:"What to look for."`
	Type     string `json:"type,omitzero" enum:"prompts,documents,collections,all" doc:"Which items to search; all by default."`
	Semantic bool   `json:"semantic" default:"true" doc:"Match by meaning. Set false to match exact words in titles, descriptions and document text."`
	tagged
	hosted.Page
}

type hit struct {
	record
	PromptID, DocumentID, CollectionID, ChunkID value
	Score, Status, Highlight, MatchedItems      value
}

type hits struct{ Prompts, Documents, Collections []hit }

// A scope narrows the tools that work on chunks.
type scope struct {
	CollectionID string `json:"collectionId,omitzero" doc:"Only documents in this collection."`
	DocumentID   string `json:"documentId,omitzero" doc:"Only this document."`
}

type reasonArgs struct {
	Query string `json:"query" doc:"A whole question."`
	Limit int    `json:"limit,omitzero" min:"1" max:"50" doc:"How many passages to use as evidence; 8 by default."`
	scope
}

type reasoning struct {
	Answer          value
	Citations       []chunk
	Gaps, Conflicts []value
	Meta            struct{ ChunksGathered, CitationsDropped, LatencyMs value }
}

func (r *repo) addSearchTools() {
	add(r, tool("find_items", reads, "Find whole prompts, documents and collections, by meaning or by exact words. Start here to learn what exists; "+
		"for passages inside documents, use deep_search. Scores above 0.5 are good, and above 0.7 excellent."),
		func(a findArgs) request {
			query := url.Values{"q": {a.Query}, "type": {a.Type}, "tags": a.parameter()}
			if !a.Semantic {
				query.Set("semantic", "false")
			}
			return get("/v1/search", query)
		},
		renderHits)

	add(r, tool("reason", reads, "Have the service's own model answer a question from the documents, with citations, gaps and conflicts. "+
		"It stores nothing. Slower than deep_search, which returns the passages themselves; deep_read opens a cited [[chunkId]]."),
		func(a reasonArgs) request { return post("/v1/reason", a) },
		renderReasoning)
}

func noResults(query string) string {
	return `No results found for "` + value(query).Line() + `".`
}

func renderHits(a findArgs, got reply[hits]) string {
	total := len(got.Data.Prompts) + len(got.Data.Documents) + len(got.Data.Collections)
	return a.Show(got.limit, total, func(from, to int) string { return got.Data.render(a, from, to) })
}

// render shows a range of the hits, which are counted through all three groups.
func (all hits) render(a findArgs, from, to int) string {
	group := func(title string, found []hit, render func(hit) string) string {
		within := func(i int) int { return min(max(i, 0), len(found)) }
		shown := found[within(from):within(to)]
		from, to = from-len(found), to-len(found)
		rows := hosted.Each("\n", shown, func(_ int, h hit) string { return render(h) })
		return hosted.Wrap(fmt.Sprintf("### %s (%d)\n", title, len(found)), rows, "")
	}
	score := func(h hit) string { return twoDecimals(h.Score).Between("score: ", "") }
	groups := paragraphs(
		group("Prompts", all.Prompts, func(h hit) string {
			return row(words(bold(h.Title), aside(h.labelledID(h.PromptID), score(h)), shorten(h.Description, 100).Between("- ", "")))
		}),
		group("Documents", all.Documents, func(h hit) string {
			title := words(bold(h.Title), aside(h.labelledID(h.DocumentID), h.ChunkID.Between("chunkId: ", ""), score(h)))
			if !a.Semantic {
				title = words(title, aside(h.Status.Line()))
			}
			return row(title, h.Highlight.Between("> ", ""))
		}),
		group("Collections", all.Collections, func(h hit) string {
			if !a.Semantic {
				return row(words(bold(h.Name), aside(h.labelledID(h.CollectionID)), h.Description.Between("- ", "")))
			}
			return row(words(bold(h.Name), aside(h.labelledID(h.CollectionID), score(h), h.MatchedItems.Between("", " matched items"))))
		}),
	)
	if groups == "" {
		return noResults(a.Query)
	}
	heading := "## Search Results"
	if a.Semantic {
		heading = "## Semantic Search Results"
	}
	return paragraphs(heading+value(a.Query).Between(` for "`, `"`), groups)
}

// labelledID prefers the id that a hit has under its own type's name.
func (h hit) labelledID(own value) string { return cmp.Or(own, h.id()).Between("id: ", "") }

func renderReasoning(_ reasonArgs, got reply[reasoning]) string {
	d := got.Data
	sources := hosted.Each("\n", d.Citations, func(_ int, c chunk) string {
		return row(words(c.DocumentTitle.Line(), aside(c.DocumentID.Between("doc: ", ""), c.id().Between("chunk: ", ""), twoDecimals(c.Score).Between("score: ", ""))))
	})
	point := func(_ int, v value) string { return row(v.Line()) }
	return paragraphs(
		"# Answer", source.Closed(string(d.Answer)),
		hosted.Wrap("## Sources\n", sources, ""),
		hosted.Wrap("## Gaps\n", hosted.Each("\n", d.Gaps, point), ""),
		hosted.Wrap("## Conflicts\n", hosted.Each("\n", d.Conflicts, point), ""),
		hosted.Wrap("## Meta\n", lines(
			bullet("Chunks Gathered", d.Meta.ChunksGathered), bullet("Citations Dropped", d.Meta.CitationsDropped), d.Meta.LatencyMs.Between("- **Latency:** ", "ms"),
		), ""),
	)
}
