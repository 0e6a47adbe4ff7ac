package cli

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/login"
	"github.com/kontexted/kontexted-mcp/profiles"
)

func (a *app) showConfigCommand() *cli.Command {
	return &cli.Command{
		Name:        "show-config",
		Usage:       "print the profiles as JSON, without their secrets",
		Description: describe("Of a secret it shows the name alone.", "show-config --alias prod"),
		Flags:       profileFlags(),
		Action:      a.showConfig,
	}
}

// A profileView names each field that may be shown, so that one added to the
// profile later stays hidden until someone decides otherwise.
type profileView struct {
	Kind              string            `json:"kind"`
	ServerURL         string            `json:"serverUrl"`
	Workspace         string            `json:"workspace"`
	Write             bool              `json:"write"`
	Store             profiles.Location `json:"store"`
	OAuth             *oauthView        `json:"oauth,omitempty"`
	Pins              map[string]string `json:"pins,omitempty"`
	ReadTools         []string          `json:"readTools,omitempty"`
	AllowTools        []string          `json:"allowTools,omitempty"`
	DenyTools         []string          `json:"denyTools,omitempty"`
	WriteTools        []string          `json:"writeTools,omitempty"`
	ResultLimit       int               `json:"resultLimit,omitempty"`
	NoNoteTools       bool              `json:"noNoteTools,omitempty"`
	Issuer            string            `json:"issuer,omitempty"`
	AssumePKCE        bool              `json:"assumePkce,omitempty"`
	AuthorizeParams   []string          `json:"authorizeParams,omitempty"` // names alone, as of the headers
	AssertionAudience string            `json:"assertionAudience,omitempty"`
	Interactive       bool              `json:"interactive,omitempty"`
	AuditLog          string            `json:"auditLog,omitempty"`
	AllowHTTP         bool              `json:"allowHttp,omitempty"`
	CAFile            string            `json:"caFile,omitempty"`
	ClientCert        string            `json:"clientCert,omitempty"`
	HTTPProxy         string            `json:"httpProxy,omitempty"`
	Headers           []string          `json:"headers,omitempty"`
	Settings          map[string]string `json:"settings,omitempty"`
	Secrets           []string          `json:"secrets,omitempty"`
	Error             string            `json:"error,omitempty"` // why only the index's part is here
}

type oauthView struct {
	Issuer      string     `json:"issuer"`
	ClientID    string     `json:"clientId"`
	Scopes      []string   `json:"scopes"`
	Expiry      *time.Time `json:"expiry"`
	Refreshable bool       `json:"refreshable"`
}

func viewOf(p *profiles.Profile) profileView {
	view := profileView{
		Kind: p.Kind, ServerURL: login.DisplayURL(p.ServerURL), Workspace: p.Workspace, Write: p.Write, Store: p.Store,
		Pins: p.Rules.Pins, ReadTools: p.Rules.ReadTools, AllowTools: p.Rules.AllowTools, DenyTools: p.Rules.DenyTools,
		WriteTools: p.Rules.WriteTools, ResultLimit: p.ResultLimit, NoNoteTools: p.NoNoteTools,
		Issuer: p.SignIn.Issuer, AssumePKCE: p.SignIn.AssumePKCE, AssertionAudience: p.SignIn.AssertionAudience,
		AuthorizeParams: slices.Sorted(maps.Keys(p.SignIn.AuthorizeParams)),
		Interactive:     p.Interactive, AuditLog: p.AuditLog,
		AllowHTTP: p.Connection.AllowHTTP, CAFile: p.Connection.CAFile, ClientCert: p.Connection.ClientCert,
		HTTPProxy: login.DisplayURL(p.Connection.HTTPProxy), Headers: slices.Sorted(maps.Keys(p.Connection.Headers)),
		Settings: p.Settings, Secrets: slices.Sorted(maps.Keys(p.Secrets)),
	}
	if p.Connection.Token != "" {
		view.Secrets = append(view.Secrets, "token")
	}
	if o := p.OAuth; o != nil {
		view.OAuth = &oauthView{
			Issuer: o.Issuer, ClientID: o.ClientID, Scopes: append([]string{}, o.Scopes...),
			Refreshable: o.RefreshToken != "" || p.SignIn.Grant == profiles.GrantClientCredentials,
		}
		if !o.Expiry.IsZero() {
			view.OAuth.Expiry = new(o.Expiry.UTC().Truncate(time.Second))
		}
	}
	return view
}

func (a *app) showConfig(c *cli.Context) error {
	store, entries, err := a.entries(c)
	if err != nil {
		alias, workspace, _ := chosenProfile(c)
		return adviseFromProject(err, alias, workspace)
	}
	views := map[string]profileView{}
	all := store.LoadAll(c.Context, entries)
	for _, l := range all {
		if l.Err == nil {
			views[l.Alias] = viewOf(l.Profile)
		} else {
			views[l.Alias] = profileView{Kind: l.Kind, ServerURL: l.ServerURL, Workspace: l.Workspace, Store: l.Store, Error: l.Err.Error()}
		}
	}
	return errors.Join(append(loadFailures(all), a.printJSON(map[string]any{"profiles": views}))...)
}

// loadFailures returns why profiles could not be read, with one error for all that are in a failing keyring.
func loadFailures(all []profiles.Loaded) (failures []error) {
	var saidKeyring bool
	for _, l := range all {
		_, isKeyring := errors.AsType[*profiles.KeyringError](l.Err)
		if l.Err != nil && (!isKeyring || !saidKeyring) {
			failures = append(failures, l.Err)
		}
		saidKeyring = saidKeyring || isKeyring
	}
	return failures
}
