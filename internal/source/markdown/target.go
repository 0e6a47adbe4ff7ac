package markdown

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/kontexted/kontexted-mcp/internal/source/markdown/gitrepo"
)

// A place holds the arguments that every tool takes.
type place struct {
	Repository string `json:"repository_url,omitzero" text:"trim"`
	Branch     string `json:"branch,omitzero" text:"trim" doc:"A branch or tag. Leave it out for the default."`
	Token      string `json:"access_token,omitzero" text:"trim" doc:"A token for this call alone, only if the user gave you one. Nothing is cached, so the call is slow."`
}

func (p place) where() place { return p }

// A target is what a call has been allowed to read.
type target struct {
	folder bool // the configured folder, rather than a remote
	remote gitrepo.Remote
	branch string
	once   bool // the token came with the call, so nothing may be kept
}

// choose judges the repository that a call names, and decides which token goes with it.
func (l *library) choose(p place) (target, error) {
	named, token := strings.TrimSpace(p.Repository), strings.TrimSpace(p.Token)
	t := target{remote: l.own, branch: strings.TrimSpace(p.Branch)}
	if err := gitrepo.CheckBranch(t.branch); err != nil {
		return target{}, fmt.Errorf("branch %w", err)
	}
	if l.dir != "" && (named == "" || filepath.Clean(named) == l.dir) {
		return target{folder: true, branch: t.branch}, nil
	}
	if named != "" {
		addr, login, err := gitrepo.Parse(named)
		if err != nil || addr.Key != l.own.Key {
			if t.remote, err = l.another(addr, err); err != nil {
				return target{}, err
			}
		}
		// A user name alone does not displace a token.
		if !strings.HasSuffix(login, ":") || t.remote.Token == "" {
			token = cmp.Or(token, login)
		}
	}
	if t.remote.URL == "" {
		return target{}, errors.New("no repository is configured; give repository_url, or set " + repositoryVar)
	}
	if t.remote.Own {
		t.branch = cmp.Or(t.branch, l.branch)
	}
	if strings.ContainsFunc(token, unicode.IsControl) {
		return target{}, errors.New("access_token must be one line of text")
	}
	if token != "" {
		t.remote.Token, t.once = token, true
	}
	return t, nil
}

// another judges a repository that is not the configured one, given what Parse made of it.
func (l *library) another(addr gitrepo.Address, parseErr error) (gitrepo.Remote, error) {
	sameOrigin := addr.Origin != "" && addr.Origin == l.own.Origin
	switch {
	case l.held:
		return gitrepo.Remote{}, fmt.Errorf("this server reads only %s; leave repository_url out, or have the user add --any-repository", cmp.Or(l.dir, l.own.URL))
	case parseErr != nil:
		return gitrepo.Remote{}, fmt.Errorf("repository_url %w", parseErr)
	case addr.Scheme != "https" && addr.Scheme != "ssh" && !sameOrigin:
		return gitrepo.Remote{}, errors.New("repository_url must be an https or ssh address; a local path or another transport is not allowed")
	}
	remote := gitrepo.Remote{Address: addr}
	// A host that is configured for ssh gets the token only over https on the usual port.
	if sameOrigin || l.own.Scheme == "ssh" && addr.Origin == "https://"+l.own.Host {
		remote.Token = l.own.Token
	}
	return remote, nil
}
