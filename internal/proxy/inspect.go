package proxy

import (
	"context"
	"encoding/json"

	"github.com/kontexted/kontexted-mcp/internal/era"
	"github.com/kontexted/kontexted-mcp/internal/flight"
	"github.com/kontexted/kontexted-mcp/internal/guard"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// What the commands ask of a proxy, in place of an assistant.

// ErrNoEndpoint matches the error of an address at which something answers, but not in MCP.
var ErrNoEndpoint = era.ErrNoEndpoint

// commands is the conversation of their requests, so that they share one session.
var commands = &rpc.Conversation{Life: context.Background()}

func command(method string, params rpc.Object) *rpc.Request {
	req := rpc.NewCall(method, params)
	req.Conversation = commands
	return req
}

func callOf(tool string, arguments rpc.Object) *rpc.Request {
	return command(rpc.CallTool, rpc.Object{}.With("name", rpc.Quote(tool)).With("arguments", arguments.JSON()))
}

// Login returns the login that requests go to now, or why there is none.
func (p *Proxy) Login() (*Login, error) {
	b := p.logins.current()
	if b.err != nil {
		return nil, b.err
	}
	return b.login, nil
}

// Opened reports whether the profile could be used at some time.
func (p *Proxy) Opened() bool { return p.logins.last().login != nil }

// Review asks the source for its tools, and returns what the guard makes of each.
func (p *Proxy) Review(ctx context.Context) ([]guard.Verdict, error) {
	return p.review(ctx, command(rpc.ListTools, nil))
}

// ReviewOrRecall is Review, but falls back on the cached list if the source is away.
func (p *Proxy) ReviewOrRecall(ctx context.Context) ([]guard.Verdict, error) {
	req := command(rpc.ListTools, nil)
	req.Patience = flight.Silence
	return p.review(ctx, req)
}

func (p *Proxy) review(ctx context.Context, req *rpc.Request) ([]guard.Verdict, error) {
	login, err := p.Login()
	if err != nil {
		return nil, err
	}
	return login.guard.Review(ctx, req)
}

// Handshake returns the source's last answer to initialize or server/discover.
func (l *Login) Handshake() era.Handshake { return l.bridge.LastHandshake() }

// Call runs one tool.
func (p *Proxy) Call(ctx context.Context, tool string, arguments rpc.Object) (json.RawMessage, error) {
	return p.route(ctx, callOf(tool, arguments), rpc.Nobody)
}
