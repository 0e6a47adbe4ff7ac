package nodecli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/profiles"
)

const maxFileSize = 4 << 20

// readProfiles returns a file's profiles by alias, undecoded, so that a bad one
// does not spoil the others.
func readProfiles(file string) (map[string]json.RawMessage, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB, which is the limit for a file of profiles", file, maxFileSize>>20)
	}
	var content struct{ Profiles map[string]json.RawMessage }
	err = json.Unmarshal(data, &content)
	// The decoder's own messages quote the file, which holds tokens.
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n"))
		return nil, fmt.Errorf("%s is not valid JSON (line %d); mend it, or delete it if no program needs it", file, line)
	}
	if err != nil {
		return nil, fmt.Errorf(`%s is not a file of the Node CLI: it should hold an object named "profiles"`, file)
	}
	return content.Profiles, nil
}

// A nodeProfile is what we use of a profile. Both CLIs nest it alike.
type nodeProfile struct {
	ServerURL string `json:"serverUrl"`
	Workspace string `json:"workspace"`
	Write     bool   `json:"write"`
	OAuth     struct {
		Client struct {
			ID         string `json:"client_id"`
			Secret     string `json:"client_secret"`
			AuthMethod string `json:"token_endpoint_auth_method"`
		} `json:"clientInformation"`
		Tokens struct {
			Access    string          `json:"access_token"`
			Refresh   string          `json:"refresh_token"`
			Scope     string          `json:"scope"`
			ExpiresAt json.RawMessage `json:"expires_at"`
		} `json:"tokens"`
	} `json:"oauth"`
}

// convert makes one of our profiles. It reports as current one that belongs to
// the current CLI, which stores a bare origin, and takes no tokens from that.
func convert(alias string, raw json.RawMessage, currentFile bool) (p *profiles.Profile, current bool, err error) {
	if err := profiles.CheckAlias(alias); err != nil {
		return nil, false, err
	}
	var node nodeProfile
	if err := json.Unmarshal(raw, &node); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			return nil, false, fmt.Errorf("its %s has a value of the wrong type", wrong.Field)
		}
		return nil, false, errors.New("it is not in the form of a profile")
	}
	server, err := url.Parse(strings.TrimSpace(node.ServerURL))
	if err != nil || server.Scheme != "http" && server.Scheme != "https" || server.Hostname() == "" || server.User != nil {
		return nil, false, errors.New("its serverUrl is not an http or https address without a password")
	}
	// Without a workspace the profile would open all of them.
	workspace := strings.ToLower(strings.Trim(strings.TrimSpace(node.Workspace), "/")) // as login stores it
	if workspace == "" {
		return nil, false, errors.New("it names no workspace")
	}

	path := strings.TrimRight(server.Path, "/")
	current = currentFile || path == ""
	if current && !strings.HasSuffix(path, "/mcp") {
		path += "/mcp"
	}
	server.Host, server.Path, server.Fragment = strings.ToLower(server.Host), path, ""
	p = &profiles.Profile{Alias: alias, Kind: profiles.KindMCP, ServerURL: server.String(), Workspace: workspace, Write: node.Write}
	p.Connection.AllowHTTP = server.Scheme == "http" && !network.IsLoopback(server.Hostname())
	if !current {
		p.OAuth = node.login()
	}
	return p, current, nil
}

// login returns nil if there is none that could be used.
func (n *nodeProfile) login() *profiles.OAuth {
	client, tokens := n.OAuth.Client, n.OAuth.Tokens
	login := &profiles.OAuth{
		ClientID:     strings.TrimSpace(client.ID),
		ClientSecret: strings.TrimSpace(client.Secret),
		AuthMethod:   strings.TrimSpace(client.AuthMethod),
		AccessToken:  strings.TrimSpace(tokens.Access),
		RefreshToken: strings.TrimSpace(tokens.Refresh),
		Scopes:       strings.Fields(tokens.Scope),
	}
	if login.ClientID == "" || login.AccessToken == "" && login.RefreshToken == "" {
		return nil
	}
	login.Expiry = expiry(tokens.ExpiresAt)
	return login
}

// expiry reads a Unix time, in seconds as servers send it or in JavaScript's
// milliseconds. Anything else is no reason to lose a login: the server will say
// when the token is spent.
func expiry(raw json.RawMessage) time.Time {
	const tooLate = 1e11 // the year 5138, or as milliseconds 1973
	seconds, _ := strconv.ParseFloat(strings.Trim(string(raw), `"`), 64)
	if seconds >= tooLate {
		seconds /= 1000
	}
	if seconds >= 1 && seconds < tooLate {
		return time.Unix(int64(seconds), 0).UTC()
	}
	return time.Time{}
}
