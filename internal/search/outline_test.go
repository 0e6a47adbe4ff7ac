package search

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

func TestParts(t *testing.T) {
	for _, tt := range []struct{ name, text, want string }{
		{"headings of both kinds", "intro\n\n# One #\na\n\nTwo\nlines\n---\nb\n\n\n### Three", "1-1 |3-4 One|6-9 Two lines|12-12 Three"},
		{"code and HTML hide headings", "# A\n```sh\n# no\n```\n\n    # no\n\n<!--\n# no\n-->\n~~~\n# no", "1-12 A"},
		{"quoted and listed headings stay inside", "# A\n> # no\n\n- # no\n\n#no", "1-6 A"},
		{"YAML front matter", "---\n# note\ntitle: \"A: b\"\n---\n\nintro\n## C\n", "6-6 A: b|7-7 C"},
		{"a folded title", "---\ntitle: >-\n  A\n  b\ntags:\n- x\n---\nintro\n", "8-8 A b"},
		{"a title with an escape and a comment", "---\nTitle: 'Ann''s' # draft\nseo:\n  title: no\n---\nintro\n", "6-6 Ann's"},
		{"front matter that does not parse", "---\ntitle: A: b\ntags: [\n]\n---\nintro\n", "6-6 A: b"},
		{"a TOML table's own title", "+++\ntitle = \"T\\u00e9\" # draft\n[menu]\ntitle = 'no'\n+++\nintro\n", "6-6 Té"},
		{"prose with a colon between rules", "---\n\nNote: this\n\n# A\n\nprose\n\n---\n", "1-3 |5-9 A"},
		{"TOML front matter", "+++\ntitle = 'T'\n+++\nintro\n", "4-4 T"},
		{"front matter alone", "---\ntitle: T\n---\n", "1-3 T"},
		{"a rule is not front matter", "---\n# A\nprose\n\n---\n", "1-1 |2-5 A"},
		{"MDX", "import X from './x'\n\n<X a={1}>\n\n## In\n\n</X>\n", "1-3 |5-7 In"},
		{"a heading directly under a tag", "<Tab title=\"Go\">\n## Install\ngo get\n</Tab>\n", "1-1 |2-4 Install"},
		{"code directly under a tag", "<Tab>\n```sh\n# no\n\n# no\n```\n</Tab>\n# A", "1-7 |8-8 A"},
		{"a script, and a component of that name", "<script>\n# no\n</script>\n<Script src={x} />\n# A", "1-4 |5-5 A"},
		{"a byte-order mark", "\uFEFF# A\nb\n", "1-2 A"},
		{"a byte-order mark before front matter", "\uFEFF---\ntitle: T\n---\nb\n", "4-4 T"},
		{"nothing", " \n\n", "1-1 "},
		{"many lines", strings.Repeat("#a\n", 500_000) + "# A\n", "1-500000 |500001-500001 A"},
		{"endless nesting", strings.Repeat("> - ", 200_000) + "x\n\n# A\n", "1-1 |3-3 A"},
	} {
		for _, ending := range []string{"\n", "\r\n"} {
			var got []string
			text := strings.ReplaceAll(tt.text, "\n", ending)
			for s := range parts(text, readFrontMatter(text)) {
				got = append(got, fmt.Sprintf("%d-%d %s", s.StartLine, s.EndLine, s.Heading))
			}
			if strings.Join(got, "|") != tt.want {
				t.Errorf("%s, with %q: got %q, want %q", tt.name, ending, strings.Join(got, "|"), tt.want)
			}
		}
	}
}

