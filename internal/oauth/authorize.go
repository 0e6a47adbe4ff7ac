package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
)

// errStray is the verdict on a redirect that does not end the wait.
var errStray = errors.New("this is not the answer to the sign-in that is under way")

// An authorization is one request for a code, waiting for the issuer's redirect.
type authorization struct {
	client      *client
	issuer      issuerMetadata
	prompt      *Prompt
	redirectURL string
	state       string
	verifier    string
}

// signInWithBrowser is the authorization code grant, with PKCE.
func (c *client) signInWithBrowser(ctx context.Context, issuer issuerMetadata, prompt *Prompt) error {
	if issuer.AuthorizationURL == "" {
		return hint.With(fmt.Errorf("the issuer %s has no sign-in page", quote(issuer.Issuer)), "choose another --grant")
	}
	if err := c.network.check(ctx, "sign-in page", issuer.AuthorizationURL); err != nil {
		return err
	}
	if err := checkPKCE(issuer, c.choice); err != nil {
		return err
	}
	prompt.Pending("The server asks for one more sign-in, so kontexted-mcp is starting another. You can close this tab.") // which frees the port
	// The port comes first, because the registration names it.
	callback, err := listenForCallback(c.choice)
	if err != nil {
		return err
	}
	defer func() {
		if prompt.show == nil {
			callback.close()
		}
	}()
	if err := c.identify(ctx, issuer, callback.url); err != nil {
		return err
	}
	a := &authorization{client: c, issuer: issuer, prompt: prompt, redirectURL: callback.url, state: rand.Text(), verifier: oauth2.GenerateVerifier()}
	return a.wait(ctx, callback)
}

// address returns where the user signs in. The endpoint's own query stays, but for the
// parameters that we send: none may come twice (RFC 6749 section 3.1).
func (a *authorization) address() string {
	form := a.client.opening(url.Values{
		"response_type": {"code"}, "client_id": {a.client.ClientID}, "redirect_uri": {a.redirectURL}, "state": {a.state},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(a.verifier)}, "code_challenge_method": {"S256"},
	})
	endpoint, query, _ := strings.Cut(a.issuer.AuthorizationURL, "?")
	kept := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		return pair == "" || form.Has(name)
	})
	return inertAddress(endpoint + "?" + strings.Join(append(kept, form.Encode()), "&"))
}

// wait sends the user to the issuer, and returns when a redirect has settled the matter.
func (a *authorization) wait(ctx context.Context, callback *callback) error {
	waiting, cancel := a.prompt.withTimeout(ctx)
	defer cancel()
	address := a.address()
	// Kontexted forgets the request while it signs the user in.
	a.prompt.printf("To sign in, open this address:\n\n  %s\n\nIf you have to sign in there first and are not sent back, open it again.\n", address)
	openFailed := a.prompt.open(address)
	var pasted <-chan string
	if a.prompt.NoBrowser {
		pasted = a.prompt.askForPaste()
	}
	for {
		select {
		case <-waiting.Done():
			return context.Cause(waiting)
		case err := <-openFailed:
			a.prompt.printf("Failed to open browser: %v. Open the address yourself.\n", err)
			pasted = a.prompt.askForPaste()
		case v := <-callback.visits:
			err := a.finish(ctx, v.query)
			if err == nil { // the tokens have yet to be proved and stored
				a.prompt.show = func(p page) { v.answer(p); callback.close() }
				return nil
			}
			if v.answer(failurePage(err)); !errors.Is(err, errStray) {
				return err
			}
		case line, open := <-pasted:
			if !open {
				pasted = nil
			}
			if line == "" {
				continue
			}
			_, query, _ := strings.Cut(line, "?")
			query, _, _ = strings.Cut(query, "#")
			values, _ := url.ParseQuery(query) // what cannot be read is a stray
			if err := a.finish(ctx, values); !errors.Is(err, errStray) {
				return err
			}
			a.prompt.printf("That is not the answer to this sign-in. Paste the whole address, which starts with %s?\n", a.redirectURL)
		}
	}
}

// finish judges a redirect and, if it brings our code, exchanges that for tokens.
func (a *authorization) finish(ctx context.Context, query url.Values) error {
	var refused error
	if code := query.Get("error"); code != "" {
		refused = &grantError{code: sanitize.OneLine(code, 60), description: sanitize.OneLine(query.Get("error_description"), 300)}
	}
	if subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(a.state)) != 1 {
		// The legacy server's errors carry no state. Anyone could have sent this one, so it ends nothing.
		if refused != nil && query.Get("state") == "" && a.checkIss(query) == nil {
			a.prompt.printf("The browser came back with an error (%v). Still waiting; Ctrl-C gives up.\n", refused)
			return fmt.Errorf("%w (%s)", errStray, refused.Error())
		}
		return errStray
	}
	if refused == nil && query.Get("code") == "" {
		return errStray
	}
	if err := cmp.Or(a.checkIss(query), refused); err != nil {
		return err
	}
	return a.client.grant(ctx, url.Values{
		"grant_type":    {"authorization_code"},
		"code":          {query.Get("code")},
		"code_verifier": {a.verifier},
		"redirect_uri":  {a.redirectURL},
	})
}

// checkIss is the defence of RFC 9207 against a mix-up of issuers.
func (a *authorization) checkIss(query url.Values) error {
	named := query["iss"]
	switch {
	case len(named) == 0 && a.issuer.SendsIss:
		return fmt.Errorf("refused the answer to the sign-in: it lacks the iss parameter that the issuer %s promises", quote(a.issuer.Issuer))
	case len(named) > 1 || len(named) == 1 && named[0] != a.issuer.Issuer:
		return fmt.Errorf("refused the answer to the sign-in: its iss is %s, but the issuer is %s", quote(strings.Join(named, " ")), quote(a.issuer.Issuer))
	}
	return nil
}
