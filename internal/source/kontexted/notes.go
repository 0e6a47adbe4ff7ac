package kontexted

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/url"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// Config is what the note tools need of one login.
type Config struct {
	Endpoint  *url.URL          // the MCP endpoint
	Workspace string            // the slug; "" if the profile has none
	Transport http.RoundTripper // adds and refreshes the credentials
	Secrets   func() []string   // kept out of errors

	// Off leaves the note tools out, as --no-note-tools asks.
	Off bool
	// Withheld reports whether the profile's rules withhold a note tool, so that no
	// instruction points to one that the assistant lacks. Nil withholds none.
	Withheld func(noteTool string) bool

	// The folders for the copy and the undo history. With "" they are kept in memory.
	CopyDir, UndoDir string

	ResultLimit int // in characters; the default if zero
	Log         *slog.Logger
}

// Notes is the stage that adds the note tools to a Kontexted server's own.
type Notes struct {
	next rpc.Handler
}

// New returns the stage in front of next. It touches neither network nor disk.
func New(next rpc.Handler, _ Config) *Notes { return &Notes{next: next} }

// Handle is the stage as an rpc.Handler.
func (n *Notes) Handle(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	return n.next(ctx, req, peer)
}

// Absent returns why the last list of tools had no note tools. It is nil if it
// had them, and for a server that is not Kontexted.
func (n *Notes) Absent() error { return errors.New("they are not built yet") }

// Close ends the work in the background.
func (n *Notes) Close() {}
