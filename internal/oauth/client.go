package oauth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// The values of token_endpoint_auth_method.
const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"
	authJWT   = "private_key_jwt"
)

// ErrNoOAuth means that a server has no way to sign in.
var ErrNoOAuth = hint.With(errors.New("the server refuses the request as unauthorized, but publishes no OAuth metadata and registers no clients"),
	"give it a valid API key with --header-env Name=VAR, a ready token with --with-token, a known client with --client-id, or its issuer with --issuer")

// A registration is an RFC 7591 request.
type registration struct {
	Name            string   `json:"client_name"` // Kontexted fails without one
	ApplicationType string   `json:"application_type"`
	AuthMethod      string   `json:"token_endpoint_auth_method"`
	GrantTypes      []string `json:"grant_types"`
	ResponseTypes   []string `json:"response_types"`
	RedirectURLs    []string `json:"redirect_uris"`
	Scope           string   `json:"scope,omitempty"`
}

// identify gives c its identity, in the specification's order of preference: the
// one that the user registered, a metadata document, or a new registration.
// redirectURL is empty for the device grant.
func (c *client) identify(ctx context.Context, issuer issuerMetadata, redirectURL string) error {
	choice := c.choice
	switch {
	case choice.ClientID != "":
		if choice.ClientIssuer != "" && !sameIssuer(choice.ClientIssuer, issuer.Issuer) {
			return hint.With(fmt.Errorf("the client %s belongs to the issuer %s, but the server now uses %s",
				quote(choice.ClientID), quote(choice.ClientIssuer), quote(issuer.Issuer)), "log in with --url and a --client-id that is registered there")
		}
		c.ClientID, c.ClientSecret = choice.ClientID, choice.ClientSecret
	case choice.ClientMetadataURL != "" && issuer.TakesClientURL:
		c.ClientID = choice.ClientMetadataURL
	case choice.Grant == profiles.GrantClientCredentials || choice.PrivateKeyFile != "":
		return hint.With(errors.New("client credentials and private keys belong to a registered client"), "pass its --client-id")
	case issuer.RegistrationURL == "":
		return WithFlags(fmt.Errorf("the issuer %s does not register clients by itself", quote(issuer.Issuer)), "once you have registered one there", "--client-id", "ID")
	default:
		return c.register(ctx, issuer, redirectURL)
	}

	switch {
	case choice.PrivateKeyFile != "":
		c.AuthMethod, c.ClientSecret = authJWT, ""
		_, err := c.assertion() // a bad key is better found before the user consents
		return err
	case c.ClientSecret != "":
		c.AuthMethod = firstSupported(issuer.AuthMethods, authBasic, authPost)
	case choice.Grant == profiles.GrantClientCredentials && c.network.base.TLSClientConfig.Certificates == nil:
		return errors.New("--grant client-credentials needs KONTEXTED_CLIENT_SECRET, --private-key-file or --client-cert")
	default: // a public client, or one that its certificate vouches for (RFC 8705)
		c.AuthMethod = authNone
	}
	return nil
}

// register makes a new client for each sign-in, because an issuer may hold a
// client to the very port and scopes that it was registered with.
func (c *client) register(ctx context.Context, issuer issuerMetadata, redirectURL string) error {
	asked := registration{
		Name:            "kontexted-mcp",
		ApplicationType: "native",
		AuthMethod:      firstSupported(issuer.AuthMethods, authNone, authPost, authBasic), // the Python SDK offers Basic, but revokes only with the form
		GrantTypes:      []string{"authorization_code", "refresh_token"},
		ResponseTypes:   []string{"code"},
		RedirectURLs:    []string{redirectURL},
		Scope:           strings.Join(c.Scopes, " "),
	}
	if redirectURL == "" {
		asked.GrantTypes[0], asked.ResponseTypes, asked.RedirectURLs = deviceGrant, []string{}, []string{}
	}
	body, _ := json.Marshal(asked) // strings always encode
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, issuer.RegistrationURL, bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("the registration endpoint %s is not a URL", quote(issuer.RegistrationURL))
	}
	req.Header.Set("Content-Type", "application/json")
	body, err = c.network.do("registering a client", req, requestTimeout, nil)
	switch status := rest.Status(err); {
	case issuer.guessed && (status != 0 && !isOutage(status) || err == nil && !isObject(body)):
		return ErrNoOAuth
	case status != 0 && !isOutage(status):
		return hint.With(err, "if the server takes only known clients pass --client-id, or if it takes a ready token, --with-token")
	case err != nil:
		return err
	}

	var given struct {
		DPoP       bool   `json:"dpop_bound_access_tokens"`
		ID         string `json:"client_id"`
		Secret     string `json:"client_secret"`
		AuthMethod string `json:"token_endpoint_auth_method"`
	}
	if json.Unmarshal(body, &given) != nil || given.ID == "" {
		return hint.With(errors.New("registering a client failed: the answer holds no client_id"), "pass --client-id or --with-token")
	}
	if given.DPoP {
		return errDPoP
	}
	c.ClientID, c.ClientSecret, c.AuthMethod = given.ID, given.Secret, cmp.Or(given.AuthMethod, asked.AuthMethod)
	switch {
	case given.Secret == "":
		c.AuthMethod = authNone
	case given.AuthMethod == "" && len(issuer.AuthMethods) == 0:
		c.AuthMethod = authBasic // the default of RFC 7591 section 2
	}
	return nil
}

// firstSupported returns the first of preferred that is supported, or else the very first.
func firstSupported(supported []string, preferred ...string) string {
	return preferred[max(0, slices.IndexFunc(preferred, func(method string) bool { return slices.Contains(supported, method) }))]
}
