package mirror

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"path"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/syncapi"
)

// A Digest identifies a text.
type Digest [16]byte

// DigestOf returns the digest of text.
func DigestOf(text []byte) Digest {
	sum := sha256.Sum256(text)
	return Digest(sum[:])
}

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// A Note is all of a note but its body.
type Note struct {
	ID, Name, Title string
	Path            string  // need not be unique
	Folder          *Folder // nil at the root, and if the workspace lacks its folder
	Size            int     // in bytes
	Digest          Digest
	Updated         time.Time

	folderRow int64
}

// Version is the note's time of change, as the server spells it.
func (n *Note) Version() string { return syncapi.Stamp(n.Updated) }

// A Folder is one folder of the workspace.
type Folder struct {
	syncapi.Folder
	Path   string  // need not be unique
	Parent *Folder // nil at the top, and if the workspace lacks its parent
}

// PathOf returns the path of f, which is "" for the root.
func PathOf(f *Folder) string {
	if f == nil {
		return ""
	}
	return f.Path
}

// IDOf returns the id of f, which is "" for the root.
func IDOf(f *Folder) string {
	if f == nil {
		return ""
	}
	return f.ID
}

// A Snapshot is the workspace at one moment. It never changes.
type Snapshot struct {
	Notes   []*Note   // sorted by path
	Folders []*Folder // sorted by path, and namesakes by age
}

// newSnapshot works out the paths, since renaming a folder does not touch its notes.
func newSnapshot(notes []Note, folders []syncapi.Folder) *Snapshot {
	s := &Snapshot{Notes: make([]*Note, len(notes)), Folders: make([]*Folder, len(folders))}
	byRow := make(map[int64]*Folder, len(folders))
	for i, f := range folders {
		s.Folders[i] = &Folder{Folder: f}
		byRow[f.Row] = s.Folders[i]
	}
	var place func(f *Folder)
	place = func(f *Folder) {
		if f.Path != "" || f.Parent != nil {
			return
		}
		f.Path = f.Name // which also ends a cycle of parents
		if parent := byRow[f.ParentRow]; parent != nil {
			f.Parent = parent
			place(parent)
			f.Path = parent.Path + "/" + f.Name
		}
	}
	for _, f := range s.Folders {
		place(f)
	}
	for i := range notes {
		n := &notes[i]
		s.Notes[i], n.Folder, n.Path = n, byRow[n.folderRow], n.Name
		if n.Folder != nil {
			n.Path = n.Folder.Path + "/" + n.Name
		}
	}
	slices.SortFunc(s.Notes, func(a, b *Note) int { return cmp.Or(strings.Compare(a.Path, b.Path), strings.Compare(a.ID, b.ID)) })
	slices.SortFunc(s.Folders, func(a, b *Folder) int { return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(a.Row, b.Row)) })
	return s
}

// Note returns the note with that id, or nil.
func (s *Snapshot) Note(id string) *Note {
	if i := slices.IndexFunc(s.Notes, func(n *Note) bool { return n.ID == id }); i >= 0 {
		return s.Notes[i]
	}
	return nil
}

// NotesAt returns the notes with exactly that path.
func (s *Snapshot) NotesAt(path string) []*Note {
	from := sort.Search(len(s.Notes), func(i int) bool { return s.Notes[i].Path >= path })
	to := sort.Search(len(s.Notes), func(i int) bool { return s.Notes[i].Path > path })
	return s.Notes[from:to:to]
}

// Folder returns the folder with that id, or nil.
func (s *Snapshot) Folder(id string) *Folder {
	if i := slices.IndexFunc(s.Folders, func(f *Folder) bool { return f.ID == id }); i >= 0 {
		return s.Folders[i]
	}
	return nil
}

// FoldersAt returns the folders with exactly that path, oldest first.
func (s *Snapshot) FoldersAt(path string) []*Folder {
	return slices.DeleteFunc(slices.Clone(s.Folders), func(f *Folder) bool { return f.Path != path })
}

// Obstacle returns the part of a folder's path that a push may not follow to the
// place that the path shows, or "" if there is none. That is a name which the
// server drops, a folder with a namesake, or one whose parent is missing.
func (s *Snapshot) Obstacle(folder string) string {
	for ; folder != "" && folder != "." && folder != "/"; folder = path.Dir(folder) {
		found := s.FoldersAt(folder)
		if !syncapi.ValidName(path.Base(folder)) || len(found) > 1 ||
			len(found) == 1 && (found[0].Name != path.Base(folder) || found[0].Parent == nil && found[0].ParentRow != 0) {
			return folder
		}
	}
	return ""
}

func (s *Snapshot) lastModified() (newest time.Time) {
	for _, n := range s.Notes {
		if n.Updated.After(newest) {
			newest = n.Updated
		}
	}
	return newest
}
