package kontextedtest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

const eventStream = "text/event-stream"

// versions lists the protocol revisions that the server speaks, newest first.
var versions = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", "2024-10-07"}

// A Message is the JSON-RPC message of one POST. It is zero for any other request,
// and for a body that is not a single message.
type Message struct {
	ID     json.RawMessage // nil in a notification
	Method string          // empty in a response
	Params json.RawMessage
	Result json.RawMessage
	Error  json.RawMessage
	Call   // of a tools/call
}

// decodeMessage reads members by their exact names, as JavaScript does and as
// decoding into a struct would not.
func decodeMessage(body []byte) Message {
	members := member[map[string]json.RawMessage](body)
	if member[string](members["jsonrpc"]) != "2.0" {
		return Message{}
	}
	m := Message{
		ID: members["id"], Method: member[string](members["method"]),
		Params: members["params"], Result: members["result"], Error: members["error"],
	}
	if m.Method == "tools/call" {
		params := member[map[string]json.RawMessage](m.Params)
		m.Call = Call{member[string](params["name"]), member[object](params["arguments"])}
	}
	return m
}

func (m Message) param(name string) string {
	return member[string](member[map[string]json.RawMessage](m.Params)[name])
}

// member decodes raw. What is absent or of another type is the zero value.
func member[V any](raw []byte) (value V) {
	_ = json.Unmarshal(raw, &value)
	return value
}

// An Interceptor gets every request to the MCP endpoint before its token is checked.
// It may wait, answer by itself (see Reply, Event and Cut), or call next for the
// usual answer. To have a call run and lose its answer, give next a recorder.
type Interceptor func(w http.ResponseWriter, r *http.Request, message Message, next func(http.ResponseWriter))

// Intercept sets the interceptor, or with nil clears it.
func (s *Server) Intercept(intercept Interceptor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

// Override sets an interceptor that answers every request for method alike: key is
// "result" or "error", and value is JSON text.
func (s *Server) Override(method, key, value string) {
	s.Intercept(func(w http.ResponseWriter, _ *http.Request, m Message, next func(http.ResponseWriter)) {
		if m.Method != method {
			next(w)
			return
		}
		writeEvent(w, envelope(m, key, []byte(value))...)
	})
}

// Event sends one message, given as JSON text, on the event stream w.
func Event(w http.ResponseWriter, message string) { writeEvent(w, []byte(message)) }

// Reply answers request on the event stream w, with a result given as JSON text.
func Reply(w http.ResponseWriter, request Message, result string) {
	writeEvent(w, envelope(request, "result", []byte(result))...)
}

// Cut drops the connection of w, with whatever has been sent so far.
func Cut(w http.ResponseWriter) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		conn.Close()
	}
}

// envelope returns a response in parts, so that a large result is not copied.
func envelope(request Message, key string, value []byte) [][]byte {
	return [][]byte{[]byte(`{"` + key + `":`), value, []byte(`,"jsonrpc":"2.0","id":`), request.ID, []byte("}")}
}

func writeEvent(w http.ResponseWriter, parts ...[]byte) {
	w.Header().Set("Content-Type", eventStream)
	_, _ = io.WriteString(w, "event: message\ndata: ")
	writeParts(w, parts)
	_, _ = io.WriteString(w, "\n\n")
	_ = http.NewResponseController(w).Flush()
}

func writeParts(w io.Writer, parts [][]byte) {
	for _, part := range parts {
		_, _ = w.Write(part) // the client may have hung up
	}
}

// refuseMCP answers as the TypeScript SDK's transport does: with no id.
func refuseMCP(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, object{"jsonrpc": "2.0", "id": nil, "error": object{"code": -32000, "message": message}})
}

func (s *Server) serveMCP(w http.ResponseWriter, r *http.Request, message Message) {
	if !s.authenticate(w, r) || !admitHeaders(w, r, message) || !s.admitSession(w, r, message) {
		return
	}
	switch {
	case r.Method == http.MethodGet:
		s.stream(w, r)
	case r.Method == http.MethodDelete:
		w.WriteHeader(http.StatusOK)
	case message.ID == nil || message.Method == "":
		w.WriteHeader(http.StatusAccepted)
	default:
		key, value := s.respond(message)
		if s.options.JSON {
			w.Header().Set("Content-Type", "application/json")
			writeParts(w, envelope(message, key, value))
		} else {
			writeEvent(w, envelope(message, key, value)...)
		}
	}
}

func admitHeaders(w http.ResponseWriter, r *http.Request, message Message) bool {
	accepts := func(kind string) bool { return strings.Contains(r.Header.Get("Accept"), kind) }
	post, get := r.Method == http.MethodPost, r.Method == http.MethodGet
	version := r.Header.Get("Mcp-Protocol-Version")
	switch {
	case !post && !get && r.Method != http.MethodDelete:
		refuseMCP(w, http.StatusMethodNotAllowed, "Method not allowed.")
	case (post || get) && !accepts(eventStream), post && !accepts("application/json"):
		refuseMCP(w, http.StatusNotAcceptable, "Not Acceptable: Client must accept both application/json and text/event-stream")
	case post && !strings.Contains(r.Header.Get("Content-Type"), "application/json"):
		refuseMCP(w, http.StatusUnsupportedMediaType, "Unsupported Media Type: Content-Type must be application/json")
	case post && message.Method == "" && message.ID == nil:
		refuseMCP(w, http.StatusBadRequest, "Parse error: Invalid JSON-RPC message")
	case message.Method != "initialize" && version != "" && !slices.Contains(versions, version):
		refuseMCP(w, http.StatusBadRequest, fmt.Sprintf(
			"Bad Request: Unsupported protocol version: %s (supported versions: %s)", version, strings.Join(versions, ", ")))
	default:
		return true
	}
	return false
}

func (s *Server) admitSession(w http.ResponseWriter, r *http.Request, message Message) bool {
	if !s.options.Sessions {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch id := r.Header.Get("Mcp-Session-Id"); {
	case message.Method == "initialize":
		id = random(32)
		s.sessions[id] = true
		w.Header().Set("Mcp-Session-Id", id)
	case id == "":
		refuseMCP(w, http.StatusBadRequest, "Bad Request: Mcp-Session-Id header is required")
		return false
	case !s.sessions[id]:
		refuseMCP(w, http.StatusNotFound, "Session not found")
		return false
	case r.Method == http.MethodDelete:
		delete(s.sessions, id)
	}
	return true
}

// stream serves a GET: it stays open, and carries what Notify sends.
func (s *Server) stream(w http.ResponseWriter, r *http.Request) {
	const backlog = 1024
	messages := make(chan string, backlog)
	s.mu.Lock()
	s.streams[messages] = true
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.streams, messages)
	}()

	w.Header().Set("Content-Type", eventStream)
	_ = http.NewResponseController(w).Flush()
	for {
		select {
		case message := <-messages:
			Event(w, message)
		case <-r.Context().Done():
			return
		}
	}
}

// Streams counts the open GET streams. Wait for one before Notify or SetTools.
func (s *Server) Streams() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.streams)
}

// Notify sends a notification on every open GET stream. Params may be nil.
func (s *Server) Notify(method string, params any) {
	notification := object{"jsonrpc": "2.0", "method": method}
	if params != nil {
		notification["params"] = params
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for messages := range s.streams {
		select {
		case messages <- string(encode(notification)):
		default: // a client that has stopped reading must not stall the server
		}
	}
}
