package kontexted_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestEdit(t *testing.T) {
	s := newScene(t, "--write")
	id := s.web.Add("specs/api", "# API\r\n\r\n## Log\r\n\r\n- one\r\n\r\n## Limits\r\n\r\nthree\r\nretries\x00 ")
	result := s.ok("editNote", args{"note": "specs/api", "append": "", "section": nil, "edits": []args{{"oldText": "three\nretries", "newText": "five\nquick\nretries"}}}, "- three\n+ five\n+ quick")
	want.Equal(t, "version", field(result, "version"), s.web.Note(id).Version)
	s.ok("editNote", args{"note": id, "append": "- two", "section": "Log", "edits": nil})
	s.ok("editNote", replace(id, "quick\n", ""))
	const edited = "# API\r\n\r\n## Log\r\n\r\n- one\r\n- two\r\n\r\n## Limits\r\n\r\nfive\r\nretries\x00 "
	s.wantContent("specs/api", edited)

	s.refuses("editNote", args{"note": id, "edits": []args{{"oldText": "one", "newText": "1"}, {"oldText": "## limits", "newText": ""}}}, "edit 2 of 2", "line 8:\n## Limits")
	s.refuses("editNote", replace(id, "## ", "# "), "lines 3, 8")
	s.refuses("editNote", args{"note": id, "edits": []args{{"oldText": "one"}}}, "newText")
	s.refuses("editNote", args{"note": id, "edits": []args{{"oldText": "one", "newText": nil}}}, "newText")
	s.refuses("editNote", args{"note": id, "append": "x", "section": "Notes"}, "no section", "Limits")
	s.refuses("editNote", args{"note": id, "append": "x", "edits": []args{{"oldText": "one", "newText": "1"}}}, "not both")
	s.refuses("editNote", args{"note": id, "section": "Log", "edits": []args{{"oldText": "one", "newText": "1"}}}, "only with append")
	s.refuses("editNote", args{"note": id, "content": "x"}, "content")
	s.ok("editNote", replace(id, "one", "one"), "Nothing changed")
	s.wantContent("specs/api", edited)
}

func TestAnEditKeepsATeammatesSave(t *testing.T) {
	s := newScene(t, "--write")
	id := s.web.Add("plan", "a\nb\n")
	s.beforePush(func() { s.web.Save(id, "a\nb\ntheirs\n") })
	s.ok("editNote", replace("plan", "b", "B"), "typing in the web editor")
	s.wantContent(id, "a\nB\ntheirs\n")

	s.beforePush(func() { s.web.Move(id, "alphaguides", "renamed") })
	s.ok("editNote", replace("plan", "B", "C"), "path: guides/renamed")
	s.wantContent("guides/renamed", "a\nC\ntheirs\n")

	s.once(kontextedtest.PushRoute, func(w http.ResponseWriter, next func(http.ResponseWriter)) {
		held := httptest.NewRecorder()
		next(held)
		s.web.Save(id, "all theirs")
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(held.Body.Bytes())
	})
	want.Lacks(t, s.ok("editNote", replace(id, "C", "D"), "Someone else has changed"), "version:")
}

func TestTwentyAppendsFromFiveProcesses(t *testing.T) {
	s := newScene(t, "--write")
	id := s.web.Add("log", "# Log\n")
	// Those of one user take turns; those of others conflict.
	clients := []*clitest.Client{s.Client, s.user.Connect("--alias", "alpha")}
	for range 3 {
		other := clitest.NewUser(t)
		other.Login(s.server, "--write")
		clients = append(clients, other.Connect("--alias", "alpha"))
	}
	var calls []int
	for i := range 20 {
		calls = append(calls, clients[i%5].BeginCall("editNote", args{"note": "log", "append": fmt.Sprintf("- entry %d.", i)}))
	}
	for i, call := range calls {
		if answer := clients[i%5].Answer(call); answer.Failed() {
			t.Error(answer.Text)
		}
		want.Equal(t, fmt.Sprint("copies of entry ", i), strings.Count(s.web.Note(id).Content, fmt.Sprintf("entry %d.", i)), 1)
	}
}

