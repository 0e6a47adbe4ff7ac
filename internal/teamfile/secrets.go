package teamfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/login"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/settings"
	"github.com/kontexted/kontexted-mcp/internal/source"
)

// A Secret is one that each user supplies.
type Secret struct {
	What     string // follows "the" in a sentence
	SentTo   string
	Required bool

	name   string // in the file
	header bool
}

// IsBearerToken reports whether people may paste the secret with "Bearer" in front.
func (s Secret) IsBearerToken() bool { return s.What == bearerToken }

const bearerToken = "bearer token"

// unknownSecret does not quote the entry, which may be the secret itself.
func unknownSecret(known []string) error {
	return fmt.Errorf(`"secrets" lists only the names of what to ask for, each once, from: %s`, strings.Join(known, ", "))
}

func (o *Proposal) asksFor(name string) bool {
	return slices.ContainsFunc(o.Secrets, func(s Secret) bool { return !s.header && s.name == name })
}

func (o *Proposal) addRemoteSecrets(names, headers []string) error {
	server := settings.Quote(settings.WithoutSecrets(o.Profile.ServerURL))
	issuer := "the issuer of " + server
	if named := o.Profile.SignIn.Issuer; named != "" {
		issuer = settings.Quote(named)
	}
	for _, name := range names {
		secret, known := map[string]Secret{
			secretToken:  {What: bearerToken, SentTo: server, Required: true},
			secretClient: {What: "client secret", SentTo: issuer},
			secretQuery:  {What: "query of the address", SentTo: server},
		}[name]
		if !known || o.asksFor(name) {
			return unknownSecret([]string{secretToken, secretClient, secretQuery})
		}
		secret.name = name
		o.Secrets = append(o.Secrets, secret)
	}
	valid := map[string]string{}
	for _, name := range headers {
		if err := login.AddHeader(valid, name, "value"); err != nil {
			return fmt.Errorf(`"headers" lists only the names of what to ask for: %w`, err)
		}
		name = http.CanonicalHeaderKey(strings.TrimSpace(name))
		o.Secrets = append(o.Secrets, Secret{What: "value of the header " + name, SentTo: server, Required: true, name: name, header: true})
	}
	if valid["Authorization"] != "" && o.asksFor(secretToken) {
		return errors.New("a token and an Authorization header contradict each other; ask for one")
	}
	return nil
}

// addSecretSettings asks for the named secrets, and for any that the kind cannot do without.
func (o *Proposal) addSecretSettings(names []string) error {
	for _, s := range o.kind.Settings {
		if s.Secret && s.Required && !slices.Contains(names, s.Name) {
			names = append(names, s.Name)
		}
	}
	for _, name := range names {
		s, err := o.setting(name, true)
		if err != nil {
			return err
		}
		if !o.asksFor(name) {
			o.Secrets = append(o.Secrets, Secret{What: name, Required: s.Required, name: name})
		}
	}
	return nil
}

func (o *Proposal) nameReceivers() {
	values := o.kind.WithDefaults(o.Profile.Settings)
	for i, secret := range o.Secrets {
		s, _ := o.setting(secret.name, true) // addSecretSettings has found it
		var receivers []string
		for _, address := range s.SentTo {
			if values[address] != "" {
				receivers = append(receivers, settings.Quote(values[address]))
			}
		}
		o.Secrets[i].SentTo = cmp.Or(strings.Join(receivers, " and "), "nobody")
	}
}

// Complete takes the value of each of the Secrets, or "" for one that the user
// skipped, and checks the profile as a whole.
func (o *Proposal) Complete(answers []string) (err error) {
	p := o.Profile
	values := source.Values{}
	for i, secret := range o.Secrets {
		switch answer := answers[i]; {
		case answer == "":
		case o.kind != nil:
			values[secret.name] = answer
		case secret.header:
			if p.Connection.Headers == nil {
				p.Connection.Headers = map[string]string{}
			}
			err = login.AddHeader(p.Connection.Headers, secret.name, answer)
		case secret.name == secretToken:
			p.Connection.Token = answer
		case secret.name == secretClient:
			p.SignIn.ClientSecret = answer
		case secret.name == secretQuery:
			address := settings.WithoutSecrets(p.ServerURL) + "?" + strings.TrimPrefix(answer, "?")
			o.Endpoints, _, err = login.ParseAddress(address, p.Connection.AllowHTTP)
		}
		if err != nil {
			return err
		}
	}
	if o.kind == nil {
		return oauth.Check(p)
	}
	maps.Copy(values, p.Settings)
	return settings.SetValues(p, o.kind, values)
}

// HasOwnCredential reports whether the user's answers take the place of a sign-in.
func (o *Proposal) HasOwnCredential() bool {
	return o.Profile.Connection.Token+o.Profile.Connection.Headers["Authorization"] != ""
}

// WantsSignIn reports whether the file's choices make sense only if there is a sign-in.
func (o *Proposal) WantsSignIn() bool {
	choice := o.Profile.SignIn
	return !o.HasOwnCredential() && (len(choice.Scopes) > 0 || choice.Grant+choice.ClientID+choice.ClientMetadataURL != "")
}
