// Package gittest makes real git repositories for tests, and serves them over
// HTTP on loopback.
package gittest

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/need"
)

// Files holds contents by path. A content that starts with Link is a symbolic link.
type Files = map[string]string

// Link marks the target of a symbolic link in Files.
const Link = "link to "

// A Repo is a bare repository.
type Repo struct {
	Dir string
	t   testing.TB
}

// New returns a repository with files on main, or an empty one for nil.
func New(t testing.TB, files Files) *Repo {
	t.Helper()
	return newRepo(t, filepath.Join(t.TempDir(), "docs.git"), files)
}

func newRepo(t testing.TB, dir string, files Files) *Repo {
	t.Helper()
	need.Git(t)
	r := &Repo{Dir: dir, t: t}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	r.Git("init", "--bare", "--initial-branch=main")
	if files != nil {
		r.Commit("main", files)
	}
	return r
}

// Commit makes files the whole content of branch, and returns the new commit.
func (r *Repo) Commit(branch string, files Files) string {
	r.t.Helper()
	var script strings.Builder
	fmt.Fprintf(&script, "commit refs/heads/%s\ncommitter Test <test@example.com> 0 +0000\ndata 0\n", branch)
	if parent := r.Git("for-each-ref", "--format=%(objectname)", "refs/heads/"+branch); parent != "" {
		fmt.Fprintf(&script, "from %s\ndeleteall\n", parent)
	}
	for path, content := range files {
		mode := "100644"
		if target, ok := strings.CutPrefix(content, Link); ok {
			mode, content = "120000", target
		}
		fmt.Fprintf(&script, "M %s inline %s\ndata %d\n%s\n", mode, path, len(content), content)
	}
	r.run(script.String(), "fast-import", "--quiet")
	return r.Git("rev-parse", "refs/heads/"+branch)
}

// AddSubmodule commits a submodule at path.
func (r *Repo) AddSubmodule(branch, path string) {
	r.t.Helper()
	const script = "commit refs/heads/%s\ncommitter Test <test@example.com> 0 +0000\ndata 0\nfrom %s\nM 160000 %[2]s %s\n"
	r.run(fmt.Sprintf(script, branch, r.Git("rev-parse", branch), path), "fast-import", "--quiet")
}

// Git runs git in the repository, and returns its trimmed output.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	return r.run("", args...)
}

// Command returns git, set to run in the repository without the user's configuration.
func (r *Repo) Command(args ...string) *exec.Cmd {
	cmd := exec.Command("git", append([]string{"--git-dir=" + r.Dir, "-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "SystemRoot=" + os.Getenv("SystemRoot"), "GIT_CONFIG_NOSYSTEM=1"}
	return cmd
}

func (r *Repo) run(stdin string, args ...string) string {
	r.t.Helper()
	cmd := r.Command(args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}

// Write puts files in a folder.
func Write(t testing.TB, dir string, files Files) {
	t.Helper()
	for path, content := range files {
		path = filepath.Join(dir, path)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if target, ok := strings.CutPrefix(content, Link); err == nil && ok {
			need.Symlink(t, target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(content), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// A Server is 'git http-backend'.
type Server struct {
	*httptest.Server
	t    testing.TB
	root string

	mu        sync.Mutex
	intercept Interceptor
	logins    []string
}

// An Interceptor sees each request first, and returns true if it has answered it.
type Interceptor func(http.ResponseWriter, *http.Request) bool

// NewServer starts a server with start, httptest.NewServer or NewTLSServer. Unless
// token is "", it must be the password of every request.
func NewServer(t testing.TB, start func(http.Handler) *httptest.Server, token string) *Server {
	t.Helper()
	need.Git(t)
	git, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{t: t, root: t.TempDir()}
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + s.root, "GIT_HTTP_EXPORT_ALL=1"}}
	s.Server = start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		s.mu.Lock()
		s.logins = append(s.logins, strings.TrimSuffix(user+":"+password, ":"))
		intercept := s.intercept
		s.mu.Unlock()
		switch {
		case intercept != nil && intercept(w, r):
		case token != "" && password != token:
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			backend.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

// Add makes a repository, such as "acme/docs.git", and returns it with its address.
func (s *Server) Add(name string, files Files) (*Repo, string) {
	s.t.Helper()
	return newRepo(s.t, filepath.Join(s.root, name), files), s.URL + "/" + name
}

// Intercept sets the interceptor, or removes it.
func (s *Server) Intercept(intercept Interceptor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

// Requests returns the "user:password" of each request since the last call, "" for none.
func (s *Server) Requests() (logins []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	logins, s.logins = s.logins, nil
	return logins
}
