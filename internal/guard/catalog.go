package guard

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/flight"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/servercache"
)

const (
	// maxAge bounds how long calls are judged by a list whose server, being
	// stateless, cannot tell us that it changed.
	maxAge = time.Minute
	// maxFetches bounds how often a list is fetched again for having changed meanwhile.
	maxFetches = 3
)

// A catalog fetches a source's tools, and keeps them while they can be trusted.
type catalog struct {
	source  rpc.Handler
	rules   *Rules
	cache   servercache.Entry
	fetches flight.Flight[*toolList]

	mu        sync.Mutex
	last      *toolList // the current list, if it is Valid
	fetchedAt time.Time
	begun     int // numbers the fetches
	outdated  int // fetches up to this one began before the last change, or before last was fetched
}

// recent returns the current list if the source gave it a short while ago, or nil.
func (c *catalog) recent() *toolList {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The monotonic clock stops during sleep, and the wall clock can be set back.
	if now := time.Now(); now.Sub(c.fetchedAt) > maxAge || now.Round(0).Sub(c.fetchedAt) > maxAge || !c.last.Valid() {
		return nil
	}
	return c.last
}

// invalidate ends the current list's lease, because the tools may have changed.
func (c *catalog) invalidate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last != nil {
		c.last.current.Store(false)
	}
	c.outdated = c.begun
	c.fetches.Forget()
}

// cached returns the last list of this run or an earlier one, or nil. It is never
// Valid: nothing that reaches the server may be judged by it.
func (c *catalog) cached() *toolList {
	if raw := c.cache.Get(); raw != nil {
		return newToolList(raw, c.rules)
	}
	return nil
}

// fetch asks the source with req, a tools/list, and returns a list that is current.
// With patience it gives up after that time; see flight.Flight.Do.
func (c *catalog) fetch(ctx context.Context, req *rpc.Request, patience time.Duration, peer rpc.Peer) (*toolList, error) {
	var previous *toolList
	deadline, steady := time.Now().Add(patience), true
	for range maxFetches {
		list, err := c.fetches.Do(ctx, patience, func(ctx context.Context) (*toolList, error) { return c.fetchOnce(ctx, req, peer) })
		if err != nil || list.Valid() {
			return list, err
		}
		steady, previous = steady && (previous == nil || bytes.Equal(previous.raw, list.raw)), list
		if patience > 0 {
			patience = max(time.Until(deadline), time.Millisecond)
		}
	}
	if !steady {
		return nil, errors.New("the server's tools keep changing; try again in a moment")
	}
	// Some servers announce a change with every list, although there is none.
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.last.Valid() {
		c.keep(previous)
	}
	return c.last, nil
}

// fetchOnce returns a list that is not Valid if the tools changed meanwhile.
func (c *catalog) fetchOnce(ctx context.Context, req *rpc.Request, peer rpc.Peer) (*toolList, error) {
	c.mu.Lock()
	c.begun++
	number, list := c.begun, c.last
	c.mu.Unlock()
	all, err := rpc.AllTools(ctx, c.source, req, peer)
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer // so that equal lists compare equal
	if err := json.Compact(&compact, all.JSON()); err != nil {
		return nil, fmt.Errorf("listing tools: %w", err)
	}
	if raw := compact.Bytes(); list == nil || !bytes.Equal(list.raw, raw) {
		list = newToolList(raw, c.rules)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case number > c.outdated:
		c.outdated = number
		c.keep(list)
		peer.Notify(rpc.ToolsListed, nil)
	case c.last.Valid(): // a later fetch has overtaken this one
		list = c.last
	}
	return list, nil
}

// keep makes list the current one. The caller holds c.mu.
func (c *catalog) keep(list *toolList) {
	if list != c.last {
		if c.last != nil {
			c.last.current.Store(false)
		}
		c.cache.Set(rpc.AsObject(list.raw).Without("_meta", "resultType", "ttlMs", "cacheScope").JSON())
	}
	c.last, c.fetchedAt = list, time.Now()
	list.current.Store(true)
}
