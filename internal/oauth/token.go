package oauth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// A client is an OAuth client at one issuer, with the tokens that it holds.
type client struct {
	profiles.OAuth
	choice  profiles.SignIn
	network *access
	timeout time.Duration // for each request; 0 leaves that to the context
}

// clientOf returns a copy of the client that p signed in with. An imported profile
// does not say who its issuer is, so its tokens may go only to the server's own origin.
func (n *access) clientOf(ctx context.Context, p *profiles.Profile) (*client, error) {
	c := &client{OAuth: *p.OAuth, choice: p.SignIn, network: n, timeout: requestTimeout}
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
	body, err := c.post(ctx, "the request to the token endpoint", c.TokenURL, form)
	if err != nil {
		return err
	}
	// Round drops the monotonic reading, which stands still while a laptop sleeps.
	return readAnswer(body).take(&c.OAuth, time.Now().Round(0))
}

// renew replaces c's tokens without the user's help.
func (c *client) renew(ctx context.Context) error {
	if c.choice.Grant != profiles.GrantClientCredentials {
		return c.grant(ctx, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {c.RefreshToken}})
	}
	return c.grant(ctx, c.opening(url.Values{"grant_type": {"client_credentials"}}))
}

// opening completes the request that a grant starts with, which says what is asked for.
func (c *client) opening(form url.Values) url.Values {
	for name, value := range c.choice.AuthorizeParams {
		if checkAuthorizeParam(name) == nil { // a stored profile may have been edited
			form.Set(name, value)
		}
	}
	if len(c.Scopes) > 0 {
		form.Set("scope", strings.Join(c.Scopes, " "))
	}
	if c.Resource != "" {
		form.Set("resource", c.Resource)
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

// post sends form as the client to one of the issuer's endpoints. A refusal is a *grantError.
func (c *client) post(ctx context.Context, what, address string, form url.Values) ([]byte, error) {
	inHeader, err := c.authenticate(form)
	if err != nil {
		return nil, err
	}
	for {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(form.Encode()))
		if err != nil {
			return nil, fmt.Errorf("%s failed: %s is not a URL", what, quote(address))
		}
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		if inHeader {
			req.Header.Set("Authorization", "Basic "+c.basicCredentials())
		}
		body, err := c.network.do(what, req, c.timeout, c.secrets(form))
		refused := readAnswer(body).refusal(c.secrets(form)) // GitHub and Slack refuse with 200
		switch {
		case refused == nil || isOutage(rest.Status(err)):
			return body, err
		case form.Has("client_id") || !strings.Contains(refused.description, "Missing client_id"):
			return nil, refused
		}
		// The Python SDK looks in the form even with Basic, where others would refuse to find the client twice.
		form.Set("client_id", c.ClientID)
		form.Set("client_secret", c.ClientSecret)
	}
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

// do returns the body of the answer and, unless that is a success, a *rest.StatusError.
func (n *access) do(what string, req *http.Request, timeout time.Duration, secrets []string) ([]byte, error) {
	secrets = slices.Concat(secrets, n.secrets)
	req.Header.Set("Accept", "application/json")
	resp, err := n.client(timeout).Do(req)
	if err != nil {
		return nil, fmt.Errorf("%s failed: %w", what, sanitize.Error(err, secrets...))
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body) // RoundTrip has it in memory
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if resp.StatusCode/100 != 2 {
		return body, &rest.StatusError{What: what, Status: resp.StatusCode, Header: resp.Header, Body: summarize(resp, body, secrets)}
	}
	return body, nil
}

func summarize(resp *http.Response, body []byte, secrets []string) string {
	return sanitize.OneLine(rest.Summarize(resp, body, secrets...), 300)
}
