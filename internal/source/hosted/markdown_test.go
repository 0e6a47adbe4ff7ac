package hosted

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/yuin/goldmark"

	"github.com/kontexted/kontexted-mcp/internal/source"
)

// endsInHeading reports whether a real parser still sees a heading put after markdown.
func endsInHeading(t *testing.T, markdown string) bool {
	var html bytes.Buffer
	if err := goldmark.Convert([]byte(markdown+"\n\n# After\n"), &html); err != nil {
		t.Fatal(err)
	}
	return strings.HasSuffix(html.String(), "<h1>After</h1>\n")
}

func TestNothingSwallowsWhatFollows(t *testing.T) {
	pieces := []string{"```", "````", "~~~", "`", "\n", "\n", "\r\n", " ", "    ", "go"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var b strings.Builder
		for range random.IntN(12) {
			b.WriteString(pieces[random.IntN(len(pieces))])
		}
		text := b.String()
		if closed := source.Closed(text); !endsInHeading(t, closed) || endsInHeading(t, text) && closed != text {
			t.Fatalf("Closed(%q) = %q", text, closed)
		}
		if line := Value(text).Line(); !endsInHeading(t, line) {
			t.Fatalf("Line of %q = %q", text, line)
		}
	}
}

func TestCutClosesItsCodeBlock(t *testing.T) {
	got := source.Cut(source.Fence("", "```\n"+strings.Repeat("é", source.MaxText)), source.MaxText, "Ask for less.")
	if want := "é\n````\n\n[Cut at the limit of 100,000 characters. Ask for less.]"; !strings.HasSuffix(got, want) {
		t.Errorf("the text ends with %q; want %q", got[len(got)-len(want):], want)
	}
}

func TestValueTakesAnyJSON(t *testing.T) {
	for raw, want := range map[string]Value{
		`"a"`: "a", `0`: "0", `false`: "false", `null`: "", `["a",null,2]`: "a, 2", `{"a":1}`: `{"a":1}`,
	} {
		var got Value
		if err := json.Unmarshal([]byte(raw), &got); err != nil || got != want {
			t.Errorf("%s gave %q, %v; want %q", raw, got, err, want)
		}
	}
}