func TestAnEditNeverMovesANote(t *testing.T) {
	s := newScene(t, "--write")
	inNamesake := s.web.Add("namesake", "old")
	s.web.Move(inNamesake, s.web.AddFolder("", "guides"), "namesake")
	foreign := s.web.Add("foreign", "old")
	s.web.Move(foreign, s.server.Web("beta").AddFolder("", "theirs"), "foreign")
	parent := s.web.AddFolder("", "parent")
	orphan := s.web.Add("parent/child/orphan", "old")
	s.web.PushFolderDelete(parent)
	for _, id := range []string{inNamesake, foreign, orphan, s.web.Add("v1.2/notes", "old"), s.web.Add("Old Name", "old")} {
		before, folders := s.web.Note(id), s.web.Folders()
		want.Lacks(t, s.ok("editNote", replace(id, "old", "new")), "Warning")
		s.wantContent(id, "new")
		s.ok("undoNote", args{"note": id})
		before.Version = s.web.Note(id).Version
		want.Equal(t, "the note", s.web.Note(id), before)
		want.Equal(t, "the folders", s.web.Folders(), folders)
	}
	want.Equal(t, "pushes", s.requests(kontextedtest.PushRoute), 0)

	// That route takes no version, so a save just after our read must be seen by a second one.
	s.once(kontextedtest.NoteRoute, func(w http.ResponseWriter, next func(http.ResponseWriter)) {
		next(w)
		s.web.Save(inNamesake, "old, and theirs")
	})
	s.ok("editNote", replace(inNamesake, "old", "new"))
	s.wantContent(inNamesake, "new, and theirs")
}

func TestAFolderRenamedDuringAPushIsReported(t *testing.T) {
	s := newScene(t, "--write")
	s.beforePush(func() { s.web.MoveFolder("alphaguides", "", "manuals") })
	s.ok("editNote", args{"note": "guides/setup", "append": "3. Enjoy."}, "Warning", "moveNote to manuals/setup")
}

func TestALostAnswer(t *testing.T) {
	s := newScene(t, "--write")
	id := s.web.Add("log", "- start\n")
	lose := func(route string, then func(send func())) {
		s.once(route, func(w http.ResponseWriter, next func(http.ResponseWriter)) {
			then(func() { next(httptest.NewRecorder()) })
			kontextedtest.Cut(w)
		})
	}
	lands := func(send func()) { send() }

	lose(kontextedtest.PushRoute, lands)
	s.ok("editNote", args{"note": id, "append": "- landed"})

	var late func()
	lose(kontextedtest.PushRoute, func(send func()) { late = send })
	s.ok("editNote", args{"note": id, "append": "- late"})
	s.server.InterceptSync(nil)
	late()
	s.wantContent(id, "- start\n- landed\n- late\n")

	lose(kontextedtest.PushRoute, func(send func()) {
		send()
		s.web.Save(id, s.web.Note(id).Content+"- theirs\n")
	})
	s.fails("editNote", args{"note": id, "append": "- unsure"}, "was lost", "readNote")
	s.wantContent(id, "- start\n- landed\n- late\n- unsure\n- theirs\n")

	lose(kontextedtest.CreateRoute, lands)
	want.Equal(t, "the new id", field(s.ok("writeNote", args{"note": "fresh", "content": "x"}), "id"), s.web.Note("fresh").ID)
	lose(kontextedtest.PushRoute, lands)
	s.ok("deleteNote", args{"note": "fresh"})

	lose(kontextedtest.PushRoute, func(send func()) { late = send })
	s.fails("writeNote", args{"note": "new/slow", "content": "x"}, "may still be")
	s.server.InterceptSync(nil)
	late()
	s.ok("undoNote", args{"note": "new/slow"}, "deleted")
	want.Equal(t, "notes", len(s.web.Notes()), 4)
}

func TestWrite(t *testing.T) {
	s := newScene(t, "--write")
	created := s.ok("writeNote", args{"note": "/specs/v2/api.md", "content": "\ufeffIntro\n\n## The *API*\n", "version": ""}, "title: The API", "new folder specs/v2")
	s.ok("writeNote", args{"note": "Guides/blank", "content": ""}, "path: guides/blank", "title: blank")

	current := s.web.Note("specs/v2/api")
	want.Lacks(t, s.refuses("writeNote", args{"note": "specs/v2/api", "content": "x"}, "readNote"), current.Version)
	s.beforePush(func() { s.web.Save(current.ID, "theirs\r\n") })
	stale := s.fails("writeNote", args{"note": "specs/v2/api", "content": "x", "version": field(created, "version")}, "has changed", "readNote")
	want.Lacks(t, stale, s.web.Note(current.ID).Version)
	s.refuses("writeNote", args{"note": current.ID, "content": "x", "version": "2999-01-01T00:00:00.000Z"}, "has changed")
	s.wantContent(current.ID, "theirs\r\n")

	version := field(s.ok("readNote", args{"note": current.ID}), "version")
	s.ok("writeNote", args{"note": current.ID, "content": "# Mine\n", "version": version}, "title: The API")
	s.wantContent("specs/v2/api", "# Mine\r\n")

	s.refuses("writeNote", args{"note": "gone", "content": "x", "version": version}, "leave version out")
	s.refuses("writeNote", args{"note": "My Specs/v1.2/Café menu", "content": "x"}, "my-specs/v1-2/cafe-menu would do")
	s.refuses("writeNote", args{"note": "../up", "content": "x"}, "does not allow")
	s.refuses("writeNote", args{"note": "drafts/", "content": "x"}, "names a folder")
	s.refuses("writeNote", args{"note": "empty"}, "content")
	s.refuses("writeNote", args{"note": "huge", "content": strings.Repeat("x", 10<<20+1)}, "10 MiB")
}

