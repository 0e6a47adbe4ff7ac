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
	rows       int           // the last row id given out
	skew       time.Duration // of the server's clock
}

type workspace struct {
	*notebook
	slug, name string
	folders    []*folder // oldest first
	notes      []*note   // deleted ones too
	revisions  int
}

type folder struct {
	row                   int
	id, name, displayName string
	parent                *folder // it may have been removed, or be another workspace's
	updated               time.Time
}

type note struct {
	row                      int
	id, name, title, content string
	folder                   *folder // it may be another workspace's
	updated, deleted         time.Time
	typed                    string    // the web editor's text
	typedAt                  time.Time // of the last key; zero if the editor holds nothing unsaved
}

// A refusal is the text of a failure; an empty one means success.
type refusal string

func (n *notebook) now() time.Time { return time.Now().Add(n.skew).UTC().Truncate(time.Millisecond) }

func stamp(t time.Time) string { return t.Format("2006-01-02T15:04:05.000Z") }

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

// anyNote finds a note in whichever workspace, even a deleted one.
func (n *notebook) anyNote(id string) *note {
	for _, w := range n.workspaces {
		if i := slices.IndexFunc(w.notes, func(n *note) bool { return n.id == id }); i >= 0 {
			return w.notes[i]
		}
	}
	return nil
}

func (n *notebook) anyFolder(id string) (*workspace, *folder) {
	for _, w := range n.workspaces {
		if i := slices.IndexFunc(w.folders, func(f *folder) bool { return f.id == id }); i >= 0 {
			return w, w.folders[i]
		}
	}
	return nil, nil
}

func (w *workspace) live() []*note {
	return slices.DeleteFunc(slices.Clone(w.notes), func(n *note) bool { return !n.deleted.IsZero() })
}

func (w *workspace) find(id string) (*note, refusal) {
	for _, n := range w.notes {
		if n.id == id && n.deleted.IsZero() {
			return n, ""
		}
	}
	return nil, "Note not found"
}

// path stops at a folder that the workspace does not have.
func (w *workspace) path(f *folder) string {
	if !slices.Contains(w.folders, f) {
		return ""
	}
	return strings.TrimPrefix(w.path(f.parent)+"/"+f.name, "/")
}

// addFolder, like addNote, stamps the row in whole seconds, rounded down.
func (w *workspace) addFolder(parent *folder, name, displayName string) *folder {
	w.rows++
	f := &folder{w.rows, newID(), name, displayName, parent, w.now().Truncate(time.Second)}
	w.folders = append(w.folders, f)
	return f
}

func (w *workspace) addNote(parent *folder, name, title, content string) *note {
	w.rows++
	n := &note{row: w.rows, id: newID(), name: name, title: title, content: withoutBOM(content), folder: parent, updated: w.now().Truncate(time.Second)}
	w.notes = append(w.notes, n)
	return n
}

// save always changes the note's time: the real server cannot write twice in a millisecond.
// It avoids a whole second, which would pass for a creation. Unsaved typing is lost.
func (w *workspace) save(n *note, content string) {
	now := w.now()
	for ; now.Equal(n.updated) || now.Nanosecond() == 0; now = w.now() {
		time.Sleep(100 * time.Microsecond)
	}
	n.content, n.updated, n.typedAt = withoutBOM(content), now, time.Time{}
	w.revisions++
}

func withoutBOM(text string) string { return strings.TrimPrefix(text, "\ufeff") }

func (f *folder) publicID() *string {
	if f == nil {
		return nil
	}
	return &f.id
}

func (f *folder) rowID() *int {
	if f == nil {
		return nil
	}
	return &f.row
}

type summary struct {
	ID     string  `json:"publicId"`
	Name   string  `json:"name"`
	Title  string  `json:"title"`
	Folder *string `json:"folderPublicId"`
}

func (n *note) summary() summary { return summary{n.id, n.name, n.title, n.folder.publicID()} }

type wholeNote struct {
	summary
	Content   string `json:"content"`
	UpdatedAt string `json:"updatedAt"`
}

func (n *note) whole() wholeNote { return wholeNote{n.summary(), n.content, stamp(n.updated)} }

