package kontexted_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

const api = "# The API\n\nIntro.\n\n## Errors\n\nCodes.\n\n### Retries\n\nA client waits for Retry-After, and is limited to three retries.\n\n" +
	"## Linux\n\n### Install\n\napt\n\n## macOS\n\n### Install\n\nbrew\n"

func TestSearch(t *testing.T) {
	s := newScene(t)
	id := s.web.Add("specs/api", api)
	s.ok("searchNotes", args{"query": "how are retries limited"}, "1. specs/api > The API > Errors > Retries (lines 9-11)", "Retry-After")
	s.ok("searchNotes", args{"query": "retries", "folder": "/Guides/"}, "No note matches")
	s.fails("searchNotes", args{"query": "retries", "folder": "spec"}, "no folder spec", "specs/")
	s.ok("searchNotes", args{"query": "RY-AFT", "exact": true}, "1 line of 1 note", "specs/api:11: A client waits")
	s.ok("searchNotes", args{"query": "install", "exact": true, "limit": 1}, "specs/api:15:", "offset=1")
	s.ok("searchNotes", args{"query": "install", "exact": true, "offset": 1}, "specs/api:21:")
	s.fails("searchNotes", args{"query": "a", "workspaceSlug": "beta"}, "workspaceSlug")

	s.web.Save(id, "Now about quokkas.")
	s.web.MoveFolder(s.web.Note(id).FolderID, "", "design")
	s.ok("searchNotes", args{"query": "quokka"}, "1. design/api")
	s.web.Delete(id)
	s.ok("searchNotes", args{"query": "quokka"}, "No note matches")

	output := s.user.MustRun("call", "--alias", "alpha", "searchNotes", "query=frost warnings").Stdout
	want.Contains(t, output, "1. roadmap")
}

func TestADefaultSearchIsShort(t *testing.T) {
	s := newScene(t)
	for i := range 30 {
		s.web.Add(fmt.Sprint("many/note-", i), fmt.Sprintf("# Note %d\n\n%s", i, strings.Repeat(fmt.Sprintf("The quokka number %d smiles at visitors. ", i), 200)))
	}
	if text := s.ok("searchNotes", args{"query": "quokka"}, "\n10. ", "offset=10"); len(text) > 4500 {
		t.Errorf("the result has %d characters", len(text))
	}
}

func TestRead(t *testing.T) {
	s := newScene(t)
	id := s.web.Add("specs/api", api)
	whole := "path: specs/api\nid: " + id + "\ntitle: The API\nversion: " + s.web.Note(id).Version + "\nlines: 1-23 of 23\n---\n" + api
	for _, note := range []string{"specs/api", " /specs/api.md ", "Specs//API.MD", id, s.server.Origin + "/workspaces/alpha/notes/" + id + "?tab=1"} {
		want.Equal(t, note, s.ok("readNote", args{"note": note, "section": "", "startLine": nil}), whole)
	}
	want.Equal(t, "a section", body(s.ok("readNote", args{"note": id, "section": "macOS > Install"}, "lines: 21-23 of 23")), "### Install\n\nbrew\n")
	want.Equal(t, "lines", body(s.ok("readNote", args{"note": id, "startLine": 3, "endLine": 5})), "Intro.\n\n## Errors\n")
	want.Lacks(t, s.ok("readNote", args{"note": id, "outline": true}, "### Retries (lines 9-11)"), "Intro")

	s.fails("readNote", args{"note": id, "section": "Install"}, "Linux > Install", "macOS > Install")
	s.fails("readNote", args{"note": id, "section": "Windows"}, "Errors")
	s.fails("readNote", args{"note": id, "section": "Errors", "startLine": 2}, "just one of")
	s.fails("readNote", args{"note": id, "startLine": 24}, "23 lines")
	s.fails("readNote", args{"note": "api"}, "specs/api")
	s.fails("readNote", args{"note": "specs"}, "is a folder")
	twin := s.web.Add("specs/api", "twin")
	s.fails("readNote", args{"note": "specs/api"}, "2 notes", id, twin)
}

