// Package doctor finds out why a profile does not work, and says what mends it.
package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/assistant"
	"github.com/kontexted/kontexted-mcp/internal/guard"
	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/proxy"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// A Status is how a check came out.
type Status string

// Only Failed makes a report fail.
const (
	Passed  Status = "ok"
	Warned  Status = "warn"
	Failed  Status = "fail"
	Skipped Status = "skip"
)

// A Check is one line of a report. It holds no secret.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

type examination struct {
	entry   profiles.Entry
	options proxy.Options
	checks  []Check
}

func (e *examination) add(name string, status Status, fix, format string, args ...any) {
	e.checks = append(e.checks, Check{name, status, sanitize.OneLine(fmt.Sprintf(format, args...), 1000), fix})
}

func (e *examination) pass(name, format string, args ...any) {
	e.add(name, Passed, "", format, args...)
}

// fail records err. Only a demand for a login brings its own fix: any other error
// may be in a server's words, which must never be offered as a command.
func (e *examination) fail(name string, err error, fix string) {
	detail := err.Error()
	if refusal, ok := errors.AsType[*oauth.LoginError](err); ok {
		detail, fix = hint.Cause(err), cmp.Or(refusal.Command(), e.login())
	}
	e.add(name, Failed, fix, "%s", detail)
}

// StoreFailure returns the check that met an error of the store. Its advice is the fix.
func StoreFailure(err error) Check {
	detail, advice := hint.Split(err)
	return Check{"store", Failed, sanitize.OneLine(detail, 1000), cmp.Or(hint.Command(err), advice)}
}

// login returns the command that signs in again, and keeps the other settings.
func (e *examination) login(flags ...string) string {
	return strings.Join(append([]string{"kontexted-mcp login --alias", e.entry.Alias}, flags...), " ")
}

// loginAnew returns the command that makes the profile afresh. That starts from the
// defaults, so without the workspace it would open all of them.
func (e *examination) loginAnew(flags ...string) string {
	words := []string{"kontexted-mcp login", e.entry.Kind, "--alias", e.entry.Alias}
	if e.entry.Kind == profiles.KindMCP {
		words = []string{e.login("--url URL")}
	}
	if e.entry.Workspace != "" {
		words = append(words, "--workspace", word(e.entry.Workspace, "SLUG"))
	}
	return strings.Join(append(words, flags...), " ") + " [its other options]"
}

// Examine checks a stored profile the way that an assistant would use it, as far
// as it gets.
func Examine(ctx context.Context, entry profiles.Entry, installed []assistant.Installed, o proxy.Options) []Check {
	e := &examination{entry: entry, options: o}
	if _, err := o.Store.Load(ctx, entry.Alias); errors.As(err, new(*profiles.KeyringError)) {
		e.fail("store", err, "make the keyring available, or: "+e.loginAnew("--store file"))
		return e.checks
	} else if err != nil {
		return []Check{StoreFailure(err)}
	}
	e.pass("store", "the profile is in %s", map[profiles.Location]string{profiles.InKeyring: "the keyring", profiles.InFile: "a file"}[entry.Store])
	e.environment(installed)

	ch := proxy.Follow(ctx, entry.Alias, "", o)
	defer ch.Close()
	switch b, err := ch.Login(); {
	case errors.Is(err, proxy.ErrAuditLog):
		e.fail("audit log", err, e.login("--audit-log FILE"))
	case err != nil:
		e.fail("settings", err, "mend what it names, or: "+e.loginAnew())
	case b.Server == nil:
		e.inProcess(ctx, ch, b)
	default:
		e.remote(ctx, ch, b)
	}
	return e.checks
}

func (e *examination) inProcess(ctx context.Context, ch *proxy.Proxy, b *proxy.Login) {
	if found, err := b.Source.Prove(ctx); err != nil {
		e.fail("source", err, "mend what it names, or: "+e.loginAnew())
	} else {
		e.pass("source", "%s", found)
	}
	verdicts, err := ch.Review(ctx)
	e.tools(verdicts, err)
}

func (e *examination) remote(ctx context.Context, ch *proxy.Proxy, b *proxy.Login) {
	p := b.Profile
	challenge, reached := e.network(ctx, b)
	if !reached {
		return
	}
	if p.OAuth == nil {
		e.add("discovery", Skipped, "", "the profile has no OAuth sign-in")
	} else if d, err := oauth.Discover(ctx, p, challenge); err != nil {
		e.fail("discovery", err, e.login())
	} else if p.OAuth.Issuer != "" && d.Issuer != p.OAuth.Issuer {
		e.add("discovery", Failed, "check that the server still publishes its OAuth metadata; if the issuer has changed: "+e.login(),
			"the server no longer names %s, the issuer of this login", p.OAuth.Issuer)
	} else {
		e.pass("discovery", "the issuer is %s", d.Issuer)
	}

	verdicts, err := ch.Review(ctx)
	if retry.IsUnsent(err) {
		e.fail("token", err, "try again later, or: "+e.login())
		return
	} else if err != nil {
		e.tools(nil, err)
		return
	}
	e.token(ctx, b)

	if found, err := b.Source.Prove(ctx); err != nil {
		e.fail("workspace", err, e.login("--workspace SLUG"))
	} else if found != "" {
		e.pass("workspace", "%s", found)
	} else if p.Workspace != "" {
		e.add("workspace", Skipped, "", "there is no search tool to try %s with", p.Workspace)
	}
	e.tools(verdicts, nil)
	if absent := b.Notes.Absent(); absent != nil {
		e.add("note tools", Skipped, "", "%v", absent)
	}
}