type folderSummary struct {
	ID          string  `json:"publicId"`
	Name        string  `json:"name"`
	DisplayName string  `json:"displayName"`
	Parent      *string `json:"parentPublicId"`
}

func (f *folder) summary() folderSummary {
	return folderSummary{f.id, f.name, f.displayName, f.parent.publicID()}
}

// A branch is a folder with all that it holds.
type branch struct {
	folderSummary
	Notes    []summary `json:"notes"`
	Children []branch  `json:"children"`
}

func (w *workspace) summaries(keep func(*note) bool) []summary {
	found := []summary{}
	for _, n := range w.notes {
		if n.deleted.IsZero() && keep(n) {
			found = append(found, n.summary())
		}
	}
	slices.SortFunc(found, func(a, b summary) int { return cmp.Compare(a.Title, b.Title) })
	return found
}

// branch returns what f holds. The root, which is nil, also shows the folders
// whose parent is missing, but not such notes.
func (w *workspace) branch(f *folder) branch {
	b := branch{Notes: w.summaries(func(n *note) bool { return n.folder == f }), Children: []branch{}}
	if f != nil {
		b.folderSummary = f.summary()
	}
	for _, child := range w.folders {
		if child.parent == f || f == nil && !slices.Contains(w.folders, child.parent) {
			b.Children = append(b.Children, w.branch(child))
		}
	}
	return b
}

func (w *workspace) tree(arguments) (outcome, refusal) {
	root := w.branch(nil)
	tree := object{"workspaceSlug": w.slug, "workspaceName": w.name, "rootNotes": root.Notes, "folders": root.Children}
	return outcome{headline: fmt.Sprintf("Loaded tree for workspace %s.", w.slug), data: object{"tree": tree}}, ""
}

func (w *workspace) search(args arguments) (outcome, refusal) {
	query := strings.ToLower(strings.TrimSpace(args.text("query")))
	matches := w.summaries(func(n *note) bool { return strings.Contains(strings.ToLower(n.name+"\n"+n.title), query) })
	limit, _ := args[limitParameter].(float64)
	matches = matches[:min(len(matches), cmp.Or(int(limit), 20))]
	return outcome{headline: fmt.Sprintf("Found %d matching notes.", len(matches)), data: object{"matches": matches}}, ""
}

func (w *workspace) read(args arguments) (outcome, refusal) {
	n, refused := w.find(args.text("notePublicId"))
	if refused != "" {
		return outcome{}, refused
	}
	return outcome{fmt.Sprintf("Loaded note %s.", n.id), object{"note": n.whole()}, new(n.content)}, ""
}

// parent takes the id of a folder in any workspace.
func (w *workspace) parent(id string) (*folder, refusal) {
	_, f := w.anyFolder(id)
	if f == nil && id != "" {
		return nil, "Folder not found"
	}
	return f, ""
}

func (w *workspace) createFolder(args arguments) (outcome, refusal) {
	parent, refused := w.parent(cmp.Or(args.text("parentPublicId"), args.text("parentFolderPublicId")))
	if refused != "" {
		return outcome{}, refused
	}
	f := w.addFolder(parent, args.text("name"), cmp.Or(args.text("displayName"), args.text("name")))
	return outcome{headline: "Created folder: " + f.displayName, data: f.summary()}, ""
}

func (w *workspace) createNote(args arguments) (outcome, refusal) {
	parent, refused := w.parent(args.text("folderPublicId"))
	if refused != "" {
		return outcome{}, refused
	}
	n := w.addNote(parent, cmp.Or(args.text("name"), args.text("title")), args.text("title"), args.text("content"))
	return outcome{headline: "Created note: " + n.title, data: n.whole()}, ""
}

func (w *workspace) update(args arguments) (outcome, refusal) {
	n, refused := w.find(args.text("notePublicId"))
	if refused != "" {
		return outcome{}, refused
	}
	w.save(n, args.text("content"))
	data := object{"publicId": n.id, "revisionId": w.revisions, "updatedAt": stamp(n.updated)}
	return outcome{headline: "Updated note: " + n.id, data: data}, ""
}

func newID() string { return strings.ToLower(random(24)) }
