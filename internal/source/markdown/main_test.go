package markdown_test

import (
	"bytes"
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/gittest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

const (
	list     = "get_markdown_files"
	read     = "get_file_content"
	search   = "search_markdown_content"
	sections = "search_markdown_sections"

	token         = "s3cret-t0ken"
	repositoryVar = "MCP_CONTEXT_BANK_REPOSITORY"
	tokenVar      = "MCP_CONTEXT_BANK_REPOSITORY_PAT"
)

type (
	args  = clitest.Args
	files = gittest.Files
)

var handbook = files{
	"README.md":   "# Handbook\n\nSee the <API> guide.\n",
	"docs/api.md": "# API\n\n  Call the api with a key. 😀\n\n## Rotating keys\n\nAsk in the security channel.\n",
	"main.go":     "package api\n",
}

// A result has the members of every tool's result.
type result struct {
	Repository, Branch, Commit, Content, Note string
	Files                                     []string
	Truncated                                 bool
	TotalFiles                                int `json:"total_files"`
	FilesWithMatches                          int `json:"total_files_with_matches"`
	TotalMatches                              int `json:"total_matches"`
	Outline                                   []heading
	text                                      string
	Skipped                                   []problem
	Results                                   []struct {
		Path                  string `json:"file_path"`
		Heading, Excerpt, URL string
		StartLine             int `json:"start_line"`
		EndLine               int `json:"end_line"`
		Section               string
		AlsoIn                []string `json:"also_in"`
		AlsoInMore            int      `json:"also_in_more"`
		Fragments             []string
		Matches               []line
	}
}

type heading struct {
	Heading   string
	Level     int
	StartLine int `json:"start_line"`
	EndLine   int `json:"end_line"`
}

type problem struct {
	Path   string `json:"file_path"`
	Reason string
}

type line struct {
	Number  int    `json:"line_number"`
	Content string `json:"line_content"`
}

func newUser(t *testing.T) *clitest.User {
	t.Helper()
	u := clitest.NewUser(t)
	u.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	return u
}

func serve(u *clitest.User, flags ...string) *clitest.Client {
	return u.Connect(append([]string{"serve", "markdown"}, flags...)...)
}

// call also checks what holds for every result: it is JSON, within the limit.
func call(t *testing.T, c *clitest.Client, tool string, arguments args) result {
	t.Helper()
	return decode(t, c.MustCall(tool, arguments).Text)
}

func decode(t *testing.T, text string) (r result) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		t.Fatalf("the result is not JSON (%v): %.300s", err, text)
	}
	r.text = text
	if size := len(utf16.Encode([]rune(text))); size > 100_000 {
		t.Errorf("the result has %d characters", size)
	}
	return r
}

func refused(t *testing.T, c *clitest.Client, tool string, arguments args, want string) {
	t.Helper()
	answer := c.Call(tool, arguments)
	if !answer.IsError || !strings.HasPrefix(answer.Text, "Error: ") || !strings.Contains(answer.Text, want) || strings.Contains(answer.Text, token) {
		t.Errorf("%s(%.200v) = %.300q, want an error with %q", tool, arguments, answer.Text, want)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%.500q lacks %q", text, want)
	}
}

// stored returns the contents of the files under dir whose path has part.
func stored(t *testing.T, dir, part string) map[string]string {
	t.Helper()
	found := map[string]string{}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(filepath.ToSlash(path[len(dir):]), part) {
			text, _ := os.ReadFile(path) // it may be removed meanwhile
			found[path] = string(text)
		}
		return nil
	})
	return found
}

// copies counts the repositories, whole or not, in the user's home.
func copies(t *testing.T, u *clitest.User) int { return len(stored(t, u.Home, "/HEAD")) }

// isFetch reports whether a request to a git server asks for objects.
func isFetch(r *http.Request) bool {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return bytes.Contains(body, []byte("want "))
}

// countPacks counts downloads, each of which is one request in these small repositories.
func countPacks(packs *atomic.Int32) gittest.Interceptor {
	return func(_ http.ResponseWriter, r *http.Request) bool {
		if isFetch(r) {
			packs.Add(1)
		}
		return false
	}
}
