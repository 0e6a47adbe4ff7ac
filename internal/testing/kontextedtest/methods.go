package kontextedtest

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
)

// A Tool is one entry of tools/list, and what calling it does.
type Tool struct {
	Name         string          `json:"name"`
	Title        string          `json:"title,omitempty"`
	Description  string          `json:"description,omitempty"`
	InputSchema  json.RawMessage `json:"inputSchema"` // any object, if nil
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
	Annotations  map[string]any  `json:"annotations,omitempty"`
	Execution    map[string]any  `json:"execution,omitempty"`

	// Run returns the result, which is sent as it is. If Run is nil, the result's
	// text is the arguments as JSON.
	Run func(arguments map[string]any) json.RawMessage `json:"-"`
}

// A Call is one use of a tool.
type Call struct {
	Tool      string
	Arguments map[string]any
}

// Text returns a tool result with one block for each text.
func Text(texts ...string) json.RawMessage { return encode(object{"content": blocks(texts...)}) }

func failure(text string) json.RawMessage {
	return encode(object{"content": blocks(text), "isError": true})
}

func blocks(texts ...string) []object {
	content := make([]object, len(texts))
	for i, text := range texts {
		content[i] = object{"type": "text", "text": text}
	}
	return content
}

// Tools returns the tools on offer, to build an argument for SetTools from.
func (s *Server) Tools() []Tool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.tools)
}

// SetTools replaces all the tools, and says so on every open GET stream.
func (s *Server) SetTools(tools ...Tool) {
	s.mu.Lock()
	s.tools = slices.Clone(tools)
	s.mu.Unlock()
	s.Notify("notifications/tools/list_changed", nil)
}

// Calls returns the calls that have reached a tool, whatever the tool made of them.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// respond answers a request with the member "result" or "error".
func (s *Server) respond(request Message) (key string, value json.RawMessage) {
	switch request.Method {
	case "initialize":
		version := request.param("protocolVersion")
		if !slices.Contains(versions, version) {
			version = versions[0]
		}
		return "result", encode(object{
			"protocolVersion": version,
			"capabilities":    object{"tools": object{"listChanged": true}},
			"serverInfo":      object{"name": "kontexted-mcp-server", "version": "1.0.0"},
		})
	case "ping":
		return "result", encode(object{})
	case "tools/list":
		return "result", s.listTools(request.param("cursor"))
	case "tools/call":
		return "result", s.callTool(request.Call)
	}
	return "error", encode(object{"code": -32601, "message": "Method not found"})
}

func (s *Server) listTools(cursor string) json.RawMessage {
	tools := s.Tools()
	from, _ := strconv.Atoi(cursor) // no cursor means the first page
	from = min(max(from, 0), len(tools))
	to := min(from+cmp.Or(s.options.PageSize, len(tools)), len(tools))

	page := []Tool{}
	for _, tool := range tools[from:to] {
		if tool.InputSchema == nil {
			tool.InputSchema = json.RawMessage(`{"type":"object"}`)
		}
		page = append(page, tool)
	}
	result := object{"tools": page}
	if to < len(tools) {
		result["nextCursor"] = strconv.Itoa(to)
	}
	return encode(result)
}

// callTool reports every failure as a result, never as a JSON-RPC error.
func (s *Server) callTool(call Call) json.RawMessage {
	s.mu.Lock()
	tools := s.tools
	i := slices.IndexFunc(tools, func(tool Tool) bool { return tool.Name == call.Tool })
	if i >= 0 && !s.options.NoRecording {
		s.calls = append(s.calls, call)
	}
	s.mu.Unlock()

	switch {
	case i < 0:
		return failure("MCP error -32602: Tool " + call.Tool + " not found")
	case tools[i].Run == nil:
		return Text(string(encode(call.Arguments)))
	}
	return tools[i].Run(call.Arguments)
}
