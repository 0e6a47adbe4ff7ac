package markdown_test

import (
	"encoding/base64"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/gittest"
)

// httpsServer returns a server that the user's git trusts.
func httpsServer(t *testing.T, u *clitest.User, token string) *gittest.Server {
	t.Helper()
	server := gittest.NewServer(t, httptest.NewTLSServer, token)
	gittest.Write(t, u.Home, files{"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))})
	u.Setenv("GIT_SSL_CAINFO", filepath.Join(u.Home, "ca.pem"))
	return server
}

func holdsToken(text string) bool {
	return slices.ContainsFunc([]string{"oauth2:" + token, "ann:" + token, token + ":"}, func(login string) bool {
		return strings.Contains(text, token) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(login)))
	})
}

func TestTheTokenGoesOnlyToItsOwnOrigin(t *testing.T) {
	u := newUser(t)
	home, stranger, plain := gittest.NewServer(t, httptest.NewServer, token), httpsServer(t, u, ""), gittest.NewServer(t, httptest.NewServer, "")
	local, url := home.Add("docs.git", handbook)
	_, sibling := home.Add("sibling.git", handbook)
	_, public := stranger.Add("public.git", handbook)
	_, insecure := plain.Add("public.git", handbook)
	u.Setenv("MCP_ACCESS_TOKEN", token)
	c := serve(u, "--repository", url)

	for _, address := range []string{sibling, public} {
		equal(t, address, call(t, c, list, args{"repository_url": address}).TotalFiles, 2)
	}
	equal(t, "logins at home", slices.Compact(home.Requests()), []string{"oauth2:" + token})
	equal(t, "logins elsewhere", slices.Compact(stranger.Requests()), []string{""})

	marker := filepath.Join(u.Home, "ran")
	for _, address := range []string{
		insecure, local.Dir, "file://" + local.Dir, ".", "git://127.0.0.1:1/a", "ext::touch " + marker, "--upload-pack=touch " + marker,
		url[:strings.LastIndex(url, "/")] + "@" + strings.TrimPrefix(insecure, "http://"),
	} {
		refused(t, c, list, args{"repository_url": address}, "repository_url must")
	}
	refused(t, c, list, args{"branch": "--upload-pack=touch " + marker}, "name of a branch")
	refused(t, c, list, args{"access_token": "a\r\nX-Injected: 1"}, "one line")
	equal(t, "requests over plain http", len(plain.Requests()), 0)
	equal(t, "programs run", len(stored(t, u.Home, "/ran")), 0)
	refused(t, serve(u, "--dir", u.Home), list, args{"repository_url": public}, "--any-repository")
}

func TestARedirectIsFollowedOnlyWithinTheOrigin(t *testing.T) {
	home, stranger, u := gittest.NewServer(t, httptest.NewServer, token), gittest.NewServer(t, httptest.NewServer, ""), newUser(t)
	_, near := home.Add("docs.git", handbook)
	_, far := stranger.Add("docs.git", handbook)
	home.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		to, moved := map[string]string{"/near/info/refs": near, "/far/info/refs": far}[r.URL.Path]
		if moved {
			http.Redirect(w, r, to+"/info/refs?"+r.URL.RawQuery, http.StatusMovedPermanently)
		}
		return moved
	})
	u.Setenv(tokenVar, token)
	equal(t, "files", call(t, serve(u, "--repository", home.URL+"/near"), list, nil).TotalFiles, 2)
	refused(t, serve(u, "--repository", home.URL+"/far"), list, nil, "another origin, "+stranger.URL)
	equal(t, "requests elsewhere", len(stranger.Requests()), 0)
}

func TestTheTokenIsInNoCommandLineFileOrResult(t *testing.T) {
	server, u := gittest.NewServer(t, httptest.NewServer, token), newUser(t)
	_, url := server.Add("docs.git", handbook)
	// git logs the command line of every process that it runs, to a file checked below.
	trace := filepath.Join(u.Home, "trace")
	gittest.Write(t, u.Home, files{".gitconfig": "[credential]\nhelper = store\n[trace2]\nnormalTarget = " + filepath.ToSlash(trace) + "\n"})
	u.Setenv("GIT_TRACE_CURL", trace)
	u.Setenv("GIT_TRACE_REDACT", "0")
	withPassword := strings.Replace(url, "//", "//ann:"+token+"@", 1)
	u.Setenv(repositoryVar, withPassword)
	c := serve(u, "--debug", "--refresh-interval", "0s")
	equal(t, "repository", call(t, c, list, nil).Repository, url)
	equal(t, "logins", slices.Compact(server.Requests()), []string{"ann:" + token})

	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		http.Error(w, "broken by "+r.Header.Get("Authorization")+" "+token, http.StatusInternalServerError)
		return true
	})
	contains(t, call(t, c, list, nil).Note, "broken by [redacted]")
	server.Intercept(nil)
	written := stored(t, u.Home, "")
	contains(t, written[trace], "remote-http")
	login := u.MustRun("login", "markdown", "--alias", "docs")
	written["output"] = c.Stdout() + c.Stderr() + login.Stdout + login.Stderr + u.MustRun("show-config").Stdout
	for path, text := range written {
		if holdsToken(text) {
			t.Errorf("%s holds the token", path)
		}
	}
}

