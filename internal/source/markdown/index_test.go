package markdown_test

import (
	"errors"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/gittest"
)

func segments(t *testing.T, u *clitest.User) []string {
	return slices.Sorted(maps.Keys(stored(t, u.Home, ".segment")))
}

func firstExcerpt(t *testing.T, c *clitest.Client, query string) string {
	t.Helper()
	if found := call(t, c, sections, args{"query": query}).Results; len(found) > 0 {
		return found[0].Excerpt
	}
	return ""
}

func TestProcessesShareAnIndexAndMendIt(t *testing.T) {
	const want = "Ask in the security channel."
	repo, u := gittest.New(t, handbook), newUser(t)
	running := serve(u, "--repository", repo.Dir)
	equal(t, "at first", firstExcerpt(t, running, "security"), want)
	built := segments(t, u)
	equal(t, "in another process", firstExcerpt(t, serve(u, "--repository", repo.Dir), "security"), want)
	equal(t, "segments", []any{len(built), segments(t, u)}, []any{1, built})

	for _, fresh := range []bool{false, true} {
		for _, part := range []string{".segment", "/listing"} {
			victims := stored(t, u.Home, part)
			equal(t, "files named "+part, len(victims), 1)
			for path, text := range victims {
				if err := os.Truncate(path, int64(len(text)/2)); err != nil {
					t.Fatal(err)
				}
			}
		}
		if fresh {
			running = serve(u, "--repository", repo.Dir)
		}
		equal(t, "after truncation", firstExcerpt(t, running, "security"), want)
	}
}

func TestAnEditThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	u, dir, then := newUser(t), t.TempDir(), time.Now().Add(-time.Hour)
	running := serve(u, "--dir", dir)
	for _, text := range []string{"key one", "key two", "key one", "key six"} {
		gittest.Write(t, dir, files{"a.md": text})
		if err := os.Chtimes(filepath.Join(dir, "a.md"), then, then); err != nil {
			t.Fatal(err)
		}
		equal(t, "at once", firstExcerpt(t, running, "key"), text)
		equal(t, "in a new process", firstExcerpt(t, serve(u, "--dir", dir), "key"), text)
	}
}

func TestACallWithItsOwnTokenKeepsNoIndex(t *testing.T) {
	server, u := gittest.NewServer(t, httptest.NewServer, token), newUser(t)
	_, url := server.Add("docs.git", handbook)
	found := call(t, serve(u, "--repository", url), sections, args{"query": "security", "access_token": token})
	equal(t, "matches and files kept", []int{found.TotalMatches, len(stored(t, u.Home, "/markdown/"))}, []int{1, 0})
}

func TestAFolderIsSearchedWithoutAPlaceForItsIndex(t *testing.T) {
	dir := t.TempDir()
	gittest.Write(t, dir, files{"a.md": "one key"})
	blocked, homeless := newUser(t), newUser(t)
	gittest.Write(t, blocked.Home, files{".kontexted": "a file, where the folder would be"})
	homeless.Unsetenv("HOME")
	homeless.Unsetenv("USERPROFILE")
	for _, u := range []*clitest.User{blocked, homeless} {
		equal(t, "the excerpt", firstExcerpt(t, serve(u, "--dir", dir), "key"), "one key")
		equal(t, "segments", len(segments(t, u))+len(stored(t, u.Dir, ".segment")), 0)
	}
}

func TestAFoldersIndexGoesAtLogoutOrWhenUnused(t *testing.T) {
	u, dir, other := newUser(t), t.TempDir(), t.TempDir()
	gittest.Write(t, dir, files{"a.md": "one key"})
	u.MustRun("login", "markdown", "--alias", "docs", "--dir", dir)
	index := func() string {
		u.MustRun("call", "--alias", "docs", sections, "query=key")
		equal(t, "segments", len(segments(t, u)), 1)
		return filepath.Dir(segments(t, u)[0])
	}

	folder, longAgo := index(), time.Now().AddDate(0, 0, -31)
	if err := os.Chtimes(folder, longAgo, longAgo); err != nil {
		t.Fatal(err)
	}
	call(t, serve(u, "--dir", other), list, nil)
	if _, err := os.Stat(folder); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("an unused index stays: %v", err)
	}
	index()
	u.MustRun("logout", "--alias", "docs")
	equal(t, "segments after logout", len(segments(t, u)), 0)
}
