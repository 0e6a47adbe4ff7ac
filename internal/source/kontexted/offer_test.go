package kontexted_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

const (
	readers = "searchNotes readNote listNotes"
	all     = readers + " editNote writeNote moveNote deleteNote undoNote"
)

func (s *scene) noteTools() string {
	return strings.Join(slices.DeleteFunc(s.ToolNames(), func(name string) bool { return kontexted.StandsFor(name) == nil }), " ")
}

func (s *scene) instructions() string {
	return rpc.AsObject(s.user.Start("--alias", "alpha").Initialize().Result).Text("instructions")
}

func TestWhatTheAssistantIsTold(t *testing.T) {
	s := newSceneOn(t, kontextedtest.Options{PageSize: 2}, "--write")
	want.Equal(t, "note tools", s.noteTools(), all)
	for _, tool := range s.Tools() {
		switch {
		case kontexted.StandsFor(tool.Name) != nil:
			want.Contains(t, tool.Description, `"alpha"`)
			want.Equal(t, tool.Name+" only reads", tool.Annotations.ReadOnlyHint, strings.Contains(readers, tool.Name))
		case tool.Name == kontexted.SearchNotesByQuery:
			want.Contains(t, tool.Description, "Find notes by their name or title.\n\n", "searchNotes")
		case tool.Name == kontexted.UpdateNoteContent:
			want.Contains(t, tool.Description, "editNote")
		}
		want.Lacks(t, fmt.Sprint(tool.InputSchema), "workspaceSlug")
	}

	s.server.InterceptSync(func(_ http.ResponseWriter, r *http.Request, _ func(http.ResponseWriter)) { <-r.Context().Done() })
	want.Contains(t, s.instructions(), `"alpha"`, "begin with searchNotes", "editNote")
}

func TestTheModernEra(t *testing.T) {
	s := newScene(t, "--write")
	c := s.user.Start("--alias", "alpha")
	meta := args{rpc.MetaVersion: rpc.Modern, rpc.MetaCapabilities: args{}}
	want.Contains(t, string(c.Request(rpc.Discover, args{"_meta": meta}).Result), "searchNotes")
	for tool, arguments := range map[string]args{
		"readNote":   {"note": "roadmap"},
		"createNote": {"name": "n", "title": "N", "folderPublicId": "unknown"},
	} {
		answer := c.Request(rpc.CallTool, args{"_meta": meta, "name": tool, "arguments": arguments})
		want.Equal(t, tool+"'s resultType", rpc.AsObject(answer.Result).Text("resultType"), "complete")
	}
}

func TestAnUpgradeDoesNotGetRoundTheRules(t *testing.T) {
	for flags, offered := range map[string]string{
		"":                                      readers,
		"--write --deny-tool deleteNote":        strings.Replace(all, " deleteNote", "", 1),
		"--write --deny-tool updateNoteContent": readers,
		"--write --deny-tool create*":           readers + " editNote",
		"--write --deny-tool getNoteById":       "listNotes",
		"--allow-tool search*":                  "",
		"--allow-tool searchNotes":              "searchNotes",
		"--write --pin notePublicId=alphasetup": "",
	} {
		t.Run(flags, func(t *testing.T) {
			s := newScene(t, strings.Fields(flags)...)
			want.Equal(t, "note tools", s.noteTools(), offered)
			told := s.instructions()
			for tool := range strings.FieldsSeq(all) {
				if !strings.Contains(offered, tool) {
					s.fails(tool, args{"note": "roadmap"}, "withheld")
					want.Lacks(t, told, tool)
				}
			}
			want.Equal(t, "pulls", s.requests(kontextedtest.PullRoute), 0)
		})
	}
}

func TestNothingOfAnotherWorkspaceIsReached(t *testing.T) {
	s := newScene(t, "--write")
	beta := s.server.Web("beta")
	theirs := beta.AddFolder("", "theirs")
	long := beta.Add("theirs/recipe", "bread timer")
	before := beta.Notes()
	for _, note := range []string{"betaplan", long, "beta-plan", s.server.Origin + "/workspaces/beta/notes/betaplan", s.server.Origin + "/workspaces/alpha/notes/betaplan"} {
		for tool, arguments := range map[string]args{
			"readNote": {}, "editNote": {"append": "x"}, "moveNote": {"to": "stolen"}, "deleteNote": {}, "undoNote": {},
			"writeNote": {"content": "x", "version": beta.Note("betaplan").Version},
		} {
			arguments["note"] = note
			want.Lacks(t, s.refuses(tool, arguments), "bread")
		}
	}
	s.refuses("readNote", args{"note": "https://notes.invalid/workspaces/alpha/notes/alphasetup"}, "another server")
	s.refuses("listNotes", args{"folder": theirs}, "no folder")
	s.ok("searchNotes", args{"query": "bread timer"}, "No note matches")
	for _, r := range s.server.SyncRequests() {
		want.Lacks(t, r.Query+r.Body, "beta")
	}

	s.fails("createNote", args{"name": "n", "title": "N", "folderPublicId": theirs}, "no folder")
	s.fails("createFolder", args{"name": "f", "displayName": "F", "parentPublicId": theirs}, "no folder")
	want.Equal(t, "notes and folders", len(s.web.Notes())+len(s.web.Folders()), 4)
	s.ok("createNote", args{"name": "n", "title": "N", "folderPublicId": "alphaguides"})
	want.Equal(t, "the other workspace", beta.Notes(), before)
}

