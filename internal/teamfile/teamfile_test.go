package teamfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/chroma"
	"github.com/kontexted/kontexted-mcp/internal/source/markdown"
	"github.com/kontexted/kontexted-mcp/internal/testing/need"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
	"github.com/kontexted/kontexted-mcp/profiles"
)

var kinds = []*source.Kind{&markdown.Kind, &chroma.Kind}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newProject returns a folder with a subfolder docs, and a team file of that content.
func newProject(t testing.TB, content string) string {
	dir := filepath.Join(t.TempDir(), "project")
	must(t, os.MkdirAll(filepath.Join(dir, "docs"), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, Name), []byte(content), 0o600))
	return dir
}

func propose(project, alias string) (*Proposal, error) {
	file, err := Read(filepath.Join(project, Name))
	if err != nil {
		return nil, err
	}
	return file.Propose(alias, kinds)
}

func contentOf(t testing.TB, path ...string) string {
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(data)
}

// testdata/v1.json is what version 1 looks like. Never change it.
func TestVersion1OpensAsEditorsSaveIt(t *testing.T) {
	wanted := &profiles.Profile{
		Alias: "prod", Kind: "mcp", ServerURL: "http://notes.example/mcp", Workspace: "docs", ResultLimit: 8000, NoNoteTools: true, Interactive: true,
		Rules: profiles.Rules{
			Pins: map[string]string{"team": "a"}, AllowTools: []string{"*Note*"}, DenyTools: []string{"delete*"},
			ReadTools: []string{"create*"}, WriteTools: []string{"createFolder", "createNote"},
		},
		Connection: profiles.Connection{AllowHTTP: true},
		SignIn: profiles.SignIn{
			Grant: "device", Scopes: []string{"openid"}, ClientID: "id", RedirectURL: "http://localhost:8788/callback", CallbackPort: new(0),
			Resource: "api://notes", Issuer: "https://id.example", AssumePKCE: true,
			AuthorizeParams: map[string]string{"prompt": "consent"}, AssertionAudience: "https://id.example/token",
		},
	}
	for form, resave := range map[string]func(string) string{
		"plain":               func(s string) string { return s },
		"mark and CRLF":       func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"comments":            func(s string) string { return "/* a */" + strings.ReplaceAll(s, "\n", " // b\n") + "// c" },
		"a comment before CR": strings.NewReplacer(`"denyTools"`, "// why\r\"denyTools\"").Replace,
		"trailing commas":     strings.NewReplacer(`"delete*"`, `"delete*",`, `"a"`, `"a",`).Replace,
		"spaces and capitals": strings.NewReplacer(`"mcp"`, `" MCP"`, `"docs",`, `"Docs/ ",`, `"http://notes.example/mcp"`, `" http://notes.example/mcp/ "`, `"delete*"`, `"delete* "`).Replace,
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
	} {
		t.Run(form, func(t *testing.T) {
			got, err := propose(newProject(t, resave(contentOf(t, "testdata", "v1.json"))), "prod")
			must(t, err)
			want.Equal(t, "the profile", got.Profile, wanted)
			want.Contains(t, strings.Join(got.Loosenings(), "\n"), "read-tool: create*", "allow-http", "issuer: https://id.example",
				"assume-pkce", "resource: api://notes", "authorize-param: prompt=consent", "assertion-audience")
		})
	}
}

func TestAProfileIsExportedAsItWasRead(t *testing.T) {
	content := contentOf(t, "testdata", "v1.json")
	project := newProject(t, content)
	var exports []Export
	for i, alias := range []string{"handbook", "prod"} {
		proposal, err := propose(project, alias)
		must(t, err)
		proposal.Profile.SignIn.PrivateKeyFile = "/keys/client.pem" // each user's own
		must(t, proposal.Complete([]string{"hunter22", "hunter23"}))
		proposal.Profile.Write = proposal.SuggestsWrite
		x, err := NewExport(proposal.Profile, []*source.Kind{&markdown.Kind, nil}[i], project)
		must(t, err)
		exports = append(exports, x)
	}
	must(t, os.Remove(filepath.Join(project, Name)))
	for i, alias := range []string{"handbook", "prod"} {
		_, err := exports[i].Keep(project, alias)
		must(t, err)
	}
	want.Equal(t, "the file", contentOf(t, project, Name), content)
}