func TestALongNoteCanBeReadInParts(t *testing.T) {
	s := newScene(t, "--result-limit", "3000")
	var text strings.Builder
	for i := range 60 {
		fmt.Fprintf(&text, "## Part %d\r\n\r\n%s\r\n\r\n", i, strings.Repeat("слово word ", 20))
	}
	s.web.Add("long", text.String())
	result, joined := s.ok("readNote", args{"note": "long"}, "outline:\n## Part 0 (lines 1-3)"), ""
	for {
		if n := utf8.RuneCountInString(result); n > 3000 {
			t.Fatalf("a result has %d characters", n)
		}
		part, footer, more := strings.Cut(body(result), "\n[That is all")
		if joined += part; !more {
			break
		}
		next, _ := strconv.Atoi(regexp.MustCompile(`startLine=(\d+)`).FindStringSubmatch(footer)[1])
		result = s.ok("readNote", args{"note": "long", "startLine": next})
	}
	want.Equal(t, "the parts together", joined, text.String())

	s.web.Add("wide", strings.Repeat("x", 5000)+"\nnext\n")
	s.ok("readNote", args{"note": "wide"}, "Line 1 is cut", "startLine=2")
}

func TestList(t *testing.T) {
	s := newScene(t, "--result-limit", "2000")
	s.web.AddFolder("", "empty")
	s.ok("listNotes", args{}, "3 notes and 2 folders", "empty/ (0 notes)\nguides/ (1 note)\nguides/setup: Setup guide (125 B, 2026-01-01T00:00Z)\nroadmap")
	want.Lacks(t, s.ok("listNotes", args{"depth": 1}, "guides/ (1 note)"), "guides/setup")

	for i := range 70 {
		s.web.Add(fmt.Sprintf("log/2026/day-%02d", i), "text")
	}
	want.Lacks(t, s.ok("listNotes", args{}, "log/2026/ (70 notes)", "2 levels deep"), "day-00")
	first := s.ok("listNotes", args{"folder": "log/2026"}, "day-00")
	shown := strings.Count(first, "day-")
	want.Contains(t, first, fmt.Sprint("offset=", shown))
	s.ok("listNotes", args{"folder": "log/2026", "offset": shown}, fmt.Sprintf("\nlog/2026/day-%02d", shown), "day-69")

	s.server.Advance(time.Second)
	s.web.Save("alphasetup", "new")
	s.ok("listNotes", args{"since": "2h"}, "71 notes", "newest first.\nguides/setup")
	s.ok("listNotes", args{"since": "2025-12-31", "folder": "guides"}, "1 note")
	s.ok("listNotes", args{"since": "2999-01-01 10:00"}, "0 notes")
	s.fails("listNotes", args{"since": "lately"}, "7d")
}

func TestTheCopyIsMadeOnceAtTheFirstUse(t *testing.T) {
	s := newScene(t)
	s.Tools()
	want.Equal(t, "pulls before the first use", s.requests(kontextedtest.PullRoute), 0)
	s.ok("listNotes", args{})
	s.server.Forget()
	s.user.Login(s.server)
	s.restart()
	s.ok("searchNotes", args{"query": "frost"}, "roadmap")
	for _, r := range s.server.SyncRequests() {
		if r.Path == kontextedtest.PullRoute {
			want.Contains(t, r.Query, "since=")
		}
	}
}

func TestOffline(t *testing.T) {
	s := newScene(t, "--write")
	want.Lacks(t, s.ok("listNotes", args{}), "Offline")
	s.server.InterceptSync(func(w http.ResponseWriter, _ *http.Request, _ func(http.ResponseWriter)) {
		w.WriteHeader(http.StatusBadGateway)
	})
	s.ok("readNote", args{"note": "roadmap"}, "Offline", "old", "502", "frost")
	s.refuses("editNote", args{"note": "roadmap", "append": "- queued?"}, "nothing was written or queued")
	s.server.InterceptSync(nil)

	s.server.Stop()
	s.restart()
	s.ok("searchNotes", args{"query": "frost"}, "Offline", "1. roadmap")
	s.fails("readNote", args{"note": "newer"}, "Offline")
	s.fails("deleteNote", args{"note": "roadmap"})
	want.Contains(t, s.user.MustRun("call", "--alias", "alpha", "listNotes").Stdout, "Offline", "guides/setup")

	if err := s.server.Restart(); err != nil {
		t.Fatal(err)
	}
	want.Lacks(t, s.ok("readNote", args{"note": "roadmap"}), "Offline", "queued")
}

