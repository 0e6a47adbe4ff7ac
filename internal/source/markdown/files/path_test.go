package files

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/kontexted/kontexted-mcp/internal/testing/gittest"
)

func TestFilter(t *testing.T) {
	for _, tt := range []struct {
		filter, path string
		want         bool
	}{
		{"docs/", "docs/a.md", true},
		{"docs/", "pkg/docs/b.md", true},
		{"docs/", "mydocs/c.md", false},
		{"d*/", "docs/a.md", false},
		{"*.md", "a/b.md", true},
		{"docs/*.md", "docs/x/y.md", true},
		{"docs/*.md", "pkg/docs/y.md", false},
		{"**/*.md", "README.md", false},
		{"a?*", "ab.md", false},
		{"ab*ba", "aba", false},
		{"api", "rapid.md", true},
		{"API", "rapid.md", false},
		{"caf\u00e9", "cafe\u0301.md", true},
	} {
		if got := Filter(tt.filter)(tt.path); got != tt.want {
			t.Errorf("Filter(%q)(%q) = %v", tt.filter, tt.path, got)
		}
	}
}

func FuzzStarsMatchAsARegularExpressionWould(f *testing.F) {
	f.Add("a*b*a", "abba")
	f.Add("**/*.md", "a/b.md")
	f.Add("*a*a", "a")
	f.Fuzz(func(t *testing.T, filter, path string) {
		if !strings.Contains(filter, "*") || strings.HasSuffix(filter, "/") || !utf8.ValidString(path) || !norm.NFC.IsNormalString(filter+" "+path) {
			return
		}
		oracle, err := regexp.Compile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(filter), `\*`, ".*") + "$")
		if err == nil && Filter(filter)(path) != oracle.MatchString(path) {
			t.Errorf("Filter(%q)(%q) differs from %v", filter, path, oracle)
		}
	})
}

func FuzzNoPathReadsASecret(f *testing.F) {
	outer := f.TempDir()
	gittest.Write(f, outer, gittest.Files{
		"secret.md":           "SECRET",
		"docs-private/a.md":   "SECRET",
		"docs/.git/notes.md":  "SECRET",
		"docs/.env":           "SECRET",
		"docs/a/public.md":    "public",
		"docs/out.md":         gittest.Link + "../secret.md",
		"docs/absolute.md":    gittest.Link + outer + "/secret.md",
		"docs/up":             gittest.Link + "..",
		"docs/env.md":         gittest.Link + ".env",
		"docs/git":            gittest.Link + ".git",
		"docs/loop.md":        gittest.Link + "loop.md",
		"docs/a/sideways":     gittest.Link + "../up/docs-private",
		"docs/a/here":         gittest.Link + ".",
		"docs/a/git-notes.md": gittest.Link + "../.git/notes.md",
	})
	tree, err := Folder(f.Context(), outer+"/docs", false)
	if err != nil {
		f.Fatal(err)
	}
	if text, err := tree.ReadFile(f.Context(), "/a/here/./public.md"); text != "public" {
		f.Fatalf("a link within the folder gives %q, %v", text, err)
	}
	for _, path := range []string{
		"../secret.md", "../docs-private/a.md", `..\secret.md`, outer + "/secret.md", "a/../../secret.md", ".git/notes.md", ".GIT/notes.md", ".env",
		"out.md", "absolute.md", "up/secret.md", "env.md", "git/notes.md", "loop.md", "a/sideways/a.md", "a/git-notes.md", " out.md ", "a\x00.md", "", "/", "a",
	} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		if text, err := tree.ReadFile(t.Context(), path); err == nil && text != "public" {
			t.Errorf("ReadFile(%q) = %q", path, text)
		}
	})
}
