package contextrepo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/hosted"
)

// What the tools for prompts, documents and collections have in common.

type record struct {
	ID                                                      value
	StorageID                                               value `json:"_id"`
	Title, Name, Description, Content, CurrentVersion, Tags value
	Icon, Color                                             value
}

func (r record) id() value    { return cmp.Or(r.ID, r.StorageID) }
func (r record) label() value { return cmp.Or(r.Title, r.Name) }

// A ref is the argument that names one record.
type ref interface{ target() (noun, id) }

func routeOf(r ref) string {
	kind, id := r.target()
	return id.under(kind.route())
}

// A tagFilter travels as one parameter, with commas between the tags.
type tagFilter []string

func (f tagFilter) Check() error {
	if slices.ContainsFunc(f, func(tag string) bool { return strings.Contains(tag, ",") }) {
		return errors.New(`cannot filter on a tag that holds a comma; give several tags as a list, such as ["a", "b"]`)
	}
	return nil
}

type tagged struct {
	Tags tagFilter `json:"tags,omitzero" doc:"Only items that carry every one of these tags."`
}

func (t tagged) parameter() []string { return []string{hosted.Join(",", t.Tags...)} }

type firstTags struct {
	Tags []string `json:"tags" default:"[]" doc:"Tags to find it by later."`
}

// changedTags relies on omitzero, which leaves out a nil list and sends an empty one.
type changedTags struct {
	Tags []string `json:"tags,omitzero" doc:"Replaces all its tags; [] removes them. Leave out to keep them."`
}

// A revision is the part of an update that prompts and documents share.
type revision struct {
	Content   *string `json:"content,omitzero" doc:"The whole new text, which replaces the old."`
	ChangeLog *string `json:"changeLog,omitzero" doc:"What changed, for the version history."`
	changedTags
}

type listing struct {
	Limit int `json:"limit,omitzero" min:"1" max:"100" doc:"Rows per page; 20 by default."`
	tagged
	Cursor string `json:"cursor,omitzero" doc:"From the previous page. Keep the other arguments the same."`
	hosted.Page
}

func (l listing) request(kind noun, query url.Values) request {
	if l.Limit > 0 {
		query.Set("limit", strconv.Itoa(l.Limit))
	}
	query["tags"], query["cursor"] = l.parameter(), []string{l.Cursor}
	return get(kind.route(), query)
}

func renderList[T any](part hosted.Page, kind noun, toolName string, page reply[[]T], render func(T) string) string {
	heading := fmt.Sprintf("Found %d %s:", len(page.Data), kind.plural())
	if len(page.Data) == 0 {
		heading = fmt.Sprintf("No %s found.", kind.plural())
	}
	more := renderMore(toolName, page.next(), part)
	if page.Pagination.HasMore == "true" && page.next() == "" {
		more = "More are available, but the service gave no cursor: raise the limit or narrow the search."
	}
	return part.Show(page.limit, len(page.Data), func(from, to int) string {
		text := paragraphs(heading, hosted.Each("\n\n", page.Data[from:to], func(_ int, item T) string { return render(item) }))
		if to < len(page.Data) { // the cursor would skip the rows that were cut
			return text
		}
		return paragraphs(text, more)
	})
}

func renderMore(toolName, cursor string, part hosted.Page) string {
	arguments := "the same arguments"
	if part.Offset > 0 {
		arguments += ", no offset,"
	}
	return hosted.Wrap("More are available: call "+toolName+" again with "+arguments+` and cursor="`, cursor, `".`)
}

func renderCreated(kind noun, r record) string {
	return paragraphs(
		words("Successfully created", string(kind), r.label().Between(`"`, `"`)),
		lines(r.id().Between("ID: ", ""), r.Icon.Between("Icon: ", ""), r.Color.Between("Color: ", ""), r.Tags.Between("Tags: ", "")),
	)
}

func renderUpdated(kind noun, r record, changes any) string {
	text := lines(
		paragraphs(words("Successfully updated", string(kind), r.label().Between(`"`, `"`)), r.CurrentVersion.Between("Version: ", "")),
		r.Tags.Between("Tags: ", ""),
	)
	// Unknown arguments are ignored, so a misspelt one must not pass for a change.
	if reflect.ValueOf(changes).IsZero() {
		return paragraphs(text, "Nothing changed, as no field that this tool knows was given.")
	}
	return text
}

// addDelete serves a delete, for which a 404, and nothing else, means already done.
func addDelete[A ref](r *repo, name, description string) {
	source.Add(r.tools, tool(name, overwrites, description), func(ctx context.Context, _ *source.Call, args A) (source.Result, error) {
		kind, id := args.target()
		text := fmt.Sprintf("Successfully deleted %s %s", kind, id)
		err := r.do(ctx, request{method: http.MethodDelete, route: routeOf(args), write: true}, new(json.RawMessage))
		if rest.Status(err) == http.StatusNotFound {
			text = fmt.Sprintf("%s%s %s was already deleted (no-op).", strings.ToUpper(string(kind[:1])), kind[1:], id)
		} else if err != nil {
			return source.Result{}, err
		}
		return result(text, map[string]json.RawMessage{"id": rpc.Marshal(id), "deleted": rpc.Marshal(true)}), nil
	})
}

type version struct {
	record
	Version, UserName, ChangeLog value
}

// A history is the arguments that choose what to show of a record's versions.
type history struct {
	Full bool `json:"full,omitzero" doc:"Show each version's whole text, even if fewer versions then fit."`
	hosted.Page
}

type historyRef interface {
	ref
	show(limit int, versions []version) string
}

func addVersions[A historyRef](r *repo, name, description string) {
	add(r, tool(name, reads, description),
		func(args A) request { return get(routeOf(args)+"/versions", nil) },
		func(args A, got reply[[]version]) string { return args.show(got.limit, got.Data) })
}

func (h history) show(limit int, versions []version) string {
	total, preview, note := len(versions), math.MaxInt, ""
	if !h.Full && !source.Fits(renderVersions(versions, 0, total, preview), limit) {
		preview = max(80, limit/2/total) // the previews give way first, to keep more ids in sight
		note = "Long previews are shortened. For a version's whole text, set full to true, and offset to the number of newer versions."
	}
	return h.Show(limit, total, func(from, to int) string { return paragraphs(renderVersions(versions, from, to, preview), note) })
}

func renderVersions(versions []version, from, to, previewLength int) string {
	return paragraphs(
		fmt.Sprintf("## Version History (%d versions)", len(versions)),
		hosted.Each("\n\n", versions[from:to], func(n int, v version) string {
			heading := words("### Version", v.Version.Line())
			if from+n == 1 {
				heading += " (Latest Snapshot)"
			}
			return lines(heading, bullet("ID", v.id()), bullet("Title", v.Title), bullet("Changed by", v.UserName),
				bullet("Change log", v.ChangeLog), bullet("Preview", shorten(v.Content, previewLength)))
		}),
	)
}

type versionRef struct {
	VersionID string `json:"versionId" doc:"The version's ID from the version history, not its number."`
}

func renderRestored(kind noun, r record) string {
	return paragraphs(fmt.Sprintf("Successfully restored %s to previous version.", kind), r.CurrentVersion.Between("New version number: ", ""))
}