func TestWhatAFileCannotSay(t *testing.T) {
	const remote = `"serverUrl": "https://notes.example/mcp", `
	folder := func(path string) string { return fmt.Sprintf(`"kind": "markdown", "settings": {"dir": %q}`, path) }
	repository := func(path string) string {
		return fmt.Sprintf(`"kind": "markdown", "settings": {"repository": %q}`, path)
	}
	for members, says := range map[string]string{
		remote + "\n" + `"denyTool": ["a"]`:                                   `line 2: unknown key "denyTool"; here a file may have kind,`,
		remote + `"DenyTools": ["a"]`:                                         "unknown key",
		remote + `"signIn": {"clientSecret": "hunter22"}`:                     "unknown key",
		remote + `"signIn": {"privateKeyFile": "key.pem"}`:                    "unknown key",
		remote + `"auditLog": ".bashrc"`:                                      "unknown key",
		remote + `"denyTools": ["a"], "denyTools": []`:                        `"denyTools" is repeated`,
		remote + `"pins": {"a": 1, "a": 2}`:                                   `"a" is repeated`,
		remote + `"pins": {"a": 1, " a": 2}`:                                  "a name of its own",
		remote + `"pins": {"a": null}`:                                        "must be text",
		remote + `"denyTools": "a"`:                                           "must be a list",
		remote + `"denyTools": ["["]`:                                         "not a valid pattern",
		remote + `"allowTools": []`:                                           "all tools or none",
		remote + `"write": "hunter22"`:                                        "true or false",
		remote + `"write": hunter22`:                                          "not valid JSON",
		remote + `"resultLimit": -1`:                                          "from 2000 up",
		remote + `"headers": ["X-Key: hunter22"]`:                             "only the names",
		remote + `"secrets": ["hunter22"]`:                                    "only the names",
		remote + `"workspace":"a", "pins":{"workspaceSlug":1}`:                "contradicts",
		`"serverUrl": "https://me:hunter22@notes.example"`:                    "password",
		`"serverUrl": "http://notes.example"`:                                 "unencrypted",
		`"kind": "wiki"`:                                                      "unknown kind",
		`"settings": {"dir": "docs"}`:                                         `"kind" missing`,
		folder("docs") + `, "workspace": "a"`:                                 "for a remote server",
		folder(".."):                                                          "outside the project",
		folder(`docs\..\..`):                                                  "outside the project",
		folder("~"):                                                           "outside the project",
		folder(os.TempDir()):                                                  "outside the project",
		folder("missing"):                                                     "does not exist",
		repository("../"):                                                     "outside the project",
		repository("file:///tmp"):                                             "outside the project",
		`"kind": "markdown", "settings": {"repository": "\ufefffile:///tmp"}`: "outside the project",
		repository("docs"):                                                    "not a checked-out git repository",
		repository("https://me:hunter22@git.example/a.git"):                   "take it out",
		`"kind": "markdown", "settings": {"token": "hunter22"}`:               "is a secret",
		`"kind": "markdown", "settings": {"Dir": "docs"}`:                     "unknown setting",
		`"kind": "chroma", "settings": {"config": "` + Name + `"}`:            "cannot name a local file",
	} {
		_, err := propose(newProject(t, `{"version": 1, "profiles": {"a": {`+members+`}}}`), "")
		if err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter22") {
			t.Errorf("%s: error %v, want %q and no secret", members, err, says)
		}
	}
	for content, says := range map[string]string{
		"":                                  "is empty",
		`[]`:                                "an object",
		`{"profiles": {}}`:                  `must have "version"`,
		`{"version": 2, "new": 1}`:          "upgrade",
		`{"version": 1}`:                    "has nothing",
		`{"version":1,"profiles":{"$":{}}}`: "cannot be an alias",
		strings.Repeat(" ", maxSize+1):      "over the limit",
		contentOf(t, "testdata", "v1.json"): "it has handbook, prod",
	} {
		if _, err := propose(newProject(t, content), ""); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%.40s: error %v, want %q", content, err, says)
		}
	}
}

func TestLinksLeadNowhereOutside(t *testing.T) {
	project := newProject(t, `{"version": 1, "profiles": {"a": {"kind": "markdown", "settings": {"dir": "up"}}}}`)
	need.Symlink(t, filepath.Dir(project), filepath.Join(project, "up"))
	if _, err := propose(project, "a"); !errors.Is(err, errOutside) {
		t.Errorf("a link to a folder outside: %v", err)
	}
	if runtime.GOOS != "windows" { // where no name ends in a space
		must(t, os.Mkdir(filepath.Join(project, "up "), 0o700))
		need.Symlink(t, "up ", filepath.Join(project, "padded"))
		if got, err := (Entry{Kind: "markdown", Settings: map[string]scalar{"dir": "padded"}}).propose("a", kinds, project); err == nil {
			t.Errorf("a folder whose trimmed name is that link gave %s", got.Source())
		}
	}
	before, linked := contentOf(t, project, Name), t.TempDir()
	need.Symlink(t, filepath.Join(project, Name), filepath.Join(linked, Name))
	if _, err := (Entry{Kind: "mcp"}).Keep(linked, "b"); err == nil || contentOf(t, project, Name) != before {
		t.Errorf("Keep wrote through a link: %v", err)
	}
}

