package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/profiles"
)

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
	DPoPAlgorithms   []string `json:"dpop_signing_alg_values_supported"`
	SendsIss         bool     `json:"authorization_response_iss_parameter_supported"`
	TakesClientURL   bool     `json:"client_id_metadata_document_supported"`

	guessed bool // nothing was published
}

// sameIssuer compares two issuers exactly (RFC 8414 section 3.3), but for the
// final slash of one without a path, which URL libraries add and drop.
func sameIssuer(a, b string) bool {
	bare := func(issuer string) string {
		if strings.Count(issuer, "/") == 3 {
			return strings.TrimSuffix(issuer, "/")
		}
		return issuer
	}
	return a != "" && bare(a) == bare(b)
}

// findListedIssuer takes the issuer that p knows for as long as the server lists it, and else the first.
func (n *access) findListedIssuer(ctx context.Context, p *profiles.Profile, listed []string) (issuerMetadata, error) {
	known := []string{p.SignIn.Issuer, p.SignIn.ClientIssuer, cmp.Or(p.OAuth, &profiles.OAuth{}).Issuer}
	for _, issuer := range known {
		if i := slices.IndexFunc(listed, func(other string) bool { return sameIssuer(issuer, other) }); i >= 0 {
			return n.findIssuer(ctx, listed[i], p.SignIn)
		}
	}
	if len(listed) == 0 {
		listed = []string{cmp.Or(p.SignIn.Issuer, network.Origin(n.server))}
	}
	return n.findIssuer(ctx, listed[0], p.SignIn)
}

// findIssuer reads the metadata of an issuer that the server or the user names.
func (n *access) findIssuer(ctx context.Context, issuer string, choice profiles.SignIn) (issuerMetadata, error) {
	if err := n.check(ctx, "issuer", issuer); err != nil {
		return issuerMetadata{}, err
	}
	u, _ := url.Parse(issuer) // checked above
	origin, path := network.Origin(u), strings.TrimSuffix(u.EscapedPath(), "/")
	addresses := slices.Compact([]string{origin + issuerPath + path, origin + openIDPath + path, origin + path + openIDPath})
	metadata, err := n.firstIssuer(ctx, addresses, func(m issuerMetadata) error {
		if sameIssuer(issuer, m.Issuer) || sameIssuer(choice.Issuer, m.Issuer) {
			return nil
		}
		return untrustedIssuer(fmt.Errorf("the metadata of the issuer %s names another issuer, %s, so it cannot be trusted", quote(issuer), quote(m.Issuer)), issuer, m, choice)
	})
	switch {
	case !errors.Is(err, errAbsent):
		return metadata, err
	case choice.Issuer != "" && !sameIssuer(choice.Issuer, issuer):
		return n.findIssuer(ctx, choice.Issuer, choice)
	}
	return metadata, WithFlags(fmt.Errorf("the issuer %s publishes no OAuth metadata", quote(issuer)), "if you know the address of the one that does", "--issuer", "URL")
}

// findKontextedIssuer is for resource metadata that names another origin, as
// Kontexted's does behind a reverse proxy. Nothing that it names is contacted.
func (n *access) findKontextedIssuer(ctx context.Context) (issuerMetadata, error) {
	return n.firstIssuer(ctx, []string{network.Origin(n.server) + issuerPath + kontextedIssuerPath}, func(m issuerMetadata) error {
		if u, err := url.Parse(m.Issuer); err != nil || !n.isServer(u) || m.Issuer != u.Scheme+"://"+u.Host+kontextedIssuerPath {
			return errAbsent
		}
		return nil
	})
}

// findOwnIssuer is for a server without resource metadata, which the 2025-03-26
// specification takes to be its own issuer, with fixed paths as the last resort.
func (n *access) findOwnIssuer(ctx context.Context, choice profiles.SignIn) (issuerMetadata, error) {
	origin := network.Origin(n.server)
	metadata, err := n.firstIssuer(ctx, []string{origin + issuerPath, origin + openIDPath}, func(m issuerMetadata) error {
		if u, err := url.Parse(m.Issuer); err == nil && n.isServer(u) || sameIssuer(choice.Issuer, m.Issuer) {
			return nil
		}
		return untrustedIssuer(fmt.Errorf("the server has no resource metadata, and its OAuth metadata names an issuer on another origin, %s", quote(m.Issuer)), origin, m, choice)
	})
	if errors.Is(err, errAbsent) && choice.Issuer != "" {
		return n.findIssuer(ctx, choice.Issuer, choice)
	}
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
func (n *access) firstIssuer(ctx context.Context, addresses []string, accept func(issuerMetadata) error) (issuerMetadata, error) {
	var failure error
	for _, address := range addresses {
		var metadata issuerMetadata
		err := n.getDocument(ctx, address, &metadata)
		if err == nil && metadata.Issuer != "" {
			if err = accept(metadata); err == nil {
				return metadata, nil
			}
		}
		if !errors.Is(err, errAbsent) {
			failure = cmp.Or(failure, err)
		}
	}
	return issuerMetadata{}, cmp.Or(failure, errAbsent)
}
