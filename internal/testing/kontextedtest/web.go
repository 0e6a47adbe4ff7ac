package kontextedtest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Web is a teammate in the web app. It checks no name and allows duplicates, so
// it can also set up what older versions left behind. A folder id of "" is the
// root, and an unknown id panics.
type Web struct{ w *workspace }

// Web returns the web app, open at a workspace, which is created if it is new.
func (s *Server) Web(slug string) Web {
	s.notebook.mu.Lock()
	defer s.notebook.mu.Unlock()
	w, _ := s.notebook.open(slug)
	if w == nil {
		w = &workspace{notebook: s.notebook, slug: slug, name: slug}
		s.notebook.workspaces = append(s.notebook.workspaces, w)
	}
	return Web{w}
}

// Advance moves the clock by which notes and folders are stamped. The editor then
// saves what was typed five seconds ago or more, even into a deleted note.
func (s *Server) Advance(d time.Duration) {
	s.notebook.mu.Lock()
	defer s.notebook.mu.Unlock()
	s.notebook.skew += d
	for _, w := range s.notebook.workspaces {
		for _, n := range w.notes {
			if !n.typedAt.IsZero() && w.now().Sub(n.typedAt) >= 5*time.Second {
				w.save(n, n.typed)
			}
		}
	}
}

func (web Web) lock() (unlock func()) {
	web.w.mu.Lock()
	return web.w.mu.Unlock
}

func must[V any](value V, refused refusal) V {
	if refused != "" {
		panic(fmt.Sprint("kontextedtest: ", refused))
	}
	return value
}

// Add creates a note and its folders, and returns its id. Its title is the
// heading on its first line, or else its name.
func (web Web) Add(path, content string) string {
	defer web.lock()()
	names := strings.Split(path, "/")
	var parent *folder
	for _, name := range names[:len(names)-1] {
		parent = web.w.child(parent, name)
	}
	name, title := names[len(names)-1], ""
	if rest, ok := strings.CutPrefix(content, "# "); ok {
		title, _, _ = strings.Cut(rest, "\n")
	}
	return web.w.addNote(parent, name, cmp.Or(strings.TrimSpace(title), name), content).id
}

// Save replaces a note's body.
func (web Web) Save(id, content string) {
	defer web.lock()()
	web.w.save(must(web.w.find(id)), content)
}

// Type leaves content in the editor, where no route shows it until Advance has it saved.
func (web Web) Type(id, content string) {
	defer web.lock()()
	n := must(web.w.find(id))
	n.typed, n.typedAt = content, web.w.now()
}

// Move gives a note another folder and name.
func (web Web) Move(id, folderID, name string) {
	defer web.lock()()
	n := must(web.w.find(id))
	n.folder, n.name = must(web.w.parent(folderID)), name
	web.w.save(n, n.content)
}

// Delete deletes a note.
func (web Web) Delete(id string) {
	defer web.lock()()
	must(web.w.find(id)).deleted = web.w.now()
}

// Purge removes a note without a trace, as restoring an older database does.
func (web Web) Purge(id string) {
	defer web.lock()()
	web.w.notes = slices.DeleteFunc(web.w.notes, func(n *note) bool { return n.id == id })
}

// Close removes the workspace, and returns the function that brings it back.
func (web Web) Close() (reopen func()) {
	defer web.lock()()
	web.w.workspaces = slices.DeleteFunc(web.w.workspaces, func(w *workspace) bool { return w == web.w })
	return func() {
		defer web.lock()()
		web.w.workspaces = append(web.w.workspaces, web.w)
	}
}

// AddFolder creates a folder, and returns its id.
func (web Web) AddFolder(parentID, name string) string {
	defer web.lock()()
	return web.w.addFolder(must(web.w.parent(parentID)), name, name).id
}

// MoveFolder gives a folder another parent and name, unless that would put it
// inside itself. Its notes keep their times.
func (web Web) MoveFolder(id, parentID, name string) {
	defer web.lock()()
	if f, parent := must(web.w.parent(id)), must(web.w.parent(parentID)); !parent.within(f) {
		f.parent, f.name, f.updated = parent, name, web.w.now()
	}
}

// DeleteFolder removes a folder with all that it holds.
func (web Web) DeleteFolder(id string) {
	defer web.lock()()
	top := must(web.w.parent(id))
	for _, n := range web.w.live() {
		if n.folder.within(top) {
			n.deleted = web.w.now()
		}
	}
	web.w.folders = slices.DeleteFunc(web.w.folders, func(f *folder) bool { return f.within(top) })
}

// PushFolderDelete is another sync client's folder.delete, which refuses a folder
// with notes, but leaves subfolders without their parent.
func (web Web) PushFolderDelete(id string) {
	defer web.lock()()
	web.w.apply(arguments{"type": "folder.delete", "publicId": id})
}

func (f *folder) within(top *folder) bool { return f != nil && (f == top || f.parent.within(top)) }

// A Note is a note as the server has it.
type Note struct{ ID, FolderID, Path, Title, Content, Version string }

// Notes returns the notes that are not deleted, oldest first.
func (web Web) Notes() []Note {
	defer web.lock()()
	var notes []Note
	for _, n := range web.w.live() {
		path := strings.TrimPrefix(web.w.path(n.folder)+"/"+n.name, "/")
		notes = append(notes, Note{n.id, *cmp.Or(n.folder.publicID(), new("")), path, n.title, n.content, stamp(n.updated)})
	}
	return notes
}

// Note returns the oldest note with that id or path, or the zero Note.
func (web Web) Note(idOrPath string) Note {
	for _, n := range web.Notes() {
		if n.ID == idOrPath || n.Path == idOrPath {
			return n
		}
	}
	return Note{}
}

// Folders returns the path of each folder, by its id.
func (web Web) Folders() map[string]string {
	defer web.lock()()
	paths := map[string]string{}
	for _, f := range web.w.folders {
		paths[f.id] = web.w.path(f)
	}
	return paths
}
