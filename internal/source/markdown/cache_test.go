package markdown_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/gittest"
	"github.com/kontexted/kontexted-mcp/internal/testing/need"
)

func answerWith(status int) gittest.Interceptor {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(status)
		return true
	}
}

func TestTheRemoteIsCheckedOnlyWhenTheIntervalIsUp(t *testing.T) {
	server, u := gittest.NewServer(t, httptest.NewServer, ""), newUser(t)
	repo, url := server.Add("docs.git", handbook)
	patient := serve(u, "--repository", url, "--refresh-interval", "1h")
	first := call(t, patient, sections, args{"query": "keys"}).Commit
	second := repo.Commit("main", files{"new.md": "# Keys\n"})

	server.Requests()
	equal(t, "within the interval", call(t, patient, list, args{"branch": "main"}).Commit, first)
	equal(t, "in another process", call(t, serve(u, "--repository", url+"/", "--refresh-interval", "1h"), list, nil).Commit, first)
	equal(t, "requests", len(server.Requests()), 0)

	equal(t, "with no interval", call(t, serve(u, "--repository", url, "--refresh-interval", "0s"), list, nil).Commit, second)
	found := call(t, patient, sections, args{"query": "keys"})
	equal(t, "after another process has fetched", []any{found.Commit, found.TotalMatches, found.Results[0].Path}, []any{second, 1, "new.md"})
	equal(t, "copies", copies(t, u), 1)
}

func TestARemoteThatIsDownIsServedFromTheCopyButOneThatRefusesIsNot(t *testing.T) {
	server, u := gittest.NewServer(t, httptest.NewServer, token), newUser(t)
	_, url := server.Add("docs.git", handbook)
	u.Setenv(tokenVar, token)
	c := serve(u, "--repository", url, "--refresh-interval", "0s")
	call(t, c, list, nil)

	server.Intercept(answerWith(http.StatusServiceUnavailable))
	stale := call(t, c, read, args{"file_path": "main.go"})
	equal(t, "content", stale.Content, handbook["main.go"])
	contains(t, stale.Note, "could not be reached")
	server.Requests()
	contains(t, call(t, serve(u, "--repository", url, "--refresh-interval", "1h"), list, nil).Note, "503")
	equal(t, "requests within the interval", len(server.Requests()), 0)

	server.Intercept(nil)
	equal(t, "the note once it is back", call(t, c, list, nil).Note, "")
	u.Setenv(tokenVar, "another")
	refused(t, serve(u, "--repository", url), list, nil, "the token was refused")
	u.Unsetenv(tokenVar)
	refused(t, serve(u, "--repository", url), list, nil, "no token is configured")
	server.Intercept(answerWith(http.StatusForbidden))
	refused(t, c, list, nil, "the token was refused")
}

func TestNoCopyIsServedOnceAnSSHHostDeniesTheRepository(t *testing.T) {
	repo, u := gittest.New(t, handbook), newUser(t)
	// A script stands in for ssh, and for the host behind it.
	u.Setenv("GIT_SSH_VARIANT", "simple")
	u.Setenv("GIT_SSH_COMMAND", "sh ssh.sh")
	host := func(script string) { gittest.Write(t, u.Dir, files{"ssh.sh": script}) }
	c := serve(u, "--repository", "git@127.0.0.1:docs.git", "--refresh-interval", "0s")
	for _, denial := range []string{
		"ERROR: Repository not found.",
		"ERROR: The project you were looking for could not be found or you don't have permission to view it.",
		"The requested repository either does not exist or you do not have access.",
		"fatal: 'docs.git' does not appear to be a git repository",
	} {
		host("git upload-pack '" + repo.Dir + "'")
		equal(t, "the note", call(t, c, list, nil).Note, "")
		host("echo 'Connection refused' >&2; exit 255")
		contains(t, call(t, c, list, nil).Note, "(Connection refused fatal: Could not read from remote repository).")
		host(`echo "` + denial + `" >&2; exit 1`)
		refused(t, c, list, nil, "that you may read it")
	}
}

func TestProcessesShareOneCopy(t *testing.T) {
	server, u := gittest.NewServer(t, httptest.NewServer, ""), newUser(t)
	repo, url := server.Add("docs.git", files{"a.md": "0"})
	var clients []*clitest.Client
	for range 4 {
		clients = append(clients, serve(u, "--repository", url, "--refresh-interval", "0s"))
	}
	var packs atomic.Int32
	server.Intercept(countPacks(&packs))
	for round, text := range []string{"one", "two", "three"} {
		commit := repo.Commit("main", files{"a.md": text})
		var ids [][]int
		for _, c := range clients {
			ids = append(ids, []int{c.BeginCall(search, args{"search_term": text}), c.BeginCall(sections, args{"query": text})})
		}
		for i, c := range clients {
			for _, id := range ids[i] {
				if got := decode(t, c.Answer(id).Text); got.Commit != commit || got.TotalMatches != 1 {
					t.Errorf("process %d, round %d: %+v", i, round, got)
				}
			}
		}
		equal(t, "downloads", int(packs.Load()), round+1)
	}
	equal(t, "copies", copies(t, u), 1)
}

// stallFetches makes every download wait until its client has gone.
func stallFetches(server *gittest.Server) (stalled, hungUp *atomic.Bool) {
	stalled, hungUp = new(atomic.Bool), new(atomic.Bool)
	server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if !isFetch(r) {
			return false
		}
		stalled.Store(true)
		<-r.Context().Done()
		hungUp.Store(true)
		return true
	})
	return stalled, hungUp
}

