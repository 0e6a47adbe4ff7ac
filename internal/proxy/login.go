package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/kontexted/kontexted-mcp/internal/audit"
	"github.com/kontexted/kontexted-mcp/internal/era"
	"github.com/kontexted/kontexted-mcp/internal/guard"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/remote"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/servercache"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// A Login is one login of a profile, opened: its rules, and the stages that lead to
// its source. None of that ever changes; a later login is another Login.
type Login struct {
	Profile *profiles.Profile
	Rules   *guard.Rules
	Source  source.Source

	// For a remote server.
	Server      *remote.Server
	Credentials *oauth.Transport
	Notes       *kontexted.Notes

	guard  *guard.Guard
	bridge *era.Bridge
	cache  *servercache.Cache
	audit  audit.Log

	mu       sync.Mutex
	retired  bool
	requests sync.WaitGroup
}

// ErrSettings matches the error of a kind that refuses its settings.
var ErrSettings = errors.New("invalid settings")

// ErrAuditLog matches the error of an audit log that cannot be opened.
var ErrAuditLog = errors.New("no audit log")

// openLogin contacts nobody. Only a stored profile saves its tokens and has caches on disk.
func openLogin(p *profiles.Profile, o Options, stored bool) (l *Login, err error) {
	l = &Login{Profile: p, Rules: Rules(p), cache: new(servercache.Cache), audit: audit.Log(cmp.Or(o.AuditLog, p.AuditLog))}
	l.Rules.Write = *cmp.Or(o.Write, &p.Write)
	if l.audit != "" {
		if err := l.audit.Check(); err != nil {
			return nil, rpc.Mark(err, ErrAuditLog)
		}
	}
	if p.Kind == profiles.KindMCP {
		err = l.openServer(o, stored)
	} else {
		l.Source, err = o.openKind(p)
	}
	if err != nil {
		return nil, err
	}
	l.bridge = era.New(l.Source, l.cache.Handshake(), o.Version, o.Log)
	next := l.bridge.Handle
	if l.Server != nil {
		l.Notes = kontexted.New(next, l.notesConfig(o, stored))
		next = l.Notes.Handle
	}
	l.guard = guard.New(next, l.Rules, l.cache.Tools(), o.Log)
	return l, nil
}

func (l *Login) notesConfig(o Options, stored bool) kontexted.Config {
	p := l.Profile
	config := kontexted.Config{
		Endpoint: l.Server.Endpoint, Workspace: l.Rules.Pins[guard.WorkspaceArgument], Transport: l.Credentials, Secrets: l.Credentials.Secrets,
		Off: p.NoNoteTools, Withheld: l.Rules.WithholdsNoteTool, ResultLimit: cmp.Or(o.ResultLimit, p.ResultLimit), Log: o.Log,
	}
	if stored {
		files := o.filesOf(p.Alias)
		config.CopyDir, config.UndoDir = files.notes, files.undo
	}
	return config
}

func (o Options) openKind(p *profiles.Profile) (source.Source, error) {
	kind, config, err := o.kindOf(p)
	if err != nil {
		return nil, err
	}
	opened, err := kind.Open(config)
	if err != nil {
		return nil, rpc.Mark(err, ErrSettings)
	}
	return opened, nil
}

func (o Options) kindOf(p *profiles.Profile) (*source.Kind, source.Config, error) {
	i := slices.IndexFunc(o.Kinds, func(k *source.Kind) bool { return k.Name == p.Kind })
	if i < 0 {
		return nil, source.Config{}, fmt.Errorf("profile %q is of the kind %q, which needs a newer kontexted-mcp", p.Alias, p.Kind)
	}
	config := source.Config{
		Values: o.Kinds[i].WithDefaults(p.Settings), Stored: p.Alias != "", ResultLimit: cmp.Or(o.ResultLimit, p.ResultLimit), Version: o.Version, Log: o.Log,
	}
	if maps.Copy(config.Values, p.Secrets); o.Store != nil {
		config.CacheDir = filepath.Join(o.Store.Dir(), "cache", p.Kind)
	}
	return o.Kinds[i], config, nil
}

// Rules returns a profile's rules, as the guard takes them.
func Rules(p *profiles.Profile) *guard.Rules {
	pins := map[string]string{}
	maps.Copy(pins, p.Rules.Pins)
	if p.Workspace != "" {
		pins[guard.WorkspaceArgument] = p.Workspace
	}
	return &guard.Rules{
		Write: p.Write, Pins: pins, Read: p.Rules.ReadTools, NeverRead: p.Rules.WriteTools, Allow: p.Rules.AllowTools, Deny: p.Rules.DenyTools,
		NoNoteTools: p.NoNoteTools || p.Kind != profiles.KindMCP,
	}
}

// enter counts a request, unless the login has been retired. The request ends with requests.Done.
func (l *Login) enter() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.retired {
		l.requests.Add(1)
	}
	return !l.retired
}

func (l *Login) isRetired() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.retired
}

// retire takes no more requests, and lets those that have been sent finish. It
// begins no more refreshes either: the tokens may be a later login's by now, or the
// assistant may be about to kill us.
func (l *Login) retire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retired = true
	if l.cache.Close(); l.Credentials != nil {
		l.Credentials.StopRenewing()
	}
}

// close ends the session, and waits until a refresh that has begun is saved.
func (l *Login) close() {
	l.bridge.Close()
	if l.Notes != nil {
		l.Notes.Close()
	}
	l.Source.Close()
}