func TestAFileCannotForgeWhatIsShown(t *testing.T) {
	got, err := propose(newProject(t, `{"version": 1, "profiles": {"a": {
		"serverUrl": "https://n\u043etes.example/mcp", "workspace": "a\nwrite: off", "denyTools": ["a, b", "\u202ec"]}}}`), "")
	must(t, err)
	want.Contains(t, strings.Join(got.Settings(), "\n"), `"a\nwrite: off"`, `"a, b", "\u202ec"`)
	want.Lacks(t, got.Source(), "\u043e")
}

func TestKeepLeavesWhatPeopleWrote(t *testing.T) {
	const before = `// Ours.
{
  "version": 1,
  "profiles": {
    "other": {"kind": "markdown"}, // by hand
    "prod": {
      // The notes.
      "kind": "mcp",
      "workspace": "old",
      "allowTools": ["a"],
      "write": true,
      "denyTools": ["a" /* never */] // agreed
    }
  }
}
`
	after := strings.NewReplacer(`"old"`, `"new"`, "      \"allowTools\": [\"a\"],\n", "", " // agreed", ", // agreed\n      \"interactive\": true").Replace(before)
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	project := newProject(t, crlf(before))
	for _, wanted := range []Kept{{true, []string{"workspace", "allowTools", "interactive"}}, {}} {
		kept, err := Entry{Kind: "mcp", Workspace: "new", DenyTools: []string{"a"}, Interactive: true}.Keep(project, "prod")
		must(t, err)
		want.Equal(t, "the outcome", kept, wanted)
		want.Equal(t, "the file", contentOf(t, project, Name), crlf(after))
	}
}

func TestFindStopsAtTheRepository(t *testing.T) {
	project := newProject(t, `{"version": 1, "profiles": {"a": {"mistyped": 1}}}`)
	docs := filepath.Join(project, "docs")
	found := func() string { path, _ := find(docs, "a", ""); return path }
	want.Equal(t, "outside a repository", found(), "")
	must(t, os.Mkdir(filepath.Join(project, ".git"), 0o700))
	want.Equal(t, "in a repository", found(), filepath.Join(project, Name))
	must(t, os.WriteFile(filepath.Join(docs, ".git"), nil, 0o600))
	want.Equal(t, "in a submodule", found(), "")
}

func FuzzFile(f *testing.F) {
	f.Add([]byte(contentOf(f, "testdata", "v1.json")))
	f.Add([]byte(`{"version": 1, "profiles": {"prod": null, /* c */ "b": {"kind": "markdown", "settings": {"repository": "a:b"}},}} // d`))
	project, _ := filepath.EvalSymlinks(newProject(f, ""))
	added := Entry{Kind: "mcp", ServerURL: "https://notes.example/mcp", DenyTools: []string{"a"}}
	f.Fuzz(func(t *testing.T, text []byte) {
		entries, err := parse(text)
		if err != nil {
			return
		}
		for alias, e := range entries {
			proposal, err := e.propose(alias, kinds, project)
			if err != nil {
				continue
			}
			p := proposal.Profile
			if dir := p.Settings["dir"]; p.Write || len(p.Secrets) > 0 || dir != "" && !strings.HasPrefix(dir, project) {
				t.Errorf("the file got the profile %+v", p)
			}
			if strings.HasPrefix(p.Settings["repository"], "file:///") {
				t.Errorf("the file got the repository %s", p.Settings["repository"])
			}
			if shown := strings.Join(append(proposal.Settings(), proposal.Loosenings()...), proposal.Question(nil)); strings.ContainsAny(shown, "\n\r\x1b") {
				t.Errorf("the file drives the terminal: %q", shown)
			}
		}
		edited, _, err := added.putInto(text, "prod")
		must(t, err)
		if again, _, err := added.putInto(edited, "prod"); edited != nil && (again != nil || err != nil) {
			t.Errorf("the entry is not in the edited file (%v):\n%s", err, edited)
		}
	})
}
