package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/profiles"
)

const (
	offlineAccess = "offline_access"
	deviceGrant   = "urn:ietf:params:oauth:grant-type:device_code"
)

// SignIn gets tokens by p's grant, and registers a client first if it has to.
// Only on success does it change p: OAuth, ServerURL and SignIn. It stores nothing.
// The browser then waits for its page, until prompt is told the outcome.
func SignIn(ctx context.Context, p *profiles.Profile, d *Discovery, prompt *Prompt) error {
	n, err := newNetwork(p)
	if err != nil {
		return err
	}
	scopes := chooseScopes(p, d)
	c := &client{network: n, choice: p.SignIn, timeout: requestTimeout, OAuth: profiles.OAuth{
		Issuer:        d.Issuer,
		TokenURL:      d.metadata.TokenURL,
		RevocationURL: d.metadata.RevocationURL,
		Resource:      d.resource,
		Scopes:        scopes,
	}}
	switch grant := cmp.Or(p.SignIn.Grant, profiles.GrantAuthorizationCode); grant {
	case profiles.GrantAuthorizationCode:
		err = c.signInWithBrowser(ctx, d.metadata, prompt)
	case profiles.GrantDevice:
		err = c.signInWithDevice(ctx, d.metadata, prompt)
	case profiles.GrantClientCredentials:
		if err = c.identify(ctx, d.metadata, ""); err == nil {
			err = c.renew(ctx)
		}
	default:
		err = fmt.Errorf("unknown grant %q: use authorization-code, device or client-credentials", grant)
	}
	if refused, ok := errors.AsType[*grantError](err); ok {
		return c.explainRefusal(refused, d.metadata)
	}
	if err != nil {
		return err
	}

	p.OAuth, p.ServerURL = &c.OAuth, d.Endpoint
	if p.SignIn.ClientID != "" {
		p.SignIn.ClientIssuer = d.Issuer
	}
	if len(p.SignIn.Scopes) > 0 {
		p.SignIn.Scopes = scopes // so that a step-up outlasts the next login
	}
	return nil
}

// chooseScopes follows the specification's scope selection strategy, and keeps
// whatever the profile was granted before by the same issuer.
func chooseScopes(p *profiles.Profile, d *Discovery) []string {
	var held []string
	if p.OAuth != nil && p.OAuth.Issuer == d.Issuer {
		held = p.OAuth.Scopes
	}
	if len(p.SignIn.Scopes) > 0 {
		if d.challenge.Error == insufficientScope {
			return scopeUnion(p.SignIn.Scopes, held, d.challenge.Scopes)
		}
		return scopeUnion(p.SignIn.Scopes)
	}
	wanted := d.challenge.Scopes
	if len(wanted) == 0 {
		wanted = d.scopes
	}
	scopes := scopeUnion(held, wanted)
	// Alone, offline_access would replace the issuer's default scopes.
	if len(scopes) > 0 && p.SignIn.Grant != profiles.GrantClientCredentials && slices.Contains(d.metadata.Scopes, offlineAccess) {
		return scopeUnion(scopes, []string{offlineAccess})
	}
	return scopes
}

// signInWithDevice is the device authorization grant of RFC 8628.
func (c *client) signInWithDevice(ctx context.Context, issuer issuerMetadata, prompt *Prompt) error {
	if issuer.DeviceURL == "" {
		return hint.With(fmt.Errorf("the issuer %s does not offer the device grant", quote(issuer.Issuer)), "use --grant authorization-code with --no-browser")
	}
	if err := c.identify(ctx, issuer, ""); err != nil {
		return err
	}
	body, err := c.post(ctx, "asking for a device code", issuer.DeviceURL, c.opening(url.Values{}))
	if err != nil {
		return err
	}
	device := readAnswer(body)
	if device.text("device_code") == "" {
		return errors.New("asking for a device code failed: the answer holds none")
	}
	address := cmp.Or(device.text("verification_uri_complete"), device.text("verification_uri"), device.text("verification_url")) // the last is Google's
	if err := c.network.check(ctx, "verification page", address); err != nil {
		return err
	}

	ctx, cancel := prompt.withTimeout(ctx)
	defer cancel()
	if expiry := device.expiry(time.Now()); !expiry.IsZero() {
		ctx, cancel = context.WithDeadlineCause(ctx, expiry, hint.With(errors.New("the code expired before the sign-in was finished"), "try again"))
		defer cancel()
	}
	address = inertAddress(address)
	prompt.printf("To sign in, open this address on any device:\n\n  %s\n\nThe code is %s\n", address, sanitize.OneLine(device.text("user_code"), 100))
	return c.pollDevice(ctx, device, prompt, prompt.open(address))
}

// pollDevice stands in for the library's loop, which would send one client
// assertion many times, and gives up at the first network fault.
func (c *client) pollDevice(ctx context.Context, device answer, prompt *Prompt, openFailed <-chan error) error {
	interval := 5 * time.Second
	if seconds, _ := strconv.Atoi(device.text("interval")); seconds > 0 {
		interval = time.Duration(min(seconds, 3600)) * time.Second
	}
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case err := <-openFailed:
			prompt.printf("Failed to open browser: %v\n", err)
			continue
		case <-time.After(interval):
		}
		err := c.grant(ctx, url.Values{"grant_type": {deviceGrant}, "device_code": {device.text("device_code")}})
		refused, _ := errors.AsType[*grantError](err)
		switch {
		case err == nil:
			return nil
		case refused != nil && refused.code == "authorization_pending", ctx.Err() != nil:
		case refused != nil && refused.code == "slow_down", isOutage(rest.Status(err)), retry.IsTransient(err):
			interval += 5 * time.Second
		default:
			return err
		}
	}
}
