package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
)

const noteTool = "getNoteById"

// largeNotes gives the size of each note that is not small, by its id.
var largeNotes = map[string]int{string(oneMB): 1e6, string(tenMB): 1e7}

// noteText returns what the upstream holds for a note. Large ones have the escapes
// and multi-byte characters of real notes.
func noteText(id string) string {
	const line = "- Sow \"early\" peas <under> glass & water them; see C:\\garden for the café's list ☕ 𝄞, then thin out.\n"
	if size, large := largeNotes[id]; large {
		return strings.Repeat(line, size/len(line)+1)
	}
	return "The text of note " + id
}

// serveUpstream prints a server's URL and a token, and serves until stdin closes.
// It runs in a process of its own, to share no runtime with the stopwatch.
func serveUpstream(stdin io.Reader, stdout io.Writer) error {
	server, err := kontextedtest.Start(kontextedtest.Options{NoRecording: true})
	if err != nil {
		return err
	}
	defer server.Close()

	ready := map[string]json.RawMessage{}
	for id := range largeNotes {
		ready[id] = kontextedtest.Text(noteText(id))
	}
	tools := server.Tools()
	for i := range tools {
		if tools[i].Name != noteTool {
			continue
		}
		tools[i].Run = func(arguments map[string]any) json.RawMessage {
			id, _ := arguments["notePublicId"].(string)
			if arguments["workspaceSlug"] != workspace {
				return kontextedtest.Text("The call named no workspace.")
			}
			if result, large := ready[id]; large {
				return result
			}
			return kontextedtest.Text(noteText(id))
		}
	}
	server.SetTools(tools...)

	fmt.Fprintln(stdout, server.URL, server.Mint())
	_, err = io.Copy(io.Discard, stdin)
	return err
}
