package markdown_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/gittest"
)

var update = flag.Bool("update", false, "rewrite testdata/tools.json")

func TestToolList(t *testing.T) {
	var answer struct{ Tools json.RawMessage }
	var got bytes.Buffer
	c := serve(newUser(t), "--repository", gittest.New(t, nil).Dir)
	if err := json.Unmarshal(c.Request("tools/list", nil).Result, &answer); err != nil {
		t.Fatal(err)
	}
	if err := json.Indent(&got, append(answer.Tools, '\n'), "", "  "); err != nil {
		t.Fatal(err)
	}
	if *update {
		gittest.Write(t, "testdata", files{"tools.json": got.String()})
	}
	want, _ := os.ReadFile("testdata/tools.json")
	equal(t, "the tools (rewrite with -update)", got.String(), string(want))
}

func TestResultsHaveContextBanksKeysInOrder(t *testing.T) {
	repo, u := gittest.New(t, handbook), newUser(t)
	u.Setenv(repositoryVar, repo.Dir)
	c := serve(u)
	for _, tt := range []struct {
		tool string
		args args
		want string
	}{
		{list, args{"path_filter": "", "branch": "", "repository_url": nil, "unknown": 1}, `"files":["README.md","docs/api.md"],"total_files":2`},
		{list, args{"path_filter": "api"}, `"files":["docs/api.md"],"total_files":1`},
		{read, args{"file_path": "main.go"}, `"file_path":"main.go","content":"package api\n","size":12,"total_lines":1`},
		{read, args{"file_path": "./docs/api.md", "start_line": 3, "end_line": json.RawMessage("3.0")},
			`"file_path":"./docs/api.md","content":"  Call the api with a key. 😀\n","size":85,"start_line":3,"end_line":3,"total_lines":7`},
		{search, args{"search_term": "api"}, `"search_term":"api","case_sensitive":false,"results":[
			{"file_path":"README.md","matches":[{"line_number":3,"line_content":"See the <API> guide."}],"total_matches":1},
			{"file_path":"docs/api.md","matches":[{"line_number":1,"line_content":"# API"},{"line_number":3,"line_content":"Call the api with a key. 😀"}],"total_matches":2}
			],"total_files_with_matches":2,"total_matches":3`},
		{search, args{"search_term": "Api", "case_sensitive": true}, `"search_term":"Api","case_sensitive":true,"results":[],"total_files_with_matches":0,"total_matches":0`},
		{sections, args{"query": "how do I rotate a key?", "limit": 1, "path_filter": "docs/"}, `"query":"how do I rotate a key?","results":[
			{"file_path":"docs/api.md","heading":"Rotating keys","section":"API > Rotating keys","start_line":5,"end_line":7,"score":1.0591,"excerpt":"Ask in the security channel."}],"total_matches":2`},
	} {
		var want bytes.Buffer
		text := fmt.Sprintf(`{"repository":%q,"branch":"main","commit":%q,%s}`, repo.Dir, repo.Git("rev-parse", "main"), tt.want)
		if err := json.Indent(&want, []byte(text), "", "  "); err != nil {
			t.Fatal(err)
		}
		equal(t, tt.tool, c.MustCall(tt.tool, tt.args).Text, want.String())
	}

	refused(t, c, read, args{"file_path": "nope.md"}, "Error: File not found: nope.md")
	refused(t, c, read, args{"file_path": "readme.md"}, "did you mean README.md?")
	refused(t, c, read, args{"file_path": "docs/"}, "is a folder")
	refused(t, c, read, args{"file_path": "../x"}, "Error: Invalid file path: Path traversal detected")
	refused(t, c, read, args{}, "file_path is required")
	refused(t, c, read, args{"file_path": "main.go", "start_line": 2}, "which has 1 line")
	refused(t, c, read, args{"file_path": "main.go", "start_line": 2, "end_line": 1}, "end_line must not be before")
	refused(t, c, search, args{"search_term": "\n"}, "search_term is required")
	refused(t, c, search, args{"search_term": "a", "limit": -1}, "limit must be a whole number")
	refused(t, c, search, args{"search_term": "a", "case_sensitive": "yes"}, "case_sensitive must be true or false")
	refused(t, c, sections, args{"query": strings.Repeat("a", 5000)}, "limit of 4,096")
	refused(t, c, list, args{"branch": "nope"}, `no branch or tag "nope"; its branches are: main`)
}

