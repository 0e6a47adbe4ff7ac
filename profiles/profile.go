// Package profiles reads and writes the profiles of kontexted-mcp. A profile says
// where an assistant's context lives, how to sign in there, and what the
// assistant may do.
package profiles

import "time"

// KindMCP is the kind of a profile for a remote MCP server, such as Kontexted.
const KindMCP = "mcp"

// A Location is where a profile is stored.
type Location string

// The places that a profile can be stored in.
const (
	InKeyring Location = "keyring"
	InFile    Location = "file"
)

// A Profile holds all that its proxy needs, secrets included: never print one.
type Profile struct {
	Alias string   `json:"-"`
	Store Location `json:"-"`
	// Login tells one login from the next. Store.Save sets it; Store.Update keeps it.
	Login string `json:"login"`

	Kind        string `json:"kind"`
	ServerURL   string `json:"serverUrl,omitempty"` // the MCP endpoint
	Workspace   string `json:"workspace,omitempty"`
	Write       bool   `json:"write"`
	Rules       Rules  `json:"rules,omitzero"`
	Interactive bool   `json:"interactive,omitempty"`
	AuditLog    string `json:"auditLog,omitempty"`

	// ResultLimit is the number of characters in one result of our own tools; 0 for the default.
	ResultLimit int `json:"resultLimit,omitempty"`

	// For KindMCP.
	NoNoteTools bool       `json:"noNoteTools,omitempty"` // relay only the server's own tools
	Connection  Connection `json:"connection,omitzero"`
	SignIn      SignIn     `json:"signIn,omitzero"`
	OAuth       *OAuth     `json:"oauth,omitempty"` // nil until the server asks for a sign-in

	// For the other kinds, by the name of the setting.
	Settings map[string]string `json:"settings,omitempty"`
	Secrets  map[string]string `json:"secrets,omitempty"`
}

// Rules narrow what an assistant may do with a source's tools.
type Rules struct {
	Pins       map[string]string `json:"pins,omitempty"`
	ReadTools  []string          `json:"readTools,omitempty"`
	AllowTools []string          `json:"allowTools,omitempty"`
	DenyTools  []string          `json:"denyTools,omitempty"`
	// WriteTools names tools that count as writes even though ReadTools matches them.
	WriteTools []string `json:"writeTools,omitempty"`
}

// A Connection says how to reach a remote server. Paths are absolute.
type Connection struct {
	AllowHTTP  bool              `json:"allowHttp,omitempty"`
	Token      string            `json:"token,omitempty"`   // secret: a ready bearer token, in place of OAuth
	Headers    map[string]string `json:"headers,omitempty"` // the values are secret
	CAFile     string            `json:"caFile,omitempty"`
	ClientCert string            `json:"clientCert,omitempty"`
	ClientKey  string            `json:"clientKey,omitempty"`
	HTTPProxy  string            `json:"httpProxy,omitempty"` // may hold a password
}

// The values of SignIn.Grant. An empty one means GrantAuthorizationCode.
const (
	GrantAuthorizationCode = "authorization-code"
	GrantDevice            = "device"
	GrantClientCredentials = "client-credentials"
)

// SignIn is what the user chose about signing in, kept for the next time.
type SignIn struct {
	Grant             string   `json:"grant,omitempty"`
	Scopes            []string `json:"scopes,omitempty"` // overrides the server's
	ClientID          string   `json:"clientId,omitempty"`
	ClientSecret      string   `json:"clientSecret,omitempty"`
	ClientIssuer      string   `json:"clientIssuer,omitempty"` // the only issuer that may see ClientID's credentials, once known
	RedirectURL       string   `json:"redirectUrl,omitempty"`
	CallbackPort      *int     `json:"callbackPort,omitempty"` // nil: 8788 if free; 0: any
	ClientMetadataURL string   `json:"clientMetadataUrl,omitempty"`
	PrivateKeyFile    string   `json:"privateKeyFile,omitempty"`
	Resource          string   `json:"resource,omitempty"`
	NoResource        bool     `json:"noResource,omitempty"`

	// Allowances for issuers that stray from the specifications.
	Issuer            string            `json:"issuer,omitempty"` // the one that the user vouches for
	AssumePKCE        bool              `json:"assumePkce,omitempty"`
	AuthorizeParams   map[string]string `json:"authorizeParams,omitempty"`
	AssertionAudience string            `json:"assertionAudience,omitempty"`
}

// OAuth is the outcome of a sign-in: a client, its issuer, and its tokens.
type OAuth struct {
	// Issuer and TokenURL are empty in an imported profile until they are discovered.
	Issuer        string   `json:"issuer,omitempty"`
	TokenURL      string   `json:"tokenUrl,omitempty"`
	RevocationURL string   `json:"revocationUrl,omitempty"`
	Resource      string   `json:"resource,omitempty"`
	Scopes        []string `json:"scopes,omitempty"`

	ClientID     string `json:"clientId"`
	ClientSecret string `json:"clientSecret,omitempty"`
	AuthMethod   string `json:"authMethod,omitempty"` // token_endpoint_auth_method

	AccessToken  string    `json:"accessToken,omitempty"`
	RefreshToken string    `json:"refreshToken,omitempty"`
	IssuedAt     time.Time `json:"issuedAt,omitzero"`
	Expiry       time.Time `json:"expiry,omitzero"` // zero if the issuer named none
}
