package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/flight"
	"github.com/kontexted/kontexted-mcp/internal/guard"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/remote"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/internal/servercache"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted"
)

// A serverSource is a login's remote server, as a source.Source.
type serverSource struct {
	*remote.Server
	login *Login
	end   context.CancelFunc
}

func (l *Login) openServer(o Options, stored bool) error {
	p := l.Profile
	endpoint, err := url.Parse(p.ServerURL)
	if err != nil {
		return errors.New("the profile's address is not a URL; log in again with --url")
	}
	signIn := oauth.Options{Log: o.Log}
	if stored {
		signIn.Store, l.cache = o.Store, servercache.Open(o.filesOf(p.Alias).server, p.ServerURL)
	}
	if o.Interactive || p.Interactive {
		signIn.Interactive = o.Prompt
	}
	if l.Credentials, err = oauth.NewTransport(p, signIn); err != nil {
		return err
	}
	life, end := context.WithCancel(oauth.Quietly(context.Background()))
	l.Server = &remote.Server{Endpoint: endpoint, Transport: l.Credentials, Secrets: l.Credentials.Secrets, Background: life, Log: o.Log}
	l.Source = serverSource{l.Server, l, end}
	return nil
}

func (s serverSource) Close() {
	s.end()
	s.login.Credentials.Close()
}

// ErrWorkspace matches the error of a workspace that the server refuses.
var ErrWorkspace = errors.New("no such workspace")

// Prove lists the tools, and makes a real call in the profile's workspace. It finds
// nothing to say if there is no workspace, or no search of Kontexted's to try it with.
func (s serverSource) Prove(ctx context.Context) (string, error) {
	l := s.login
	list := command(rpc.ListTools, nil)
	list.Recent = true
	verdicts, err := l.guard.Review(ctx, list)
	slug := l.Rules.Pins[guard.WorkspaceArgument]
	if err != nil || slug == "" || !slices.ContainsFunc(verdicts, func(v guard.Verdict) bool {
		return v.Tool.Name == kontexted.SearchNotesByQuery && v.Withheld == "" && v.Tool.Declares(guard.WorkspaceArgument)
	}) {
		return "", err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, flight.Limit, flight.Silent(flight.Limit))
	defer cancel()
	raw, err := l.guard.Handle(ctx, callOf(kontexted.SearchNotesByQuery, rpc.Object{}.With("query", rpc.Quote("a")).With("limit", json.RawMessage("1"))), rpc.Nobody)
	if result := rpc.AsObject(raw); err == nil && result.IsTrue("isError") {
		err = rpc.Mark(fmt.Errorf("the workspace %q cannot be opened; the server says %q. Its slug is in the web app's address, after /workspaces/",
			slug, sanitize.OneLine(strings.Join(rpc.Texts(result), " "), 300)), ErrWorkspace)
	}
	return "a search in " + slug + " works", err
}
