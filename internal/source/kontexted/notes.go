package kontexted

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/search"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/mirror"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/syncapi"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/undo"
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
	next   rpc.Handler
	config Config
	*workspace
	tools func() *source.Toolset
	tidy  func()

	mu    sync.Mutex
	offer offer
}

// A workspace is what the note tools work on.
type workspace struct {
	slug    string
	api     *syncapi.Client
	copy    *mirror.Mirror
	index   *search.Index
	history *undo.History
	seen    seenTexts
	// lastWritten is the note as our last write left it. The history's lock guards it.
	lastWritten *undo.State
}

// New returns the stage in front of next. It touches neither network nor disk.
func New(next rpc.Handler, c Config) *Notes {
	mount, _ := SplitPath(c.Endpoint.EscapedPath())
	base := (&url.URL{Scheme: c.Endpoint.Scheme, Host: c.Endpoint.Host, Path: "/"}).JoinPath(mount)
	// A later login may point the same profile at another server or workspace.
	key := fmt.Sprintf("%.8x", sha256.Sum256([]byte(network.Origin(base)+mount+"\n"+c.Workspace)))
	within := func(dir string, sub ...string) string {
		if dir == "" {
			return ""
		}
		return filepath.Join(dir, key, filepath.Join(sub...))
	}
	api := &syncapi.Client{Base: base, Workspace: c.Workspace, Transport: c.Transport, Secrets: c.Secrets, MaxPull: syncapi.MaxPull}
	n := &Notes{next: next, config: c, workspace: &workspace{
		slug: c.Workspace, api: api,
		copy:    mirror.New(api, within(c.CopyDir), c.Log),
		index:   search.NewIndex(within(c.CopyDir, "index")),
		history: undo.New(within(c.UndoDir, "changes")),
	}}
	n.tools = sync.OnceValue(func() *source.Toolset { return n.toolset(cmp.Or(c.ResultLimit, source.AssistantLimit)) })
	n.tidy = sync.OnceFunc(func() { n.removeUnusedCopies(key) })
	return n
}

// removeUnusedCopies removes what the profile kept of an earlier workspace, or
// before its note tools were turned off. The undo history is no cache, and stays.
func (n *Notes) removeUnusedCopies(key string) {
	copies, _ := os.ReadDir(n.config.CopyDir) // no folder, no copies
	for _, entry := range copies {
		if entry.Name() != key || !n.enabled() {
			_ = os.RemoveAll(filepath.Join(n.config.CopyDir, entry.Name())) // the next process tries again
		}
	}
}

// Close ends the work in the background.
func (n *Notes) Close() { n.copy.Close() }

func (n *Notes) enabled() bool { return n.slug != "" && !n.config.Off }

// Handle is the stage as an rpc.Handler.
func (n *Notes) Handle(ctx context.Context, req *rpc.Request, peer rpc.Peer) (result json.RawMessage, err error) {
	switch {
	case req.Local:
		return n.serve(ctx, req, peer)
	case req.Method == rpc.Initialize, req.Method == rpc.Discover:
		result, err = n.handshake(ctx, req, peer)
	case req.Method == rpc.ListTools && req.IsCall():
		n.tidy()
		result, err = n.listTools(ctx, req, peer)
	case req.Method == rpc.CallTool && n.slug != "":
		result, err = n.relay(ctx, req, peer)
	default:
		result, err = n.next(ctx, req, peer)
	}
	if n.enabled() && (needsLogin(err) || refusesWorkspace(result)) {
		n.copy.Heard(ctx, syncapi.ErrRefused)
	}
	return result, err
}

func needsLogin(err error) bool { return errors.As(err, new(*oauth.LoginError)) }

// refusesWorkspace looks only at short results, as nearly all others are notes.
func refusesWorkspace(result json.RawMessage) bool {
	return len(result) < 200 && bytes.Contains(result, []byte("Workspace not found")) && rpc.AsObject(result).IsTrue("isError")
}

// serve runs one of the note tools.
func (n *Notes) serve(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	if !n.enabled() {
		return nil, rpc.Errorf(jsonrpc.CodeInvalidParams, "unknown tool %.200q", req.Params.Text("name"))
	}
	n.copy.Reopen() // no call gets this far after a logout
	result, err := n.run(ctx, req, peer)
	if needsLogin(err) {
		// Our own requests never start a sign-in, but with --interactive a relayed one does.
		list := ownRequest(req, rpc.ListTools, nil)
		if _, err = n.next(ctx, list, peer); err == nil {
			return n.run(ctx, req, peer)
		}
	}
	return result, err
}

// failureKey holds, in a tool's context, the place for the error that it ends with.
type failureKey struct{}

// run gives a tool's failure as its result, except for those that earlier stages act on.
func (n *Notes) run(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	var failure error
	result, err := n.tools().Call(context.WithValue(ctx, failureKey{}, &failure), req, peer)
	if errors.Is(failure, syncapi.ErrRefused) {
		n.copy.Heard(ctx, failure)
	}
	switch {
	case needsLogin(failure), errors.Is(failure, rpc.ErrStale):
		return nil, failure
	case errors.Is(failure, syncapi.ErrNoRoutes):
		n.setOffer(offer{absent: errNoRoutes})
	}
	return result, err
}

func explain(ctx context.Context, err error) string {
	*ctx.Value(failureKey{}).(*error) = err
	return "Error: " + err.Error()
}

// ownRequest returns a request of ours that only reads, in the conversation and
// the era of req.
func ownRequest(req *rpc.Request, method string, params rpc.Object) *rpc.Request {
	own := req.WithParams(req.InEra(params))
	own.Method, own.ReadOnly, own.Local, own.Header = method, true, false, nil
	return own
}
