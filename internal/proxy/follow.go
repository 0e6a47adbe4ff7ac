package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// How old our knowledge of the store may be, for a request and while idle.
const (
	requestInterval = 5 * time.Millisecond
	idleInterval    = 2 * time.Second
)

// A follower keeps a proxy on the latest login of its profile.
type follower struct {
	options Options
	life    context.Context
	binding atomic.Pointer[binding]
	checked atomic.Pointer[time.Time] // nil if the login is fixed, and the store never looked at
	closing sync.WaitGroup            // logins that are retired, but not closed yet

	mu               sync.Mutex // held while looking at the store
	alias, workspace string
	loginID          string // the stored login that the binding is about
	stopped          bool
}

// A binding is the login that requests go to, or the reason that there is none, for
// as long as that stays so. It is the rpc.Lease of those requests.
type binding struct {
	follower *follower
	login    *Login // the last one opened, even if it may not be used
	err      error
	life     context.Context
	end      context.CancelFunc
}

// publish replaces the binding.
func (f *follower) publish(login *Login, err error) {
	b := &binding{follower: f, login: login, err: err}
	b.life, b.end = context.WithCancel(f.life)
	if old := f.binding.Swap(b); old != nil {
		old.end()
	}
}

// follow starts with the stored login, and keeps looking for a later one.
func (f *follower) follow(ctx context.Context, alias, workspace string) {
	f.alias, f.workspace = alias, workspace
	f.publish(nil, profiles.ErrNotFound)
	f.checked.Store(new(time.Time))
	if f.look(ctx, true); !f.options.serving() {
		return
	}
	go func() {
		for retry.Sleep(f.life, idleInterval) == nil {
			f.look(f.life, false)
		}
	}()
}

func (f *follower) last() *binding { return f.binding.Load() }

func (f *follower) isFresh() bool {
	checked := f.checked.Load()
	return checked == nil || time.Since(*checked) <= requestInterval
}

func (f *follower) current() *binding {
	if !f.isFresh() {
		f.look(f.life, true)
	}
	return f.last()
}

var errClosed = errors.New("kontexted-mcp is shutting down")

// bind returns the binding for one request, which must then be served if there is no error.
func (f *follower) bind() (*binding, error) {
	for b := f.current(); ; b = f.last() {
		if b.err != nil || b.login.enter() {
			return b, b.err
		}
		if b == f.last() { // else a later login has just retired this one
			return b, errClosed
		}
	}
}

// Valid reports whether requests still go to b.
func (b *binding) Valid() bool { return b.follower.current() == b }

// serve runs a request that has entered the login.
func (b *binding) serve(ctx context.Context, req *rpc.Request, peer rpc.Peer) (result json.RawMessage, reads bool, err error) {
	defer b.login.requests.Done()
	peer = loginPeer{peer, b}
	switch req = req.Bind(b); req.Method {
	case rpc.CallTool:
		return b.login.guard.Call(ctx, req, peer)
	case rpc.Watch, rpc.Listen: // these would never finish
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(b.life, cancel)()
	}
	result, err = b.login.guard.Handle(ctx, req, peer)
	return result, false, err
}

// A loginPeer keeps the user's answer from a server once the login is over. A call that
// has been sent cannot be taken back, but one that waits for a confirmation can be stopped.
type loginPeer struct {
	rpc.Peer
	binding *binding
}

func (p loginPeer) Call(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	answer, err := p.Peer.Call(ctx, method, params)
	if err == nil && method != rpc.Ping && !p.binding.Valid() && p.binding.login.isRetired() {
		return nil, errors.New("the answer was not sent, because the profile changed meanwhile; call the tool again")
	}
	return answer, err
}

// look reads the index, and the profile if its login is new. After a failure only
// a request tries the same login again, since a keyring may prompt each time.
func (f *follower) look(ctx context.Context, forRequest bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stopped || f.isFresh() {
		return
	}
	defer func() { f.checked.Store(new(time.Now())) }()
	old := f.last()
	login := old.login
	entry, err := f.options.Store.Choose(f.alias, f.workspace)
	// Only a logout or a later login ends this one. While the index merely cannot be read
	// it is kept, as it may hold the only live token.
	over := errors.Is(err, profiles.ErrNotFound)
	switch {
	case err != nil:
		if f.loginID = ""; f.options.Advise != nil {
			err = f.options.Advise(err)
		}
	case login != nil && entry.Login == login.Profile.Login && !login.isRetired():
		f.loginID = entry.Login
	case entry.Login != f.loginID || forRequest:
		var later *Login
		if later, err = f.load(ctx, entry.Alias, login); err == nil {
			login, f.alias = later, entry.Alias
		}
		f.loginID, over = entry.Login, true
	default:
		return
	}
	if login != old.login || fmt.Sprint(err) != fmt.Sprint(old.err) {
		f.publish(login, err)
	}
	if over && old.login != nil && !old.login.isRetired() {
		f.options.Log.Debug("the profile has changed", "error", err)
		f.retire(old.login)
	}
}

func (f *follower) load(ctx context.Context, alias string, before *Login) (*Login, error) {
	p, err := f.options.Store.Load(ctx, alias)
	if err != nil {
		return nil, err
	}
	if before != nil && NeedsRestart(before.Profile, p) {
		return nil, fmt.Errorf("profile %q now means another server or workspace than when this proxy started; restart the assistant to use it", alias)
	}
	return openLogin(p, f.options, true)
}

// NeedsRestart reports whether two logins lead to different content. A running proxy
// does not take up such a change, since its assistant would mix the two.
func NeedsRestart(before, after *profiles.Profile) bool {
	return before.Kind != after.Kind || before.ServerURL != after.ServerURL ||
		!maps.Equal(Rules(before).Pins, Rules(after).Pins) || !maps.Equal(before.Settings, after.Settings)
}

// retire closes a login once its requests are over, or the proxy is. The caller holds f.mu.
func (f *follower) retire(login *Login) {
	login.retire()
	over, drained := context.WithCancel(f.life)
	go func() {
		login.requests.Wait()
		drained()
	}()
	f.closing.Go(func() {
		<-over.Done()
		login.close()
	})
}

// stop retires the login, and takes up no other.
func (f *follower) stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopped = true
	if login := f.last().login; login != nil && !login.isRetired() {
		f.retire(login)
	}
}
