package gitrepo

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/gittest"
)

// newCache also keeps the developer's git configuration out of the test.
func newCache(t *testing.T) Cache {
	home := t.TempDir()
	for _, name := range []string{"HOME", "USERPROFILE", "XDG_CONFIG_HOME"} {
		t.Setenv(name, home)
	}
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("no_proxy", "*")
	return Cache{Dir: filepath.Join(home, "cache")}
}

func request(t *testing.T, address, branch string) Request {
	t.Helper()
	addr, _, err := Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	return Request{Remote: Remote{Address: addr, Own: true}, Branch: branch, Progress: func(string) {}}
}

// get returns the copy and the text of its a.md.
func get(t *testing.T, cache Cache, req Request) (Copy, string) {
	t.Helper()
	found, err := cache.Get(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	tree, err := found.Tree(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	text, err := tree.ReadFile(t.Context(), "a.md")
	if err != nil {
		t.Fatal(err)
	}
	return found, text
}

func TestWhichBranchIsServed(t *testing.T) {
	cache, repo := newCache(t), gittest.New(t, nil)
	expect := func(name, want string) {
		t.Helper()
		if found, text := get(t, cache, request(t, repo.Dir, name)); text != want || found.Commit != repo.Git("rev-parse", "refs/heads/"+want) {
			t.Errorf("%q gives %q at %s, want %q", name, text, found.Commit, want)
		}
	}
	commit := func(branch string) { repo.Commit(branch, gittest.Files{"a.md": branch}) }
	commit("release/1")
	expect("", "release/1") // the only one, although HEAD names another
	commit("trunk")
	if _, err := cache.Get(t.Context(), request(t, repo.Dir, "")); err == nil || !strings.Contains(err.Error(), "name one; its branches are: release/1, trunk") {
		t.Errorf("with no default: %v", err)
	}
	repo.Git("symbolic-ref", "HEAD", "refs/heads/trunk")
	expect("", "trunk")
	commit("main")
	expect("", "main")
	repo.Git("tag", "-a", "-m", "one", "v1", "release/1")
	repo.Git("tag", "trunk", "main")
	expect("v1", "release/1")
	expect("trunk", "trunk")
	expect("refs/tags/trunk", "main")

	repo.Git("tag", "-d", "v1")
	if _, err := cache.Get(t.Context(), request(t, repo.Dir, "v1")); err == nil || !strings.Contains(err.Error(), `no branch or tag "v1"`) {
		t.Errorf("a deleted tag: %v", err)
	}
}

func TestUpdatesDoNotPileUp(t *testing.T) {
	cache, repo := newCache(t), gittest.New(t, nil)
	var found Copy
	for i := range 14 {
		repo.Commit("main", gittest.Files{"a.md": fmt.Sprint(i)})
		var text string
		if found, text = get(t, cache, request(t, repo.Dir, "")); text != fmt.Sprint(i) {
			t.Fatalf("after commit %d the text is %q", i, text)
		}
		if i == 0 { // as a killed git leaves it
			gittest.Write(t, found.Dir, gittest.Files{"shallow.lock": ""})
		}
	}
	if packs, _ := fs.Glob(os.DirFS(found.Dir), "objects/pack/*.pack"); len(packs) == 0 || len(packs) > 10 {
		t.Errorf("the copy has %d packs", len(packs))
	}
}

func TestCopiesUnusedForThirtyDaysArePruned(t *testing.T) {
	cache := newCache(t)
	idle, busy := gittest.New(t, gittest.Files{"a.md": "x"}), gittest.New(t, gittest.Files{"a.md": "x"})
	busy.Git("branch", "old", "main")
	busy.Git("branch", "recent", "main")
	age := func(days int, dir string) string {
		then := time.Now().AddDate(0, 0, -days)
		if err := errors.Join(os.Chtimes(dir, then, then), os.Chtimes(filepath.Join(filepath.Dir(dir), stateFile), then, then)); err != nil {
			t.Fatal(err)
		}
		return dir
	}
	copies := map[string]Copy{}
	copies["idle"], _ = get(t, cache, request(t, idle.Dir, ""))
	for _, branch := range []string{"main", "old", "recent"} {
		copies[branch], _ = get(t, cache, request(t, busy.Dir, branch))
	}
	stays := map[string]bool{
		filepath.Dir(age(31, copies["idle"].Dir)): false,
		age(31, copies["old"].Dir):                false,
		age(29, copies["recent"].Dir):             true,
		age(31, copies["main"].Dir):               true, // used below
	}
	get(t, cache, request(t, busy.Dir, "main"))
	for dir, want := range stays {
		if _, err := os.Stat(dir); (err == nil) != want {
			t.Errorf("%s should stay: %v; but %v", dir, want, err)
		}
	}
	get(t, cache, request(t, busy.Dir, "old"))
}

func TestASilentRemoteIsGivenUpOn(t *testing.T) {
	newCache(t)
	server := gittest.NewServer(t, httptest.NewServer, "")
	server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		<-r.Context().Done() // only when git's helper process has gone
		return true
	})
	_, _, err := request(t, server.URL+"/a.git", "").Remote.connect(t.Context(), 300*time.Millisecond)
	if err == nil || err.Error() != "no answer in 300ms" {
		t.Errorf("connect = %v", err)
	}
}

func TestStoredFormats(t *testing.T) {
	cache := newCache(t)
	if err := os.CopyFS(cache.Dir, os.DirFS("testdata/format-1")); err != nil {
		t.Fatal(err)
	}
	req := request(t, "http://127.0.0.1:1/acme/docs.git", "")
	req.MaxAge, req.Remote.Token = 200*365*24*time.Hour, "t0ken"
	repoDir := cache.RepoDir(req.Remote.Address)
	gittest.Write(t, repoDir, gittest.Files{"0d6e4079e36703ebd37c.git/HEAD": ""})
	if found, err := cache.Get(t.Context(), req); err != nil || found.Branch != "main" || !strings.HasPrefix(found.Commit, "1a2b3c4") {
		t.Errorf("format 1 gives %+v, %v", found, err)
	}

	gittest.Write(t, repoDir, gittest.Files{stateFile: `{"format":2,"checks":[]}`})
	_, err := cache.Get(t.Context(), req)
	for _, err := range []error{err, cache.Forget(t.Context(), req.Remote.Address)} {
		if err == nil || !strings.Contains(err.Error(), "a newer kontexted-mcp") {
			t.Errorf("a newer format gives %v", err)
		}
	}
}

func TestWithoutAHomeNothingIsKept(t *testing.T) {
	newCache(t)
	req, here := request(t, gittest.New(t, gittest.Files{"a.md": "x"}).Dir, ""), t.TempDir()
	t.Chdir(here)
	if _, err := (Cache{}).Get(t.Context(), req); err == nil || !strings.Contains(err.Error(), "set HOME") {
		t.Errorf("Get = %v", err)
	}
	_, remove, err := Cache{}.Once(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	defer remove()
	if left, _ := os.ReadDir(here); len(left) > 0 {
		t.Errorf("the working folder now holds %v", left)
	}
}

func TestAFoldersIndexIsPrunedThoughNothingWasEverCloned(t *testing.T) {
	cache := newCache(t)
	dir := cache.RepoDir(Address{Key: "folder:/notes"})
	gittest.Write(t, dir, gittest.Files{"search": "an index"})
	if err := os.Chtimes(filepath.Join(dir, "search"), time.Time{}, time.Now().AddDate(0, 0, -31)); err != nil {
		t.Fatal(err)
	}
	cache.Prune()
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the index is still there: %v", err)
	}
}
