package kontexted

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/syncapi"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/undo"
)

// folderArguments name the folder that a tool creates in, on today's server and
// the earlier one. Neither checks that it belongs to the workspace.
var folderArguments = map[string][]string{
	CreateNote:   {"folderPublicId"},
	CreateFolder: {"parentPublicId", "parentFolderPublicId"},
}

// relay passes on a call of one of the server's tools.
func (n *Notes) relay(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	tool, o := req.Params.Text("name"), n.lastOffer()
	if tool == UpdateNoteContent && o.made {
		return n.relayUpdate(ctx, req, peer)
	}
	for _, argument := range folderArguments[tool] {
		id := req.Params.Object("arguments").Text(argument)
		if id == "" || o.otherServer {
			continue
		}
		folders, err := n.folderIDs(ctx, req, peer)
		if err != nil {
			return nil, fmt.Errorf("%s was not sent, as its folder could not be checked: %w", tool, err)
		}
		if !folders[id] {
			return req.Failure(fmt.Sprintf("Refused: the workspace %q has no folder with the id %.100q. %s lists its folders.", n.slug, id, GetWorkspaceTree)), nil
		}
	}
	result, err := n.next(ctx, req, peer)
	if tool == GetNoteByID && err == nil { // a large result is parsed only where that can matter
		if id := req.Params.Object("arguments").Text("notePublicId"); n.seen.has(id) {
			n.seen.show(id, rpc.AsObject(result).Object("structuredContent").Object("note").Text("content"), "")
		}
	}
	return result, err
}

// folderIDs asks through MCP, which works without the sync routes too.
func (n *Notes) folderIDs(ctx context.Context, req *rpc.Request, peer rpc.Peer) (map[string]bool, error) {
	arguments := rpc.Object{}.With(WorkspaceArgument, rpc.Quote(n.slug))
	params := rpc.Object{}.With("name", rpc.Quote(GetWorkspaceTree)).With("arguments", arguments.JSON())
	raw, err := n.next(ctx, ownRequest(req, rpc.CallTool, params), peer)
	if err != nil {
		return nil, err
	}
	var tree syncapi.Tree
	if result := rpc.AsObject(raw); result.IsTrue("isError") || json.Unmarshal(result.Get("structuredContent"), &tree) != nil {
		return nil, fmt.Errorf("the server says %q", sanitize.OneLine(strings.Join(rpc.Texts(result), " "), 300))
	}
	return tree.FolderIDs(), nil
}

// relayUpdate saves the note's state first, so that undoNote can bring it back.
// The server's tool keeps working where that fails.
func (n *Notes) relayUpdate(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	var change *undo.Change
	unlock, err := n.history.Lock(ctx)
	if err == nil {
		defer unlock()
		change, err = n.recordUpdate(ctx, req.Params.Object("arguments"))
	}
	if err != nil && !errors.Is(err, syncapi.ErrNoNote) && ctx.Err() == nil {
		n.config.Log.Warn("undoNote will not be able to take back this " + UpdateNoteContent + ": " + err.Error())
	}

	result, err := n.next(ctx, req, peer)
	switch {
	case change == nil:
	case err == nil && !rpc.AsObject(result).IsTrue("isError"):
		change.Confirmed = true
		content := req.Params.Object("arguments").Text("content")
		n.seen.set(change.NoteID, content)
		n.seen.show(change.NoteID, content, "")
		_ = n.history.Save(change) // undoNote can tell from the note itself
	case errors.Is(err, rpc.ErrStale), errors.Is(err, rpc.ErrSessionLost):
		_ = n.history.Remove(change) // it has not run, and will be recorded anew if it is sent again
	} // Any other failure may have come after the write, so the old text is kept.
	return result, err
}

// recordUpdate returns nil for a call that will change nothing.
func (n *Notes) recordUpdate(ctx context.Context, arguments rpc.Object) (*undo.Change, error) {
	id := arguments.Text("notePublicId")
	content, isText := rpc.Unquote(arguments.Get("content"))
	if id == "" || !isText {
		return nil, nil
	}
	fetched, err := n.api.Note(ctx, id)
	if err != nil {
		return nil, err
	}
	before := newRevision(fetched, "")
	after := before.withContent(content)
	if before.Equal(&after.State) {
		return nil, nil
	}
	change := &undo.Change{NoteID: id, Before: &before.State, After: &after.State}
	return change, n.history.Add(change, before.content)
}
