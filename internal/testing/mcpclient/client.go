// Package mcpclient plays the assistant in the benchmarks and the demo. It is small
// enough to cost a measurement little, and times each answer before decoding it.
// Tests use clitest, which can also send what is wrong.
package mcpclient

import (
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// A Transport carries JSON-RPC messages, many at once.
type Transport interface {
	// Exchange sends message and, unless id is 0, waits for the answer with that id.
	Exchange(id int64, message []byte) (Answer, error)
	Close()
}

// A Client makes requests in revision 2025-11-25. It is safe for concurrent use.
type Client struct {
	Transport
	lastID atomic.Int64
}

// An Answer is a response, with the members that benchmarks check decoded.
type Answer struct {
	ID     int64
	Method string // set only in what the server sends unasked
	Error  *jsonrpc.Error
	Result struct {
		Tools   []Tool
		Content []struct{ Text string }
		IsError bool
	}

	Raw  []byte        `json:"-"` // the whole message
	Took time.Duration `json:"-"` // from sending the request to the answer's last byte

	arrived time.Time
}

// A Tool is one entry of a tool list.
type Tool struct {
	Name, Description string
	InputSchema       any
}

// Decode reads a message that has just arrived.
func Decode(message []byte) (Answer, error) {
	a := Answer{ID: -1, Raw: message, arrived: time.Now()}
	err := json.Unmarshal(message, &a)
	return a, err
}

// Text returns the last text block of a tool's result.
func (a Answer) Text() string {
	if len(a.Result.Content) == 0 {
		return ""
	}
	return a.Result.Content[len(a.Result.Content)-1].Text
}

// Initialize makes the handshake, with name as clientInfo.name.
func (c *Client) Initialize(name string) error {
	_, err := c.Request("initialize", map[string]any{
		"protocolVersion": "2025-11-25", "capabilities": struct{}{}, "clientInfo": map[string]string{"name": name, "version": "1"},
	})
	if err == nil {
		_, err = c.Exchange(0, []byte(`{"jsonrpc":"2.0","method":"notifications/initialized"}`))
	}
	return err
}

// Request sends a request and waits for its answer. The error for a JSON-RPC error
// wraps a *jsonrpc.Error.
func (c *Client) Request(method string, params any) (Answer, error) {
	encoded, err := json.Marshal(params)
	if err != nil {
		return Answer{}, err
	}
	id := c.lastID.Add(1)
	message := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, encoded)
	sent := time.Now()
	a, err := c.Exchange(id, message)
	if err == nil && a.Error != nil {
		err = a.Error
	}
	if a.Took = a.arrived.Sub(sent); err != nil {
		return a, fmt.Errorf("%s failed: %w", method, err)
	}
	return a, nil
}

// Requests returns how many requests have been made.
func (c *Client) Requests() int64 { return c.lastID.Load() }

// Call calls a tool. A result with isError is an answer like any other.
func (c *Client) Call(tool string, arguments any) (Answer, error) {
	return c.Request("tools/call", struct {
		Name      string `json:"name"`
		Arguments any    `json:"arguments,omitempty"`
	}{tool, arguments})
}

// MustSucceed is Call, with an error for a result with isError too.
func (c *Client) MustSucceed(tool string, arguments any) (Answer, error) {
	a, err := c.Call(tool, arguments)
	if err == nil && a.Result.IsError {
		err = fmt.Errorf("%s failed: %.500s", tool, a.Text())
	}
	return a, err
}

// Tools returns the names of the tools on the list's first page.
func (c *Client) Tools() (names []string, err error) {
	a, err := c.Request("tools/list", struct{}{})
	for _, tool := range a.Result.Tools {
		names = append(names, tool.Name)
	}
	return names, err
}
