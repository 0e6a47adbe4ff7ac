package teamfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/login"
	"github.com/kontexted/kontexted-mcp/internal/settings"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted"
	"github.com/kontexted/kontexted-mcp/internal/source/markdown"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// A Proposal is the profile that a file asks for. It is read-only, has no secrets
// yet, and must be shown to the user before anything is done with it.
type Proposal struct {
	Profile       *profiles.Profile
	Endpoints     []string // where a remote server may be, likeliest first
	SuggestsWrite bool
	Secrets       []Secret // to ask for, in this order

	kind *source.Kind // nil for a remote server
}

// Propose returns the profile of that alias. With only one in the file, the alias
// may be empty, or be the name that the user wants for it instead.
func (f *File) Propose(alias string, kinds []*source.Kind) (*Proposal, error) {
	name, names := alias, f.Aliases()
	if _, found := f.entries[alias]; len(names) == 1 {
		name = names[0]
	} else if len(names) == 0 {
		return nil, fmt.Errorf(`%s has nothing under "profiles"`, f.Path)
	} else if !found {
		return nil, fmt.Errorf("choose a profile of %s with --alias: it has %s", f.Path, strings.Join(names, ", "))
	}
	proposal, err := f.entries[name].propose(cmp.Or(alias, name), kinds, filepath.Dir(f.Path))
	if err != nil {
		return nil, fmt.Errorf("%s, profile %q: %w", f.Path, name, err)
	}
	return proposal, nil
}

func (e Entry) propose(alias string, kinds []*source.Kind, project string) (*Proposal, error) {
	p := &profiles.Profile{Alias: alias, Kind: cmp.Or(strings.ToLower(strings.TrimSpace(e.Kind)), profiles.KindMCP), ResultLimit: e.ResultLimit}
	proposal := &Proposal{Profile: p, SuggestsWrite: e.Write}
	known := []string{profiles.KindMCP}
	for _, kind := range kinds {
		if known = append(known, kind.Name); kind.Name == p.Kind {
			proposal.kind = kind
		}
	}
	var err error
	switch {
	case proposal.kind != nil:
		err = proposal.addSettings(e, project)
	case p.Kind == profiles.KindMCP:
		err = proposal.addRemote(e)
	default:
		err = fmt.Errorf("unknown kind %q; this kontexted-mcp has %s", p.Kind, strings.Join(known, ", "))
	}
	if err != nil {
		return nil, err
	}
	if p.Rules, err = e.rules(); err != nil {
		return nil, err
	}
	return proposal, settings.CheckRules(p)
}

func (e Entry) rules() (profiles.Rules, error) {
	rules := profiles.Rules{ReadTools: trimmed(e.ReadTools), AllowTools: trimmed(e.AllowTools), DenyTools: trimmed(e.DenyTools)}
	switch {
	case slices.Contains(slices.Concat(rules.ReadTools, rules.AllowTools, rules.DenyTools), ""):
		return rules, errors.New("a list of tools has an empty pattern")
	case e.AllowTools != nil && len(e.AllowTools) == 0:
		return rules, errors.New(`an empty "allowTools" could mean all tools or none; list some, or leave it out`)
	}
	for _, tool := range kontexted.WriteTools {
		if slices.ContainsFunc(rules.ReadTools, func(glob string) bool { return mayMatch(glob, tool) }) {
			rules.WriteTools = append(rules.WriteTools, tool)
		}
	}
	if len(e.Pins) > 0 {
		rules.Pins = map[string]string{}
	}
	for name, value := range e.Pins {
		name, value := strings.TrimSpace(name), strings.TrimSpace(string(value))
		if name == "" || value == "" || rules.Pins[name] != "" {
			return rules, errors.New(`each of "pins" needs a name of its own, and a value`)
		}
		rules.Pins[name] = value
	}
	return rules, nil
}

// mayMatch errs towards yes: the guard reads a slash in a glob in its own way.
func mayMatch(glob, tool string) bool {
	matches, _ := path.Match(glob, tool) // CheckRules reports a bad one
	return matches || strings.Contains(glob, "/")
}

func trimmed(values []string) (all []string) {
	for _, value := range values {
		all = append(all, strings.TrimSpace(value))
	}
	return all
}

