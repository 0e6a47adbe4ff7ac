package kontexted

import (
	"fmt"

	"github.com/kontexted/kontexted-mcp/internal/source"
)

// noteArgument is how every tool is told which note.
type noteArgument struct {
	Note string `json:"note" text:"trim" doc:"The note's path, such as specs/api; or its id, or its address in the web app"`
}

// toolset declares the note tools. Each description names the workspace, so that
// an assistant can tell two profiles apart.
func (w *workspace) toolset(limit int) *source.Toolset {
	set := &source.Toolset{Limit: limit, Explain: explain}
	tool := func(name, title string, effect source.Effect, description string) source.Tool {
		where := fmt.Sprintf("the Kontexted workspace %q", w.slug)
		return source.Tool{Name: name, Title: title, Effect: effect, Strict: true, Description: fmt.Sprintf(description, where)}
	}
	source.Add(set, tool(searchNotes, "Search notes", source.Reads,
		"Search the text, titles and paths of the notes in %s. Begin here: ask a question or give keywords, and get the best "+
			"sections with their lines and an excerpt. Read more of one with readNote."), w.search)
	source.Add(set, tool(readNote, "Read a note", source.Reads,
		"Read a note in %s: all of it, one section, a range of lines, or its outline. The text after the --- line is exactly "+
			"as stored, and can be copied into editNote's oldText."), w.read)
	source.Add(set, tool(listNotes, "List notes", source.Reads,
		"List the folders and notes in %s, with each note's title, size and time of change. With since, list what changed "+
			"lately, newest first."), w.list)
	source.Add(set, tool(editNote, "Edit a note", source.Changes,
		"Change part of a note in %s: replace exact text with edits, or add text with append. It works on the note as it is "+
			"now, so what others have saved is kept, and you need not read or send the rest."), w.edit)
	source.Add(set, tool(writeNote, "Write a note", source.Overwrites,
		"Create a note, and any missing folders, in %s. It replaces a whole existing note only if given that note's current "+
			"version from readNote, and drops no text that you have not read. To change a part, use editNote."), w.write)
	source.Add(set, tool(moveNote, "Move a note", source.Changes,
		"Rename, move or retitle a note in %s. Its text and id stay the same."), w.move)
	source.Add(set, tool(deleteNote, "Delete a note", source.Overwrites,
		"Delete a note in %s. undoNote can bring it back for 30 days."), w.delete)
	source.Add(set, tool(undoNote, "Undo a change", source.Changes,
		"Take back the last change that these tools made to a note in %s: an edit, a move, its creation or its deletion. "+
			"Call again for the change before. It refuses if someone else has changed the note since."), w.undo)
	return set
}
