package assistant

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// checkProperties holds an edit of content to its promises, and reports false if
// the file was refused.
func checkProperties(t *testing.T, c Client, content string) bool {
	t.Helper()
	e := Entry{Name: "prod", Program: `C:\Users\Zoë "&" Co\kontexted-mcp.exe`, Args: []string{"--alias", "prod"}, Variables: []string{BusVariable}}
	installed, err := edited(c, content, e, false)
	if err != nil {
		return false
	}
	before, _ := c.parse("file", content)
	hadEntry := len(before.sectionsWith(e.Name)) > 0
	checkOthersUnchanged(t, before, installed, e.Name)
	after, _ := c.parse("file", installed)
	if after.entry(e.Name) == nil {
		t.Fatalf("installing into %q gave no entry: %q", content, installed)
	}
	for _, section := range after.sectionsWith(e.Name) {
		if got := c.decodeEntry(e.Name, child(after.root, section...)[e.Name]); !cmp.Equal(got.command(), e.command()) || c.Withholds(got, BusVariable) {
			t.Fatalf("installing into %q gave the entry %v", content, got)
		}
	}
	if again, err := edited(c, installed, e, false); err != nil || again != installed {
		t.Fatalf("installing again into %q gave %q, %v", installed, again, err)
	}

	removed, err := edited(c, installed, e, true)
	if err != nil {
		if hadEntry {
			return false // a duplicate key, say, which an install that changes nothing never meets
		}
		t.Fatalf("removing from %q: %v", installed, err)
	}
	checkOthersUnchanged(t, before, removed, e.Name)
	if after, _ := c.parse("file", removed); len(after.sectionsWith(e.Name)) > 0 {
		t.Fatalf("removing from %q left the entry: %q", installed, removed)
	}
	if hadEntry {
		return true
	}
	if !isSubsequence(content, installed) {
		t.Fatalf("installing into %q lost bytes: %q", content, installed)
	}
	if (before.root[c.key] != nil || c.format == tomlFormat{}) && removed != content {
		t.Fatalf("installing into %q and removing gave %q, by way of %q", content, removed, installed)
	}
	return true
}

func checkOthersUnchanged(t *testing.T, before *document, content, name string) {
	t.Helper()
	after, err := before.client.parse("file", content)
	if err != nil {
		t.Fatalf("editing %q gave %q: %v", before.text, content, err)
	}
	others := func(d *document) []map[string]any {
		levels := []map[string]any{maps.Clone(d.root)}
		for _, section := range slices.Backward(d.sections()) {
			delete(levels[len(levels)-1], section[len(section)-1])
			levels = append(levels, maps.Clone(child(d.root, section...)))
			delete(levels[len(levels)-1], name)
		}
		return levels
	}
	if diff := cmp.Diff(others(before), others(after), cmpopts.EquateEmpty(), cmpopts.EquateNaNs()); diff != "" {
		t.Fatalf("editing %q gave %q, which changes other settings:\n%s", before.text, content, diff)
	}
}

func isSubsequence(short, long string) bool {
	for i := 0; i < len(long) && short != ""; i++ {
		if long[i] == short[0] {
			short = short[1:]
		}
	}
	return short == ""
}

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) gap() string {
	return g.pick("", "", " ", "\n", "\n  ", "\n\t\t", "\n\n ", " // a, } \n", "/* { */", "\n /* a\nb */ ", "  \n")
}

func (g generator) object(members ...string) string {
	for i := range g.IntN(3) {
		members = append(members, fmt.Sprintf(`"k%d"%s:%s%s`, i, g.gap(), g.gap(), g.pick(`9007199254740993`, `"// }"`, `[1,]`, `{}`, `{"prod":{}}`)))
	}
	g.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	for i := range members {
		members[i] = g.gap() + members[i] + g.gap()
	}
	end := g.gap()
	if len(members) > 0 {
		end = g.pick("", ",") + end
	}
	return "{" + strings.Join(members, ",") + end + "}"
}

func (g generator) json(key string) string {
	var entries, parent []string
	if g.IntN(3) == 0 {
		entries = append(entries, `"prod":`+g.object(`"command":"kontexted-mcp"`))
	}
	if g.IntN(3) == 0 {
		entries = append(entries, `"servers":`+g.object(slices.Clone(entries[:g.IntN(len(entries)+1)])...))
	}
	if g.IntN(5) > 0 {
		parent = append(parent, quote(key)+":"+g.gap()+g.object(entries...))
	}
	return g.gap() + g.object(parent...) + g.gap() + g.pick("", "// end")
}

func (g generator) toml() string {
	tables := []string{
		"[a]\nx = '''\n[mcp_servers.prod]\n'''",
		"[[b]]\nargs = [\n 1, # one\n]",
		"  [ mcp_servers . \"other\" ] # theirs\n  command = 'npx'",
		"[mcp_servers.production.env]\nA = 'b'",
		"# [mcp_servers.prod]",
		"[mcp_servers.prod]\ncommand = 'kontexted-mcp'" + g.pick("", " # ours", "\nargs = [\n]", "\nenv_vars = [ # none\n]", "\nenv_vars=['A']", "\n[mcp_servers.prod.env]\nA = 'b'"),
	}
	g.Shuffle(len(tables), func(i, j int) { tables[i], tables[j] = tables[j], tables[i] })
	parts := append([]string{g.pick("", "model = 'x'", "mcp_servers.dotted.command = 'x'")}, tables[:g.IntN(len(tables))]...)
	return strings.Join(parts, g.pick("\n", "\n\n", " \n \n")) + g.pick("", "\n", "\n\n", " ")
}

func TestEditProperties(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 2))}
	for _, name := range []string{"opencode", "vscode", "codex"} {
		c := client(t, name)
		for range 600 {
			content := g.json(c.key)
			if name == "codex" {
				content = g.toml()
			}
			content = g.pick("", "", byteOrderMark) + strings.ReplaceAll(content, "\n", g.pick("\n", "\r\n"))
			if !checkProperties(t, c, content) {
				t.Fatalf("%s refused %q", name, content)
			}
		}
	}
}

func FuzzJSON(f *testing.F) {
	g := generator{rand.New(rand.NewPCG(3, 4))}
	for range 20 {
		f.Add(g.json("mcp"))
	}
	c := client(f, "opencode")
	f.Fuzz(func(t *testing.T, content string) { checkProperties(t, c, content) })
}

func FuzzTOML(f *testing.F) {
	g := generator{rand.New(rand.NewPCG(5, 6))}
	for range 20 {
		f.Add(g.toml())
	}
	f.Add("mcp_servers = { prod = { command = 'kontexted-mcp' } }")
	c := client(f, "codex")
	f.Fuzz(func(t *testing.T, content string) { checkProperties(t, c, content) })
}
