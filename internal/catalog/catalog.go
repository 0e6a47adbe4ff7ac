// Package catalog knows which tools a source has now, and what their schemas say.
package catalog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/recall"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

const (
	maxTools = 10_000
	// maxAge bounds how long calls are judged by a list whose server, being
	// stateless, cannot tell us that it changed.
	maxAge = time.Minute
)

// A List is all pages of a source's tools.
type List struct {
	Tools  []*Tool
	Result rpc.Object // the first page, for its other members
	byName map[string]*Tool
}

// Tool returns the tool of that name, or nil.
func (l *List) Tool(name string) *Tool { return l.byName[name] }

func newList(result rpc.Object) *List {
	list := &List{Result: result, byName: map[string]*Tool{}}
	for _, raw := range result.List("tools") {
		tool := newTool(raw)
		if twin := list.byName[tool.Name]; twin == nil {
			list.Tools, list.byName[tool.Name] = append(list.Tools, tool), tool
		} else if string(twin.Definition.JSON()) != string(tool.Definition.JSON()) {
			twin.Fault = errors.New("the server lists two different tools under this name")
		}
	}
	return list
}

// A Catalog fetches a source's tools and keeps them while they can be trusted.
type Catalog struct {
	source  rpc.Handler
	memory  *recall.Memory
	fetched func(*List)
	flight  recall.Flight[*List]

	mu      sync.Mutex
	current *List
	at      time.Time
	epoch   int // a fetch that began before Invalidate is not kept
}

// New returns a catalog that calls fetched with each list that it keeps.
func New(source rpc.Handler, memory *recall.Memory, fetched func(*List)) *Catalog {
	return &Catalog{source: source, memory: memory, fetched: fetched}
}

// Recent returns a list that the source gave a short while ago, or nil.
func (c *Catalog) Recent() *List {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The monotonic clock stops during sleep, and the wall clock can be set back.
	if now := time.Now(); now.Sub(c.at) > maxAge || now.Round(0).Sub(c.at) > maxAge {
		return nil
	}
	return c.current
}

// Invalidate forgets the current list, because the tools may have changed.
func (c *Catalog) Invalidate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current = nil
	c.epoch++
	c.flight.Forget()
}

// Fetch asks the source, with params for each page.
func (c *Catalog) Fetch(ctx context.Context, params rpc.Object, peer rpc.Peer) (*List, error) {
	return c.fetch(ctx, c.memory.Limit(), params, peer)
}

// FetchOrRecall is Fetch, except that when the source is absent it returns the
// remembered list along with the cause. That list is for show: no call may be
// judged by it.
func (c *Catalog) FetchOrRecall(ctx context.Context, params rpc.Object, peer rpc.Peer) (*List, error) {
	remembered := c.memory.Tools()
	if remembered == nil {
		return c.Fetch(ctx, params, peer)
	}
	list, err := c.fetch(ctx, c.memory.Patience(), params, peer)
	if err == nil || ctx.Err() != nil || rpc.IsProtocolError(err) || errors.Is(err, errOverLimit) {
		return list, err
	}
	c.memory.Absent()
	c.mu.Lock()
	c.current = nil // the next call asks again, and so finds out what changed
	c.mu.Unlock()
	return newList(rpc.AsObject(remembered)), err
}

func (c *Catalog) fetch(ctx context.Context, limit time.Duration, params rpc.Object, peer rpc.Peer) (*List, error) {
	return c.flight.Do(ctx, limit, func(ctx context.Context) (*List, error) {
		c.mu.Lock()
		epoch := c.epoch
		c.mu.Unlock()

		result, err := c.allPages(ctx, params, peer)
		if err != nil {
			return nil, err
		}
		list := newList(result)
		c.mu.Lock()
		keep := epoch == c.epoch
		if keep {
			c.current, c.at = list, time.Now()
		}
		c.mu.Unlock()
		c.memory.SetTools(rpc.Object{}.With("tools", result.Get("tools")).JSON())
		if keep {
			c.fetched(list)
		}
		return list, nil
	})
}

var errOverLimit = errors.New("over a limit")

func (c *Catalog) allPages(ctx context.Context, params rpc.Object, peer rpc.Peer) (rpc.Object, error) {
	var first rpc.Object
	var tools []json.RawMessage
	size, cursors := 0, map[string]bool{}
	for {
		raw, err := c.source(ctx, rpc.NewCall(rpc.ListTools, params), peer)
		if first == nil && rpc.Code(err) == jsonrpc.CodeMethodNotFound && c.memory.Handshake().Result != nil {
			raw, err = rpc.Empty, nil // a server of prompts or resources alone
		}
		if err != nil {
			return nil, err
		}
		var compact bytes.Buffer // so that equal lists compare equal
		if err := json.Compact(&compact, raw); err != nil {
			return nil, fmt.Errorf("listing tools: %w", err)
		}
		page := rpc.AsObject(compact.Bytes())
		if first == nil {
			first = page
		}
		tools, size = append(tools, page.List("tools")...), size+len(raw)
		cursor := page.Text("nextCursor")
		switch {
		case len(tools) > maxTools || len(cursors) > maxTools:
			return nil, rpc.Mark(errors.New("the server lists more than the limit of 10,000 tools"), errOverLimit)
		case size > rpc.MaxMessage:
			return nil, rpc.Mark(fmt.Errorf("listing tools: %w", rpc.ErrTooLarge), errOverLimit)
		case cursors[cursor]:
			return nil, errors.New("the server's tool list never ends: it repeats a cursor")
		case cursor == "":
			return first.Without("nextCursor").With("tools", rpc.Array(tools)), nil
		}
		cursors[cursor] = true
		params = params.With("cursor", page.Get("nextCursor"))
	}
}
