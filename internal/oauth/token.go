package oauth

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/profiles"
)

const revokeTimeout = 4 * time.Second

// A client is an OAuth client at one issuer, with the tokens that it holds.
type client struct {
	profiles.OAuth
	keyFile string
	network *access
}

// clientOf returns a copy of the client that p signed in with. An imported profile
// does not say who its issuer is, so its tokens may go only to the server's own origin.
func (n *access) clientOf(ctx context.Context, p *profiles.Profile) (*client, error) {
	c := &client{OAuth: *p.OAuth, keyFile: p.SignIn.PrivateKeyFile, network: n}
	if c.TokenURL != "" {
		return c, nil
	}
	d, err := n.discover(ctx, p, Challenge{})
	if err != nil {
		return nil, err
	}
	for _, address := range []string{d.Issuer, d.metadata.TokenURL, cmp.Or(d.metadata.RevocationURL, d.Issuer)} {
		if u, err := url.Parse(address); err != nil || !n.isServer(u) {
			return nil, newLoginError(p, Challenge{}, "the imported login cannot be renewed at an issuer on another origin")
		}
	}
	c.Issuer, c.TokenURL, c.RevocationURL, c.Resource = d.Issuer, d.metadata.TokenURL, d.metadata.RevocationURL, d.resource
	return c, nil
}

// A grantError is the issuer's own refusal (RFC 6749 section 5.2), which an outage is not.
type grantError struct{ code, description string }

func (e *grantError) Error() string {
	if e.description == "" {
		return e.code
	}
	return e.code + ": " + e.description
}

// isFinal reports whether the refresh token itself is dead. Kontexted says so
// with invalid_request, which it also uses for faults that leave the token alive.
func (e *grantError) isFinal() bool {
	return e.code == "invalid_grant" || e.description == "invalid refresh token" || e.description == "session not found"
}

// grant asks the token endpoint for tokens, and keeps them in c.
func (c *client) grant(ctx context.Context, form url.Values) error {
	if c.Resource != "" {
		form.Set("resource", c.Resource)
	}
	inHeader, err := c.authenticate(form)
	if err != nil {
		return err
	}
	// Of the library's configs this one alone sends any grant as it is given,
	// where the others leave the resource out of a refresh.
	config := clientcredentials.Config{TokenURL: c.TokenURL, EndpointParams: form, AuthStyle: oauth2.AuthStyleInParams}
	if inHeader {
		config.ClientID, config.ClientSecret, config.AuthStyle = c.ClientID, c.ClientSecret, oauth2.AuthStyleInHeader
	}
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, c.network.client()))
	if err != nil {
		return explainTokenError(err, c.secrets(form))
	}

	// Round drops the monotonic reading, which stands still while a laptop sleeps.
	c.AccessToken, c.IssuedAt, c.Expiry = token.AccessToken, time.Now().Round(0), token.Expiry.Round(0)
	if c.Expiry.Before(c.IssuedAt) {
		c.Expiry = time.Time{}
	}
	c.RefreshToken = token.RefreshToken // the library keeps the old one if there is no new one
	if granted, _ := token.Extra("scope").(string); strings.TrimSpace(granted) != "" {
		// Some issuers honour offline_access without listing it, and the next sign-in must ask again.
		if c.RefreshToken != "" && slices.Contains(c.Scopes, offlineAccess) {
			granted += " " + offlineAccess
		}
		c.Scopes = scopeUnion([]string{granted})
	}
	return nil
}

func explainTokenError(err error, secrets []string) error {
	const what = "the request to the token endpoint"
	answer, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return fmt.Errorf("%s failed: %w", what, sanitize.Error(err, secrets...))
	}
	resp, code := answer.Response, answer.ErrorCode
	if code == "" || code == "temporarily_unavailable" || code == "server_error" || isOutage(resp.StatusCode) {
		return &rest.StatusError{What: what, Status: resp.StatusCode, Header: resp.Header, Body: summarize(resp, answer.Body, secrets)}
	}
	return &grantError{
		code:        sanitize.OneLine(sanitize.Redact(code, secrets...), 60),
		description: sanitize.OneLine(sanitize.Redact(answer.ErrorDescription, secrets...), 300),
	}
}