func TestMove(t *testing.T) {
	s := newScene(t, "--write")
	before := s.web.Note("roadmap")
	s.ok("moveNote", args{"note": "roadmap", "to": "plans/2027.md"}, "path: plans/2027", "Moved from roadmap")
	s.ok("moveNote", args{"note": before.ID, "to": "guides/", "title": "Next year"}, "path: guides/2027", "title: Next year")
	s.ok("moveNote", args{"note": before.ID, "to": "/"}, "path: 2027")
	s.wantContent("2027", before.Content)

	s.refuses("moveNote", args{"note": "2027"}, "give to")
	s.refuses("moveNote", args{"note": "2027", "to": "guides/setup"}, "guides/setup-2")
	s.refuses("moveNote", args{"note": "2027", "to": "guides"}, "guides/ to move")
	s.refuses("moveNote", args{"note": "2027", "to": "Next Year"}, "next-year would do")
	s.web.Add("v1.2/notes", "x")
	s.refuses("moveNote", args{"note": "2027", "to": "v1.2/"}, "would put the note elsewhere")
	s.web.Move(before.ID, s.web.AddFolder("", "guides"), "2027")
	s.refuses("moveNote", args{"note": "welcome", "to": "guides/"}, "several folders", "choose another")
	s.refuses("moveNote", args{"note": before.ID, "title": "Retitled"}, "several folders")
	s.refuses("writeNote", args{"note": "guides/new", "content": "x"}, "several folders")
	s.ok("moveNote", args{"note": before.ID, "to": "plans/"})
}

