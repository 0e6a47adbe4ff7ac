package markdown_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/gittest"
)

// serveFiles serves content as a folder.
func serveFiles(t *testing.T, content files, flags ...string) *clitest.Client {
	t.Helper()
	dir := t.TempDir()
	gittest.Write(t, dir, content)
	return serve(newUser(t), append([]string{"--dir", dir}, flags...)...)
}

func TestARankedResultLeadsToItsSection(t *testing.T) {
	const page = "# Setup\n## Linux\n### Install\napt\n<Tab title=\"Go\">\n## **macOS**\n### Install\nAuthorization comes first.\n#### Notes\nnone\n"
	c := serveFiles(t, files{"v1/a.md": page, "v2/a.md": page, "v10/a.md": page})
	found := call(t, c, sections, args{"query": "autorization zebra"})
	hit := found.Results[0]
	equal(t, "the result", []any{found.TotalMatches, hit.Path, hit.AlsoIn, hit.Heading, hit.Section, hit.StartLine, hit.EndLine},
		[]any{1, "v10/a.md", []string{"v2/a.md", "v1/a.md"}, "Install", "Setup > macOS > Install", 7, 8})
	equal(t, "the note", found.Note, `Searched for "authorization" in place of "autorization". Nothing contains the word "zebra".`)
	equal(t, "with a filter", call(t, c, sections, args{"query": "apt", "path_filter": "v1/"}).Results[0].AlsoIn, nil)

	equal(t, "the section", call(t, c, read, args{"file_path": hit.Path, "section": hit.Section}).Content, "### Install\nAuthorization comes first.\n#### Notes\nnone\n")
	equal(t, "lines within it", call(t, c, read, args{"file_path": hit.Path, "section": "linux", "start_line": 4, "end_line": 99}).Content, "apt\n<Tab title=\"Go\">\n")
	equal(t, "the outline", call(t, c, read, args{"file_path": hit.Path, "outline": "true", "section": "macOS"}).Outline,
		[]heading{{"macOS", 2, 6, 10}, {"Install", 3, 7, 10}, {"Notes", 4, 9, 10}})
	refused(t, c, read, args{"file_path": hit.Path, "section": "Install"}, "Setup > Linux > Install (lines 3-5)\nSetup > macOS > Install (lines 7-10)")
	refused(t, c, read, args{"file_path": hit.Path, "section": "Windows"}, "Setup > Linux (lines 2-5)")
	refused(t, c, read, args{"file_path": hit.Path, "section": "Linux", "start_line": 9}, "lines 2 to 5")
}

func TestEveryToolKeepsToTheLimitAndCanBeFollowed(t *testing.T) {
	const count = 150
	content, long := files{}, "# Top\n"
	for i := range count {
		content[fmt.Sprintf("%s/%d.md", strings.Repeat("d", 130), i)] = fmt.Sprintf("# %d\nhit %s\n# Same\ncopy", i, strings.Repeat("\x01\"é", 700))
		long += fmt.Sprintf("## %d %s\n%s\n", i, strings.Repeat("\"", 100), strings.Repeat("текст ", 20))
	}
	content["short.md"] = strings.Repeat("# Ы\n", 600)
	content["long.md"] = long + "# Next\n"
	for _, limit := range []int{2000, 20_000} {
		c := serveFiles(t, content, "--result-limit", fmt.Sprint(limit))
		for _, tt := range []struct {
			tool string
			args args
			size func(result) int
			want int
		}{
			{list, args{}, func(r result) int { return len(r.Files) }, count + 2},
			{search, args{"search_term": "ы"}, func(r result) int { return len(r.Results[0].Matches) }, 600},
			{read, args{"file_path": "short.md", "outline": true}, func(r result) int { return len(r.Outline) }, 600},
			{search, args{"search_term": "hit"}, func(r result) int { return len(r.Results) }, count},
			{sections, args{"query": "hit" + strings.Repeat(" the", 1000), "limit": 1000}, func(r result) int { return len(r.Results) }, count},
			{read, args{"file_path": "long.md", "section": "Top"}, func(r result) int { return len(r.Content) }, len(long)},
			{read, args{"file_path": "long.md", "outline": true}, func(r result) int { return len(r.Outline) }, count + 2},
		} {
			got := 0
			follow(t, c, tt.tool, tt.args, func(r result) {
				if got += tt.size(r); !source.Fits(r.text, limit) {
					t.Errorf("%s gives %d bytes, over %d", tt.tool, len(r.text), limit)
				}
			})
			equal(t, fmt.Sprint(tt.tool, " under ", limit), got, tt.want)
		}
		hit := call(t, c, sections, args{"query": "copy"}).Results[0]
		equal(t, "copies", len(hit.AlsoIn)+hit.AlsoInMore, count-1)
	}
}

func TestIgnoredFilesAreReadOnlyByPath(t *testing.T) {
	content := files{
		".gitignore": "\ufeff# made\r\nbuild/\r\n*.draft.md \r\n/top.md\r\n", "docs/.gitignore": "!*.draft.md\n!build/\nown.md\n", "docs/.ignore": "!own.md\nprivate/\n",
	}
	shown := []string{".github/PULL.md", "docs/b.draft.md", "docs/build/a.md", "docs/own.md", "docs/top.md"}
	ignored := []string{".trash/Plan.md", "build/a.md", "a.draft.md", "top.md", "docs/private/a.md"}
	for _, path := range append(shown, ignored...) {
		content[path] = "zebra " + path
	}
	c := serveFiles(t, content)
	equal(t, "files", call(t, c, list, nil).Files, shown)
	contains(t, call(t, c, list, args{"path_filter": ".trash/"}).Note, "--no-ignore")
	for _, path := range ignored {
		equal(t, "by path", call(t, c, read, args{"file_path": path}).Content, content[path])
	}
	all := serveFiles(t, content, "--no-ignore")
	for _, tool := range []string{search, sections} {
		zebra := args{"search_term": "zebra", "query": "zebra"}
		equal(t, tool, []int{call(t, c, tool, zebra).TotalMatches, call(t, all, tool, zebra).TotalMatches}, []int{len(shown), len(shown) + len(ignored)})
	}

	parent := t.TempDir()
	gittest.Write(t, parent, files{".gitignore": "*.md", "docs/a.md": "a"})
	equal(t, "under a parent's rules", call(t, serve(newUser(t), "--dir", parent+"/docs"), list, nil).Files, []string{"a.md"})
}
