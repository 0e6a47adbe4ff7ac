package kontexted_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestUndoGoesBackThroughEveryKindOfChange(t *testing.T) {
	s := newScene(t, "--write")
	first := field(s.ok("writeNote", args{"note": "drafts/plan", "content": "# Plan\n\none\n"}), "id")
	s.ok("editNote", replace(first, "one", "two"))
	s.ok("updateNoteContent", args{"notePublicId": first, "content": "\ufeffthree"})
	s.ok("moveNote", args{"note": first, "to": "guides/final", "title": "Final"})
	s.ok("deleteNote", args{"note": first})
	want.Equal(t, "the deleted note", s.web.Note(first), kontextedtest.Note{})

	s.user.Login(s.server, "--write")
	s.restart()
	s.web.MoveFolder("alphaguides", "", "manuals")
	second := field(s.ok("undoNote", args{"note": "guides/final"}, "new id", "path: manuals/final", "title: Final"), "id")
	s.wantContent(second, "three")
	s.ok("undoNote", args{"note": second}, "path: drafts/plan", "title: Plan")
	s.ok("undoNote", args{"note": "drafts/plan"})
	s.wantContent(second, "# Plan\n\ntwo\n")
	s.user.MustRun("call", "--alias", "alpha", "undoNote", "note=drafts/plan")
	s.wantContent(second, "# Plan\n\none\n")
	_, file, _ := strings.Cut(s.ok("undoNote", args{"note": "drafts/plan"}, "deleted"), "30 days in ")
	kept, _ := os.ReadFile(file)
	want.Equal(t, "the text that was set aside", string(kept), "# Plan\n\none\n")
	want.Equal(t, "notes", len(s.web.Notes()), 3)
	s.refuses("undoNote", args{"note": "drafts/plan"}, "no note")
	s.refuses("undoNote", args{"note": "roadmap"}, "nothing to undo")
}

func TestUndoNeverLosesSomeoneElsesWork(t *testing.T) {
	s := newScene(t, "--write")
	id := s.web.Add("plan", "a")
	note := args{"note": id}
	s.ok("editNote", replace(id, "a", "b"))
	s.web.Save(id, "b, theirs")
	s.refuses("undoNote", note, "someone else has changed")
	s.ok("editNote", replace(id, "b", "c"))
	s.ok("undoNote", note)
	s.refuses("undoNote", note, "someone else has changed")

	s.ok("editNote", replace(id, "b", "d"))
	s.beforePush(func() { s.web.Save(id, "at the last moment") })
	s.fails("undoNote", note, "someone else has changed")
	s.wantContent(id, "at the last moment")

	s.ok("editNote", replace(id, "last", "first"))
	s.web.Delete(id)
	s.refuses("undoNote", note, "someone else has deleted")
}

func TestUndoNeedsItsPath(t *testing.T) {
	s := newScene(t, "--write")
	s.ok("deleteNote", args{"note": "guides/setup"})
	s.ok("moveNote", args{"note": "roadmap", "to": "plan"})
	s.web.Add("guides/setup", "theirs")
	other := s.web.Add("roadmap", "theirs")
	s.refuses("undoNote", args{"note": "guides/setup"}, "another note has the path")
	s.refuses("undoNote", args{"note": "plan"}, "another note has the path")

	s.web.DeleteFolder("alphaguides")
	s.web.Delete(other)
	s.ok("undoNote", args{"note": "alphasetup"}, "path: guides/setup")
	s.ok("undoNote", args{"note": "roadmap"}, "Moved back from plan")
}

func TestARepeatedUndoDoesNotGoBackTwice(t *testing.T) {
	s := newScene(t, "--write")
	id := s.web.Add("plan", "a")
	s.ok("editNote", replace(id, "a", "b"))
	s.ok("editNote", replace(id, "b", "c"))
	s.once(kontextedtest.PushRoute, func(w http.ResponseWriter, next func(http.ResponseWriter)) {
		next(httptest.NewRecorder())
		s.server.InterceptSync(func(w http.ResponseWriter, _ *http.Request, _ func(http.ResponseWriter)) {
			w.WriteHeader(http.StatusGatewayTimeout)
		})
		w.WriteHeader(http.StatusGatewayTimeout)
	})
	s.fails("undoNote", args{"note": id}, "was lost")
	s.server.InterceptSync(nil)
	s.ok("undoNote", args{"note": id}, "already undone")
	s.wantContent(id, "b")
	s.ok("undoNote", args{"note": id})
	s.wantContent(id, "a")
}

