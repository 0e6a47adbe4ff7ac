package oauth

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/profiles"
)

// Check reports a choice that no issuer could take, so that the user hears of it
// at once, and not only when a server first asks for a sign-in.
func Check(p *profiles.Profile) error {
	choice := p.SignIn
	switch {
	case !slices.Contains([]string{"", profiles.GrantAuthorizationCode, profiles.GrantDevice, profiles.GrantClientCredentials}, choice.Grant):
		return errors.New("--grant takes authorization-code, device or client-credentials")
	case choice.Resource != "" && choice.NoResource:
		return errors.New("--resource and --no-resource contradict each other; give one")
	case choice.ClientID != "" && choice.ClientMetadataURL != "":
		return errors.New("--client-id and --client-metadata-url each name the client; give one")
	case choice.Grant == profiles.GrantClientCredentials && choice.ClientSecret == "" && choice.PrivateKeyFile == "" && p.Connection.ClientCert == "":
		return errors.New("--grant client-credentials needs --client-id, and KONTEXTED_CLIENT_SECRET or --private-key-file")
	case choice.PrivateKeyFile != "" && choice.ClientID == "" && choice.ClientMetadataURL == "":
		return errors.New("--private-key-file needs --client-id or --client-metadata-url")
	}
	if choice.RedirectURL != "" {
		if _, err := parseRedirectURL(choice.RedirectURL); err != nil {
			return err
		}
	}
	if u, err := url.Parse(choice.ClientMetadataURL); choice.ClientMetadataURL != "" && (err != nil || u.Scheme != "https" || strings.Trim(u.Path, "/") == "") {
		return errors.New("--client-metadata-url must be an https address with a path")
	}
	if choice.Issuer != "" {
		if err := checkIssuer(choice.Issuer); err != nil {
			return err
		}
	}
	if u, err := url.Parse(choice.AssertionAudience); choice.AssertionAudience != "" && (err != nil || !isWebURL(u) || choice.PrivateKeyFile == "") {
		return errors.New("--assertion-audience takes the address of the issuer's token endpoint, and goes with --private-key-file")
	}
	for _, name := range slices.Sorted(maps.Keys(choice.AuthorizeParams)) {
		if err := checkAuthorizeParam(name); err != nil {
			return err
		}
	}
	for _, scope := range choice.Scopes {
		if scopeUnion([]string{scope}) == nil {
			return fmt.Errorf("--scope %s is not a scope: those are printable ASCII, without double quotes or backslashes", quote(scope))
		}
	}
	return nil
}

func checkIssuer(issuer string) error {
	if u, err := url.Parse(issuer); err != nil || !isWebURL(u) || u.User != nil || strings.ContainsAny(issuer, "?#") {
		return errors.New("--issuer takes the issuer's address as its metadata spells it, such as https://auth.example.com")
	}
	return nil
}

// checkAuthorizeParam refuses a parameter that secures the flow or has a flag of its own.
func checkAuthorizeParam(name string) error {
	if !isWord(name, "_:-") { // some servers read "state[]" or "client.id" as the real thing
		return fmt.Errorf("--authorize-param takes NAME=VALUE, and %s is no name of a parameter", quote(name))
	}
	switch lower := strings.ToLower(name); lower {
	case "scope", "resource":
		return fmt.Errorf("--authorize-param cannot set %s; use --%s", name, lower)
	case "state", "code_challenge", "code_challenge_method", "code_verifier", "redirect_uri", "response_type", "response_mode", "request", "request_uri",
		"client_id", "client_secret", "client_assertion", "client_assertion_type", "grant_type":
		return fmt.Errorf("--authorize-param cannot set %s, which secures the sign-in", name)
	}
	return nil
}
