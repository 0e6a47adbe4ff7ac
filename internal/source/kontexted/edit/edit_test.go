package edit

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

const roomy = 1 << 20

func TestReplace(t *testing.T) {
	for _, tt := range []struct {
		name, text string
		edits      []Replacement
		want       string
	}{
		{"in order", "a b", []Replacement{{Old: "a", New: "c"}, {Old: "c b", New: "d"}}, "d"},
		{"all", "a.a.a", []Replacement{{Old: "a", New: "aa", All: true}}, "aa.aa.aa"},
		{"a deletion", "keep drop\n", []Replacement{{Old: " drop"}}, "keep\n"},
		{"LF matches CRLF", "a\r\nb\r\nc", []Replacement{{Old: "a\nb\n", New: "x\ny\nz\n"}}, "x\r\ny\r\nz\r\nc"},
		{"CRLF matches LF", "a\nb\n", []Replacement{{Old: "a\r\nb", New: "x\r\ny"}}, "x\ny\n"},
		{"a match that starts at a line end", "a\r\nb", []Replacement{{Old: "\nb", New: "!"}}, "a!"},
		{"a line added to the last one", "a\r\nb", []Replacement{{Old: "b", New: "b\nc"}}, "a\r\nb\r\nc"},
		{"mixed line ends in the context", "a\r\nb\nc\r\n", []Replacement{{Old: "a\nb\nc\n", New: "a\nB\nc\n"}}, "a\r\nB\nc\r\n"},
		{"letters that share a first byte", "é", []Replacement{{Old: "é", New: "è"}}, "è"},
	} {
		got, err := Replace(tt.text, tt.edits, roomy)
		want.Equal(t, tt.name, fmt.Sprintf("%q, %v", got, err), fmt.Sprintf("%q, <nil>", tt.want))
	}
}

func TestReplaceExplainsItsRefusals(t *testing.T) {
	const text = "# Plan\n\nShip the  parser in May.\nTest it.\n\naaa\nTest it.\n"
	for old, says := range map[string]string{
		"Ship the parser in May.": "nearest text is at line 3:\nShip the  parser in May.",
		"ship the\ntest it":       "at lines 3-4:",
		"Test it.":                "2 times, at lines 4, 7",
		"aa":                      "2 times, at line 6; include",
		"zebra crossing":          "nothing in it comes close",
		"":                        "use append",
	} {
		_, err := Replace(text, []Replacement{{Old: "Plan", New: "Plot"}, {Old: old}}, roomy)
		want.Contains(t, fmt.Sprint(err), "edit 2 of 2 failed, so none was made", says)
	}
	if _, err := Replace("aaaa", []Replacement{{Old: "a", New: "bbb", All: true}}, 11); !errors.Is(err, ErrTooLong) {
		t.Errorf("growing past the limit gave %v", err)
	}
}

func TestNearestShowsWhereALongPassageDiffers(t *testing.T) {
	var text strings.Builder
	for i := range 40 {
		fmt.Fprintf(&text, "entry number %d of the list\n", i)
	}
	want.Contains(t, nearest(text.String(), strings.Replace(text.String(), "number 25 ", "no. 25 ", 1)), "entry number 25 of")
}

func TestAppend(t *testing.T) {
	// The caret is where the addition goes.
	for _, tt := range []struct{ text, addition, want string }{
		{"^", "first", "first\n"},
		{"text^", "more", "text\n\nmore\n"},
		{"text\n\n^", "\nmore\n\n", "text\n\nmore\n"},
		{"- a^", "\n- b", "- a\n- b\n"},
		{"- a\n  runs on\n^", "- b", "- a\n  runs on\n- b\n"},
		{"- a\n^", "prose", "- a\n\nprose\n"},
		{"| a |\r\n^\r\n# Next", "| b |\n| c |", "| a |\r\n| b |\r\n| c |\r\n\r\n# Next"},
		{"# A\n^B\n===\n", "text", "# A\n\ntext\n\nB\n===\n"},
	} {
		want.Equal(t, tt.text, Append(strings.Replace(tt.text, "^", "", 1), strings.Index(tt.text, "^"), tt.addition), tt.want)
	}
}

func TestDiff(t *testing.T) {
	want.Equal(t, "two places", Diff("a\nb\nc\nd\n", "a\nB\nc\nd\ne\n"), "@@ line 2\n- b\n+ B\n@@ line 5\n+ e")
	long := strings.Repeat("word ", 500)
	want.Contains(t, Diff(long+"old "+long, long+"new "+long), "- …", " old ", " new ")
}

func FuzzEdits(f *testing.F) {
	f.Add("a\r\nb\nc\r\n", "b\nc", "x\n\ny")
	f.Add("one\ntwo\nthree\ntwo\n", "two", "é")
	f.Add("short", strings.Repeat("short\n", 20), "")
	f.Fuzz(func(t *testing.T, text, old, fresh string) {
		got, err := Replace(text, []Replacement{{Old: old, New: fresh, All: true}}, roomy)
		if err != nil {
			return
		}
		if bare := withLF(text + "." + old + "." + fresh); !strings.Contains(bare, "\r") {
			want.Equal(t, "the text, line ends aside", withLF(got), strings.ReplaceAll(withLF(text), withLF(old), withLF(fresh)))
		}
		same, _ := Replace(text, []Replacement{{Old: old, New: old, All: true}}, roomy)
		want.Equal(t, "after a replacement by itself", same, text)

		lines := slices.Collect(strings.Lines(text))
		for _, h := range compare(slices.Clone(lines), slices.Collect(strings.Lines(got)), 1) {
			lines = slices.Replace(lines, h.line-1, h.line-1+len(h.removed), h.added...)
		}
		want.Equal(t, "the text with the hunks applied", strings.Join(lines, ""), got)
		if diff := Diff(text, got); utf8.ValidString(text+" "+got) && (len(diff) > 1200 || !utf8.ValidString(diff)) {
			t.Errorf("the diff is too long, or cuts a character: %q", diff)
		}
	})
}
