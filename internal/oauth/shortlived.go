package oauth

import (
	"fmt"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// ShortLived returns a warning, with advice, if p's login will end when its access token expires.
func ShortLived(p *profiles.Profile) error {
	o := p.OAuth
	if o == nil || o.Expiry.IsZero() || p.Connection.Token != "" || newCredentials(p, nil).renewable() {
		return nil
	}
	at := o.Expiry.Local().Format("15:04 on 2 January 2006")
	when := "ended at " + at
	if left := time.Until(o.Expiry); left > 0 {
		when = fmt.Sprintf("ends at %s, in %s", at, left.Round(time.Second))
	}
	flags, otherwise := lastingFlags(p)
	return hint.With(fmt.Errorf("the issuer gave no refresh token, so the login %s", when),
		"what usually mends that%s is: kontexted-mcp login --alias %s %s", otherwise, p.Alias, hint.ShellLine(flags))
}

// lastingFlags returns the flags likeliest to get p a refresh token, and an aside on what else might.
func lastingFlags(p *profiles.Profile) (flags []string, otherwise string) {
	params := map[string]string{"prompt": "consent"}
	const google = "Google needs --authorize-param access_type=offline"
	switch chosen := p.SignIn.Scopes; {
	case sameIssuer(p.OAuth.Issuer, "https://accounts.google.com"): // which refuses the scope offline_access
		params["access_type"] = "offline"
	case len(chosen) > 0 && areHarmless(chosen): // a step-up adds the server's own
		flags, otherwise = []string{"--scope", strings.Join(scopeUnion(chosen, []string{offlineAccess}), " ")}, " ("+google+" in place of offline_access)"
	default:
		otherwise = " (some issuers also need offline_access in --scope, and " + google + ")"
	}
	return append(flags, paramFlags(p.SignIn, params)...), otherwise
}
