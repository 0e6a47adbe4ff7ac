package oauth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/profiles"
)

const (
	resourcePath        = "/.well-known/oauth-protected-resource"
	issuerPath          = "/.well-known/oauth-authorization-server"
	openIDPath          = "/.well-known/openid-configuration"
	kontextedIssuerPath = "/api/auth"
)

// A Discovery says where and how to sign in to a server.
type Discovery struct {
	Issuer   string
	Endpoint string // the profile's ServerURL as the server spells it: localhost for 127.0.0.1, say

	challenge Challenge
	resource  string
	scopes    []string // from the resource metadata
	metadata  issuerMetadata
}

// resourceMetadata is what we use of an RFC 9728 document.
type resourceMetadata struct {
	Resource  string   `json:"resource"`
	Issuers   []string `json:"authorization_servers"`
	Scopes    []string `json:"scopes_supported"`
	NeedsDPoP bool     `json:"dpop_bound_access_tokens_required"`
}

// errAbsent means that an address serves no such document, as opposed to being out of order.
var errAbsent = errors.New("no such document")

// Discover finds the issuer of p's server, which answered with the challenge c.
func Discover(ctx context.Context, p *profiles.Profile, c Challenge) (*Discovery, error) {
	n, err := newNetwork(p)
	if err != nil {
		return nil, err
	}
	return n.discover(ctx, p, c)
}

func (n *access) discover(ctx context.Context, p *profiles.Profile, c Challenge) (*Discovery, error) {
	d := &Discovery{challenge: c}
	published, err := n.findResource(ctx, c)
	resource, parseErr := url.Parse(published.Resource)
	switch {
	case errors.Is(err, errAbsent):
		d.metadata, err = n.findOwnIssuer(ctx, p.SignIn)
	case err != nil:
	case published.NeedsDPoP:
		err = errors.New("the server demands DPoP (tokens that are bound to a key), which kontexted-mcp does not support")
	case parseErr == nil && n.isServer(resource) && covers(resource, n.server):
		d.resource = published.Resource
		d.metadata, err = n.findListedIssuer(ctx, p, published.Issuers)
	default: // it describes something else
		if err = errAbsent; parseErr != nil || !n.isServer(resource) {
			d.metadata, err = n.findKontextedIssuer(ctx)
		}
		if errors.Is(err, errAbsent) && p.SignIn.Resource == published.Resource { // as with Entra ID's api://GUID
			d.metadata, err = n.findListedIssuer(ctx, p, published.Issuers)
		} else if errors.Is(err, errAbsent) {
			err = n.resourceMismatch(published.Resource)
		}
	}
	if err != nil {
		return nil, err
	}
	// Say now, rather than after the user has consented, if the token is out of bounds.
	if err := n.check(ctx, "token endpoint", d.metadata.TokenURL); err != nil {
		return nil, err
	}

	endpoint := n.respell(d.resource, c.ResourceMetadata, d.metadata.Issuer)
	d.Issuer, d.Endpoint, d.scopes = d.metadata.Issuer, endpoint.String(), published.Scopes
	// A query may hold a key, which is no business of the issuer's.
	d.resource = cmp.Or(p.SignIn.Resource, d.resource, network.Origin(endpoint)+endpoint.EscapedPath())
	if p.SignIn.NoResource {
		d.resource = ""
	}
	return d, nil
}

// findResource reads the resource metadata from the first address that has it.
func (n *access) findResource(ctx context.Context, c Challenge) (resourceMetadata, error) {
	root := network.Origin(n.server) + resourcePath
	addresses := []string{c.ResourceMetadata, root + strings.TrimSuffix(n.server.EscapedPath(), "/"), root}
	var failure error
	for i, address := range addresses {
		if address == "" || slices.Contains(addresses[:i], address) {
			continue
		}
		var published resourceMetadata
		err := n.getDocument(ctx, address, &published)
		if err == nil && published.Resource != "" {
			return published, nil
		}
		if !errors.Is(err, errAbsent) {
			failure = cmp.Or(failure, err)
		}
	}
	return resourceMetadata{}, cmp.Or(failure, errAbsent)
}

// covers reports whether a resource on the endpoint's origin is that endpoint or a parent of it.
func covers(resource, endpoint *url.URL) bool {
	return resource.Fragment == "" && strings.HasPrefix(endpoint.Path+"/", strings.TrimSuffix(resource.Path, "/")+"/")
}

func (n *access) resourceMismatch(resource string) error {
	err := fmt.Errorf("the server's resource metadata describes %s, not %s", quote(resource), network.Origin(n.server)+n.server.EscapedPath())
	const check = "check --url, or the server's public address"
	if !isHarmless(resource) {
		return hint.With(err, check)
	}
	return WithFlags(err, check+"; or, if you trust this server with your tokens for that resource", "--resource", resource)
}

// respell returns the server's address with the spelling of loopback that the
// first of the server's own addresses uses. Kontexted accepts no other in a resource.
func (n *access) respell(addresses ...string) *url.URL {
	endpoint := *n.server
	for _, address := range addresses {
		if u, err := url.Parse(address); err == nil && n.isServer(u) {
			if network.Origin(u) != network.Origin(n.server) {
				endpoint.Host = u.Host
			}
			break
		}
	}
	return &endpoint
}

func (n *access) getDocument(ctx context.Context, address string, out any) error {
	what := "reading " + quote(address)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return fmt.Errorf("%s failed: it is not a URL", what)
	}
	body, err := n.do(what, req, requestTimeout, nil)
	status := rest.Status(err)
	// Web apps answer an unknown path with their page or "ok", and some servers with a demand for a token.
	if err == nil && !isObject(body) || status != 0 && !isOutage(status) {
		return errAbsent
	}
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body, out); err != nil {
		return fmt.Errorf("%s failed: %w", what, err)
	}
	return nil
}

func isObject(body []byte) bool { return json.Valid(body) && bytes.TrimSpace(body)[0] == '{' }

// isOutage reports whether an HTTP status says nothing about the request itself.
func isOutage(status int) bool {
	return status >= 500 && status != http.StatusNotImplemented || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}
