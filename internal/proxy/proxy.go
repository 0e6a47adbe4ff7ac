// Package proxy turns a profile into a handler: guard, era, source. Assistants,
// login, tools, call and doctor all go this one way.
package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/era"
	"github.com/kontexted/kontexted-mcp/internal/guard"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/recall"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// Options are what a chain needs besides its profile.
type Options struct {
	Store   *profiles.Store
	Kinds   []*source.Kind
	Version string
	Log     *slog.Logger

	// These hold for one run, over what the profile says.
	Write       *bool
	AuditLog    string
	Interactive bool

	// Prompt serves an interactive sign-in. If it is nil there is never one.
	Prompt *oauth.Prompt
	// Client is the one assistant that the chain serves, if it listens for news.
	Client rpc.Peer
	// Shared means that the chain serves many callers, over HTTP.
	Shared bool
}

// A Chain is a profile, ready to be asked.
type Chain struct {
	options Options
	memory  recall.Memory
	guard   *guard.Guard
	bridge  *era.Bridge
	life    context.Context
	end     context.CancelFunc
	closing sync.WaitGroup          // backends that a new login replaced
	warned  atomic.Pointer[Backend] // the last one whose need of a login was logged

	current func() (*Backend, error) // the one that may be used now
	latest  func() *Backend          // the last one opened, even after a logout
}

func newChain(o Options) *Chain {
	c := &Chain{options: o}
	c.life, c.end = context.WithCancel(oauth.Quietly(context.Background()))
	c.bridge = era.New(era.Options{
		Memory: &c.memory, Log: o.Log, Version: o.Version, Client: o.Client, Shared: o.Shared, Background: c.life,
		Open: func() (rpc.Conn, error) {
			b, err := c.current()
			if err != nil {
				return nil, err
			}
			return b.open(), nil
		},
		Hopeless:     NeedsLogin,
		ToolsChanged: func() { c.guard.Invalidate() },
		Missed:       func() { c.guard.Recheck(c.life) },
	})
	c.guard = guard.New(guard.Options{
		Next: c.bridge.Handle, Memory: &c.memory, Log: o.Log, Announce: c.bridge.Announce, Record: c.record,
		Rules: func() (*guard.Rules, error) {
			b, err := c.current()
			if err != nil {
				return nil, err
			}
			return b.Rules, nil
		},
	})
	return c
}

// Open returns the chain of a profile that is not stored, or not yet.
func Open(p *profiles.Profile, o Options) (*Chain, error) {
	c := newChain(o)
	b, err := c.newBackend(p, nil)
	if err != nil {
		c.end()
		return nil, err
	}
	c.current, c.latest = func() (*Backend, error) { return b, nil }, func() *Backend { return b }
	return c, nil
}

// NeedsLogin reports whether only a login can mend err.
func NeedsLogin(err error) bool {
	return errors.As(err, new(*oauth.LoginError)) || errors.Is(err, profiles.ErrNotFound)
}

// Handle is the chain as an rpc.Handler.
func (c *Chain) Handle(ctx context.Context, req *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
	began := time.Now()
	result, err := c.guard.Handle(ctx, req, peer)
	if log := c.options.Log; log.Enabled(ctx, slog.LevelDebug) {
		attrs := []any{"method", req.Method, "id", req.ID.Raw(), "took", time.Since(began), "bytes", len(result)}
		if req.Method == rpc.CallTool {
			attrs = append(attrs, "tool", req.Params.Text("name"))
		}
		log.Debug("request", append(attrs, "error", err)...)
	}
	if refused, ok := errors.AsType[*oauth.LoginError](err); ok {
		c.memory.SetChallenge(rpc.Marshal(refused.Challenge))
	}
	if serving := c.options.Client != nil || c.options.Shared; err != nil && serving && NeedsLogin(err) {
		// Once for each login: an assistant that never reads stderr would let the pipe fill up, and block us.
		if b := c.latest(); c.warned.Swap(b) != b {
			c.options.Log.Warn(err.Error())
		}
	}
	return result, err
}

// Backend returns what the chain now stands on, or why there is nothing.
func (c *Chain) Backend() (*Backend, error) { return c.current() }

// ErrNoEndpoint matches the error of an address at which something answers, but
// not in MCP.
var ErrNoEndpoint = errors.New("not an MCP endpoint")

// Review returns what the guard makes of each of the source's tools.
func (c *Chain) Review(ctx context.Context) ([]guard.Verdict, error) {
	verdicts, err := c.guard.Review(ctx)
	if err != nil && c.Handshake().Result == nil && !errors.Is(err, rpc.ErrUnavailable) && ctx.Err() == nil {
		err = rpc.Mark(err, ErrNoEndpoint)
	}
	return verdicts, err
}

// Handshake returns the source's last answer to initialize or server/discover.
func (c *Chain) Handshake() recall.Handshake { return c.memory.Handshake() }

// Call runs one tool.
func (c *Chain) Call(ctx context.Context, tool string, arguments rpc.Object) (json.RawMessage, error) {
	params := rpc.Object{}.With("name", rpc.Quote(tool)).With("arguments", arguments.JSON())
	return c.Handle(ctx, rpc.NewCall(rpc.CallTool, params), rpc.Nobody)
}

func (c *Chain) record(call guard.Call) {
	if b := c.latest(); b != nil && b.audit != "" {
		if err := b.audit.Record(b.Profile.Alias, call); err != nil {
			c.options.Log.Warn(err.Error())
		}
	}
}

// Close ends the session, and waits until a refresh that has begun is saved.
func (c *Chain) Close() {
	// Ending the session is not worth a refresh, which the assistant may kill us in the middle of.
	if b := c.latest(); b != nil && b.Credentials != nil {
		b.Credentials.StopRenewing()
	}
	c.bridge.Close()
	c.end()
	if b := c.latest(); b != nil {
		b.close()
	}
	c.closing.Wait()
}

// Opened reports whether the profile could be used at some time.
func (c *Chain) Opened() bool { return c.latest() != nil }