func TestWithoutTheNoteTools(t *testing.T) {
	for why, tt := range map[string]struct {
		options kontextedtest.Options
		flags   []string
	}{
		"no sync routes":  {options: kontextedtest.Options{NoSync: true}},
		"--no-note-tools": {flags: []string{"--no-note-tools"}},
	} {
		t.Run(why, func(t *testing.T) {
			s := newSceneOn(t, tt.options, append(tt.flags, "--write")...)
			want.Equal(t, "tools", s.ToolNames(), slices.Concat(kontexted.ReadTools, kontexted.WriteTools))
			want.Lacks(t, string(s.Request("tools/list", nil).Result), "editNote")
			want.Equal(t, "instructions", s.instructions(), "")
			s.fails("readNote", args{"note": "roadmap"})
			s.ok("updateNoteContent", args{"notePublicId": "alpharoadmap", "content": "new"})
			s.fails("createNote", args{"name": "n", "title": "N", "folderPublicId": s.server.Web("beta").AddFolder("", "theirs")}, "no folder")
			want.Equal(t, "files with a note's text", s.filesWith("frost warnings"), nil)
			for _, command := range []string{"tools", "doctor"} {
				result := s.user.Run(command, "--alias", "alpha")
				want.Contains(t, result.Stdout+result.Stderr, why)
			}
			if !tt.options.NoSync {
				want.Equal(t, "sync requests", len(s.server.SyncRequests()), 0)
			}
		})
	}
}

func TestWithoutAWorkspace(t *testing.T) {
	t.Parallel()
	server, user := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	user.Setenv("KONTEXTED_TOKEN", server.Mint())
	want.Equal(t, "tools", user.Connect("serve", "mcp", "--url", server.URL).ToolNames(), kontexted.ReadTools)
	user.MustRun("login", "--url", server.URL, "--alias", "all", "--callback-port", "0")
	result := user.MustRun("tools", "--alias", "all")
	want.Contains(t, result.Stdout+result.Stderr, "no workspace")
	want.Equal(t, "sync requests", len(server.SyncRequests()), 0)
}

func TestWithoutAProfileNothingIsStored(t *testing.T) {
	t.Parallel()
	s := &scene{t: t, user: clitest.NewUser(t), server: kontextedtest.New(t, kontextedtest.Options{})}
	s.user.Setenv("KONTEXTED_TOKEN", s.server.Mint())
	s.Client = s.user.Connect("serve", "mcp", "--url", s.server.URL, "--workspace", "alpha", "--write")
	s.ok("deleteNote", args{"note": "roadmap"})
	s.ok("undoNote", args{"note": "roadmap"})
	s.ok("searchNotes", args{"query": "frost"}, "1. roadmap")
	want.Equal(t, "files with a note's text", s.filesWith("frost warnings"), nil)
}

func TestTheNoteToolsAreAudited(t *testing.T) {
	s := newScene(t, "--write")
	log := filepath.Join(s.user.Home, "audit.log")
	s.restart("--audit-log", log)
	s.ok("readNote", args{"note": "roadmap"})
	s.ok("deleteNote", args{"note": "roadmap"})
	s.CloseStdin()
	s.Wait()
	lines, _ := os.ReadFile(log)
	want.Contains(t, string(lines), `"tool":"readNote","write":false,"outcome":"ok"`, `"tool":"deleteNote","write":true,"outcome":"ok"`)
}

func TestAnInteractiveProxySignsInAgain(t *testing.T) {
	s := newScene(t)
	s.restart("--interactive")
	s.ok("listNotes", args{})
	s.server.RevokeLogins(kontextedtest.Revoked)
	s.ok("readNote", args{"note": "roadmap"}, "frost")
	want.Equal(t, "sign-ins", len(s.user.BrowserOpens()), 2)
}

func TestOnlyKontextedIsSentASyncRequest(t *testing.T) {
	t.Parallel()
	server, user := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	server.SetTools(server.Tools()[1:]...)
	user.Login(server)
	want.Equal(t, "tools", user.Connect("--alias", "alpha").ToolNames(), kontexted.ReadTools[1:])
	want.Equal(t, "sync requests", len(server.SyncRequests()), 0)
}

func TestAServersOwnToolIsNotShadowed(t *testing.T) {
	own := kontextedtest.Tool{Name: "readNote", Annotations: args{"readOnlyHint": true}, InputSchema: []byte(`{"type":"object","properties":{"workspaceSlug":{"type":"string"}}}`)}
	s := newSceneOn(t, kontextedtest.Options{ExtraTools: []kontextedtest.Tool{own}})
	want.Equal(t, "note tools", s.noteTools(), "searchNotes listNotes readNote")
	s.ok("readNote", args{"theirs": 1}, `{"theirs":1,"workspaceSlug":"alpha"}`)
}