func TestHeadingsAreThoseOfACommonMarkParser(t *testing.T) {
	blocks := []string{
		"# a", "## b ##", "   ### c", "    # code", "#no", "####### no", "text", "text\nmore", "d\n===", "e\nf\n---", "---", "* * *",
		"```\n# no\n```", "~~~~\n~~~\n# no\n~~~~", "``` a ` b\n# g", "> # no\n> text", "> quote\nlazy\n---", "- item\n  # no", "- item\nlazy\n===",
		"1. one\n\n   ```\n   # no\n   ```", "10) ten\n\n    # no", "-\ttab", "text\n2. h\n---", "<!-- a\n\n# no\n-->", "<pre>\n\n# no\n</pre>",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var written strings.Builder
		for range 6 {
			written.WriteString(blocks[random.IntN(len(blocks))] + []string{"\n", "\n\n", "\n\n"}[random.IntN(3)])
		}
		source := written.String()
		var got, want []string
		for h := range headings(source, 0) {
			got = append(got, fmt.Sprint(h.level, oneLine(h.markup)))
		}
		for node := goldmark.DefaultParser().Parse(text.NewReader([]byte(source))).FirstChild(); node != nil; node = node.NextSibling() {
			if h, ok := node.(*ast.Heading); ok {
				want = append(want, fmt.Sprint(h.Level, oneLine(source[h.Lines().At(0).Start:h.Lines().At(h.Lines().Len()-1).Stop])))
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%q has headings %q, want %q", source, got, want)
		}
	}
}

func TestAHeadingIsPlainText(t *testing.T) {
	for markup, want := range map[string]string{
		"**Bold** and _slanted_ `a_b*`":         "Bold and slanted a_b*",
		"[A link](https://example.com) ![x](y)": "A link x",
		`Limits \(new\)<a name="limits"></a>`:   "Limits (new)",
		"Q&amp;A <b>now</b><br>here":            "Q&A now here",
		"Setup {#setup}":                        "Setup",
		"Vec<T> and snake_case_name":            "Vec<T> and snake_case_name",
		"GET /users/{id}":                       "GET /users/{id}",
		"1. <https://example.com> `\\n`":        `1. https://example.com \n`,
	} {
		if got := plain(markup); got != want {
			t.Errorf("plain(%q) = %q, want %q", markup, got, want)
		}
	}
}

func TestFindSection(t *testing.T) {
	const text = "intro\n## Install\nany\n## Linux\n### Install\napt\n#### Notes\nn\n\n## macOS\n### **Install**\nbrew\n## File > Öffnen\n## Twice\n## Twice\nend"
	for name, want := range map[string]string{
		"Linux":                  "## Linux\n### Install\napt\n#### Notes\nn\n",
		" linux>INSTALL ":        "### Install\napt\n#### Notes\nn\n",
		"## macOS > ### Install": "### **Install**\nbrew\n",
		"Linux > Notes":          "#### Notes\nn\n",
		"> Install":              "## Install\nany\n",
		"## Install":             "## Install\nany\n",
		"File > O\u0308ffnen":    "## File > Öffnen\n",
	} {
		s, err := FindSection(text, name)
		if got := text[s.Start:s.End]; err != nil || got != want || s.EndLine-s.StartLine+1 != strings.Count(want, "\n") {
			t.Errorf("%q is %q on lines %d-%d, %v; want %q", name, got, s.StartLine, s.EndLine, err, want)
		}
	}
	for name, want := range map[string]string{
		"Install":       ":\n> Install (lines 2-3)\nLinux > Install (lines 5-8)\nmacOS > Install (lines 11-12)",
		"Twice":         ":\nTwice (lines 14-14)\nTwice (lines 15-16)",
		"Note":          ":\nLinux > Install > Notes (lines 7-8)\nInstall (lines 2-3)\n",
		"macOS > Notes": `no section "macOS > Notes"`,
	} {
		if _, err := FindSection(text, name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want an error with %q", name, err, want)
		}
	}
	if _, err := FindSection(strings.Repeat("# A\n", 5000), "A"); err == nil || len(err.Error()) > 3000 || !strings.Contains(err.Error(), " more") {
		t.Errorf("many candidates give %.4000v", err)
	}
}
