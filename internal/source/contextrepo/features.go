package contextrepo

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"golang.org/x/sync/errgroup"

	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/hosted"
)

// The MCP features besides tools: the account's prompts, and one resource.

type listedPrompt struct {
	Name        string           `json:"name"`
	Title       string           `json:"title,omitempty"`
	Description string           `json:"description,omitempty"`
	Arguments   []promptArgument `json:"arguments,omitempty"`
}

// listPrompts gathers the pages itself, because many assistants read only the first.
func (r *repo) listPrompts(ctx context.Context, params rpc.Object) (any, error) {
	all, _, next, err := gather(ctx, r, prompts.route(), params.Text("cursor"), func([]prompt) bool { return true })
	if err != nil {
		return nil, protocolError(err, http.StatusBadRequest)
	}
	r.fetchContent(ctx, all)
	listed := []listedPrompt{}
	for _, p := range all {
		if p.id() != "" {
			listed = append(listed, listedPrompt{string(p.id()), p.Title.Line(), hosted.Join(" — ", p.Title.Line(), p.Description.Line()), p.arguments()})
		}
	}
	return struct {
		Prompts []listedPrompt `json:"prompts"`
		Next    string         `json:"nextCursor,omitempty"`
	}{listed, next}, nil
}

// An assistant lists prompts as it starts, so reading them may take neither long
// nor more than half of the service's 120 reads a minute.
const (
	maxContentReads = 60
	maxContentWait  = 5 * time.Second
)

// fetchContent reads the prompts that the list gave without content, where their
// placeholders are. One that it misses is left with its declared variables.
func (r *repo) fetchContent(ctx context.Context, all []prompt) {
	ctx, cancel := context.WithTimeout(ctx, maxContentWait)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(8)
	started := 0
	for i, p := range all {
		var ref promptRef
		if p.Content != "" || started == maxContentReads || ref.ID.UnmarshalText([]byte(p.id())) != nil {
			continue
		}
		started++
		group.Go(func() error {
			whole, err := r.promptAt(ctx, ref, p.CurrentVersion)
			if err == nil {
				all[i].Content, all[i].Variables = whole.Content, slices.Concat(p.Variables, whole.Variables)
			} else if rest.Status(err) == http.StatusTooManyRequests {
				cancel()
			}
			return nil
		})
	}
	_ = group.Wait() // no read reports an error
}

// promptAt reads each version of a prompt once. Only new content makes a version,
// and two listings that read everything would use up the minute's reads.
func (r *repo) promptAt(ctx context.Context, ref promptRef, version value) (prompt, error) {
	if kept, ok := r.listed.Load(ref); ok && version != "" && kept.(prompt).CurrentVersion == version {
		return kept.(prompt), nil
	}
	got, err := send[prompt](ctx, r, get(routeOf(ref), nil))
	if err == nil {
		got.Data.CurrentVersion = version
		r.listed.Store(ref, got.Data)
	}
	return got.Data, err
}

type fields = map[string]any

func (r *repo) getPrompt(ctx context.Context, params rpc.Object) (any, error) {
	var ref promptRef
	if err := ref.ID.UnmarshalText([]byte(params.Text("name"))); err != nil {
		return nil, rpc.Errorf(jsonrpc.CodeInvalidParams, "the prompt's name %v", err)
	}
	got, err := send[prompt](ctx, r, get(routeOf(ref), nil))
	if err != nil {
		return nil, protocolError(err, http.StatusBadRequest, http.StatusNotFound)
	}
	values := map[string]string{}
	for _, argument := range params.Object("arguments") {
		if text, ok := source.Scalar(argument.Value); ok {
			values[argument.Key] = text
		}
	}
	message := fields{"role": "user", "content": fields{"type": "text", "text": fill(string(got.Data.Content), values)}}
	return fields{"description": got.Data.Title.Line(), "messages": []fields{message}}, nil
}

const capabilitiesURI = "contextrepo://capabilities"

func listResources(context.Context, rpc.Object) (any, error) {
	return fields{"resources": []fields{{
		"uri": capabilitiesURI, "name": "capabilities", "title": "API capabilities", "mimeType": "application/json",
		"description": "What the Context Repo API offers, as the service describes it.",
	}}}, nil
}

func (r *repo) readResource(ctx context.Context, params rpc.Object) (any, error) {
	if params.Text("uri") != capabilitiesURI {
		err := rpc.Errorf(jsonrpc.CodeInvalidParams, "Resource not found")
		err.Data = rpc.Marshal(fields{"uri": params.Text("uri")})
		return nil, err
	}
	body := json.RawMessage("{}")
	if err := r.do(ctx, get("/v1/mcp/capabilities", nil), &body); err != nil {
		return nil, protocolError(err)
	}
	var indented bytes.Buffer
	_ = json.Indent(&indented, body, "", "  ") // it has just been decoded
	return fields{"contents": []fields{{"uri": capabilitiesURI, "mimeType": "application/json", "text": indented.String()}}}, nil
}

// protocolError gives err a JSON-RPC code: invalid parameters for the statuses named.
func protocolError(err error, callersFault ...int) error {
	if slices.Contains(callersFault, rest.Status(err)) {
		return rpc.Errorf(jsonrpc.CodeInvalidParams, "%v", err)
	}
	return rpc.Errorf(jsonrpc.CodeInternalError, "%v", err)
}
