// Package oauth signs in to a remote MCP server and stays signed in: discovery,
// client registration, the grants, refresh and revocation.
package oauth

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/profiles"
)

const insufficientScope = "insufficient_scope"

// A Challenge is what a server's WWW-Authenticate header says. It is zero if there was none.
type Challenge struct {
	ResourceMetadata string
	Scopes           []string
	Error            string
	DPoP             bool `json:",omitempty"` // it offers that scheme, and not Bearer
}

// parseChallenge merges the Bearer challenges of a reply. Kontexted sends three,
// and only the longest address among them describes the endpoint itself.
func parseChallenge(header http.Header) Challenge {
	var merged Challenge
	var bearer, dpop bool
	for _, line := range header.Values("WWW-Authenticate") {
		challenges, _ := oauthex.ParseWWWAuthenticate([]string{line}) // without one, discovery tries the well-known addresses
		for _, c := range challenges {
			bearer, dpop = bearer || c.Scheme == "bearer", dpop || c.Scheme == "dpop"
			if c.Scheme != "bearer" && c.Scheme != "dpop" {
				continue
			}
			if address := c.Params["resource_metadata"]; len(address) > len(merged.ResourceMetadata) {
				merged.ResourceMetadata = address
			}
			if merged.Error == "" {
				merged.Error = c.Params["error"]
			}
			merged.Scopes = scopeUnion(merged.Scopes, []string{c.Params["scope"]})
		}
	}
	merged.DPoP = dpop && !bearer
	return merged
}

// refusal reports whether resp turns the request away for its credentials.
// If not, resp can still be read from its start.
func refusal(resp *http.Response) (Challenge, bool) {
	switch resp.StatusCode {
	case http.StatusUnauthorized:
		return parseChallenge(resp.Header), true
	case http.StatusForbidden:
		c := parseChallenge(resp.Header)
		if c.Error != "" {
			return c, c.Error == insufficientScope
		}
		// Kontexted names the missing scope in the body alone.
		missing, ok := strings.CutPrefix(string(peek(resp)), "invalid scope ")
		c.Error, c.Scopes = insufficientScope, scopeUnion([]string{missing})
		return c, ok && len(c.Scopes) == 1
	case http.StatusInternalServerError:
		// Kontexted lets the errors of its JWT library escape.
		var body struct{ Message string }
		if json.Unmarshal(peek(resp), &body) != nil {
			return Challenge{}, false
		}
		names := []string{"JWSSignatureVerificationFailed", "JWTClaimValidationFailed", "JWKSNoMatchingKey"}
		return Challenge{}, slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(body.Message, name) })
	}
	return Challenge{}, false
}

// peek returns the start of a failed reply's body, and leaves that there to be read again.
func peek(resp *http.Response) []byte {
	start := rest.ReadErrorBody(resp)
	resp.Body.Close()
	resp.Body = io.NopCloser(bytes.NewReader(start))
	return start
}

// scopeUnion returns each scope of the lists once, in order. An item may hold
// several scopes. Those that RFC 6749 section 3.3 forbids are left out.
func scopeUnion(lists ...[]string) []string {
	var union []string
	seen := make(map[string]bool)
	forbidden := func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' }
	for scope := range strings.FieldsSeq(strings.Join(slices.Concat(lists...), " ")) {
		if !seen[scope] && !strings.ContainsFunc(scope, forbidden) {
			seen[scope] = true
			union = append(union, scope)
		}
	}
	return union
}

// A LoginError means that only a new login can make the profile usable.
type LoginError struct {
	Alias     string // empty for a profile that is not stored
	Challenge Challenge

	reason   string
	signedIn bool
	held     []string // the scopes of the refused token
	ready    string   // the flag that supplied the credential, if it did not come from OAuth
}

func newLoginError(p *profiles.Profile, c Challenge, reason string) *LoginError {
	e := &LoginError{Alias: p.Alias, Challenge: c, reason: reason}
	switch {
	case p.Connection.Token != "":
		e.ready = "--with-token"
	case p.OAuth != nil:
		e.signedIn, e.held = true, p.OAuth.Scopes
	default:
		for name := range p.Connection.Headers {
			if strings.EqualFold(name, "Authorization") {
				e.ready = "--header-env Authorization=VARIABLE"
			}
		}
	}
	return e
}

// Widens reports whether the server asks for a scope that the login does not
// hold, so that signing in for more could help.
func (e *LoginError) Widens() bool {
	return e.Challenge.Error == insufficientScope &&
		slices.ContainsFunc(e.Challenge.Scopes, func(scope string) bool { return !slices.Contains(e.held, scope) })
}

// signInCouldHelp is false for a credential that the user supplied, and for a
// scope that the login holds already.
func (e *LoginError) signInCouldHelp() bool {
	return e.ready == "" && (!e.signedIn || e.Challenge.Error != insufficientScope || e.Widens())
}

func (e *LoginError) Error() string { return e.Unwrap().Error() }

// Unwrap returns the cause and the advice, for hint.Split.
func (e *LoginError) Unwrap() error {
	cause := errors.New(strings.TrimSuffix("Unauthorized: "+e.reason, ": "))
	if e.Alias == "" {
		return hint.With(cause, "set KONTEXTED_TOKEN to a token that the server accepts")
	}
	return hint.With(cause, "run: %s", e.Command())
}

// Command returns the command line that makes a stored profile usable again. It leaves out
// scopes that are not fit for a command: login also asks for those that a proxy was refused.
func (e *LoginError) Command() string {
	command := hint.ShellLine([]string{"kontexted-mcp", "login", "--alias", e.Alias})
	if e.ready != "" {
		command += " " + e.ready
	} else if scopes := scopeUnion(e.held, e.Challenge.Scopes); e.Challenge.Error == insufficientScope && len(e.Challenge.Scopes) > 0 && areHarmless(scopes) {
		command += " --scope " + hint.ShellQuote(strings.Join(scopes, " "))
	}
	return command
}
