package gitrepo

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
)

// A Remote is a repository, and what may be used to reach it.
type Remote struct {
	Address
	// Token is sent to Origin and nowhere else. It may be "user:password".
	Token string
	// Own marks the user's own setting, which their git configuration may rewrite
	// to any built-in transport.
	Own bool
}

// A connection is a remote, with the address and login that it was found to accept.
type connection struct {
	Remote
	url   string
	login string // "user:password", or "" to leave it to the user's credential helpers
}

// logins returns the ways to present the token, likeliest first.
func (r Remote) logins() []string {
	var user string
	_, password, hasUser := strings.Cut(r.Token, ":")
	if !hasUser {
		password = r.Token
	}
	switch {
	case r.Token == "" || r.Origin == "":
		return []string{""}
	case password == "": // from https://word@host, where the word is a token or only a name
		return []string{r.Token, ""}
	case r.Host == "bitbucket.org" && strings.HasPrefix(password, "ATATT"):
		user = "x-bitbucket-api-token-auth"
	case r.Host == "bitbucket.org":
		user = "x-token-auth"
	case r.Host == "github.com":
		user = "x-access-token"
	default:
		user = "oauth2" // GitLab's; most other servers ignore the name
	}
	if hasUser {
		return []string{r.Token, user + ":" + password}
	}
	return []string{user + ":" + password, password + ":"}
}

func (c *connection) authorization() string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(c.login))
}

func (c *connection) git(patience time.Duration, args ...string) command {
	cmd := command{args: args, patience: patience, protocols: "https:ssh:" + c.Scheme}
	if c.Own {
		cmd.protocols = "https:ssh:http:git:file"
	}
	if c.login != "" {
		scope := "http." + c.Origin + "/."
		// After a redirect git would send the header on to the new host.
		cmd.config = []string{scope + "extraHeader=Authorization: " + c.authorization(), scope + "followRedirects=false", "credential.helper="}
		cmd.secrets = []string{c.authorization(), c.Token, BareToken(c.Token)}
	}
	return cmd
}

// BareToken returns the secret part of a token that may be "user:password",
// "token:" or "token:x-oauth-basic".
func BareToken(token string) string {
	user, password, _ := strings.Cut(token, ":")
	if password == "" || password == "x-oauth-basic" {
		return user
	}
	return password
}

// A definiteError is an answer from the remote, as opposed to a failure to get
// one. No cached copy is served in its place.
type definiteError struct{ error }

func isRefusal(err error) bool {
	return said(err, "Authentication failed", "could not read Username", "could not read Password",
		"returned error: 401", "returned error: 403", "Permission denied (", "Too many authentication failures")
}

// isMissing knows the words of git over HTTP, and of GitHub, GitLab and Bitbucket
// over ssh, which also use them when access has been withdrawn.
func isMissing(err error) bool {
	return said(err, "' not found", "Repository not found", "could not be found or you don't have permission", "repository either does not exist")
}

func isNoRepository(err error) bool { return said(err, "does not appear to be a git repository") }

// connect lists the remote's branches and tags with each login in turn.
func (r Remote) connect(ctx context.Context, patience time.Duration) (conn *connection, listing string, err error) {
	conn = &connection{Remote: r, url: r.URL}
	list := func() (string, error) {
		return conn.git(patience, "ls-remote", "--heads", "--tags", "--", conn.url).output(ctx)
	}
	for _, conn.login = range r.logins() {
		listing, err = list()
		if conn.login != "" && said(err, "returned error: 30") {
			if err = conn.followRedirect(ctx, patience); err == nil {
				listing, err = list()
			}
		}
		if !isRefusal(err) {
			break
		}
	}
	switch {
	case said(err, "Host key verification failed"):
		err = hint.With(err, "connect once with ssh in a terminal to check the host's key")
	case isRefusal(err) && r.Scheme == "ssh":
		err = definiteError{hint.With(err, "ssh cannot ask for a passphrase here, so load your key into ssh-agent")}
	case isRefusal(err) && r.Token == "":
		err = definiteError{errors.New("authentication failed: it is private or does not exist, and no token is configured for its host; " +
			"set MCP_CONTEXT_BANK_REPOSITORY_PAT along with the repository, or log in with --with-token")}
	case isRefusal(err):
		err = definiteError{errors.New("authentication failed: the token was refused; check that it has not expired and may read this repository")}
	case isNoRepository(err) && r.Scheme == "file": // not definite: its drive may come back
		err = errors.New("no git repository is there; give a repository's top folder, or serve any folder with --dir")
	case isMissing(err), isNoRepository(err):
		err = definiteError{hint.With(err, "check the address, and that you may read it")}
	}
	return conn, listing, err
}

// followRedirect finds where the repository has moved within its origin, as it
// does on GitLab when ".git" is left off. git cannot be held to one origin.
func (c *connection) followRedirect(ctx context.Context, patience time.Duration) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(c.url, "/")+"/info/refs?service=git-upload-pack", nil)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", c.authorization())
	client := http.Client{Transport: network.NewTransport(), CheckRedirect: network.SameOrigin, Timeout: patience}
	defer client.CloseIdleConnections()
	resp, err := client.Do(req)
	if err != nil {
		return fmt.Errorf("it redirects, so give the address that it leads to, which may only add .git: %w", sanitize.Error(err, c.authorization(), BareToken(c.Token)))
	}
	defer resp.Body.Close()
	c.url = c.Origin + strings.TrimSuffix(resp.Request.URL.EscapedPath(), "/info/refs")
	return nil
}
