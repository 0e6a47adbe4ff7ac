package kontexted_test

import (
	"strings"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestUnsavedTyping(t *testing.T) {
	const warning = "typing in the web editor"
	for name, skew := range map[string]time.Duration{"clocks that agree": 0, "a server an hour ahead": time.Hour} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "--write")
			s.server.Advance(skew)
			id := s.web.Add("plan", "a\n")
			pause := func() { s.server.Advance(5 * time.Second) }

			// Any write erases typing, so a call that changes nothing must send none.
			s.web.Type(id, "a\nb\n")
			s.ok("editNote", replace(id, "a", "a"), "Nothing changed")
			s.ok("moveNote", args{"note": id, "to": "plan"}, "Nothing changed")
			pause()
			s.wantContent(id, "a\nb\n")

			s.web.Type(id, "a\nb\nc\n")
			s.beforePush(pause)
			s.ok("editNote", replace(id, "a", "A"), warning)
			s.wantContent(id, "A\nb\nc\n")

			// The save just before is the only sign of the typing that even a move erases.
			s.web.Save(id, "saved\n")
			s.web.Type(id, "saved\nunsaved\n")
			s.ok("moveNote", args{"note": id, "to": "moved"}, warning)
			pause()
			s.wantContent(id, "saved\n")

			s.web.Save(id, "long ago\n")
			s.server.Advance(time.Minute)
			s.web.Type(id, "into a deleted note\n")
			want.Lacks(t, s.ok("deleteNote", args{"note": id}), warning)
			pause()
			s.fails("readNote", args{"note": id}, "no note")
		})
	}
}

func TestAWriteWaitsOutATeammatesFullPull(t *testing.T) {
	s := newScene(t, "--write")
	s.ok("listNotes", args{})
	other := clitest.NewUser(t)
	other.Login(s.server)
	teammate := other.Connect("--alias", "alpha")

	stalled, resume := s.server.Stall()
	defer resume()
	first := teammate.BeginCall("listNotes", args{})
	<-stalled
	before := len(s.server.Requests())
	write := s.BeginCall("editNote", args{"note": "roadmap", "append": "- Winter: quokkas."})
	for tick := time.Tick(time.Millisecond); len(s.server.Requests()) == before; {
		<-tick
	}
	want.Equal(t, "writes during the stall", s.writes(), 0)
	resume()

	want.Contains(t, teammate.Answer(first).Text, "3 notes")
	want.Contains(t, s.Answer(write).Text, "Edited")
	want.Equal(t, "entries", strings.Count(s.web.Note("roadmap").Content, "quokkas"), 1)
	want.Contains(t, teammate.Call("searchNotes", args{"query": "quokkas"}).Text, "1. roadmap")
}

func TestARequestThatIsTooLarge(t *testing.T) {
	s := newSceneOn(t, kontextedtest.Options{MaxBody: 10_000}, "--write")
	id := s.web.Add("plan", "a\n")
	s.ok("editNote", replace(id, "a", "b"))
	long := strings.Repeat("x", 10_000)
	s.fails("editNote", args{"note": id, "append": long}, "413", "nothing was written", "reverse proxy")
	s.fails("writeNote", args{"note": "long", "content": long}, "413", "nothing was written")
	want.Equal(t, "writes", s.writes(), 3)
	s.ok("undoNote", args{"note": id}, "Undid")
	s.wantContent(id, "a\n")
}

func TestANameAndATitleOfAnyLength(t *testing.T) {
	s := newScene(t, "--write", "--result-limit", "2000")
	id := s.web.Add(strings.Repeat("n", 5000), "# "+strings.Repeat("t", 10_000)+"\n\nquokka\n")
	before := s.web.Note(id)
	s.ok("searchNotes", args{"query": "quokka"}, "quokka", id)
	s.ok("listNotes", args{}, id, "welcome")
	s.ok("readNote", args{"note": id, "startLine": 3}, "quokka")
	s.ok("editNote", replace(id, "quokka", "wombat"), "+ wombat")
	after := s.web.Note(id)
	want.Equal(t, "path and title", after.Path+after.Title, before.Path+before.Title)
}
