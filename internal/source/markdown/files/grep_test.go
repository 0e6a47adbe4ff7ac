package files

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/kontexted/kontexted-mcp/internal/testing/gittest"
)

// gitGrep returns "path:line:text" for each line that git finds.
func gitGrep(t *testing.T, repo *gittest.Repo, term string, caseSensitive bool) (lines []string) {
	t.Helper()
	args := []string{"grep", "-F", "-n", "-i", "-e", term, "main"}
	if caseSensitive {
		args[3] = "--no-ignore-case"
	}
	cmd := repo.Command(args...)
	cmd.Env = append(cmd.Env, "LC_ALL=C.UTF-8")
	out, err := cmd.Output()
	if err != nil && cmd.ProcessState.ExitCode() != 1 {
		t.Fatalf("git grep %q: %v", term, err)
	}
	for line := range strings.Lines(string(out)) {
		lines = append(lines, strings.TrimSuffix(strings.TrimPrefix(line, "main:"), "\n"))
	}
	return lines
}

func TestPatternFindsWhatGitGrepFinds(t *testing.T) {
	pieces := []string{"a", "A", "b", "ab", "z", "Z", "@", "`", "{", "[", " ", "\t", ".", "*", `\`, "-e", "^", "$", "(", "plain ascii run", "日本", "😀"}
	// git folds other letters only where it has a UTF-8 locale.
	if gitGrep(t, gittest.New(t, gittest.Files{"a.md": "É\n"}), "é", false) != nil {
		pieces = append(pieces, "é", "É", "e\u0301", "ж", "Ж", "σ", "ς", "Σ", "ß", "ss")
	}
	random := rand.New(rand.NewPCG(5, 5))
	text := func(n int, pieces ...string) (s string) {
		for range n {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	files := gittest.Files{}
	var docs []Doc
	for i := range 20 {
		doc := newDoc(fmt.Sprintf("%02d.md", i), text(random.IntN(300), append([]string{"\n", "\n", "\r\n"}, pieces...)...))
		files[doc.Path], docs = doc.Text, append(docs, doc)
	}
	repo := gittest.New(t, files)

	matched := 0
	for i := range 200 {
		term, caseSensitive := text(1+random.IntN(3), pieces...), i%3 == 0
		if i%10 == 0 {
			term += "\n" + text(2, pieces...)
		}
		pattern := NewPattern(term, caseSensitive)
		counts, err := pattern.Count(t.Context(), docs, Filter(""))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for d, doc := range docs {
			before := len(got)
			for line := range pattern.Lines(doc) {
				got = append(got, fmt.Sprintf("%s:%d:%s", doc.Path, line.Number, line.Text))
			}
			if counts[d] != len(got)-before {
				t.Fatalf("%q: Count says %d lines in %s, and Lines gives %d", term, counts[d], doc.Path, len(got)-before)
			}
		}
		if diff := cmp.Diff(gitGrep(t, repo, term, caseSensitive), got); diff != "" {
			t.Fatalf("%q, case sensitive %v (-git +ours):\n%s", term, caseSensitive, diff)
		}
		matched += len(got)
	}
	if matched < 1000 {
		t.Errorf("only %d lines matched, which proves little", matched)
	}
}

func TestEveryLetterIsFoundInItsOtherCases(t *testing.T) {
	for r := range rune(0x20000) {
		if other := unicode.SimpleFold(r); other != r {
			sought := newNeedle(string(r), true)
			if at := sought.find(evenCases("012"+string(other)+"3456789012"), 0); at != 3 {
				t.Errorf("%q finds %q at %d", r, other, at)
			}
		}
	}
}

func newDoc(path, text string) Doc { return Doc{Path: path, Text: text, even: evenCases(text)} }

func TestLinesSurviveLettersThatShrinkAndBytesThatAreNotText(t *testing.T) {
	var got []Line
	for line := range NewPattern("kelvin\n", false).Lines(newDoc("a.md", "\u212a\u212a\n\xff\xfe\n\xe9 \u212aELVIN\r\nno")) {
		got = append(got, line)
	}
	if diff := cmp.Diff([]Line{{3, "\xe9 \u212aELVIN\r", 2}}, got); diff != "" {
		t.Error(diff)
	}
}