func TestAFirstCloneReportsProgressAndCanBeCancelled(t *testing.T) {
	server, u := gittest.NewServer(t, httptest.NewServer, ""), newUser(t)
	_, url := server.Add("docs.git", handbook)
	stalled, hungUp := stallFetches(server)
	c := serve(u, "--repository", url)
	id := c.Begin("tools/call", args{"name": list, "_meta": args{"progressToken": "p1"}})
	progress := string(c.Await("notifications/progress").Params)
	contains(t, progress, `"p1"`)
	contains(t, progress, "Cloning")
	clitest.Eventually(t, "the download", stalled.Load)

	c.Notify("notifications/cancelled", args{"requestId": id})
	clitest.Eventually(t, "git's children to die", hungUp.Load)
	clitest.Eventually(t, "the half-made copy to go", func() bool { return copies(t, u) == 0 })
	server.Intercept(nil)
	equal(t, "files", call(t, c, list, nil).TotalFiles, 2)
}

func TestADamagedCacheMendsItself(t *testing.T) {
	repo, u := gittest.New(t, handbook), newUser(t)
	call(t, serve(u, "--repository", repo.Dir), list, nil)
	for _, part := range []string{".pack", "/HEAD", "state.json"} {
		victims := stored(t, u.Home, part)
		equal(t, "files named "+part, len(victims), 1)
		for path := range victims {
			if err := os.Remove(path); err != nil {
				t.Fatal(err)
			}
			gittest.Write(t, "", files{path: "garbage"})
		}
		equal(t, "without "+part, call(t, serve(u, "--repository", repo.Dir), search, args{"search_term": "api"}).TotalMatches, 3)
	}
}

func TestLoginProvesStoresAndLogoutForgets(t *testing.T) {
	server, u := gittest.NewServer(t, httptest.NewServer, token), newUser(t)
	repo, url := server.Add("docs.git", handbook)
	_, other := server.Add("other.git", handbook)
	login := []string{"login", "markdown", "--alias", "docs", "--repository", url, "--with-token"}
	if failed := u.RunWithStdin("wrong\n", login...); failed.Code == 0 || !strings.Contains(failed.Stderr, "the token was refused") {
		t.Errorf("with a wrong token: %+v", failed)
	}
	done := u.RunWithStdin(token+"\n", login...)
	contains(t, done.Stderr, "Cloning "+url)
	contains(t, done.Stderr, "2 Markdown files on main at "+repo.Git("rev-parse", "main")[:7])

	c := u.Connect("--alias", "docs")
	equal(t, "its own repository, spelled otherwise", call(t, c, list, args{"repository_url": strings.TrimSuffix(url, ".git")}).TotalFiles, 2)
	refused(t, c, list, args{"repository_url": other}, "--any-repository")

	server.Intercept(answerWith(http.StatusServiceUnavailable))
	if failed := u.RunWithStdin(token, login...); failed.Code == 0 {
		t.Error("the cached copy passed for a proof")
	}
	server.Intercept(nil)
	u.MustRun("logout", "--alias", "docs")
	equal(t, "copies after logout", copies(t, u), 0)

	u.RunWithStdin(token, slices.Concat(login, []string{"--any-repository"})...)
	equal(t, "with --any-repository", call(t, u.Connect("--alias", "docs"), list, args{"repository_url": other}).Repository, other)
	u.MustRun("logout", "--alias", "docs")
	equal(t, "copies after logout", copies(t, u), 0)
}

func TestAProfileWorksFromAnyFolder(t *testing.T) {
	repo, u := gittest.New(t, handbook), newUser(t)
	u.Dir = repo.Dir
	u.MustRun("login", "markdown", "--alias", "local", "--repository", "../docs.git")
	u.Dir = u.Home
	u.Setenv(repositoryVar, "https://127.0.0.1:1/inherited.git")
	equal(t, "files", decode(t, u.MustRun("call", "--alias", "local", list).Stdout).TotalFiles, 2)
}

func TestSettingsThatCannotWork(t *testing.T) {
	u := newUser(t)
	for want, flags := range map[string][]string{
		"not both":               {"--dir", ".", "--repository", "git@127.0.0.1:a"},
		"is not a folder":        {"--dir", "missing"},
		"as --repository":        {"--dir", ".", "--branch", "main"},
		"needs --repository":     {"--branch", "main"},
		"name of a branch":       {"--repository", "git@127.0.0.1:a", "--branch", "--upload-pack=x"},
		"neither a folder":       {"--repository", "https//ann:" + token + "@127.0.0.1/a"},
		"no query":               {"--repository", "https://127.0.0.1/a?token=" + token},
		"--github-search needs":  {"--repository", "https://127.0.0.1/a/b", "--github-search"},
		"--github-api-url must":  {"--github-api-url", "nonsense"},
		"not a duration such as": {"--refresh-interval", "60"},
	} {
		got := u.Run(append([]string{"serve", "markdown"}, flags...)...)
		if got.Code != 2 || !strings.Contains(got.Stderr, want) || strings.Contains(got.Stderr, token) {
			t.Errorf("%q: %+v, want exit 2 and %q", flags, got, want)
		}
	}
	contains(t, u.Run("login", "markdown", "--alias", "x").Stderr, "needs --repository or --dir")
	need.Git(t)
	contains(t, u.Run("login", "markdown", "--alias", "x", "--repository", ".").Stderr, "serve any folder with --dir")
	contains(t, u.RunWithStdin(token, "login", "markdown", "--alias", "x", "--any-repository", "--with-token").Stderr, "--with-token needs --repository")
}
