package login

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/kontexted/kontexted-mcp/internal/flight"
	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/proxy"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// ParseAddress reads a server's address as people type it. Its errors never quote
// the address, which may hold a key.
func ParseAddress(typed string, allowHTTP bool) (endpoints []string, workspace string, err error) {
	if typed == "" {
		return nil, "", usagef("--url is needed: the server's address, such as http://localhost:4242/mcp")
	}
	start, _, _ := strings.Cut(strings.ToLower(typed), "/")
	hasScheme := strings.HasSuffix(start, ":") || start == "http" || start == "https" // even a mistyped one is no host
	if !hasScheme {
		typed = "https://" + typed
	}
	u, err := url.Parse(typed)
	switch {
	case err != nil || u.Hostname() == "" || !isPort(cmp.Or(u.Port(), "1")) || u.Scheme != "http" && u.Scheme != "https":
		return nil, "", usagef("--url must be an http or https address, such as http://localhost:4242/mcp")
	case u.User != nil:
		return nil, "", usagef("--url must not hold a user name or password; use --header-env Authorization=VAR")
	case !hasScheme && network.IsLoopback(u.Hostname()):
		u.Scheme = "http"
	case u.Scheme == "http" && !network.IsLoopback(u.Hostname()) && !allowHTTP:
		return nil, "", oauth.WithFlags(usagef("plain http to %s would send your login unencrypted", u.Hostname()), "use https or, to accept that", "--allow-http")
	}

	path, query := strings.TrimRight(u.EscapedPath(), "/"), u.RawQuery
	paths := []string{path, u.EscapedPath()}
	base, workspace := kontexted.SplitPath(path)
	if workspace != "" { // a page, which is no endpoint
		paths, query = nil, ""
	}
	if paths = append(paths, kontexted.EndpointPaths(base)...); path == "" {
		paths = append(paths, "/sse")
	}
	if query != "" {
		query = "?" + query
	}
	for _, path := range paths {
		if endpoint := network.Origin(u) + path + query; !slices.Contains(endpoints, endpoint) {
			endpoints = append(endpoints, endpoint)
		}
	}
	return endpoints, workspace, nil
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}

// DisplayURL returns an address without what may be secret in it.
func DisplayURL(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	if u.User = nil; u.RawQuery != "" {
		u.RawQuery = "[redacted]"
	}
	return u.String()
}

// serverOf reduces an endpoint to what tells one server from another.
func serverOf(endpoint string) string {
	u, err := url.Parse(endpoint)
	if err != nil {
		return ""
	}
	base, _ := kontexted.SplitPath(u.EscapedPath())
	return oauth.Origin(u) + base
}

// FirstEndpoint returns the first of endpoints that may be an MCP server, without signing
// in. An address that looks right is taken as it is, so that the start costs nothing more.
func FirstEndpoint(ctx context.Context, p profiles.Profile, endpoints []string, o proxy.Options) string {
	path, _, _ := strings.Cut(endpoints[0], "?")
	typedSlash := slices.Contains(endpoints, path+"/"+endpoints[0][len(path):]) // which some servers need, and others refuse
	if !typedSlash && (strings.HasSuffix(path, "/sse") || strings.HasSuffix(path, "/mcp") && !kontexted.IsLegacyEndpoint(path)) {
		return endpoints[0]
	}
	ctx, cancel := context.WithTimeout(ctx, flight.Silence)
	defer cancel()
	p.Workspace, p.Rules = "", profiles.Rules{} // nothing to prove but the endpoint
	l := &Login{Profile: &p, Endpoints: endpoints, Options: o}
	if err := l.find(ctx, l.prove); errors.Is(err, proxy.ErrNoEndpoint) {
		return endpoints[0]
	}
	return p.ServerURL
}

// AddHeader checks a header for every request, and puts it into headers. Its errors
// quote only a name that is valid, never what may be a secret.
func AddHeader(headers map[string]string, name, value string) error {
	name = http.CanonicalHeaderKey(strings.TrimSpace(name))
	switch {
	case !rpc.IsHeaderName(name):
		return errors.New("the name is not one that a header can have")
	case value == "":
		return errors.New("the value is empty")
	case strings.ContainsFunc(value, unicode.IsControl):
		return errors.New("the value of " + name + " has a line break or another control character")
	case headers[name] != "":
		return errors.New(name + " is given twice")
	case strings.HasPrefix(name, "Mcp-") || slices.Contains([]string{"Accept", "Connection", "Content-Length", "Content-Type", "Host", "Transfer-Encoding"}, name):
		return errors.New(name + " belongs to the protocol, and cannot be set")
	}
	headers[name] = value
	return nil
}
