// Package markdown is the kind of source that serves the Markdown files of a git
// repository or a folder. Its tools are those of Context Bank, and a ranked search.
package markdown

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/markdown/gitrepo"
)

const repositoryVar = "MCP_CONTEXT_BANK_REPOSITORY"

var tokenVars = []string{"MCP_CONTEXT_BANK_REPOSITORY_PAT", "MCP_ACCESS_TOKEN"}

// Kind is the source named markdown.
var Kind = source.Kind{
	Name:    "markdown",
	Summary: "Markdown files in a git repository or a folder",
	Example: "--repository git@github.com:acme/handbook.git",
	Settings: []source.Setting{
		{Name: "dir", Type: source.Path, Usage: "serve the Markdown files in this folder, without git"},
		{Name: "no-ignore", Type: source.Bool, Usage: "with --dir, also list and search ignored files, such as those in .gitignore and .trash"},
		{Name: NoLinks, Type: source.Bool, Usage: "refuse the folder or local repository while its own path leads through a link; 'login --from' sets this"},
		{Name: "repository", Vars: []string{repositoryVar}, Usage: "the git repository: an https or ssh address, or a local path"},
		{Name: "branch", Usage: "the branch or tag; if not given, main, or else the remote's default"},
		{Name: "token", Vars: tokenVars, Secret: true, NoFlag: true, Token: true, SentTo: []string{"repository", "github-api-url"},
			Usage: "a token, or USER:PASSWORD, sent only to the repository's host"},
		{Name: "refresh-interval", Type: source.Duration, Default: "1m", Usage: "how long the cached copy is served before the remote is checked again"},
		{Name: "any-repository", Type: source.Bool, Usage: "let calls name other repositories, from a stored profile or beside --dir"},
		{Name: "github-search", Type: source.Bool, Usage: "answer literal searches with GitHub's code search, for a repository too large to clone"},
		{Name: "github-api-url", Usage: "the API of a GitHub Enterprise server, such as https://HOST/api/v3"},
	},
	Complete: complete,
	Open:     open,
	Forget:   forget,
}

// complete settles which of folder and repository is meant, and moves a password
// out of the repository's address and into the secret setting.
func complete(values source.Values) error {
	typed := values["repository"]
	if values["dir"] != "" {
		if typed != "" && !inherited(typed, repositoryVar) {
			return errors.New("give --dir or --repository, not both")
		}
		typed = ""
		delete(values, "repository")
	}
	if typed == "" {
		if token := values["token"]; token != "" && !inherited(token, tokenVars...) {
			return errors.New("--with-token needs --repository, whose host is the only one that gets the token")
		}
		delete(values, "token") // it has no host to go to
		return nil
	}
	typed = source.ExpandHome(typed)
	addr, login, err := gitrepo.Parse(typed)
	if err != nil {
		return fmt.Errorf("--repository %w", err)
	}
	// A mistyped address reads as a path, and may hold a password.
	if addr.Scheme == "file" && addr.URL == addr.Key && (!filepath.IsAbs(typed) || strings.Contains(typed, "@")) {
		if _, err := os.Stat(addr.URL); err != nil {
			return errors.New("--repository is neither a folder that exists nor an address such as https://host/team/docs.git or git@host:team/docs.git")
		}
	}
	values["repository"] = addr.URL
	switch user, password, _ := strings.Cut(login, ":"); {
	case login == "":
	case password != "" || values["token"] == "":
		values["token"] = login
	case !strings.Contains(values["token"], ":"):
		values["token"] = user + ":" + values["token"]
	}
	return nil
}

// inherited reports whether value is that of a variable, which may be set for another server.
func inherited(value string, vars ...string) bool {
	return slices.ContainsFunc(vars, func(name string) bool { return strings.TrimSpace(os.Getenv(name)) == value })
}

func open(cfg source.Config) (source.Source, error) {
	lib, err := newLibrary(cfg)
	if err != nil {
		return nil, err
	}
	return lib.server(cfg), nil
}

