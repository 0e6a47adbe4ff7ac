// Package teamfile reads and writes the file in which a project shares its profiles.
// The file holds no secret and nothing of one machine. It comes from a repository,
// which is not to be trusted, so reading one only makes a [Proposal].
package teamfile

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Name is what the file is called in a project's folder.
const Name = ".kontexted-mcp.json"

// formatVersion must rise with any new key, since an unknown key is an error.
const formatVersion = 1

type document struct {
	Version  int              `json:"version"`
	Profiles map[string]Entry `json:"profiles"`
}

// An Entry is one profile in the file. It has a member only for what a file may
// say: none names a variable, or a local file to send or write.
type Entry struct {
	Kind      string            `json:"kind"`
	ServerURL string            `json:"serverUrl,omitempty"`
	Workspace string            `json:"workspace,omitempty"`
	Settings  map[string]scalar `json:"settings,omitempty"`

	Write       bool              `json:"write,omitzero"` // only suggests --write
	Pins        map[string]scalar `json:"pins,omitempty"`
	ReadTools   []string          `json:"readTools,omitempty"`
	AllowTools  []string          `json:"allowTools,omitempty"`
	DenyTools   []string          `json:"denyTools,omitempty"`
	ResultLimit int               `json:"resultLimit,omitzero"`

	NoNoteTools bool   `json:"noNoteTools,omitzero"`
	Interactive bool   `json:"interactive,omitzero"`
	AllowHTTP   bool   `json:"allowHttp,omitzero"`
	SignIn      signIn `json:"signIn,omitzero"`

	// The names of what each user is asked for.
	Secrets []string `json:"secrets,omitempty"`
	Headers []string `json:"headers,omitempty"`
}

// The secrets of a remote server's entry. Those of another kind are its secret settings.
const (
	secretToken  = "token"
	secretClient = "clientSecret"
	secretQuery  = "query" // of the address
)

type signIn struct {
	Grant             string            `json:"grant,omitempty"`
	Scopes            []string          `json:"scopes,omitempty"`
	ClientID          string            `json:"clientId,omitempty"`
	RedirectURL       string            `json:"redirectUrl,omitempty"`
	CallbackPort      *uint16           `json:"callbackPort,omitzero"`
	ClientMetadataURL string            `json:"clientMetadataUrl,omitempty"`
	Resource          string            `json:"resource,omitempty"`
	NoResource        bool              `json:"noResource,omitzero"`
	Issuer            string            `json:"issuer,omitempty"`
	AssumePKCE        bool              `json:"assumePkce,omitzero"`
	AuthorizeParams   map[string]scalar `json:"authorizeParams,omitempty"`
	AssertionAudience string            `json:"assertionAudience,omitempty"`
}

// A scalar is text, which people may also write as a number, true or false.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	switch jsontext.Value(data).Kind() {
	case '"':
		return json.Unmarshal(data, (*string)(s))
	case '0', 't', 'f':
		*s = scalar(data)
		return nil
	}
	return errors.New("not a single value")
}

func convertMap[To, From ~string](from map[string]From) map[string]To {
	if len(from) == 0 {
		return nil
	}
	to := make(map[string]To, len(from))
	for name, value := range from {
		to[name] = To(value)
	}
	return to
}

// Encode returns a file that has only this entry.
func (e Entry) Encode(alias string) []byte {
	return append(encode(document{formatVersion, map[string]Entry{alias: e}}, ""), '\n')
}

// encode lays a value out for a line that starts with indent.
func encode(value any, indent string) []byte {
	// Nothing else can fail, and the store has already replaced any invalid UTF-8.
	data, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.WithIndentPrefix(indent), jsontext.WithIndent("  "))
	return data
}
