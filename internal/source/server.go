package source

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// A Server is a Source made of our own tools. It keeps nothing for a client, so it
// is also its own connection.
type Server struct {
	Name, Title, Version string
	Instructions         string
	Tools                *Toolset
	// Methods serves the requests about prompts and resources, by name.
	Methods map[string]Method
	// Proof does the work of Prove.
	Proof func(context.Context) (string, error)
}

// A Method answers a request with a value that encodes as a JSON object.
type Method func(ctx context.Context, params rpc.Object) (any, error)

// Open returns the server as a connection in the modern era.
func (s *Server) Open() rpc.Conn { return s }

// Prove runs Proof.
func (s *Server) Prove(ctx context.Context) (string, error) { return s.Proof(ctx) }

// HasSession reports false.
func (*Server) HasSession() bool { return false }

// Close has nothing to release.
func (*Server) Close() {}

// Some clients ask for these lists whether or not they are offered.
var emptyLists = map[string]string{"prompts/list": "prompts", "resources/list": "resources", "resources/templates/list": "resourceTemplates"}

// Handle is an rpc.Handler.
func (s *Server) Handle(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	if !req.IsCall() {
		return nil, nil
	}
	result, err := s.answer(ctx, req, peer)
	if err != nil {
		return nil, err
	}
	if req.Method != rpc.CallTool && req.Method != "prompts/get" {
		result = rpc.Uncacheable(result)
	}
	info := rpc.Object{}.With("name", rpc.Quote(s.Name)).With("version", rpc.Quote(s.Version))
	if s.Title != "" {
		info = info.With("title", rpc.Quote(s.Title))
	}
	return result.With("resultType", rpc.Complete).With("_meta", rpc.Object{}.With(rpc.MetaServerInfo, info.JSON()).JSON()).JSON(), nil
}

func (s *Server) answer(ctx context.Context, req *rpc.Request, peer rpc.Peer) (rpc.Object, error) {
	switch method := s.Methods[req.Method]; {
	case req.Method == rpc.CallTool:
		return s.Tools.call(ctx, req, peer)
	case method != nil:
		result, err := method(ctx, req.Params)
		if err != nil {
			return nil, err
		}
		return rpc.ParseObject(rpc.Marshal(result))
	case req.Method == rpc.Discover:
		return s.discover(), nil
	case req.Params.Text("cursor") != "":
		return nil, rpc.Errorf(jsonrpc.CodeInvalidParams, "unknown cursor: this list has one page")
	case req.Method == rpc.ListTools:
		tools := s.Tools.Definitions()
		slices.SortFunc(tools, func(a, b json.RawMessage) int {
			return strings.Compare(rpc.AsObject(a).Text("name"), rpc.AsObject(b).Text("name"))
		})
		return rpc.Object{}.With("tools", rpc.Array(tools)), nil
	case emptyLists[req.Method] != "":
		return rpc.Object{}.With(emptyLists[req.Method], rpc.Array(nil)), nil
	}
	return nil, rpc.Errorf(jsonrpc.CodeMethodNotFound, "method not found: %.200q", req.Method)
}

func (s *Server) discover() rpc.Object {
	capabilities := rpc.Object{}.With("tools", rpc.Empty)
	for _, feature := range []string{"prompts", "resources"} {
		if s.Methods[feature+"/list"] != nil {
			capabilities = capabilities.With(feature, rpc.Empty)
		}
	}
	result := rpc.Object{}.With("supportedVersions", rpc.Marshal([]string{rpc.Modern})).With("capabilities", capabilities.JSON())
	if s.Instructions != "" {
		result = result.With("instructions", rpc.Quote(s.Instructions))
	}
	return result
}
