package source

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestResolve(t *testing.T) {
	kind := Kind{Settings: []Setting{
		{Name: "key", Vars: []string{"THE_KEY"}, Usage: "a key", Required: true, NoFlag: true, Token: true},
		{Name: "ratio", Type: Float},
		{Name: "prefix", Type: Verbatim, Default: "query: "},
		{Name: "tries", Type: Int, Default: "3"},
		{Name: "wait", Type: Duration, Vars: []string{"THE_WAIT"}},
	}}
	values, err := kind.Resolve(Values{"key": "\ufeff k\r\n", "prefix": "", "tries": " "})
	if err != nil {
		t.Fatal(err)
	}
	want.Equal(t, "stored", values, Values{"key": "k", "prefix": ""})
	want.Equal(t, "with defaults", kind.WithDefaults(values), Values{"key": "k", "prefix": "", "tries": "3"})

	for says, given := range map[string]Values{
		"THE_KEY has a line break":                     {"key": "a\nb"},
		"or is not UTF-8":                              {"key": "k\xa0"},
		`--ratio: "inf" is not a number`:               {"key": "k", "ratio": "inf"},
		"THE_KEY is required: set it to a key. ":       {"key": " "},
		`--tries: "1.5" is not a whole number`:         {"key": "k", "tries": "1.5"},
		`--wait (or THE_WAIT): "30" is not a duration`: {"key": "k", "wait": "30"},
	} {
		_, err := kind.Resolve(given)
		want.Contains(t, fmt.Sprint(err), says)
	}
}

func TestAPathMayStartAtHome(t *testing.T) {
	home, here := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Chdir(here)
	kind := Kind{Settings: []Setting{{Name: "dir", Type: Path}}}
	for typed, path := range map[string]string{"~": home, "~/notes/": filepath.Join(home, "notes"), "~notes": filepath.Join(here, "~notes")} {
		values, err := kind.Resolve(Values{"dir": typed})
		if err != nil {
			t.Fatal(err)
		}
		want.Equal(t, typed, values["dir"], path)
	}
}

func TestNothingClosesAFence(t *testing.T) {
	want.Equal(t, "plain", Fence("go", "a `b`"), "```go\na `b`\n```")
	want.Equal(t, "nested", Fence("a`\n", "x\r  ````\ny"), "`````\nx\r  ````\ny\n`````")
}
