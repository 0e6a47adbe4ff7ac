// Package proxy turns a profile into a handler. It binds each request to one login,
// and follows later logins and logouts. Assistants, login, tools, call and doctor all
// go this one way.
package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/audit"
	"github.com/kontexted/kontexted-mcp/internal/conversation"
	"github.com/kontexted/kontexted-mcp/internal/era"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// Options are what a proxy needs besides its profile.
type Options struct {
	Store   *profiles.Store // nil if there is no home folder, and so nothing can be cached
	Kinds   []*source.Kind
	Version string
	Log     *slog.Logger

	// These hold for one run, over what the profile says.
	Write       *bool
	AuditLog    string
	Interactive bool
	ResultLimit int

	// Prompt serves an interactive sign-in. If it is nil there is never one.
	Prompt *oauth.Prompt
	// Advise, if set, may give better advice to the error of a profile that is not there.
	Advise func(error) error
	// Client is the one assistant that the proxy serves, over stdio.
	Client rpc.Peer
	// Shared means that the proxy serves many callers, over HTTP.
	Shared bool
}

func (o Options) serving() bool { return o.Client != nil || o.Shared }

// A Proxy is a profile, ready to be asked.
type Proxy struct {
	// Handle serves assistants.
	Handle rpc.Handler

	options      Options
	logins       *follower
	conversation *conversation.Conversation // with Options.Client
	end          context.CancelFunc
	warned       atomic.Pointer[Login] // the last one whose need of a sign-in was logged
}

func newProxy(o Options) *Proxy {
	// What runs in the background must never open a browser.
	life, end := context.WithCancel(oauth.Quietly(context.Background()))
	p := &Proxy{options: o, logins: &follower{options: o, life: life}, end: end}
	if p.Handle = conversation.Stateless(life, p.route); o.Client != nil {
		p.conversation = conversation.New(life, p.route, o.Client)
		p.Handle = p.conversation.Handle
	}
	return p
}

// Open returns the proxy of a profile that is not stored, or not yet. It contacts
// nobody, and keeps nothing of the profile's on disk.
func Open(profile *profiles.Profile, o Options) (*Proxy, error) {
	login, err := openLogin(profile, o, false)
	if err != nil {
		return nil, err
	}
	p := newProxy(o)
	p.logins.publish(login, nil)
	return p, nil
}

// Follow returns the proxy of a stored profile, chosen by alias or else by
// workspace. It takes up a new login and stops at a logout. While the profile
// cannot be used, each request gets the reason, as does Login.
func Follow(ctx context.Context, alias, workspace string, o Options) *Proxy {
	p := newProxy(o)
	p.logins.follow(ctx, alias, workspace)
	return p
}

// Close ends the session, and waits until a refresh that has begun is saved.
func (p *Proxy) Close() {
	p.logins.stop()
	if p.conversation != nil {
		p.conversation.Close()
	}
	p.end()
	p.logins.closing.Wait()
}

// NeedsLogin reports whether only a login can mend err.
func NeedsLogin(err error) bool {
	return errors.As(err, new(*oauth.LoginError)) || errors.Is(err, profiles.ErrNotFound)
}

// maxJudgements bounds how often one request is judged, while the facts keep changing.
const maxJudgements = 5

// route serves a request under the current login. If that or its tools change before
// the request is sent, it is judged again from the start.
func (p *Proxy) route(ctx context.Context, req *rpc.Request, peer rpc.Peer) (result json.RawMessage, err error) {
	if req.Method == rpc.Watch {
		return nil, p.watch(ctx, req, peer)
	}
	call := audit.Call{Params: req.Params, Began: time.Now()}
	var login *Login
	for judgements, resent := 1, false; ; judgements++ {
		var b *binding
		if b, err = p.logins.bind(); err == nil {
			result, call.Reads, err = b.serve(ctx, req, peer)
		} else if result = nil; req.Method == rpc.Ping && req.IsCall() {
			result, err = era.Pong(req), nil
		}
		login = b.login
		// If it was the server that turned the request away, it gets it once more at most.
		turnedAway := errors.Is(err, rpc.ErrSessionLost) || rpc.IsProtocolError(err)
		if !errors.Is(err, rpc.ErrStale) || judgements == maxJudgements || turnedAway && resent {
			break
		}
		resent = resent || turnedAway
	}
	call.Result, call.Err = result, err
	p.report(ctx, req, login, call)
	return result, err
}

// watch serves rpc.Watch under one login after another, until ctx ends.
func (p *Proxy) watch(ctx context.Context, req *rpc.Request, peer rpc.Peer) error {
	for {
		b := p.logins.last()
		if b.err == nil && b.login.enter() {
			_, _, _ = b.serve(ctx, req, peer) // it ends only with the login
		}
		select {
		case <-b.life.Done():
			peer.Notify(rpc.ToolsListed, nil)
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// report logs and audits a request that is over. The login is nil if there never was one.
func (p *Proxy) report(ctx context.Context, req *rpc.Request, login *Login, call audit.Call) {
	log := p.options.Log
	if log.Enabled(ctx, slog.LevelDebug) {
		attrs := []any{"method", req.Method, "id", req.ID.Raw(), "took", time.Since(call.Began), "bytes", len(call.Result)}
		if req.Method == rpc.CallTool {
			attrs = append(attrs, "tool", req.Params.Text("name"))
		}
		log.Debug("request", append(attrs, "error", call.Err)...)
	}
	if login == nil {
		return
	}
	if req.Method == rpc.CallTool && login.audit != "" {
		if err := login.audit.Record(login.Profile.Alias, call); err != nil {
			log.Warn(err.Error())
		}
	}
	if refused, ok := errors.AsType[*oauth.LoginError](call.Err); ok {
		login.cache.Challenge().Set(rpc.Marshal(refused.Challenge))
	}
	if call.Err != nil && p.options.serving() && NeedsLogin(call.Err) && p.warned.Swap(login) != login {
		log.Warn(call.Err.Error())
	}
}
