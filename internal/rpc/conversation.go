package rpc

import (
	"context"
	"sync/atomic"
)

// A Conversation is one assistant that stays connected, as over stdio. It outlasts
// the server's sessions and the profile's logins, so it holds what each new session
// must be told. A caller of the stateless HTTP endpoint has none.
type Conversation struct {
	Life  context.Context // ends with the conversation
	setup atomic.Pointer[Setup]
}

// A Setup is what an assistant has asked for so far. It is replaced, never changed.
type Setup struct {
	// Hello holds the parameters of initialize: the client's own, or for a modern
	// client, ones made from what its requests say. HelloID changes along with it.
	Hello   Object
	HelloID int

	LogLevel  string
	Resources []string // the URIs that it has subscribed to, sorted
}

// Setup returns the current one, which is empty if c is nil.
func (c *Conversation) Setup() Setup {
	if c != nil {
		if setup := c.setup.Load(); setup != nil {
			return *setup
		}
	}
	return Setup{}
}

// Update replaces the setup with a changed copy. Callers must take turns.
func (c *Conversation) Update(change func(*Setup)) {
	setup := c.Setup()
	change(&setup)
	c.setup.Store(&setup)
}
