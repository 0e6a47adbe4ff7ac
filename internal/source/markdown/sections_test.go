package markdown_test

import (
	"testing"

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