func TestTheFilesFollowTheProfile(t *testing.T) {
	s := newScene(t, "--write")
	s.ok("searchNotes", args{"query": "frost"})
	s.ok("editNote", replace("roadmap", "frost warnings", "hail warnings"))
	s.CloseStdin()
	s.Wait()
	s.user.MustRun("set", "--alias", "alpha", "--rename", "garden")
	s.user.MustRun("call", "--alias", "garden", "undoNote", "note=roadmap")
	s.user.MustRun("call", "--alias", "garden", "deleteNote", "note=welcome")
	if len(s.filesWith("frost warnings")) == 0 || len(s.filesWith("tells gardeners")) == 0 {
		t.Error("the copy or the undo history is not on disk")
	}
	s.user.MustRun("logout", "--alias", "garden")
	want.Equal(t, "files with a note's text", append(s.filesWith("frost warnings"), s.filesWith("tells gardeners")...), nil)
}

func TestUndoFindsTheNoteThatWasMeant(t *testing.T) {
	s := newScene(t, "--write")
	s.web.Add("setup", "at the root")
	s.ok("deleteNote", args{"note": "setup"})
	s.ok("updateNoteContent", args{"notePublicId": "alphasetup", "content": "in a folder"})
	s.ok("undoNote", args{"note": "setup"})
	s.wantContent("setup", "at the root")
	s.wantContent("guides/setup", "in a folder")

	s.web.Add("README", "upper")
	s.web.Add("readme", "lower")
	s.ok("editNote", replace("readme", "lower", "edited"))
	s.ok("deleteNote", args{"note": "README"})
	s.ok("undoNote", args{"note": "README"})
	s.wantContent("README", "upper")
	s.wantContent("readme", "edited")

	s.ok("deleteNote", args{"note": "guides/setup"})
	s.web.MoveFolder("alphaguides", "", "manuals")
	s.ok("undoNote", args{"note": "manuals/setup"}, "path: manuals/setup")
}

func TestACallUnderWayLeavesNothingAfterALogout(t *testing.T) {
	for tool, tt := range map[string]struct {
		route     string
		arguments args
	}{
		"searchNotes": {kontextedtest.PullRoute, args{"query": "frost"}},
		"editNote":    {kontextedtest.PushRoute, args{"note": "roadmap", "append": "x"}},
	} {
		t.Run(tool, func(t *testing.T) {
			s := newScene(t, "--write")
			arrived, proceed := make(chan struct{}), make(chan struct{})
			s.once(tt.route, func(w http.ResponseWriter, next func(http.ResponseWriter)) {
				close(arrived)
				<-proceed
				next(w)
			})
			call := s.BeginCall(tool, tt.arguments)
			<-arrived
			logout := s.user.Run("logout", "--alias", "alpha")
			close(proceed)
			want.Contains(t, logout.Stderr, "Removed")
			want.Contains(t, s.Answer(call).Text, "roadmap")
			s.CloseStdin()
			s.Wait()
			want.Equal(t, "files with a note's text", s.filesWith("frost"), nil)
		})
	}
}

func TestARelayedUpdateThatFailedAfterItRanCanBeUndone(t *testing.T) {
	for name, fail := range map[string]func(http.ResponseWriter, kontextedtest.Message){
		"a gateway's time-out": func(w http.ResponseWriter, _ kontextedtest.Message) { w.WriteHeader(http.StatusGatewayTimeout) },
		"an error of the server's": func(w http.ResponseWriter, m kontextedtest.Message) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32603,"message":"failed"}}`, m.ID)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "--write")
			s.server.Intercept(func(w http.ResponseWriter, _ *http.Request, m kontextedtest.Message, serve func(http.ResponseWriter)) {
				if m.Tool != "updateNoteContent" {
					serve(w)
					return
				}
				serve(httptest.NewRecorder())
				fail(w, m)
			})
			s.fails("updateNoteContent", args{"notePublicId": "alphawelcome", "content": "Overwritten."})
			s.ok("readNote", args{"note": "alphawelcome"}, "Overwritten.")
			s.ok("undoNote", args{"note": "alphawelcome"})
			s.ok("readNote", args{"note": "alphawelcome"}, "# Welcome")
		})
	}
}