func TestNothingIsWrittenThatCouldNotBeUndone(t *testing.T) {
	s := newScene(t, "--write")
	if err := os.WriteFile(filepath.Join(s.user.Home, ".kontexted", "mcp", "undo"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	s.refuses("deleteNote", args{"note": "roadmap"}, "could not be undone")
	s.ok("updateNoteContent", args{"notePublicId": "alpharoadmap", "content": "as before there was an undo"})
	s.AwaitStderr("undoNote will not be able")
}

func TestADeletionChecksJustBefore(t *testing.T) {
	s := newScene(t, "--write")
	s.once(kontextedtest.NoteRoute, func(w http.ResponseWriter, next func(http.ResponseWriter)) {
		next(w)
		s.web.Save("alpharoadmap", "their last words")
	})
	s.ok("deleteNote", args{"note": "roadmap"})
	s.ok("undoNote", args{"note": "roadmap"})
	s.wantContent("roadmap", "their last words")
}

func TestAWriteDoesNotVouchForTextThatWasNotRead(t *testing.T) {
	s := newScene(t, "--write")
	id := s.web.Add("plan", "one\n")
	s.ok("readNote", args{"note": id})
	s.ok("editNote", replace(id, "one", "two"), "version:")
	s.web.Save(id, "two\ntheirs\n")
	s.fails("readNote", args{"note": id, "section": "Missing"})
	for _, result := range []string{
		s.ok("editNote", replace(id, "two", "two")),
		s.ok("editNote", replace(id, "two", "three")),
		s.ok("moveNote", args{"note": id, "title": "Plan"}),
		s.ok("undoNote", args{"note": id}),
	} {
		want.Contains(t, result, "changes that you have not read")
		want.Lacks(t, result, "version:")
	}
	s.ok("readNote", args{"note": id})
	s.ok("editNote", replace(id, "three", "four"), "version:")
	s.ok("updateNoteContent", args{"notePublicId": id, "content": "mine\n"})
	s.ok("editNote", replace(id, "mine", "all mine"), "version:")

	s.web.Save(id, "five\ntheirs\n")
	s.ok("writeNote", args{"note": id, "content": "six\ntheirs\n", "version": s.web.Note(id).Version}, "version:", "Replaced.")
}

func TestAReplacementDropsNothingThatWasNotRead(t *testing.T) {
	s := newScene(t, "--write", "--result-limit", "2000")
	var long strings.Builder
	for i := range 200 {
		fmt.Fprintf(&long, "Fact number %d.\r\n", i)
	}
	for _, tt := range []struct {
		text, tool string
		arguments  args
		advice     string
	}{
		{api, "readNote", args{"section": "Errors"}, "startLine=1 and endLine=23"},
		{api, "readNote", args{"endLine": 20}, "startLine=23 and endLine=23"},
		{api, "readNote", args{"outline": true}, "editNote"},
		{api, "editNote", args{"append": "More."}, "endLine=23"},
		{long.String(), "readNote", args{}, "endLine=200"},
		{strings.Repeat("x", 3000), "readNote", args{}, "line 1 is too long for readNote"},
		{"Acme owes Bob 7.", "editNote", replace("", "Acme", "Apex"), "1 line that"},
	} {
		id := s.web.Add("note", tt.text)
		tt.arguments["note"] = id
		part := s.ok(tt.tool, tt.arguments)
		s.refuses("writeNote", args{"note": id, "content": body(part), "version": field(part, "version")}, "have not read", tt.advice)
	}

	rewrite := func(id, content string, parts ...string) {
		t.Helper()
		s.ok("writeNote", args{"note": id, "content": content, "version": s.web.Note(id).Version}, parts...)
	}
	id := s.web.Add("in-parts", api)
	s.ok("readNote", args{"note": id, "endLine": 10})
	s.ok("editNote", replace(id, "Codes.", "Status codes."))
	s.ok("readNote", args{"note": id, "startLine": 11})
	rewrite(id, "first")
	rewrite(id, "second")

	id = s.web.Add("kept", api)
	s.ok("readNote", args{"note": id, "section": "Linux"})
	rewrite(id, strings.Replace(api, "apt", "dnf", 1))

	id = s.web.Add("relayed", api)
	s.ok("readNote", args{"note": id, "outline": true})
	s.ok("getNoteById", args{"notePublicId": id})
	rewrite(id, "new")

	// What another process has shown is not known, so there is only a warning.
	id = s.web.Add("elsewhere", api)
	rewrite(id, "## Linux\n", "had 23 lines", "undoNote")
	version := field(s.ok("undoNote", args{"note": id}), "version")
	s.refuses("writeNote", args{"note": id, "content": "## Linux\n", "version": version}, "have not read")
}

func TestTheAdviceOfARefusedReplacementLeadsToItsEnd(t *testing.T) {
	s := newScene(t, "--write", "--result-limit", "2000")
	for width := 1770; width < 1870; width += 5 { // around the longest line that is shown whole
		id := s.web.Add(fmt.Sprint("n", width), "# Plan\n"+strings.Repeat("é", width)+"\nThe end.\n")
		rewrite := args{"note": id, "content": "new", "version": field(s.ok("readNote", args{"note": id, "endLine": 1}), "version")}
		if advice := s.refuses("writeNote", rewrite); strings.Contains(advice, "getNoteById") {
			s.ok("getNoteById", args{"notePublicId": id})
		} else {
			want.Contains(t, advice, "startLine=2 and endLine=3")
			s.ok("readNote", args{"note": id, "startLine": 2, "endLine": 3})
			s.ok("readNote", args{"note": id, "startLine": 3})
		}
		s.ok("writeNote", rewrite, "Replaced")
	}
}

func TestAppendingToASection(t *testing.T) {
	s := newScene(t, "--write")
	id := s.web.Add("log", "## New\r\n\r\n- a\r\n\r\n---\r\n\r\n## Old\r\n\r\n### May\r\n\r\n- y\r\n")
	want.Lacks(t, s.ok("editNote", args{"note": id, "section": "New", "append": "- b"}), "subsection")
	s.ok("editNote", args{"note": id, "section": "Old", "append": "- z"}, `last subsection, "May"`)
	s.wantContent(id, "## New\r\n\r\n- a\r\n- b\r\n\r\n---\r\n\r\n## Old\r\n\r\n### May\r\n\r\n- y\r\n- z\r\n")
}
