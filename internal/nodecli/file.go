package nodecli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/teamfile"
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
	var content struct {
		Profiles map[string]json.RawMessage
		Version  any // the Node programs write none
	}
	err = json.Unmarshal(data, &content)
	if name := strings.ToLower(filepath.Base(file)); name == teamfile.Name || content.Version != nil && name != earlierFile && name != currentFile {
		// Such a file comes from other people, so it takes effect only after it has been shown.
		return nil, fmt.Errorf("%s is a team's file, as 'export' prints it; use 'kontexted-mcp login --from FILE'", file)
	}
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

// A writer is the program that a profile comes from.
type writer int

const (
	earlierCLI writer = iota
	currentCLI        // which stores a bare origin, and may still be using its tokens
	showConfig        // our own, whose output has the same outer form
)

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

// convert makes one of our profiles, and takes tokens only from the earlier CLI.
func convert(alias string, raw json.RawMessage, currentFile bool) (*profiles.Profile, writer, error) {
	if err := profiles.CheckAlias(alias); err != nil {
		return nil, earlierCLI, err
	}
	var stored struct {
		nodeProfile
		shownProfile
	}
	if err := json.Unmarshal(raw, &stored); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			field := strings.NewReplacer("nodeProfile.", "", "shownProfile.", "", "Rules.", "").Replace(wrong.Field)
			return nil, earlierCLI, fmt.Errorf("its %s has a value of the wrong type", field)
		}
		return nil, earlierCLI, errors.New("it is not in the form of a profile")
	}
	from := earlierCLI
	if stored.Kind != "" {
		from = showConfig
	}
	if err := stored.check(); err != nil {
		return nil, from, err
	}
	server, err := url.Parse(strings.TrimSpace(stored.ServerURL))
	if err != nil || server.Scheme != "http" && server.Scheme != "https" || server.Hostname() == "" || server.User != nil {
		return nil, from, errors.New("its serverUrl is not an http or https address without a password")
	}
	// Without a workspace the profile would open all of them.
	workspace := strings.ToLower(strings.Trim(strings.TrimSpace(stored.Workspace), "/")) // as login stores it
	if workspace == "" {
		return nil, from, errors.New("it names no workspace")
	}

	server.Host, server.Fragment = strings.ToLower(server.Host), ""
	if from == showConfig {
		server.RawQuery = "" // only a placeholder
	} else {
		if server.Path = strings.TrimRight(server.Path, "/"); currentFile || server.Path == "" {
			from, server.Path = currentCLI, strings.TrimSuffix(server.Path, "/mcp")+"/mcp"
		}
	}
	p := &profiles.Profile{Alias: alias, Kind: profiles.KindMCP, ServerURL: server.String(), Workspace: workspace, Write: stored.Write}
	p.Connection.AllowHTTP = server.Scheme == "http" && !network.IsLoopback(server.Hostname())
	stored.applyTo(p)
	if from == earlierCLI {
		p.OAuth = stored.login()
	}
	return p, from, nil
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
