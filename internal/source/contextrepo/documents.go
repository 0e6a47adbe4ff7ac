package contextrepo

import (
	"cmp"
	"net/url"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/source/hosted"
)

type document struct {
	record
	Status, SourceType, SourceURL, CreatedAt value
}

type documentRef struct {
	ID id `json:"documentId" doc:"From list_documents, find_items or deep_search."`
}

func (d documentRef) target() (noun, id) { return documents, d.ID }

func (r *repo) addDocumentTools() {
	type listArgs struct {
		CollectionID string `json:"collectionId,omitzero" doc:"Only documents in this collection."`
		Search       string `json:"search,omitzero" doc:"Keywords to look for in titles."`
		listing
	}
	add(r, tool("list_documents", reads, "List documents, optionally by collection, title or tag: titles, status and ids, without content. To search their text, use find_items or deep_search."),
		func(a listArgs) request {
			return a.request(documents, url.Values{"collectionId": {a.CollectionID}, "search": {a.Search}})
		},
		func(a listArgs, got reply[[]document]) string {
			return renderList(a.Page, documents, "list_documents", got, func(d document) string {
				return row(bold(d.Title), hosted.Join(" | ", d.Status.Between("Status: ", ""), "Type: "+cmp.Or(d.SourceType, "text").Line(), d.id().Between("ID: ", "")))
			})
		})

	type getArgs struct {
		documentRef
		window
	}
	add(r, tool("get_document", reads, "Read one whole document. For only the relevant passages of a long one, use deep_search with its documentId."),
		func(a getArgs) request { return get(routeOf(a), nil) },
		func(a getArgs, got reply[document]) string {
			return a.show(got.limit, got.Data.Content, got.Data.layout)
		})

	type createArgs struct {
		Title   string  `json:"title" doc:"A short name."`
		Content *string `json:"content" doc:"Plain text or Markdown."`
		firstTags
	}
	add(r, tool("create_document", adds, "Save a new document. Searches find it once it has been indexed, which takes a moment."),
		func(a createArgs) request { return post(documents.route(), a) },
		func(_ createArgs, got reply[record]) string { return renderCreated(documents, got.Data) })

	type changes struct {
		Title *string `json:"title,omitzero" doc:"A new title."`
		revision
	}
	type updateArgs struct {
		documentRef
		changes
	}
	add(r, tool("update_document", overwrites, "Change a document. Only the fields given change. New content makes a new version and is indexed again, so earlier chunk ids go stale."),
		func(a updateArgs) request { return patch(routeOf(a), a.changes) },
		func(a updateArgs, got reply[record]) string { return renderUpdated(documents, got.Data, a.changes) })

	addDelete[documentRef](r, "delete_document", "Delete a document and its whole version history. This cannot be undone; to only take it out of a collection, use remove_from_collection.")
	type versionsArgs struct {
		documentRef
		history
	}
	addVersions[versionsArgs](r, "get_document_versions", "List a document's versions, newest first, with the ids that restore_document_version takes.")

	type restoreArgs struct {
		documentRef
		versionRef
	}
	add(r, tool("restore_document_version", adds, "Make an earlier version of a document current again. This adds a version and removes none."),
		func(a restoreArgs) request { return post(routeOf(a)+"/restore", a.versionRef) },
		func(_ restoreArgs, got reply[record]) string { return renderRestored(documents, got.Data) })
}

func (d document) layout(content string) string {
	created := d.CreatedAt
	if t, ok := created.Time(); ok {
		created = value(t.Format(time.DateOnly))
	}
	return paragraphs(
		d.Title.Between("# ", ""),
		lines(field("Status", d.Status), field("Source", value(words(d.SourceType.Line(), aside(d.SourceURL.Line())))), field("Created", created)),
		field("Tags", d.Tags),
		"## Content", content,
	)
}
