package contextrepo

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/hosted"
)

type collection struct {
	record
	ItemCount value
}

func (c collection) icon() string { return cmp.Or(c.Icon, "📁").Line() }

type collectionRef struct {
	ID id `json:"collectionId" doc:"From list_collections or find_items."`
}

func (c collectionRef) target() (noun, id) { return collections, c.ID }

func (r *repo) addCollectionTools() {
	type listArgs struct {
		Search string `json:"search,omitzero" doc:"Keywords to look for in names and descriptions."`
		listing
	}
	add(r, tool("list_collections", reads, "List collections, the named groups of prompts and documents, optionally by keyword or tag. For what is in one, use get_collection."),
		func(a listArgs) request { return a.request(collections, url.Values{"search": {a.Search}}) },
		func(a listArgs, got reply[[]collection]) string {
			return renderList(a.Page, collections, "list_collections", got, func(c collection) string {
				return row(words(c.icon(), bold(c.Name), c.Description.Between("- ", "")), hosted.Join(" | ", c.ItemCount.Between("Items: ", ""), c.id().Between("ID: ", "")))
			})
		})

	source.Add(r.tools, tool("get_collection", reads, "Show one collection, with the titles and ids of the prompts and documents in it."), r.getCollection)

	type details struct {
		Description *string `json:"description,omitzero" doc:"What belongs in it."`
		Color       *string `json:"color,omitzero" doc:"A hex color, such as #f97316."`
		Icon        *string `json:"icon,omitzero" doc:"One emoji."`
	}
	type createArgs struct {
		Name string `json:"name" doc:"A short name."`
		details
		firstTags
	}
	add(r, tool("create_collection", adds, "Create an empty collection. Fill it with add_to_collection."),
		func(a createArgs) request { return post(collections.route(), a) },
		func(_ createArgs, got reply[record]) string { return renderCreated(collections, got.Data) })

	type changes struct {
		Name *string `json:"name,omitzero" doc:"A new name."`
		details
		changedTags
	}
	type updateArgs struct {
		collectionRef
		changes
	}
	add(r, tool("update_collection", overwrites, "Change a collection's name, description, look or tags, but not its items. Only the fields given change."),
		func(a updateArgs) request { return patch(routeOf(a), a.changes) },
		func(a updateArgs, got reply[record]) string { return renderUpdated(collections, got.Data, a.changes) })

	addDelete[collectionRef](r, "delete_collection", "Delete a collection. This cannot be undone, but the prompts and documents in it are kept.")

	type items struct {
		IDs  []string `json:"itemIds" doc:"Ids of items, all of one type."`
		Type string   `json:"itemType" enum:"document,prompt" doc:"The type of those items."`
	}
	type itemArgs struct {
		collectionRef
		items
	}
	type counts struct{ Added, AlreadyInCollection, Removed value }
	add(r, tool("add_to_collection", adds, "Put existing documents or prompts in a collection. An item can be in many collections."),
		func(a itemArgs) request { return post(routeOf(a)+"/items", a.items) },
		func(a itemArgs, got reply[counts]) string {
			return paragraphs(words("Successfully added", got.Data.Added.Line(), a.Type+"(s) to collection"), got.Data.AlreadyInCollection.Between("Already in collection: ", ""))
		})
	add(r, tool("remove_from_collection", overwrites, "Take documents or prompts out of a collection, without deleting them."),
		func(a itemArgs) request {
			return request{method: http.MethodPut, route: routeOf(a) + "/items", body: a.items}
		},
		func(a itemArgs, got reply[counts]) string {
			return words("Successfully removed", got.Data.Removed.Line(), a.Type+"(s) from collection")
		})
}

type getCollectionArgs struct {
	collectionRef
	IncludeItems bool   `json:"includeItems" default:"true" doc:"Whether to list its items."`
	Cursor       string `json:"cursor,omitzero" doc:"From the previous result, when there were too many items for one."`
	hosted.Page
}

type member struct{ ItemID, ItemType, Title value }

func renderMembers(members []member) string {
	return hosted.Each("\n", members, func(_ int, m member) string {
		return row(words(bold(m.Title), aside(m.ItemType.Line())), m.ItemID.Between("ID: ", ""))
	})
}

func (r *repo) getCollection(ctx context.Context, call *source.Call, a getCollectionArgs) (source.Result, error) {
	got, err := send[collection](ctx, r, get(routeOf(a), nil))
	if err != nil {
		return source.Result{}, err
	}
	c := got.Data
	text := paragraphs(
		words("#", c.icon(), c.Name.Line()),
		lines(field("Description", c.Description), field("Items", c.ItemCount), field("Color", c.Color), field("Tags", c.Tags)),
	)
	if !a.IncludeItems {
		return result(text, got.members), nil
	}

	// Only whole pages are gathered, so that the cursor follows the last member in sight.
	noteRoom := strings.Repeat(" ", 2000)
	fits := func(members []member) bool { return source.Fits(text+renderMembers(members)+noteRoom, call.Limit) }
	members, raw, next, err := gather(ctx, r, routeOf(a)+"/items", a.Cursor, fits)
	if err != nil {
		return source.Result{}, err
	}
	note := renderMore("get_collection", next, a.Page)
	if count, _ := c.ItemCount.Number(); next == "" && a.Cursor == "" && float64(len(members)) < count {
		note = fmt.Sprintf("The service returned only %d of this collection's %.0f items. "+
			"Use list_documents with this collectionId to page through its documents.", len(members), count)
	}
	got.members["items"] = rpc.Marshal(append([]json.RawMessage{}, raw...))
	if note != "" {
		got.members["note"] = rpc.Marshal(note) // some assistants read only the structured content
	}
	return result(a.Show(call.Limit, len(members), func(from, to int) string {
		text := paragraphs(text, hosted.Wrap(fmt.Sprintf("## Items (%d)\n\n", len(members)), renderMembers(members[from:to]), ""))
		if to < len(members) {
			return text
		}
		return paragraphs(text, note)
	}), got.members), nil
}
