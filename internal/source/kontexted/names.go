// Package kontexted holds what is particular to a Kontexted server: its
// addresses, the names of its tools, and the note tools that we add to them.
package kontexted

import (
	"slices"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// WorkspaceArgument is how each of the server's tools is told the workspace.
const WorkspaceArgument = "workspaceSlug"

// The server's own tools.
const (
	GetWorkspaceTree   = "getWorkspaceTree"
	SearchNotesByQuery = "searchNotesByQuery"
	GetNoteByID        = "getNoteById"
	CreateFolder       = "createFolder"
	CreateNote         = "createNote"
	UpdateNoteContent  = "updateNoteContent"
)

// The server annotates none of its tools, so they are told apart by name.
var (
	ReadTools  = []string{GetWorkspaceTree, SearchNotesByQuery, GetNoteByID}
	WriteTools = []string{CreateFolder, CreateNote, UpdateNoteContent}
)

// The note tools.
const (
	searchNotes = "searchNotes"
	readNote    = "readNote"
	listNotes   = "listNotes"
	editNote    = "editNote"
	writeNote   = "writeNote"
	moveNote    = "moveNote"
	deleteNote  = "deleteNote"
	undoNote    = "undoNote"
)

// StandsFor returns the server's tools whose work the named note tool can do, or
// nil for any other name. Rules that withhold one of them must withhold it too.
func StandsFor(noteTool string) []string {
	switch noteTool {
	case searchNotes, readNote:
		return []string{GetNoteByID}
	case listNotes:
		return []string{GetWorkspaceTree}
	case editNote:
		return []string{GetNoteByID, UpdateNoteContent}
	case writeNote, moveNote, deleteNote, undoNote:
		return slices.Concat([]string{GetNoteByID}, WriteTools)
	}
	return nil
}

// noteToolKey marks our definitions, in their _meta.
const noteToolKey = "kontexted-mcp/noteTool"

// IsNoteTool reports whether a definition that Notes listed is one of ours, and
// not a tool of the server's with the same name. It holds for a remembered list too.
func IsNoteTool(definition rpc.Object) bool {
	return StandsFor(definition.Text("name")) != nil && definition.Object("_meta").IsTrue(noteToolKey)
}
