package proxy

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kontexted/kontexted-mcp/profiles"
)

// How old our knowledge of the store may be, for a request and while idle.
const (
	requestInterval = 100 * time.Millisecond
	idleInterval    = 2 * time.Second
)

// A follower keeps a chain on the latest login of a stored profile.
type follower struct {
	chain            *Chain
	alias, workspace string
	state            atomic.Pointer[state]

	mu sync.Mutex // held while looking at the store
}

type state struct {
	backend *Backend // the last one opened
	err     error    // why it may not be used
	login   string   // the login that backend or err is about
	checked time.Time
}

// Follow returns the chain of a stored profile, chosen by alias or else by
// workspace. It takes up a new login and stops at a logout. While the profile
// cannot be used, each request gets the reason, as does Backend.
func Follow(ctx context.Context, alias, workspace string, o Options) *Chain {
	f := &follower{chain: newChain(o), alias: alias, workspace: workspace}
	f.state.Store(&state{})
	f.chain.current, f.chain.latest = f.current, func() *Backend { return f.state.Load().backend }
	f.look(ctx, true)
	if o.Client != nil || o.Shared {
		go f.watch()
	}
	return f.chain
}

func (f *follower) current() (*Backend, error) {
	s := f.state.Load()
	if time.Since(s.checked) > requestInterval {
		s = f.look(f.chain.life, true)
	}
	if s.err != nil {
		return nil, s.err
	}
	return s.backend, nil
}

func (f *follower) watch() {
	ticker := time.NewTicker(idleInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			f.look(f.chain.life, false)
		case <-f.chain.life.Done():
			return
		}
	}
}

// look reads the index, and the profile if its login is new. After a failure only
// a request tries the same login again, since a keyring may prompt each time.
func (f *follower) look(ctx context.Context, forRequest bool) *state {
	f.mu.Lock()
	defer f.mu.Unlock()
	old := f.state.Load()
	if time.Since(old.checked) <= requestInterval || ctx.Err() != nil && !old.checked.IsZero() {
		return old
	}
	next := *old
	entry, err := f.chain.options.Store.Choose(f.alias, f.workspace)
	switch {
	case err != nil:
		next.err, next.login = err, ""
	case old.backend != nil && entry.Login == old.backend.Profile.Login:
		// Even if the index was unreadable meanwhile: this backend may hold the only live token.
		next.err, next.login = nil, entry.Login
	case entry.Login != old.login || old.err != nil && forRequest:
		next.login = entry.Login
		var b *Backend
		if b, next.err = f.load(ctx, entry.Alias, old.backend); next.err == nil {
			next.backend, f.alias = b, entry.Alias
		}
	}
	next.checked = time.Now()
	f.state.Store(&next)

	if c := f.chain; !old.checked.IsZero() && (next.backend != old.backend || (next.err == nil) != (old.err == nil)) {
		c.options.Log.Debug("the profile has changed", "error", next.err)
		c.bridge.Reset()
		c.guard.Recheck(c.life)
		if old.backend != nil && next.backend != old.backend {
			c.closing.Go(old.backend.close)
		}
	}
	return &next
}

func (f *follower) load(ctx context.Context, alias string, before *Backend) (*Backend, error) {
	o := f.chain.options
	p, err := o.Store.Load(ctx, alias)
	if err != nil {
		return nil, err
	}
	if before != nil && !samePlace(before.Profile, p) {
		return nil, fmt.Errorf("profile %q now means another server or workspace than when this proxy started; restart the assistant to use it", alias)
	}
	if before == nil && p.Kind == profiles.KindMCP {
		f.chain.memory.Load(o.memoryFile(alias), p.ServerURL)
	}
	return f.chain.newBackend(p, o.Store)
}

// samePlace reports whether two logins lead an assistant to the same content.
func samePlace(a, b *profiles.Profile) bool {
	return a.Kind == b.Kind && a.ServerURL == b.ServerURL && maps.Equal(Rules(a).Pins, Rules(b).Pins) && maps.Equal(a.Settings, b.Settings)
}