func (e *examination) token(ctx context.Context, b *proxy.Login) {
	tokens := b.Credentials.OAuth()
	switch {
	case tokens == nil && b.Profile.Connection.Token == "":
		e.pass("token", "the profile has none, and the server asks for no sign-in")
	case tokens == nil || tokens.Expiry.IsZero():
		e.pass("token", "the server accepts it")
	default:
		e.pass("token", "the server accepts it; it expires in %s", time.Until(tokens.Expiry).Round(time.Second))
	}
	if tokens == nil {
		return
	}
	switch err := b.Credentials.Refresh(ctx); {
	case errors.Is(err, oauth.ErrNoRefresh) && tokens.Expiry.IsZero():
		e.add("refresh", Skipped, "", "the token does not expire")
	case errors.Is(err, oauth.ErrNoRefresh):
		latest := *b.Profile
		latest.OAuth = tokens
		detail, fix := hint.Split(cmp.Or(oauth.ShortLived(&latest), err))
		e.add("refresh", Warned, fix, "%s", detail)
	case err != nil:
		e.fail("refresh", err, "try again later, or: "+e.login())
	default:
		e.pass("refresh", "a new token was fetched and saved")
	}
}

// network knocks without the token, which also draws the challenge that
// discovery starts from.
func (e *examination) network(ctx context.Context, b *proxy.Login) (oauth.Challenge, bool) {
	anonymous := *b.Profile
	anonymous.OAuth, anonymous.AuditLog = nil, ""
	ch, err := proxy.Open(&anonymous, e.options)
	if err == nil {
		defer ch.Close()
		_, err = ch.Review(ctx)
	}
	endpoint := b.Server.Endpoint
	refusal, refused := errors.AsType[*oauth.LoginError](err)
	if !refused && errors.Is(err, rpc.ErrUnavailable) {
		if errors.As(err, new(*tls.CertificateVerificationError)) {
			e.fail("tls", err, e.login("--ca-file FILE"))
		} else {
			e.fail("network", err, "start the server or check the connection; if it has moved: "+e.loginAnew())
		}
		return oauth.Challenge{}, false
	}
	e.pass("network", "%s answers", network.Origin(endpoint))
	e.encryption(endpoint)
	if refused {
		return refusal.Challenge, true
	}
	return oauth.Challenge{}, true
}

func (e *examination) encryption(endpoint *url.URL) {
	switch {
	case endpoint.Scheme == "https":
		e.pass("tls", "its certificate is trusted")
	case network.IsLoopback(endpoint.Hostname()):
		e.add("tls", Skipped, "", "plain http, on this machine")
	default:
		e.add("tls", Warned, "with an https address: "+e.loginAnew(), "plain http: the login crosses the network unencrypted")
	}
}

func (e *examination) tools(verdicts []guard.Verdict, err error) {
	if err != nil {
		e.fail("tools", err, "check the server; if it has moved: "+e.loginAnew())
		return
	}
	var shown, withheld, faulty []string
	for _, v := range verdicts {
		if v.Withheld == "" {
			shown = append(shown, v.Tool.Name)
		} else {
			withheld = append(withheld, v.Tool.Name)
		}
		if v.Tool.Fault != nil {
			faulty = append(faulty, fmt.Sprintf("%s is withheld: %v", v.Tool.Name, v.Tool.Fault))
		}
	}
	detail := fmt.Sprintf("%d shown%s, %d withheld%s", len(shown), some(shown), len(withheld), some(withheld))
	if len(shown) == 0 && len(withheld) > 0 {
		e.add("tools", Warned, e.login("--read-tool GLOB"), "%s", detail)
	} else {
		e.pass("tools", "%s", detail)
	}
	if len(faulty) > 0 {
		e.add("schemas", Warned, "only the server can mend this", "%s", strings.Join(faulty, "; "))
	}
}

func some(names []string) string {
	if len(names) == 0 {
		return ""
	}
	if len(names) > 6 {
		names = append(names[:5:5], "…")
	}
	return " (" + strings.Join(names, ", ") + ")"
}