// bothWays runs test against content as a repository and as a folder.
func bothWays(t *testing.T, content files, test func(*testing.T, *clitest.Client)) {
	t.Run("repository", func(t *testing.T) { test(t, serve(newUser(t), "--repository", gittest.New(t, content).Dir)) })
	t.Run("folder", func(t *testing.T) {
		dir := t.TempDir()
		gittest.Write(t, dir, content)
		test(t, serve(newUser(t), "--dir", dir))
	})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	saved := files{
		".github/PULL.MD": "# Zebra\n\nstripes\n",
		"bom.markdown":    "\ufeff# Zebra\n\nstripes\n",
		"crlf.mdx":        "# Zebra\r\n\r\nstripes\r\n",
		"my notes/日本語.md": "# Zebra\n\nstripes",
		"utf16.md":        "\xff\xfe" + strings.Join(strings.Split("# Zebra\n\nstripes\n", ""), "\x00") + "\x00",
		"binary.md":       "Zebra\x00",
		"huge.md":         strings.Repeat("Zebra\n", 10<<20/6+1),
		"empty.md":        "",
		"latin1.md":       "caf\xe9\n",
		"cafe\u0301.md":   "decomposed\n",
	}
	bothWays(t, saved, func(t *testing.T, c *clitest.Client) {
		equal(t, "files", call(t, c, list, nil).TotalFiles, len(saved))
		literal, ranked := call(t, c, search, args{"search_term": "zebra"}), call(t, c, sections, args{"query": "zebras"})
		if len(literal.Results) != 5 || len(ranked.Results) != 1 || len(ranked.Results[0].AlsoIn) != 4 {
			t.Fatalf("found %+v and %+v", literal, ranked)
		}
		for i, file := range literal.Results {
			hit := call(t, c, sections, args{"query": "zebras", "path_filter": file.Path}).Results[0]
			equal(t, hit.Path, fmt.Sprint(hit.Heading, hit.StartLine, hit.EndLine, hit.Excerpt), "Zebra1 3stripes")
			equal(t, literal.Results[i].Path, literal.Results[i].Matches, []line{{1, "# Zebra"}})
			contains(t, call(t, c, read, args{"file_path": hit.Path, "start_line": 3}).Content, "stripes")
		}
		equal(t, "skipped", literal.Skipped, []problem{{"huge.md", "over the limit of 10 MiB"}, {"binary.md", "not a text file"}})
		equal(t, "skipped in a ranked search", ranked.Skipped, literal.Skipped)
		equal(t, "a composed name", call(t, c, read, args{"file_path": "caf\u00e9.md"}).Content, "decomposed\n")
		equal(t, "an empty file", call(t, c, read, args{"file_path": "empty.md", "start_line": 1}).Content, "")
		contains(t, call(t, c, read, args{"file_path": "latin1.md"}).Note, "not UTF-8")
		refused(t, c, read, args{"file_path": "huge.md"}, "over the limit of 10 MiB")
	})
}

func TestALinkThatStaysInsideIsReadButNotListed(t *testing.T) {
	bothWays(t, files{"a.md": "text", "CLAUDE.md": gittest.Link + "a.md"}, func(t *testing.T, c *clitest.Client) {
		equal(t, "files", call(t, c, list, nil).Files, []string{"a.md"})
		equal(t, "through the link", call(t, c, read, args{"file_path": "CLAUDE.md"}).Content, "text")
	})
}

func TestASearchSaysWhyItMayHaveMissedSomething(t *testing.T) {
	saved := files{"docs/latin1.md": "caf\xe9\n", "docs/mac.md": "# A\r\rcafé\r", "docs/windows.md": "café\r\n"}
	bothWays(t, saved, func(t *testing.T, c *clitest.Client) {
		for filter, want := range map[string]string{
			"windows": "",
			"mac":     "docs/mac.md ends its lines with CR alone, so it counts as one line.",
			"docs/":   "docs/latin1.md is not UTF-8, so only its ASCII text can be found. In all, 2 files need saving as UTF-8 with LF or CRLF line ends.",
		} {
			for _, tool := range []string{search, sections} {
				equal(t, tool+" in "+filter, call(t, c, tool, args{"search_term": "café", "query": "café", "path_filter": filter}).Note, want)
			}
		}
		for _, tool := range []string{list, search, sections} {
			contains(t, call(t, c, tool, args{"search_term": "café", "query": "café", "path_filter": "./docs/"}).Note, "No Markdown file matches path_filter")
		}
	})
}

func TestNothingAtAll(t *testing.T) {
	bothWays(t, nil, func(t *testing.T, c *clitest.Client) {
		equal(t, "files", call(t, c, list, nil).Files, []string{})
		for _, tool := range []string{search, sections} {
			contains(t, c.MustCall(tool, args{"search_term": "a", "query": "a"}).Text, `"results": []`)
		}
		refused(t, c, read, args{"file_path": "a.md"}, "File not found")
	})
}

