package kontextedtest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// A notebook is every workspace. One token opens them all.
type notebook struct {
	mu         sync.Mutex
	workspaces []*workspace
}

type workspace struct {
	slug, name string
	folders    []folder
	notes      []*note
	revisions  int
}

type folder struct {
	ID          string  `json:"publicId"`
	Name        string  `json:"name"`
	DisplayName string  `json:"displayName"`
	Parent      *string `json:"parentPublicId"`
}

type summary struct {
	ID     string  `json:"publicId"`
	Name   string  `json:"name"`
	Title  string  `json:"title"`
	Folder *string `json:"folderPublicId"`
}

type note struct {
	summary
	Content   string    `json:"content"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// A branch is a folder with all that it holds.
type branch struct {
	folder
	Notes    []summary `json:"notes"`
	Children []branch  `json:"children"`
}

// A refusal is the text of a tool's failure; an empty one means success.
type refusal string

func (n *notebook) open(slug string) (*workspace, refusal) {
	if !isSlug(slug) {
		return nil, "Invalid workspace slug"
	}
	for _, w := range n.workspaces {
		if w.slug == slug {
			return w, ""
		}
	}
	return nil, "Workspace not found"
}

func (w *workspace) find(id string) (*note, refusal) {
	for _, n := range w.notes {
		if n.ID == id {
			return n, ""
		}
	}
	return nil, "Note not found"
}

func (w *workspace) summaries(keep func(*note) bool) []summary {
	found := []summary{}
	for _, n := range w.notes {
		if keep(n) {
			found = append(found, n.summary)
		}
	}
	slices.SortFunc(found, func(a, b summary) int { return cmp.Compare(a.Title, b.Title) })
	return found
}

// branch returns what f holds. The zero folder is the workspace's root.
func (w *workspace) branch(f folder) branch {
	holds := func(parent *string) bool { return *cmp.Or(parent, new("")) == f.ID }
	b := branch{f, w.summaries(func(n *note) bool { return holds(n.Folder) }), []branch{}}
	for _, child := range w.folders {
		if holds(child.Parent) {
			b.Children = append(b.Children, w.branch(child))
		}
	}
	return b
}

func (w *workspace) tree(arguments) (outcome, refusal) {
	root := w.branch(folder{})
	tree := object{"workspaceSlug": w.slug, "workspaceName": w.name, "rootNotes": root.Notes, "folders": root.Children}
	return outcome{headline: fmt.Sprintf("Loaded tree for workspace %s.", w.slug), data: object{"tree": tree}}, ""
}

func (w *workspace) search(args arguments) (outcome, refusal) {
	query := strings.ToLower(strings.TrimSpace(args.text("query")))
	matches := w.summaries(func(n *note) bool { return strings.Contains(strings.ToLower(n.Name+"\n"+n.Title), query) })
	limit, _ := args[limitParameter].(float64)
	matches = matches[:min(len(matches), cmp.Or(int(limit), 20))]
	return outcome{headline: fmt.Sprintf("Found %d matching notes.", len(matches)), data: object{"matches": matches}}, ""
}

func (w *workspace) read(args arguments) (outcome, refusal) {
	n, refused := w.find(args.text("notePublicId"))
	if refused != "" {
		return outcome{}, refused
	}
	return outcome{fmt.Sprintf("Loaded note %s.", n.ID), object{"note": n}, &n.Content}, ""
}

// createFolder, like createNote, takes the id of a folder in any workspace.
func (w *workspace) createFolder(args arguments) (outcome, refusal) {
	name := args.text("name")
	parent := cmp.Or(args.text("parentPublicId"), args.text("parentFolderPublicId"))
	f := folder{newID(), name, cmp.Or(args.text("displayName"), name), orNull(parent)}
	w.folders = append(w.folders, f)
	return outcome{headline: "Created folder: " + f.DisplayName, data: f}, ""
}

func (w *workspace) createNote(args arguments) (outcome, refusal) {
	title := args.text("title")
	heading := summary{newID(), cmp.Or(args.text("name"), title), title, orNull(args.text("folderPublicId"))}
	n := &note{heading, args.text("content"), time.Now().UTC()}
	w.notes = append(w.notes, n)
	return outcome{headline: "Created note: " + title, data: n}, ""
}

func (w *workspace) update(args arguments) (outcome, refusal) {
	n, refused := w.find(args.text("notePublicId"))
	if refused != "" {
		return outcome{}, refused
	}
	n.Content, n.UpdatedAt = args.text("content"), time.Now().UTC()
	w.revisions++
	data := object{"publicId": n.ID, "revisionId": w.revisions, "updatedAt": n.UpdatedAt}
	return outcome{headline: "Updated note: " + n.ID, data: data}, ""
}

func newID() string { return strings.ToLower(random(24)) }

func orNull(id string) *string {
	if id == "" {
		return nil
	}
	return &id
}