func TestAWordBeforeTheHostIsAUserOrAToken(t *testing.T) {
	server, u := gittest.NewServer(t, httptest.NewServer, ""), newUser(t)
	_, url := server.Add("docs.git", handbook)
	accept := func(login string) {
		server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			user, password, _ := r.BasicAuth()
			return user+":"+password != login && answerWith(http.StatusUnauthorized)(w, r)
		})
	}
	for _, tt := range []struct{ word, token, accepted string }{
		{token, "", token + ":"},
		{"ann", "", ":"},
		{"ann", token, "ann:" + token},
		{"", token, token + ":"},
	} {
		accept(tt.accepted)
		u.Setenv(tokenVar, tt.token)
		equal(t, tt.accepted, call(t, serve(u, "--repository", strings.Replace(url, "//", "//"+tt.word+"@", 1)), list, nil).Repository, url)
	}
}

func TestWhatACallsOwnTokenFetchedIsNotKept(t *testing.T) {
	u := newUser(t)
	_, url := httpsServer(t, u, token).Add("docs.git", handbook)
	u.Setenv(tokenVar, token) // with no repository, it belongs to no host
	c := serve(u)
	refused(t, c, list, nil, "give repository_url")
	for _, arguments := range []args{
		{"query": "keys", "repository_url": url, "access_token": token},
		{"query": "keys", "repository_url": strings.Replace(url, "//", "//ann:"+token+"@", 1)},
	} {
		found := call(t, c, sections, arguments)
		equal(t, "result", []any{found.Repository, found.TotalMatches}, []any{url, 2})
		equal(t, "copies", copies(t, u), 0)
		refused(t, c, list, args{"repository_url": url}, "authentication failed")
	}
}

func TestNeitherTheEnvironmentNorTheRepositorySteersGit(t *testing.T) {
	server, u := gittest.NewServer(t, httptest.NewServer, ""), newUser(t)
	repo, url := server.Add("docs.git", files{
		"a.md":           "$Id$\n",
		".gitattributes": "* filter=run diff=run ident export-ignore eol=crlf\n",
		".gitmodules":    "[submodule \"sub\"]\npath = sub\nurl = " + server.URL + "/sub.git\n",
	})
	repo.AddSubmodule("main", "sub.md")
	_, private := gittest.NewServer(t, httptest.NewServer, token).Add("docs.git", handbook)
	script := filepath.ToSlash(filepath.Join(u.Home, "hooks", "reference-transaction"))
	gittest.Write(t, u.Home, files{
		"hooks/reference-transaction": "#!/bin/sh\ntouch '" + u.Home + "/ran'\n",
		".gitconfig": strings.ReplaceAll("[core]\nhooksPath = ~/hooks\naskPass = RUN\nfsmonitor = RUN\n[filter \"run\"]\nsmudge = RUN\n"+
			"[diff \"run\"]\ntextconv = RUN\n[submodule]\nrecurse = true\n[safe]\nbareRepository = explicit\n", "RUN", script),
	})
	if err := os.Chmod(script, 0o700); err != nil {
		t.Fatal(err)
	}
	// Assistants start us in a project, whose own configuration is not the user's.
	project := gittest.New(t, nil)
	project.Git("config", "url.http://127.0.0.1:1/.insteadOf", server.URL)
	u.Dir = project.Dir
	for _, name := range []string{"GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY", "GIT_SHALLOW_FILE", "GIT_NAMESPACE"} {
		u.Setenv(name, project.Dir)
	}
	u.Setenv("GIT_ASKPASS", script)
	u.Setenv("SSH_ASKPASS", script)

	c := serve(u, "--repository", url)
	equal(t, "files", call(t, c, list, nil).Files, []string{"a.md"})
	equal(t, "content", call(t, c, read, args{"file_path": "a.md"}).Content, "$Id$\n")
	refused(t, serve(u, "--repository", private), list, nil, "authentication failed")
	equal(t, "programs run", len(stored(t, u.Home, "/ran")), 0)
	equal(t, "packs in the project", len(stored(t, project.Dir, "pack")), 0)
}
