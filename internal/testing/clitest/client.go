package clitest

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Args are the arguments of a tool, or any other JSON object.
type Args = map[string]any

// A Client talks to the command as an assistant does, but sends exactly what it is
// told to. Parameters are anything that encodes as JSON, json.RawMessage included.
type Client struct {
	*Process
	lastID atomic.Int64

	mu       sync.Mutex
	scanned  int    // bytes of stdout that have been read
	partial  []byte // the line under way
	messages []Message
	answers  map[string]Message // the first for each id
	awaited  map[string]int     // how many of each method Await has returned
}

// A Message is one JSON-RPC message from the command.
type Message struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  *jsonrpc.Error

	Text    string `json:"-"` // a tool result's text blocks, joined by newlines, or the error's message
	IsError bool   `json:"-"` // of a tool result
}

// Failed reports whether the answer is an error of either sort.
func (m Message) Failed() bool { return m.Error != nil || m.IsError }

// Start starts the command and sends nothing.
func (u *User) Start(args ...string) *Client {
	u.t.Helper()
	return &Client{Process: u.Spawn(args...), answers: map[string]Message{}, awaited: map[string]int{}}
}

// Connect starts the command and completes a handshake, which must succeed.
func (u *User) Connect(args ...string) *Client {
	u.t.Helper()
	c := u.Start(args...)
	if answer := c.Initialize(); answer.Failed() {
		c.fail("initialize failed: " + answer.Text)
	}
	return c
}

// Initialize makes the 2025-11-25 handshake, and returns the answer to initialize.
func (c *Client) Initialize() Message {
	c.t.Helper()
	answer := c.Request("initialize", Args{
		"protocolVersion": "2025-11-25", "capabilities": Args{}, "clientInfo": Args{"name": "clitest", "version": "1"},
	})
	if !answer.Failed() {
		c.Notify("notifications/initialized", nil)
	}
	return answer
}

// Notify sends a notification.
func (c *Client) Notify(method string, params any) {
	c.t.Helper()
	c.send(Args{"method": method}, "params", params)
}

// Begin sends a request and returns its id, for Answer. Ids count from 1.
func (c *Client) Begin(method string, params any) int {
	c.t.Helper()
	id := int(c.lastID.Add(1))
	c.send(Args{"id": id, "method": method}, "params", params)
	return id
}

// BeginCall is Begin for a tool.
func (c *Client) BeginCall(tool string, arguments any) int {
	c.t.Helper()
	if arguments == nil {
		arguments = Args{}
	}
	return c.Begin("tools/call", Args{"name": tool, "arguments": arguments})
}

// Answer waits for the answer to id: a number, a string, or nil for an error that has no id.
func (c *Client) Answer(id any) (answer Message) {
	c.t.Helper()
	key := c.encode(id)
	c.awaitMessages("the answer to request "+key, func() (found bool) {
		answer, found = c.answers[key]
		return found
	})
	return answer
}

// Request sends a request and waits for its answer.
func (c *Client) Request(method string, params any) Message {
	c.t.Helper()
	return c.Answer(c.Begin(method, params))
}

// Call calls a tool and waits for its answer.
func (c *Client) Call(tool string, arguments any) Message {
	c.t.Helper()
	return c.Answer(c.BeginCall(tool, arguments))
}

// MustCall is Call for a tool that must succeed.
func (c *Client) MustCall(tool string, arguments any) Message {
	c.t.Helper()
	answer := c.Call(tool, arguments)
	if answer.Failed() {
		c.fail(tool + " failed: " + answer.Text)
	}
	return answer
}

// Tools lists every page of tools, which must succeed.
func (c *Client) Tools() (tools []*mcp.Tool) {
	c.t.Helper()
	for params := (Args{}); ; {
		answer := c.Request("tools/list", params)
		var page mcp.ListToolsResult
		if answer.Failed() || json.Unmarshal(answer.Result, &page) != nil {
			c.fail("tools/list failed: " + answer.Text + string(answer.Result))
		}
		tools = append(tools, page.Tools...)
		if page.NextCursor == "" {
			return tools
		}
		params["cursor"] = page.NextCursor
	}
}

// ToolNames returns the names of Tools, in their order.
func (c *Client) ToolNames() (names []string) {
	c.t.Helper()
	for _, tool := range c.Tools() {
		names = append(names, tool.Name)
	}
	return names
}

// Await waits for a notification or request of the given method. Each call returns
// the next one, even if it arrived earlier.
func (c *Client) Await(method string) (next Message) {
	c.t.Helper()
	c.awaitMessages(method, func() bool {
		seen := slices.DeleteFunc(slices.Clone(c.messages), func(m Message) bool { return m.Method != method })
		if len(seen) == c.awaited[method] {
			return false
		}
		next = seen[c.awaited[method]]
		c.awaited[method]++
		return true
	})
	return next
}

// Respond answers a request that Await returned.
func (c *Client) Respond(request Message, result any) {
	c.t.Helper()
	c.send(Args{"id": request.ID}, "result", result)
}

// Messages returns every message so far, with batches taken apart.
func (c *Client) Messages() []Message {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.read()
	return slices.Clone(c.messages)
}

// Lines returns every line of stdout so far.
func (c *Client) Lines() []string {
	return strings.FieldsFunc(c.Stdout(), func(r rune) bool { return r == '\n' })
}

func (c *Client) send(message Args, key string, value any) {
	c.t.Helper()
	message["jsonrpc"] = "2.0"
	if value != nil {
		message[key] = value
	}
	c.Send(c.encode(message))
}

func (c *Client) encode(value any) string {
	c.t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		c.t.Fatal(err)
	}
	return string(text)
}

// awaitMessages waits until holds, which runs under c.mu, returns true.
func (c *Client) awaitMessages(what string, holds func() bool) {
	c.t.Helper()
	c.await(&c.stdout, what, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.read()
		return holds()
	})
}

// read takes in the new lines of stdout. The caller holds c.mu.
func (c *Client) read() {
	fresh := c.stdout.since(c.scanned)
	c.scanned += len(fresh)
	for piece := range bytes.Lines(fresh) {
		c.partial = append(c.partial, piece...)
		if bytes.HasSuffix(piece, []byte("\n")) {
			c.take(c.partial)
			c.partial = nil
		}
	}
}

func (c *Client) take(line []byte) {
	if line[0] != '[' {
		line = slices.Concat([]byte("["), line, []byte("]"))
	}
	var batch []Message
	if err := json.Unmarshal(line, &batch); err != nil {
		c.t.Errorf("stdout carries something other than JSON-RPC (%v): %.200s", err, line)
	}
	for _, m := range batch {
		m.summarize()
		c.messages = append(c.messages, m)
		key := string(m.ID)
		if key == "" {
			key = "null"
		}
		if _, answered := c.answers[key]; m.Method == "" && !answered {
			c.answers[key] = m
		}
	}
}

func (m *Message) summarize() {
	if m.Error != nil {
		m.Text = m.Error.Message
		return
	}
	var result struct {
		Content []struct{ Type, Text string }
		IsError bool
	}
	_ = json.Unmarshal(m.Result, &result) // other results have no text
	var texts []string
	for _, block := range result.Content {
		if block.Type == "text" {
			texts = append(texts, block.Text)
		}
	}
	m.Text, m.IsError = strings.Join(texts, "\n"), result.IsError
}
