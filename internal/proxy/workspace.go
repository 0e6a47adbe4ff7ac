package proxy

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/guard"
	"github.com/kontexted/kontexted-mcp/internal/recall"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
)

const searchTool = "searchNotesByQuery"

// ProveWorkspace makes a real call in the profile's workspace, and reports whether
// it could: that takes Kontexted's search tool among the verdicts of Review.
func (c *Chain) ProveWorkspace(ctx context.Context, verdicts []guard.Verdict) (bool, error) {
	b, err := c.current()
	if err != nil {
		return false, err
	}
	slug := b.Rules.Pins[guard.WorkspaceArgument]
	if slug == "" || !slices.ContainsFunc(verdicts, func(v guard.Verdict) bool {
		return v.Tool.Name == searchTool && v.Withheld == "" && v.Tool.Declares(guard.WorkspaceArgument)
	}) {
		return false, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, recall.Limit, recall.Silent(recall.Limit))
	defer cancel()
	raw, err := c.Call(ctx, searchTool, rpc.Object{}.With("query", rpc.Quote("a")).With("limit", json.RawMessage("1")))
	if result := rpc.AsObject(raw); err == nil && result.IsTrue("isError") {
		err = fmt.Errorf("the workspace %q cannot be opened; the server says %q. Its slug is in the web app's address, after /workspaces/",
			slug, sanitize.OneLine(strings.Join(rpc.Texts(result), " "), 300))
	}
	return true, err
}
