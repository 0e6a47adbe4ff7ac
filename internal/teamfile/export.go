package teamfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/settings"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/markdown"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// An Export is a profile made fit for the file in one project.
type Export struct {
	Entry
	LeftOut   []string // the flags of settings that belong to this machine
	HasFolder bool     // so the entry means the same only in that project's folder
}

// NewExport returns p as an entry for the file in project. Kind is p's, and nil for a remote server.
func NewExport(p *profiles.Profile, kind *source.Kind, project string) (Export, error) {
	x := Export{Entry: Entry{
		Kind: p.Kind, Workspace: p.Workspace, Write: p.Write, ResultLimit: p.ResultLimit,
		Pins: convertMap[scalar](p.Rules.Pins), ReadTools: p.Rules.ReadTools, AllowTools: p.Rules.AllowTools, DenyTools: p.Rules.DenyTools,
	}}
	for flag, value := range map[string]string{
		"--audit-log": p.AuditLog, "--ca-file": p.Connection.CAFile, "--client-cert": p.Connection.ClientCert,
		"--client-key": p.Connection.ClientKey, "--http-proxy": p.Connection.HTTPProxy, "--private-key-file": p.SignIn.PrivateKeyFile,
	} {
		if value != "" {
			x.LeftOut = append(x.LeftOut, flag)
		}
	}
	slices.Sort(x.LeftOut)
	if kind == nil {
		x.addRemote(p)
		return x, nil
	}

	x.Settings, x.Secrets = map[string]scalar{}, slices.Sorted(maps.Keys(p.Secrets))
	for _, s := range kind.Settings {
		value, isSet := p.Settings[s.Name]
		if !isSet || s.Name == markdown.NoLinks { // every folder of a file gets that
			continue
		}
		if path, isLocal := localPath(s, value); isLocal {
			var err error
			if value, err = within(project, path); err != nil {
				return Export{}, fmt.Errorf("profile %q cannot be shared from the project %s: its --%s, %s, %w", p.Alias, project, s.Name, path, err)
			}
			x.HasFolder = true
		}
		x.Settings[s.Name] = scalar(value)
	}
	return x, nil
}

func (e *Entry) addRemote(p *profiles.Profile) {
	from := p.SignIn
	e.ServerURL, e.NoNoteTools, e.Interactive, e.AllowHTTP = settings.WithoutSecrets(p.ServerURL), p.NoNoteTools, p.Interactive, p.Connection.AllowHTTP
	e.SignIn = signIn{
		Grant: from.Grant, Scopes: from.Scopes, ClientID: from.ClientID, RedirectURL: from.RedirectURL, ClientMetadataURL: from.ClientMetadataURL,
		NoResource: from.NoResource, Issuer: from.Issuer, AssumePKCE: from.AssumePKCE,
		AuthorizeParams: convertMap[scalar](from.AuthorizeParams), AssertionAudience: from.AssertionAudience,
	}
	for _, personal := range []string{"login_hint", "id_token_hint"} {
		delete(e.SignIn.AuthorizeParams, personal)
	}
	e.SignIn.Resource, _, _ = strings.Cut(from.Resource, "?")
	if from.CallbackPort != nil {
		e.SignIn.CallbackPort = new(uint16(*from.CallbackPort))
	}
	e.Headers = slices.Sorted(maps.Keys(p.Connection.Headers))
	_, query, _ := strings.Cut(p.ServerURL, "?")
	for name, value := range map[string]string{secretToken: p.Connection.Token, secretClient: from.ClientSecret, secretQuery: query} {
		if value != "" {
			e.Secrets = append(e.Secrets, name)
		}
	}
	slices.Sort(e.Secrets)
}