func newLibrary(cfg source.Config) (*library, error) {
	values := cfg.Values
	lib := &library{
		dir:      values["dir"],
		noIgnore: values.Bool("no-ignore"),
		noLinks:  values.Bool(NoLinks),
		branch:   values["branch"],
		maxAge:   values.Duration("refresh-interval"),
		cache:    gitrepo.Cache{Dir: cfg.CacheDir},
		log:      cfg.Log,
	}
	lib.folder = sync.OnceValue(lib.folderShelf)
	lib.held = (cfg.Stored || lib.dir != "") && !values.Bool("any-repository")
	if err := gitrepo.CheckBranch(lib.branch); err != nil {
		return nil, fmt.Errorf("--branch %w", err)
	}
	if strings.ContainsFunc(values["token"], unicode.IsControl) {
		return nil, errors.New("the token must be one line of text")
	}
	switch {
	case lib.dir != "" && lib.branch != "":
		return nil, errors.New("--dir serves the files as they are now; to serve a branch, give the folder as --repository")
	case lib.dir != "":
		if err := checkDir(lib.dir, cfg.Stored); err != nil {
			return nil, err
		}
	case values["repository"] != "":
		addr, _, err := gitrepo.Parse(values["repository"])
		if err != nil {
			return nil, fmt.Errorf("--repository %w", err)
		}
		lib.own = gitrepo.Remote{Address: addr, Token: values["token"], Own: true}
	case lib.held:
		return nil, errors.New("a profile needs --repository or --dir, or else --any-repository")
	case lib.branch != "":
		return nil, errors.New("--branch needs --repository")
	}
	var err error
	lib.github, err = newGitHub(cfg, lib.own)
	return lib, err
}

// checkDir lets a profile's folder be missing: it may be on a drive that comes
// and goes, and the calls say so.
func checkDir(dir string, stored bool) error {
	if info, err := os.Stat(dir); !stored && (err != nil || !info.IsDir()) {
		return fmt.Errorf("--dir: %s is not a folder", dir)
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	if slices.Contains(strings.Split(strings.ToLower(dir), string(filepath.Separator)), ".git") {
		return errors.New("--dir: nothing in .git can be served")
	}
	return nil
}

// prove asks the remote even if the cached copy is fresh.
func (l *library) prove(ctx context.Context) (found string, err error) {
	if l.dir == "" && l.own.URL == "" {
		return "git, and no default repository", gitrepo.Installed()
	}
	// A login makes the first clone. Only a warning reaches the terminal without --debug.
	c := &call{limit: source.MaxText, progress: atMostEvery(2*time.Second, func(message string) { l.log.Warn(message) }), strict: true}
	if c.target, err = l.choose(place{}); err != nil {
		return "", err
	}
	if l.github.canSearch(c.target.remote) {
		// The repository may be too large to clone.
		result, _, err := l.github.search(ctx, c, searchArgs{Term: "readme", Limit: 1})
		if err != nil {
			return "", err
		}
		if result != nil {
			return "GitHub code search of " + result.Repository, nil
		}
	}
	_, err = l.visit(ctx, c, func(v *view) (any, error) {
		listed, _ := v.tree.Markdown()
		found = plural(len(listed), "Markdown file")
		if v.origin.Commit != "" {
			found += fmt.Sprintf(" on %s at %.7s", v.origin.Branch, v.origin.Commit)
		}
		return nil, nil
	})
	return found, err
}

func forget(cfg source.Config) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	cache := gitrepo.Cache{Dir: cfg.CacheDir}
	if cfg.Values.Bool("any-repository") {
		return cache.ForgetAll(ctx) // any of them may be this profile's
	}
	if dir := cfg.Values["dir"]; dir != "" {
		return cache.Forget(ctx, folderAddress(dir))
	}
	if cfg.Values["repository"] == "" {
		return nil
	}
	addr, _, err := gitrepo.Parse(cfg.Values["repository"])
	if err != nil {
		return err
	}
	return cache.Forget(ctx, addr)
}