func TestNothingOutsideIsRead(t *testing.T) {
	outside := t.TempDir()
	gittest.Write(t, outside, files{"secret.md": token})
	content := files{"a.md": "a", "out.md": gittest.Link + outside + "/secret.md", "up": gittest.Link + "../../" + filepath.Base(outside), "git.md": gittest.Link + ".git/config"}
	bothWays(t, content, func(t *testing.T, c *clitest.Client) {
		equal(t, "files", call(t, c, list, nil).Files, []string{"a.md"})
		equal(t, "matches", call(t, c, search, args{"search_term": token}).TotalMatches, 0)
		for _, path := range []string{"out.md", "up/secret.md", "git.md", ".git/config", "a/../../secret.md"} {
			refused(t, c, read, args{"file_path": path}, "Invalid file path")
		}
		refused(t, c, read, args{"file_path": outside + "/secret.md"}, "File not found")
	})
}

func TestAFolderIsServedAsItIsNow(t *testing.T) {
	u := newUser(t)
	u.Setenv("PATH", "")
	u.Setenv(repositoryVar, "https://127.0.0.1:1/inherited.git")
	dir := filepath.Join(u.Dir, "docs")
	gittest.Write(t, dir, files{"a.md": "# One\n", "b.md": "# One\n", ".env": token, "node_modules/x/README.md": "# One\n"})
	c := serve(u, "--dir", "docs/")
	equal(t, "sections", call(t, c, sections, args{"query": "one"}).TotalMatches, 2)

	gittest.Write(t, dir, files{"a.md": "# Two\n", "new/c.md": "# Two\n"})
	if err := os.Remove(filepath.Join(dir, "b.md")); err != nil {
		t.Fatal(err)
	}
	equal(t, "sections after the edit", call(t, c, sections, args{"query": "one"}).TotalMatches, 0)
	found := call(t, c, search, args{"search_term": "two", "repository_url": call(t, c, list, nil).Repository, "branch": "main"})
	equal(t, "lines after the edit", found.TotalMatches, 2)
	contains(t, found.Note, "no branches")
	refused(t, c, read, args{"file_path": ".env"}, "only Markdown files")
	refused(t, serve(u), list, nil, "git is not installed")
}

// follow calls a tool again as each note says, until the result is whole.
func follow(t *testing.T, c *clitest.Client, tool string, arguments args, each func(result)) {
	t.Helper()
	hint := regexp.MustCompile(`(start_line|offset) (\d+)`)
	for pages := 1; pages < 200; pages++ {
		r := call(t, c, tool, arguments)
		if each(r); !r.Truncated {
			if pages == 1 {
				t.Errorf("%s was not cut", tool)
			}
			return
		}
		delete(arguments, "offset")
		for _, found := range hint.FindAllStringSubmatch(r.Note, -1) {
			arguments[found[1]], _ = strconv.Atoi(found[2])
		}
	}
	t.Fatalf("%s never ends", tool)
}

func TestLongResultsCanBeFollowedToTheEnd(t *testing.T) {
	long := strings.Repeat("short \"line\"\r\n", 9000) + strings.Repeat("é😀\x01\\", 15_000) + "needle" + strings.Repeat("x", 9000) + "\nend"
	content := files{"long.md": long}
	for i := range 600 {
		content[fmt.Sprintf("%s/%03d.md", strings.Repeat("d", 200), i)] = strings.Repeat(fmt.Sprintf("# hit \"\t\" %d\n", i), 3)
	}
	c := serve(newUser(t), "--repository", gittest.New(t, content).Dir)

	var text string
	follow(t, c, read, args{"file_path": "long.md"}, func(r result) { text += r.Content })
	equal(t, "the file", text, long)

	var listed []string
	follow(t, c, list, args{}, func(r result) {
		listed = append(listed, r.Files...)
		equal(t, "total_files", r.TotalFiles, 601)
	})
	equal(t, "files listed", len(listed), 601)

	for _, limit := range []int{0, 200} {
		n := 0
		follow(t, c, search, args{"search_term": "hit", "limit": limit}, func(r result) {
			equal(t, "totals", []int{r.FilesWithMatches, r.TotalMatches}, []int{600, 1800})
			for _, file := range r.Results {
				for _, match := range file.Matches {
					if file.Path != listed[n/3] || match.Number != n%3+1 {
						t.Fatalf("match %d is %s:%d", n, file.Path, match.Number)
					}
					n++
				}
			}
			if limit != 0 && n%limit != 0 {
				t.Errorf("%d lines have been shown with a limit of %d", n, limit)
			}
		})
		equal(t, "lines shown", n, 1800)
	}

	contains(t, call(t, c, search, args{"search_term": "NEEDLE"}).Results[0].Matches[0].Content, "needle")
	equal(t, "sections by default", len(call(t, c, sections, args{"query": "hit"}).Results), 10)
	contains(t, call(t, c, sections, args{"query": "hit", "limit": 1e12}).Note, "Only the best")
}
