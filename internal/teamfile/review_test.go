package teamfile

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/need"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
	"github.com/kontexted/kontexted-mcp/profiles"
)

func proposalOf(t *testing.T, members string) *Proposal {
	t.Helper()
	proposal, err := propose(newProject(t, `{"version": 1, "profiles": {"a": {`+members+`}}}`), "")
	must(t, err)
	return proposal
}

func TestWeakens(t *testing.T) {
	const remote = `"serverUrl": "https://notes.example/mcp", `
	for _, tt := range []struct{ was, now, weakened string }{
		{``, `"allowTools": ["a"], "denyTools": ["b"], "pins": {"c": 1}, "noNoteTools": true`, ""},
		{`"allowTools": ["a", "b"], "denyTools": ["c"]`, `"allowTools": ["b"], "denyTools": ["d", "c"]`, ""},
		{`"pins": {"workspaceSlug": "a"}`, `"workspace": "a"`, ""},
		{`"pins": {"a": 1}`, `"pins": {"a": 2}`, "pin"},
		{`"allowTools": ["a"]`, `"allowTools": ["a", "b"]`, "allow-tool"},
		{`"denyTools": ["update*"]`, `"denyTools": ["update*"], "allowTools": ["*", "editNote"]`, "allow-tool"},
		{`"allowTools": ["a"], "denyTools": ["b"], "pins": {"c": 1}, "noNoteTools": true`, ``, "pin allow-tool deny-tool no-note-tools"},
	} {
		got := proposalOf(t, remote+tt.now).Weakens(proposalOf(t, remote+tt.was).Profile)
		want.Equal(t, "from {"+tt.was+"} to {"+tt.now+"}", strings.Join(got, " "), tt.weakened)
	}
}

func TestTheQuestionRepeatsWhatALongFileWouldHide(t *testing.T) {
	old := &profiles.Profile{Kind: "mcp", Rules: profiles.Rules{DenyTools: []string{"a"}}}
	question := proposalOf(t, `"serverUrl": "https://notes.example/`+strings.Repeat("a/", 9000)+`", "readTools": ["*"], "signIn": {"assumePkce": true}`).Question(old)
	want.Contains(t, question, "https://notes.example/", "(deny-tool, read-tool, assume-pkce)?")
	want.Equal(t, "it fits on a screen", len(question) < 500, true)
}

func TestWhatCountsAsAnotherSource(t *testing.T) {
	const chroma = `"kind": "chroma", "settings": {"server-url": "https://c.example", "collection-name": "c", "embedding-api-url": "https://e.example", "embedding-model": "m"`
	const remote = `"serverUrl": "https://notes.example/mcp`
	for _, tt := range []struct {
		was, now string
		same     bool
	}{
		{chroma + `}`, chroma + `, "tenant": "default_tenant", "retry-attempts": 1}`, true},
		{chroma + `}`, chroma + `, "tenant": "other"}`, false},
		{chroma + `, "database": "mine"}`, chroma + `}`, false},
		{remote + `?key=mine"`, remote + `", "secrets": ["query"]`, true},
		{remote + `?project=mine"`, remote + `?project=other"`, false},
		{remote + `", "pins": {"workspaceSlug": "a"}`, remote + `", "workspace": "a"`, true},
		{remote + `", "pins": {"workspaceSlug": "a"}`, remote + `", "workspace": "b"`, false},
	} {
		if err := proposalOf(t, tt.now).Replace(proposalOf(t, tt.was).Profile); (err == nil) != tt.same {
			t.Errorf("replacing {%s} by {%s}: %v", tt.was, tt.now, err)
		}
	}

	folder, link := proposalOf(t, `"kind": "markdown", "settings": {"dir": "docs"}`), filepath.Join(t.TempDir(), "link")
	old := &profiles.Profile{Kind: "markdown", Settings: maps.Clone(folder.Profile.Settings)}
	need.Symlink(t, old.Settings["dir"], link)
	old.Settings["dir"] = link
	must(t, folder.Replace(old))
}

func TestAnExportDoesNotSayWhoSignedIn(t *testing.T) {
	params := map[string]string{"audience": "notes", "login_hint": "me@example.com", "id_token_hint": "hunter22"}
	x, err := NewExport(&profiles.Profile{Kind: "mcp", SignIn: profiles.SignIn{AuthorizeParams: params}}, nil, "")
	must(t, err)
	want.Equal(t, "the parameters", x.SignIn.AuthorizeParams, map[string]scalar{"audience": "notes"})
}
