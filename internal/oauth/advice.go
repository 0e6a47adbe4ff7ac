package oauth

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// A FlagError is a refusal that flags of the login command would mend.
type FlagError struct {
	Condition string   // when the flags are right, such as "if you trust that issuer"
	Flags     []string // with their values, a word each

	cause error

	// For a refusal that the user can lift on the spot.
	question string
	accept   func(*profiles.SignIn)
}

// WithFlags returns err as a *FlagError.
func WithFlags(err error, condition string, flags ...string) error {
	return &FlagError{cause: err, Condition: condition, Flags: flags}
}

func (e *FlagError) Error() string { return e.Unwrap().Error() }

// Unwrap returns the cause and the advice, for hint.Split.
func (e *FlagError) Unwrap() error {
	return hint.With(e.cause, "%s, log in with %s", e.Condition, hint.ShellLine(e.Flags))
}

// Replaces reports whether the advice takes the place of a flag that was given, such as "issuer".
func (e *FlagError) Replaces(flag string) bool {
	rival := map[string]string{"resource": "--no-resource", "no-resource": "--resource", "client-metadata-url": "--client-id"}[flag]
	return slices.Contains(e.Flags, "--"+flag) || rival != "" && slices.Contains(e.Flags, rival)
}

// ShownParam returns an --authorize-param for a suggested command, with a placeholder
// for a value that may be secret, as an id_token_hint is.
func ShownParam(name, value string) string {
	if !slices.Contains([]string{"access_type", "audience", "prompt"}, name) || !isHarmless(value) {
		value = "VALUE"
	}
	return name + "=" + value
}

// paramFlags returns the flags for all of choice's parameters and those added, since they replace the stored list.
func paramFlags(choice profiles.SignIn, added map[string]string) (flags []string) {
	params := map[string]string{}
	maps.Copy(params, choice.AuthorizeParams)
	maps.Copy(params, added)
	for _, name := range slices.Sorted(maps.Keys(params)) {
		flags = append(flags, "--authorize-param", ShownParam(name, params[name]))
	}
	return flags
}

// isWord reports whether text is made of ASCII letters, digits and the given signs, and is not empty.
func isWord(text, signs string) bool {
	return text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"+signs) == ""
}

// isHarmless reports whether a server's text may go into a suggested command: it is no
// flag, and cannot start another command even in a shell that ignores our quotes.
func isHarmless(text string) bool {
	return len(text) <= 300 && isWord(text, "_.:/=@+-~*{}[]") && isWord(text[:1], "")
}

// areHarmless is isHarmless for a list of scopes.
func areHarmless(scopes []string) bool {
	return len(scopes) <= 100 && !slices.ContainsFunc(scopes, func(scope string) bool { return !isHarmless(scope) })
}

// untrustedIssuer offers --issuer as the way past err, which refused metadata for the issuer that it names.
func untrustedIssuer(err error, expected string, metadata issuerMetadata, choice profiles.SignIn) error {
	if checkIssuer(metadata.Issuer) != nil || !isHarmless(metadata.Issuer) {
		return err
	}
	e := &FlagError{
		cause: err, Condition: "if you trust that issuer", Flags: []string{"--issuer", metadata.Issuer},
		question: fmt.Sprintf("The server's issuer goes by two names.\n  expected:          %s\n  its metadata says: %s\n  sign-in page:      %s\n  token endpoint:    %s\n"+
			"Some providers do this, but so would a server that poses as another.\nTrust this issuer?",
			quote(expected), quote(metadata.Issuer), quote(metadata.AuthorizationURL), quote(metadata.TokenURL)),
		accept: func(choice *profiles.SignIn) { choice.Issuer = metadata.Issuer },
	}
	// Name at once what the next try would stop at.
	if next, ok := errors.AsType[*FlagError](checkPKCE(metadata, choice)); ok {
		e.Condition, e.Flags = e.Condition+" and it does PKCE, which it does not advertise", append(e.Flags, next.Flags...)
	}
	return e
}

// checkPKCE refuses a browser sign-in at an issuer that may ignore PKCE.
func checkPKCE(issuer issuerMetadata, choice profiles.SignIn) error {
	silent := issuer.PKCEMethods == nil // an empty list says that there are none
	if slices.Contains(issuer.PKCEMethods, "S256") || silent && choice.AssumePKCE || choice.Grant != "" && choice.Grant != profiles.GrantAuthorizationCode {
		return nil
	}
	err := fmt.Errorf("the issuer %s does not advertise PKCE with S256, without which a sign-in is not safe", quote(issuer.Issuer))
	if !silent {
		return err
	}
	return &FlagError{
		cause: err, Condition: "if it does S256 all the same, as Entra ID and Cognito do", Flags: []string{"--assume-pkce"},
		question: fmt.Sprintf("The metadata of the issuer %s has no code_challenge_methods_supported, where S256 is expected.\n"+
			"Entra ID and Cognito do PKCE without saying so. At an issuer that ignores it, a stolen code would be enough to sign in.\nGo on with PKCE (S256)?", quote(issuer.Issuer)),
		accept: func(choice *profiles.SignIn) { choice.AssumePKCE = true },
	}
}

// errDPoP is the refusal of an issuer or server that wants tokens bound to a key (RFC 9449).
var errDPoP = hint.With(errors.New("the issuer demands DPoP (tokens that are bound to a key), which kontexted-mcp does not support"),
	"ask its administrator for a client that may use bearer tokens, and pass its --client-id")

// explainRefusal says what may mend the issuer's refusal of c's sign-in.
func (c *client) explainRefusal(refused *grantError, issuer issuerMetadata) error {
	err := fmt.Errorf("the issuer refused the sign-in (%w)", refused)
	badClient := refused.code == "invalid_client" || refused.code == "unauthorized_client"
	switch {
	case strings.Contains(strings.ToLower(refused.Error()), "dpop"):
		return fmt.Errorf("%s: %w", err.Error(), errDPoP)
	case refused.code == "invalid_grant" && len(issuer.DPoPAlgorithms) > 0: // oidc-provider says no more than that
		return hint.With(err, "the issuer offers DPoP and may demand it of this client, which kontexted-mcp does not support: ask its administrator to allow bearer tokens")
	case refused.code == "invalid_scope":
		return WithFlags(err, "to choose the scopes yourself", "--scope", "SCOPES")
	case badClient && c.AuthMethod == authJWT && c.choice.AssertionAudience == "" && isHarmless(c.TokenURL):
		return WithFlags(err, "if the client and its key are right, the issuer may want its token endpoint as the audience, as Okta and Entra ID do: for that",
			"--assertion-audience", c.TokenURL)
	case badClient:
		return hint.With(err, "check --client-id, its secret or key, and --grant")
	case refused.code == "invalid_target" || strings.Contains(refused.description, "resource"):
		if c.Resource == "" {
			return WithFlags(err, "to name the resource that it expects", "--resource", "URL")
		}
		return WithFlags(err, "name the resource that it expects with --resource URL or, to send none", "--no-resource")
	}
	return err
}
