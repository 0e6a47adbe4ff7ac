package proxy

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"

	"github.com/kontexted/kontexted-mcp/internal/audit"
	"github.com/kontexted/kontexted-mcp/internal/guard"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/recall"
	"github.com/kontexted/kontexted-mcp/internal/remote"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// A Backend is one login of a profile, opened.
type Backend struct {
	Profile *profiles.Profile
	Rules   *guard.Rules

	// For a remote server.
	Server      *remote.Server
	Credentials *oauth.Transport
	// For the other kinds.
	Source source.Source

	audit audit.Log
}

// ErrSettings matches the error of a kind that refuses its settings.
var ErrSettings = errors.New("invalid settings")

// ErrAuditLog matches the error of an audit log that cannot be opened.
var ErrAuditLog = errors.New("no audit log")

// newBackend contacts nobody. Refreshed tokens are saved in store, unless that is nil.
func (c *Chain) newBackend(p *profiles.Profile, store *profiles.Store) (*Backend, error) {
	o := c.options
	b := &Backend{Profile: p, Rules: Rules(p), audit: audit.Log(cmp.Or(o.AuditLog, p.AuditLog))}
	if o.Write != nil {
		b.Rules.Write = *o.Write
	}
	if b.audit != "" {
		if err := b.audit.Check(); err != nil {
			return nil, rpc.Mark(err, ErrAuditLog)
		}
	}
	if p.Kind != profiles.KindMCP {
		kind, config, err := o.kindOf(p)
		if err != nil {
			return nil, err
		}
		if b.Source, err = kind.Open(config); err != nil {
			return nil, rpc.Mark(err, ErrSettings)
		}
		return b, nil
	}

	endpoint, err := url.Parse(p.ServerURL)
	if err != nil {
		return nil, errors.New("the profile's address is not a URL; log in again with --url")
	}
	signIn := oauth.Options{Store: store, Log: o.Log}
	if o.Interactive || p.Interactive {
		signIn.Interactive = o.Prompt
	}
	if b.Credentials, err = oauth.NewTransport(p, signIn); err != nil {
		return nil, err
	}
	b.Server = &remote.Server{Endpoint: endpoint, Transport: b.Credentials, Secrets: b.Credentials.Secrets, Background: c.life, Log: o.Log}
	return b, nil
}

func (b *Backend) open() rpc.Conn {
	if b.Source != nil {
		return b.Source.Open()
	}
	return b.Server.Open()
}

func (b *Backend) close() {
	if b.Credentials != nil {
		b.Credentials.Close()
	}
}

// Rules returns a profile's rules, as the guard takes them.
func Rules(p *profiles.Profile) *guard.Rules {
	pins := map[string]string{}
	maps.Copy(pins, p.Rules.Pins)
	if p.Workspace != "" {
		pins[guard.WorkspaceArgument] = p.Workspace
	}
	return &guard.Rules{Write: p.Write, Pins: pins, Read: p.Rules.ReadTools, Allow: p.Rules.AllowTools, Deny: p.Rules.DenyTools}
}

func (o Options) kindOf(p *profiles.Profile) (*source.Kind, source.Config, error) {
	i := slices.IndexFunc(o.Kinds, func(k *source.Kind) bool { return k.Name == p.Kind })
	if i < 0 {
		return nil, source.Config{}, fmt.Errorf("profile %q is of the kind %q, which needs a newer kontexted-mcp", p.Alias, p.Kind)
	}
	values := o.Kinds[i].WithDefaults(p.Settings)
	maps.Copy(values, p.Secrets)
	return o.Kinds[i], source.Config{
		Values: values, Stored: p.Alias != "", CacheDir: filepath.Join(o.Store.Dir(), "cache", p.Kind), Version: o.Version, Log: o.Log,
	}, nil
}

// memoryFile starts with a digest, since a file system may ignore letter case or
// reserve a name such as "aux".
func (o Options) memoryFile(alias string) string {
	return filepath.Join(o.Store.Dir(), "cache", "servers", fmt.Sprintf("%.4x.%s.json", sha256.Sum256([]byte(alias)), alias))
}

// Remember keeps the handshake and the tools that c has seen for p's proxy.
func (c *Chain) Remember(p *profiles.Profile) error {
	return c.memory.SaveAs(c.options.memoryFile(p.Alias), p.ServerURL)
}

// Challenge returns the demand for a sign-in that p's proxy last met, if it met one.
func (o Options) Challenge(p *profiles.Profile) (challenge oauth.Challenge, met bool) {
	var memory recall.Memory
	memory.Load(o.memoryFile(p.Alias), p.ServerURL)
	err := json.Unmarshal(memory.Challenge(), &challenge)
	return challenge, err == nil
}

// Forget removes what was cached for a profile. Only the alias is known of one
// that could not be read.
func (o Options) Forget(alias string, p *profiles.Profile) error {
	err := recall.Forget(o.memoryFile(alias))
	if p == nil {
		return err
	}
	if kind, config, _ := o.kindOf(p); kind != nil && kind.Forget != nil {
		err = errors.Join(err, kind.Forget(config))
	}
	return err
}
