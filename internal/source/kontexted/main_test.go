package kontexted_test

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestMain(m *testing.M) { clitest.Main(m) }

type args = clitest.Args

// A scene is a user whose assistant is connected to the workspace alpha, and a
// teammate in the web app.
type scene struct {
	*clitest.Client
	t      *testing.T
	user   *clitest.User
	server *kontextedtest.Server
	web    kontextedtest.Web
}

func newScene(t *testing.T, loginFlags ...string) *scene {
	t.Helper()
	return newSceneOn(t, kontextedtest.Options{}, loginFlags...)
}

func newSceneOn(t *testing.T, options kontextedtest.Options, loginFlags ...string) *scene {
	t.Helper()
	t.Parallel()
	s := &scene{t: t, user: clitest.NewUser(t), server: kontextedtest.New(t, options)}
	s.web = s.server.Web("alpha")
	t.Cleanup(func() {
		// Events miss changes, and a push's folder changes check neither workspace nor subfolders.
		for _, r := range s.server.SyncRequests() {
			want.Lacks(t, r.Path+r.Body, "/api/sync/events", `"type":"folder.`)
		}
	})
	s.user.Login(s.server, loginFlags...)
	s.restart()
	return s
}

// restart connects the assistant to a new process.
func (s *scene) restart(flags ...string) {
	s.Client = s.user.Connect(append([]string{"--alias", "alpha"}, flags...)...)
}

// ok makes a call that must succeed and say each of parts.
func (s *scene) ok(tool string, arguments args, parts ...string) string {
	s.t.Helper()
	answer := s.Call(tool, arguments)
	if answer.Failed() {
		s.t.Fatalf("%s %v failed: %s", tool, arguments, answer.Text)
	}
	want.Contains(s.t, answer.Text, parts...)
	return answer.Text
}

// fails makes a call that must fail and say each of parts.
func (s *scene) fails(tool string, arguments args, parts ...string) string {
	s.t.Helper()
	answer := s.Call(tool, arguments)
	if !answer.Failed() {
		s.t.Fatalf("%s %v succeeded: %s", tool, arguments, answer.Text)
	}
	want.Contains(s.t, answer.Text, parts...)
	return answer.Text
}

// refuses is fails for a call that must send no write.
func (s *scene) refuses(tool string, arguments args, parts ...string) string {
	s.t.Helper()
	before := s.writes()
	text := s.fails(tool, arguments, parts...)
	want.Equal(s.t, "writes sent by a refused "+tool, s.writes()-before, 0)
	return text
}

func (s *scene) writes() int {
	return s.requests(kontextedtest.PushRoute) + s.requests(kontextedtest.UpdateRoute) + s.requests(kontextedtest.CreateRoute)
}

func (s *scene) requests(route string) (n int) {
	for _, r := range s.server.SyncRequests() {
		if r.Path == route {
			n++
		}
	}
	return n
}

// once hands the next request for route to handle.
func (s *scene) once(route string, handle func(w http.ResponseWriter, next func(http.ResponseWriter))) {
	var once sync.Once
	s.server.InterceptSync(func(w http.ResponseWriter, r *http.Request, next func(http.ResponseWriter)) {
		first := false
		if r.URL.Path == route {
			once.Do(func() { first = true })
		}
		if first {
			handle(w, next)
		} else {
			next(w)
		}
	})
}

// beforePush has the teammate act as the next push arrives.
func (s *scene) beforePush(act func()) {
	s.once(kontextedtest.PushRoute, func(w http.ResponseWriter, next func(http.ResponseWriter)) {
		act()
		next(w)
	})
}

func (s *scene) wantContent(note, content string) {
	s.t.Helper()
	want.Equal(s.t, "the text of "+note, s.web.Note(note).Content, content)
}

// filesWith returns the files in the user's home that hold text.
func (s *scene) filesWith(text string) (files []string) {
	_ = filepath.WalkDir(s.user.Home, func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), text) {
			files = append(files, path)
		}
		return nil
	})
	return files
}

func replace(note, old, fresh string) args {
	return args{"note": note, "edits": []args{{"oldText": old, "newText": fresh}}}
}

// field returns a value from a result's header.
func field(result, name string) string {
	if match := regexp.MustCompile(`(?m)^` + name + `: (.*)$`).FindStringSubmatch(result); match != nil {
		return match[1]
	}
	return ""
}

// body returns what follows a result's header.
func body(result string) string {
	_, text, _ := strings.Cut(result, "\n---\n")
	return text
}