// renew replaces c's tokens without the user's help.
func (c *client) renew(ctx context.Context, grant string) error {
	if grant != profiles.GrantClientCredentials {
		return c.grant(ctx, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {c.RefreshToken}})
	}
	return c.grant(ctx, c.withScope(url.Values{"grant_type": {"client_credentials"}}))
}

func (c *client) withScope(form url.Values) url.Values {
	if len(c.Scopes) > 0 {
		form.Set("scope", strings.Join(c.Scopes, " "))
	}
	return form
}

// authenticate adds the client's credentials to form, unless they go in the header.
func (c *client) authenticate(form url.Values) (inHeader bool, err error) {
	switch {
	case c.AuthMethod == authJWT:
		assertion, err := c.assertion()
		if err != nil {
			return false, err
		}
		form.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		form.Set("client_assertion", assertion)
	case c.AuthMethod == authNone || c.ClientSecret == "":
	case c.AuthMethod == authPost:
		form.Set("client_secret", c.ClientSecret)
	default:
		return true, nil
	}
	form.Set("client_id", c.ClientID)
	return false, nil
}

// post sends form as the client to one of the issuer's other endpoints.
func (c *client) post(ctx context.Context, what, address string, form url.Values) ([]byte, error) {
	inHeader, err := c.authenticate(form)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, fmt.Errorf("%s failed: %s is not a URL", what, quote(address))
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if inHeader {
		req.Header.Set("Authorization", "Basic "+c.basicCredentials())
	}
	return c.network.do(what, req, c.secrets(form))
}

// secrets lists what an issuer might echo of a request with this form.
func (c *client) secrets(form url.Values) []string {
	secrets := []string{c.AccessToken, c.RefreshToken, c.ClientSecret, c.basicCredentials()}
	for _, name := range []string{"code", "code_verifier", "device_code", "client_assertion"} {
		secrets = append(secrets, form.Get(name))
	}
	return append(secrets, c.network.secrets...)
}

func (c *client) basicCredentials() string {
	return basicCredentials(url.QueryEscape(c.ClientID), url.QueryEscape(c.ClientSecret)) // RFC 6749 section 2.3.1
}

func basicCredentials(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}

// do returns the body of a successful answer. Any other answer is a *rest.StatusError.
func (n *access) do(what string, req *http.Request, secrets []string) ([]byte, error) {
	secrets = slices.Concat(secrets, n.secrets)
	req.Header.Set("Accept", "application/json")
	resp, err := n.client().Do(req)
	if err != nil {
		return nil, fmt.Errorf("%s failed: %w", what, sanitize.Error(err, secrets...))
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body) // RoundTrip has it in memory
	if resp.StatusCode/100 != 2 {
		return nil, &rest.StatusError{What: what, Status: resp.StatusCode, Header: resp.Header, Body: summarize(resp, body, secrets)}
	}
	return body, nil
}

func summarize(resp *http.Response, body []byte, secrets []string) string {
	return sanitize.OneLine(rest.Summarize(resp, body, secrets...), 300)
}

// Revoke asks p's issuer to end the login (RFC 7009), and gives up after a few
// seconds. It does nothing if there is no token, or the issuer has no such endpoint.
func Revoke(ctx context.Context, p *profiles.Profile) error {
	if p.OAuth == nil || p.OAuth.RefreshToken == "" && p.OAuth.AccessToken == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, revokeTimeout)
	defer cancel()
	n, err := newNetwork(p)
	if err != nil {
		return err
	}
	c, err := n.clientOf(ctx, p)
	if err != nil || c.RevocationURL == "" {
		return err
	}
	form := url.Values{"token": {c.RefreshToken}, "token_type_hint": {"refresh_token"}}
	if c.RefreshToken == "" {
		form = url.Values{"token": {c.AccessToken}, "token_type_hint": {"access_token"}}
	}
	_, err = c.post(ctx, "revoking the token", c.RevocationURL, form)
	return err
}
