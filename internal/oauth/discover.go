package oauth

import (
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
	Resource string   `json:"resource"`
	Issuers  []string `json:"authorization_servers"`
	Scopes   []string `json:"scopes_supported"`
}

// issuerMetadata is what we use of an RFC 8414 document.
type issuerMetadata struct {
	Issuer           string   `json:"issuer"`
	AuthorizationURL string   `json:"authorization_endpoint"`
	TokenURL         string   `json:"token_endpoint"`
	RegistrationURL  string   `json:"registration_endpoint"`
	RevocationURL    string   `json:"revocation_endpoint"`
	DeviceURL        string   `json:"device_authorization_endpoint"`
	Scopes           []string `json:"scopes_supported"`
	AuthMethods      []string `json:"token_endpoint_auth_methods_supported"`
	PKCEMethods      []string `json:"code_challenge_methods_supported"`
	SendsIss         bool     `json:"authorization_response_iss_parameter_supported"`
	TakesClientURL   bool     `json:"client_id_metadata_document_supported"`

	guessed bool // nothing was published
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
		d.metadata, err = n.findOwnIssuer(ctx)
	case err != nil:
	case parseErr != nil || !n.isServer(resource):
		if d.metadata, err = n.findKontextedIssuer(ctx); errors.Is(err, errAbsent) {
			err = n.resourceMismatch(published.Resource)
		}
	case !covers(resource, n.server):
		err = n.resourceMismatch(published.Resource)
	default:
		d.resource = published.Resource
		d.metadata, err = n.findIssuer(ctx, n.chooseIssuer(p, published.Issuers))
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
	return hint.With(fmt.Errorf("the server's resource metadata describes %s, not %s", quote(resource), network.Origin(n.server)+n.server.EscapedPath()),
		"check --url, or the server's public address")
}

// chooseIssuer stays with the issuer that p knows for as long as the server lists it.
func (n *access) chooseIssuer(p *profiles.Profile, listed []string) string {
	for _, issuer := range listed {
		if issuer == p.SignIn.ClientIssuer || p.OAuth != nil && issuer == p.OAuth.Issuer {
			return issuer
		}
	}
	if len(listed) == 0 {
		return network.Origin(n.server)
	}
	return listed[0]
}

// findIssuer reads the metadata of an issuer that the resource metadata names.
func (n *access) findIssuer(ctx context.Context, issuer string) (issuerMetadata, error) {
	if err := n.check(ctx, "issuer", issuer); err != nil {
		return issuerMetadata{}, err
	}
	u, _ := url.Parse(issuer) // checked above
	origin, path := network.Origin(u), strings.TrimSuffix(u.EscapedPath(), "/")
	addresses := slices.Compact([]string{origin + issuerPath + path, origin + openIDPath + path, origin + path + openIDPath})
	metadata, err := n.firstIssuer(ctx, addresses, func(named string) error {
		if named != issuer { // RFC 8414 section 3.3
			return fmt.Errorf("the metadata of the issuer %s names another issuer, %s, so it cannot be trusted", quote(issuer), quote(named))
		}
		return nil
	})
	if errors.Is(err, errAbsent) {
		err = fmt.Errorf("the issuer %s publishes no OAuth metadata", quote(issuer))
	}
	return metadata, err
}

// findKontextedIssuer is for resource metadata that names another origin, as
// Kontexted's does behind a reverse proxy. Nothing that it names is contacted.
func (n *access) findKontextedIssuer(ctx context.Context) (issuerMetadata, error) {
	return n.firstIssuer(ctx, []string{network.Origin(n.server) + issuerPath + kontextedIssuerPath}, func(named string) error {
		if u, err := url.Parse(named); err != nil || !n.isServer(u) || named != u.Scheme+"://"+u.Host+kontextedIssuerPath {
			return errAbsent
		}
		return nil
	})
}

// findOwnIssuer is for a server without resource metadata, which the 2025-03-26
// specification takes to be its own issuer, with fixed paths as the last resort.
func (n *access) findOwnIssuer(ctx context.Context) (issuerMetadata, error) {
	origin := network.Origin(n.server)
	metadata, err := n.firstIssuer(ctx, []string{origin + issuerPath, origin + openIDPath}, func(named string) error {
		if u, err := url.Parse(named); err != nil || !n.isServer(u) {
			return fmt.Errorf("the server has no resource metadata, and its OAuth metadata names an issuer on another origin, %s", quote(named))
		}
		return nil
	})
	if errors.Is(err, errAbsent) {
		return issuerMetadata{
			Issuer:           origin,
			AuthorizationURL: origin + "/authorize",
			TokenURL:         origin + "/token",
			RegistrationURL:  origin + "/register",
			PKCEMethods:      []string{"S256"},
			guessed:          true,
		}, nil
	}
	return metadata, err
}

// firstIssuer returns the first document at addresses whose issuer passes accept.
func (n *access) firstIssuer(ctx context.Context, addresses []string, accept func(issuer string) error) (issuerMetadata, error) {
	var failure error
	for _, address := range addresses {
		var metadata issuerMetadata
		err := n.getDocument(ctx, address, &metadata)
		if err == nil && metadata.Issuer != "" {
			if err = accept(metadata.Issuer); err == nil {
				return metadata, nil
			}
		}
		if !errors.Is(err, errAbsent) {
			failure = cmp.Or(failure, err)
		}
	}
	return issuerMetadata{}, cmp.Or(failure, errAbsent)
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
	body, err := n.do(what, req, nil)
	status := rest.Status(err)
	// Web apps answer an unknown path with their page, and some servers with a demand for a token.
	if err == nil && !json.Valid(body) || status != 0 && !isOutage(status) {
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

// isOutage reports whether an HTTP status says nothing about the request itself.
func isOutage(status int) bool {
	return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}
