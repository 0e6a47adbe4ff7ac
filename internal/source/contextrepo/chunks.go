package contextrepo

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/hosted"
)

// A chunk is a node of a document's tree: the document, a section or a paragraph.
type chunk struct {
	ChunkID                             value
	StorageID                           value `json:"_id"`
	Score, Level, ChunkIndex, Content   value
	DocumentTitle, DocumentID, ParentID value
	SiblingIDs                          struct{ Prev, Next value }
}

func (c chunk) id() value { return cmp.Or(c.ChunkID, c.StorageID) }

func (c chunk) document() string {
	return bullet("Document", value(words(c.DocumentTitle.Line(), aside(c.DocumentID.Line()))))
}

type chunkDetails struct {
	chunk
	Hierarchy struct {
		chunk
		SectionPath value
		Position    struct{ ChunkIndex, ParentChunkID, PrevSiblingID, NextSiblingID value }
	}
	Metadata struct{ WordCount, StartIndex, EndIndex, HeadingText value }
}

type chunkRef struct {
	ChunkID id `json:"chunkId" doc:"From deep_search, deep_expand or reason."`
}

type expandArgs struct {
	chunkRef
	Direction string `json:"direction" enum:"up,down,next,previous,surrounding" doc:"up: the parent. down: the children. next, previous: one sibling. surrounding: the chunk and its siblings on both sides."`
	Count     int    `json:"count,omitzero" min:"1" doc:"Siblings on each side, for surrounding; 2 by default."`
}

type expansion struct{ Chunks []chunk }

func (r *repo) addChunkTools() {
	source.Add(r.tools, tool("deep_search", reads, "Search inside documents by meaning, and get the matching passages (chunks) with ids for deep_read and deep_expand. "+
		"Within a session, chunks already returned are left out; set newSession to see them again. To find whole items or prompts, use find_items."),
		newSearcher(r).deepSearch)

	type readArgs struct {
		chunkRef
		window
	}
	add(r, tool("deep_read", reads, "Read one chunk in full, with its place in the document and the ids of its parent and siblings."),
		func(a readArgs) request { return get(a.ChunkID.under("/v1/pd/read"), nil) },
		func(a readArgs, got reply[chunkDetails]) string {
			return a.show(got.limit, got.Data.Content, got.Data.layout)
		})

	add(r, tool("deep_expand", reads, "Move from a chunk through its document's tree (document, sections, paragraphs) to read what is around it."),
		func(a expandArgs) request { return post("/v1/pd/expand", a) },
		renderExpansion)
}

type passages struct {
	Results []chunk
	Meta    struct{ TotalResults value }
}

// showChunks lays out the chunks that fit, and names the others. To ask again would
// not do: a search's session leaves out what the service has returned once.
func showChunks(limit int, chunks []chunk, layout func([]chunk) string) string {
	return hosted.Whole(limit, len(chunks), func(n int) string { return layout(chunks[:n]) }, func(n int) string {
		return "Use deep_read to get a chunk in full. Not shown: " + hosted.Each(", ", chunks[n:], func(_ int, c chunk) string { return c.id().Line() }) + "."
	})
}

func (p passages) render(query string, shown []chunk) string {
	if len(p.Results) == 0 {
		return noResults(query)
	}
	return paragraphs(
		"## Progressive Disclosure Search: "+value(query).Between(`"`, `"`),
		field("Total Results", cmp.Or(p.Meta.TotalResults, value(strconv.Itoa(len(p.Results))))),
		hosted.Each("\n\n", shown, func(n int, c chunk) string {
			return lines(fmt.Sprintf("### Result %d", n),
				bullet("chunkId", c.id()), bullet("Score", twoDecimals(c.Score)), bullet("Level", c.Level), c.document(), bullet("Content", c.Content),
				bullet("Parent", c.ParentID), bullet("Prev Sibling", c.SiblingIDs.Prev), bullet("Next Sibling", c.SiblingIDs.Next))
		}),
	)
}

func (c chunkDetails) layout(content string) string {
	at, about := c.Hierarchy.Position, c.Metadata
	section := func(heading string, bullets ...string) string {
		return hosted.Wrap(heading+"\n", lines(bullets...), "")
	}
	return paragraphs(
		"## Chunk Details",
		lines(bullet("chunkId", c.id()), bullet("Level", c.Level), bullet("Content", value(content))),
		section("### Hierarchy", c.Hierarchy.document(), bullet("Section Path", c.Hierarchy.SectionPath)),
		section("### Position", bullet("Chunk Index", at.ChunkIndex), bullet("Parent Chunk", at.ParentChunkID),
			bullet("Prev Sibling", at.PrevSiblingID), bullet("Next Sibling", at.NextSiblingID)),
		section("### Metadata", bullet("Word Count", about.WordCount), bullet("Start Index", about.StartIndex),
			bullet("End Index", about.EndIndex), bullet("Heading", about.HeadingText)),
		"Use deep_expand with this chunkId to read its parent, children or siblings.",
	)
}

func renderExpansion(a expandArgs, got reply[expansion]) string {
	chunks := got.Data.Chunks
	if len(chunks) == 0 {
		return "No chunks found in that direction. If the document has changed lately, its chunk ids may be stale: use deep_search for fresh ones."
	}
	heading := map[string]string{
		"up": "Parent chunk", "down": "Child chunks", "next": "Next sibling", "previous": "Previous sibling", "surrounding": "Surrounding chunks",
	}[a.Direction]
	return showChunks(got.limit, chunks, func(shown []chunk) string {
		return paragraphs(
			"## "+heading,
			fmt.Sprintf("**Direction:** %s | **Results:** %d", a.Direction, len(chunks)),
			hosted.Each("\n\n", shown, func(n int, c chunk) string {
				return lines(fmt.Sprintf("### Chunk %d", n),
					bullet("chunkId", c.id()), bullet("Level", c.Level), bullet("Chunk Index", c.ChunkIndex), c.document(),
					bullet("Parent", c.ParentID), bullet("Content", c.Content))
			}),
		)
	})
}
