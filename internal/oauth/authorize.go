package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/profiles"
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
func (c *client) signInWithBrowser(ctx context.Context, choice profiles.SignIn, issuer issuerMetadata, prompt *Prompt) error {
	if issuer.AuthorizationURL == "" {
		return hint.With(fmt.Errorf("the issuer %s has no sign-in page", quote(issuer.Issuer)), "choose another --grant")
	}
	if err := c.network.check(ctx, "sign-in page", issuer.AuthorizationURL); err != nil {
		return err
	}
	if !slices.Contains(issuer.PKCEMethods, "S256") {
		return fmt.Errorf("the issuer %s does not advertise PKCE with S256, without which a sign-in is not safe", quote(issuer.Issuer))
	}
	// The port comes first, because the registration names it.
	callback, err := listenForCallback(choice)
	if err != nil {
		return err
	}
	defer callback.close()
	if err := c.identify(ctx, choice, issuer, callback.url); err != nil {
		return err
	}
	a := &authorization{client: c, issuer: issuer, prompt: prompt, redirectURL: callback.url, state: rand.Text(), verifier: oauth2.GenerateVerifier()}
	return a.wait(ctx, callback.visits)
}

func (a *authorization) pageURL() string {
	config := oauth2.Config{
		ClientID:    a.client.ClientID,
		Endpoint:    oauth2.Endpoint{AuthURL: sanitize.OneLine(a.issuer.AuthorizationURL, math.MaxInt)},
		RedirectURL: a.redirectURL,
		Scopes:      a.client.Scopes,
	}
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(a.verifier)}
	if a.client.Resource != "" {
		options = append(options, oauth2.SetAuthURLParam("resource", a.client.Resource))
	}
	return config.AuthCodeURL(a.state, options...)
}

// wait sends the user to the issuer, and returns when a redirect has settled the matter.
func (a *authorization) wait(ctx context.Context, visits <-chan visit) error {
	waiting, cancel := a.prompt.withTimeout(ctx)
	defer cancel()
	page := a.pageURL()
	// Kontexted forgets the request while it signs the user in.
	a.prompt.printf("To sign in, open this address:\n\n  %s\n\nIf you have to sign in there first and are not sent back, open it again.\n", page)
	openFailed := a.prompt.open(page)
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
		case v := <-visits:
			err := a.finish(ctx, v.query)
			v.answer(err)
			if !errors.Is(err, errStray) {
				return err
			}
		case line := <-pasted:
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
