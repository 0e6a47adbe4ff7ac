package cli

import (
	"cmp"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/profiles"
)

func signInFlags() []cli.Flag {
	return []cli.Flag{
		switchFlag("no-browser", "only print the sign-in address, and take the redirected one on stdin"),
		textFlag("callback-port", "take the redirect on `PORT`; 0 for any (default: 8788, or any if that is busy)"),
		&cli.DurationFlag{Name: "timeout", Usage: "wait this `DURATION` for the sign-in", Value: 10 * time.Minute},
		listFlag("scope", "ask for `SCOPES` instead of those that the server names"),
		textFlag("grant", "sign in by `authorization-code|device|client-credentials`; the first is the default"),
		textFlag("client-id", "use the pre-registered client `ID`; its secret comes from KONTEXTED_CLIENT_SECRET"),
		textFlag("redirect-url", "the loopback `URL` that the client was registered with"),
		textFlag("client-metadata-url", "use the client described at `URL`"),
		fileFlag("private-key-file", "authenticate the client with the key in the PEM `FILE`"),
		textFlag("resource", "send `URL` as the resource instead of the published one"),
		switchFlag("no-resource", "send no resource parameter"),
		textFlag("issuer", "trust metadata that names the issuer `URL`, and look there if the server publishes none"),
		switchFlag("assume-pkce", "use PKCE (S256) at an issuer that does not advertise it"),
		listFlag("authorize-param", "add `NAME=VALUE` to the request for a sign-in"),
		textFlag("assertion-audience", "address the client's assertion to `URL` instead of the issuer"),
		switchFlag("with-token", "read a ready token from stdin instead of signing in"),
	}
}

// applySignIn puts the signInFlags that were given into p.
func applySignIn(c *cli.Context, p *profiles.Profile) error {
	to := &p.SignIn
	// A client that is named now replaces the stored one, whichever way that was named.
	id, document := text(c, "client-id"), text(c, "client-metadata-url")
	if document != "" || c.IsSet("client-id") && id != to.ClientID {
		to.ClientID, to.ClientSecret, to.ClientIssuer = "", "", ""
	}
	if id != "" {
		to.ClientMetadataURL = ""
	}
	if c.IsSet("resource") || c.IsSet("no-resource") {
		to.Resource, to.NoResource = "", c.Bool("no-resource")
	}
	for name, field := range map[string]*string{
		"grant": &to.Grant, "client-id": &to.ClientID, "redirect-url": &to.RedirectURL, "client-metadata-url": &to.ClientMetadataURL, "resource": &to.Resource,
		"issuer": &to.Issuer, "assertion-audience": &to.AssertionAudience,
	} {
		if c.IsSet(name) {
			*field = text(c, name)
		}
	}
	to.Grant = strings.ReplaceAll(strings.ToLower(to.Grant), "_", "-")
	// For a stored client that has no secret, the variable can only be meant for another issuer's.
	if secret := pasted(os.Getenv("KONTEXTED_CLIENT_SECRET")); secret != "" && (id != "" || to.ClientSecret != "") {
		to.ClientSecret = secret
	}
	if c.IsSet("scope") {
		to.Scopes = strings.FieldsFunc(strings.Join(list(c, "scope"), " "), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	}
	if c.IsSet("assume-pkce") {
		to.AssumePKCE = c.Bool("assume-pkce")
	}
	if c.IsSet("authorize-param") {
		to.AuthorizeParams = nil
	}
	for _, param := range list(c, "authorize-param") {
		name, value, _ := strings.Cut(param, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if other, twice := to.AuthorizeParams[name]; value == "" || twice && other != value {
			return usagef("--authorize-param takes NAME=VALUE, with one value for each name")
		}
		if to.AuthorizeParams == nil {
			to.AuthorizeParams = map[string]string{}
		}
		to.AuthorizeParams[name] = value
	}
	if err := cmp.Or(applyCallbackPort(c, p), setPath(c, "private-key-file", &to.PrivateKeyFile)); err != nil {
		return err
	}
	if err := chooseCredential(c, p); err != nil {
		return err
	}
	if err := oauth.Check(p); err != nil {
		return usagef("%w", err)
	}
	if c.Duration("timeout") <= 0 {
		return usagef("--timeout takes a duration above zero, such as 5m")
	}
	return nil
}

// chooseCredential settles which one fills the Authorization header: a sign-in, a
// ready token or the user's own header. One that is given now replaces a stored one.
func chooseCredential(c *cli.Context, p *profiles.Profile) error {
	token, signIn := c.Bool("with-token"), asksForOAuth(c)
	header := givesHeaders(c) && p.Connection.Headers["Authorization"] != ""
	switch {
	case token && signIn:
		return usagef("--with-token takes the place of a sign-in; leave out --grant, --scope and the client's flags")
	case header && (token || signIn):
		return usagef("an Authorization header takes the place of a sign-in; leave out --with-token, --grant, --scope and the client's flags")
	case header:
		p.Connection.Token, p.OAuth = "", nil
	case token || signIn:
		delete(p.Connection.Headers, "Authorization")
	}
	return nil
}

// asksForOAuth reports whether the flags make sense only if there is a sign-in.
func asksForOAuth(c *cli.Context) bool {
	return len(list(c, "scope"))+len(list(c, "authorize-param")) > 0 || c.Bool("assume-pkce") ||
		text(c, "grant")+text(c, "issuer")+text(c, "client-id")+text(c, "client-metadata-url") != ""
}