func TestARefreshThatFailsIsAnOutage(t *testing.T) {
	s := newScene(t)
	s.ok("listNotes", args{})
	s.server.SetTokenEndpointDown(true)
	s.server.RevokeAccessTokens()
	s.ok("readNote", args{"note": "roadmap"}, "Offline", "frost")
}

func TestARefusalClosesTheCopy(t *testing.T) {
	for name, refuse := range map[string]func(*scene) (accept func()){
		"of the workspace": func(s *scene) func() { return s.web.Close() },
		"of the login": func(s *scene) func() {
			s.server.RevokeLogins(kontextedtest.Revoked)
			return func() { s.user.Login(s.server) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			read := args{"note": "roadmap"}
			s.ok("readNote", read)
			accept := refuse(s)
			want.Lacks(t, s.fails("readNote", read), "frost")
			s.server.Stop()
			s.restart()
			want.Lacks(t, s.fails("readNote", read), "frost")

			if err := s.server.Restart(); err != nil {
				t.Fatal(err)
			}
			accept()
			s.ok("readNote", read)
			s.server.Stop()
			s.ok("readNote", read, "Offline")
		})
	}
}

func TestARefusalOfARelayedCallClosesTheCopyToo(t *testing.T) {
	s := newScene(t)
	s.ok("listNotes", args{})
	s.web.Close()
	s.fails("getWorkspaceTree", args{})
	s.server.Stop()
	s.fails("listNotes", args{}, "last refused")
}

func TestACopyThatIsNoLongerUsedIsRemoved(t *testing.T) {
	s := newScene(t)
	s.CloseStdin()
	s.Wait()
	s.user.MustRun("call", "--alias", "alpha", "searchNotes", "query=frost")
	s.user.MustRun("set", "--alias", "alpha", "--workspace", "beta")
	want.Contains(t, s.user.MustRun("call", "--alias", "alpha", "searchNotes", "query=frost bread").Stdout, "1. beta-plan")
	want.Equal(t, "files of the earlier workspace", s.filesWith("frost warnings"), nil)
	s.user.MustRun("set", "--alias", "alpha", "--no-note-tools")
	s.user.MustRun("tools", "--alias", "alpha")
	want.Equal(t, "files without the note tools", s.filesWith("bread timer"), nil)
}

func TestAnExpiredTokenIsRenewedWithoutAChallenge(t *testing.T) {
	s := newScene(t, "--write")
	s.ok("listNotes", args{})
	s.beforePush(s.server.RevokeAccessTokens)
	s.ok("editNote", args{"note": "roadmap", "append": "- Winter: rest."})
	want.Equal(t, "entries", strings.Count(s.web.Note("roadmap").Content, "Winter"), 1)
}

func TestAHitUnderLongHeadingsCanBeReadByName(t *testing.T) {
	s := newScene(t)
	long := strings.Repeat(" and so on", 9)
	s.web.Add("deep", "# One"+long+"\n\n## Two"+long+"\n\n### Three"+long+"\n\nquokka\n")
	hit := regexp.MustCompile(`1\. deep > (.*) \(lines`).FindStringSubmatch(s.ok("searchNotes", args{"query": "quokka"}))
	s.ok("readNote", args{"note": "deep", "section": hit[1]}, "lines: 5-7")
}

func TestARefusalOfAWriteClosesTheCopyToo(t *testing.T) {
	s := newScene(t, "--write")
	s.beforePush(func() { s.web.Close() })
	s.fails("editNote", args{"note": "roadmap", "append": "x"}, "no workspace")
	s.server.Stop()
	s.fails("listNotes", args{}, "last refused")
}

func TestACopyThatTheUserDeletesIsStoredAgain(t *testing.T) {
	s := newScene(t)
	s.ok("listNotes", args{})
	if err := os.RemoveAll(filepath.Join(s.user.Home, ".kontexted", "mcp", "cache", "notes")); err != nil {
		t.Fatal(err)
	}
	s.ok("searchNotes", args{"query": "frost"}, "1. roadmap")
	s.server.Stop()
	s.restart()
	s.ok("readNote", args{"note": "roadmap"}, "Offline", "frost")
}