func (o *Proposal) addRemote(e Entry) (err error) {
	p, from := o.Profile, e.SignIn
	if len(e.Settings) > 0 {
		return errors.New(`a remote server has no "settings"; is its "kind" missing?`)
	}
	var inAddress string
	if o.Endpoints, inAddress, err = login.ParseAddress(strings.TrimSpace(e.ServerURL), e.AllowHTTP); err != nil {
		return fmt.Errorf(`"serverUrl" is wrong, as it would be for --url: %w`, err)
	}
	p.ServerURL, p.Workspace = o.Endpoints[0], cmp.Or(kontexted.Slug(e.Workspace), inAddress)
	if inAddress != "" && inAddress != p.Workspace {
		return errors.New(`"serverUrl" names another workspace than "workspace"`)
	}
	p.NoNoteTools, p.Interactive, p.Connection.AllowHTTP = e.NoNoteTools, e.Interactive, e.AllowHTTP
	trim := strings.TrimSpace
	p.SignIn = profiles.SignIn{
		Grant: strings.ReplaceAll(strings.ToLower(trim(from.Grant)), "_", "-"), Scopes: trimmed(from.Scopes),
		ClientID: trim(from.ClientID), RedirectURL: trim(from.RedirectURL), ClientMetadataURL: trim(from.ClientMetadataURL),
		Resource: trim(from.Resource), NoResource: from.NoResource, Issuer: trim(from.Issuer), AssumePKCE: from.AssumePKCE,
		AuthorizeParams: convertMap[string](from.AuthorizeParams), AssertionAudience: trim(from.AssertionAudience),
	}
	if from.CallbackPort != nil {
		p.SignIn.CallbackPort = new(int(*from.CallbackPort))
	}
	return o.addRemoteSecrets(trimmed(e.Secrets), e.Headers)
}

func (o *Proposal) addSettings(e Entry, project string) error {
	remoteOnly := Entry{
		ServerURL: e.ServerURL, Workspace: e.Workspace, NoNoteTools: e.NoNoteTools, Interactive: e.Interactive,
		AllowHTTP: e.AllowHTTP, SignIn: e.SignIn, Headers: e.Headers,
	}
	if !reflect.ValueOf(remoteOnly).IsZero() {
		return fmt.Errorf("serverUrl, workspace, noNoteTools, interactive, allowHttp, signIn and headers are for a remote server, not for the kind %s", o.kind.Name)
	}
	values, folders := source.Values{}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(e.Settings)) {
		s, err := o.setting(name, false)
		if err != nil {
			return err
		}
		value := string(e.Settings[name])
		if typed, isLocal := localPath(s, strings.TrimSpace(value)); isLocal && typed != "" {
			if value, err = folderIn(project, s, typed); err != nil {
				return fmt.Errorf("its %q %w", name, err)
			}
			folders[name] = value
		}
		values[name] = value
	}
	if err := o.addSecretSettings(trimmed(e.Secrets)); err != nil {
		return err
	}
	// Stand-ins let the settings be checked and completed before anyone is asked.
	const standIn = "not asked for yet"
	for _, secret := range o.Secrets {
		values[secret.name] = standIn
	}
	if err := settings.SetValues(o.Profile, o.kind, values); err != nil {
		return err
	}
	// A kind cleans its settings, which must not turn one into a place that was never checked.
	for _, s := range o.kind.Settings {
		if path, isLocal := localPath(s, o.Profile.Settings[s.Name]); isLocal && path != folders[s.Name] {
			return fmt.Errorf("its %q %w; give a path relative to %s", s.Name, errOutside, project)
		}
	}
	if len(folders) > 0 {
		o.Profile.Settings[markdown.NoLinks] = "true"
	}
	for name, value := range o.Profile.Secrets {
		if value != standIn {
			return fmt.Errorf(`an address holds a user name or password; take it out, and list %q under "secrets"`, name)
		}
	}
	clear(o.Profile.Secrets)
	o.nameReceivers()
	return nil
}

// setting returns a setting of the proposal's kind that is, or is not, a secret.
func (o *Proposal) setting(name string, secret bool) (source.Setting, error) {
	var known []string
	for _, s := range o.kind.Settings {
		switch {
		case s.Name == name && s.Secret && !secret:
			return s, fmt.Errorf(`%q is a secret: take its value out of the file, and list its name under "secrets"`, name)
		case s.Secret != secret:
		case s.Name == name:
			return s, nil
		default:
			known = append(known, s.Name)
		}
	}
	if secret {
		return source.Setting{}, unknownSecret(known)
	}
	return source.Setting{}, fmt.Errorf("unknown setting %q; the kind %s has %s", name, o.kind.Name, strings.Join(known, ", "))
}
