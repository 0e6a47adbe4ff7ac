package mirror

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/syncapi"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

type bearer string

func (token bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(req)
}

// open stands for one process.
func open(t *testing.T, server *kontextedtest.Server, dir string) *Mirror {
	t.Helper()
	base, _ := url.Parse(server.Origin)
	api := &syncapi.Client{Base: base, Workspace: "alpha", Transport: bearer(server.Mint()), Secrets: func() []string { return nil }, MaxPull: syncapi.MaxPull}
	m := New(api, dir, slog.New(slog.DiscardHandler))
	t.Cleanup(m.Close)
	return m
}

func silent(string) {}

func fullPulls(server *kontextedtest.Server) (n int) {
	for _, r := range server.SyncRequests() {
		if r.Path == kontextedtest.PullRoute && !strings.Contains(r.Query, "since=") {
			n++
		}
	}
	return n
}

// wantCurrent syncs m, and compares it with the server's own view.
func wantCurrent(t *testing.T, m *Mirror, web kontextedtest.Web) {
	t.Helper()
	s, err := m.Sync(t.Context(), silent)
	if err != nil {
		t.Fatal(err)
	}
	notes, folders, onServer := map[string]kontextedtest.Note{}, map[string]string{}, map[string]kontextedtest.Note{}
	for _, n := range s.Notes {
		body, err := m.Body(t.Context(), n)
		if err != nil {
			t.Fatal(err)
		}
		notes[n.ID] = kontextedtest.Note{ID: n.ID, FolderID: IDOf(n.Folder), Path: n.Path, Title: n.Title, Content: string(body), Version: n.Version()}
	}
	for _, f := range s.Folders {
		folders[f.ID] = f.Path
	}
	for _, n := range web.Notes() {
		onServer[n.ID] = n
	}
	want.Equal(t, "notes", notes, onServer)
	want.Equal(t, "folders", folders, web.Folders())
}

func changeSomething(r *rand.Rand, server *kontextedtest.Server, web kontextedtest.Web) {
	name := func() string { return []string{"a", "b", "c", "Not valid"}[r.IntN(4)] }
	text := func() string { return []string{"", "same", "crlf\r\n\x00😀\n", fmt.Sprint(r.Int())}[r.IntN(4)] }
	paths := web.Folders()
	folders := slices.SortedFunc(maps.Keys(paths), func(a, b string) int { return strings.Compare(paths[a], paths[b]) })
	folder := func() string { return append(folders, "")[r.IntN(len(folders)+1)] }
	notes := web.Notes()
	switch action := r.IntN(11); {
	case action < 2 || len(notes) == 0:
		web.Add([]string{"", "a/", "a/b/", "c/a/"}[r.IntN(4)]+name(), text())
	case action == 2:
		web.Save(notes[r.IntN(len(notes))].ID, text())
	case action == 3:
		web.Move(notes[r.IntN(len(notes))].ID, folder(), name())
	case action == 4:
		web.Delete(notes[r.IntN(len(notes))].ID)
	case action == 5 || len(folders) == 0:
		web.AddFolder(folder(), name())
	case action == 6:
		web.MoveFolder(folders[r.IntN(len(folders))], folder(), name())
	case action == 7:
		web.DeleteFolder(folders[r.IntN(len(folders))])
	case action == 8:
		web.PushFolderDelete(folders[r.IntN(len(folders))])
	default:
		server.Advance(time.Duration(r.IntN(4000)) * time.Millisecond)
	}
}

func TestTheCopyEqualsTheWorkspaceAfterAnyChanges(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(seed, 0))
			server, dir := kontextedtest.New(t, kontextedtest.Options{}), t.TempDir()
			web := server.Web("alpha")
			processes := []*Mirror{open(t, server, dir), open(t, server, dir)}
			for step := 0; step < 50 && !t.Failed(); step++ {
				for range r.IntN(5) {
					changeSomething(r, server, web)
				}
				if r.IntN(8) == 0 {
					processes[0] = open(t, server, dir)
				}
				wantCurrent(t, processes[r.IntN(2)], web)
			}
			want.Equal(t, "full pulls", fullPulls(server), 1)
			for _, request := range server.SyncRequests() {
				want.Lacks(t, request.Path, kontextedtest.NoteRoute) // every body came from the copy
			}
		})
	}
}

func TestProcessesShareOneFullPull(t *testing.T) {
	server, dir := kontextedtest.New(t, kontextedtest.Options{}), t.TempDir()
	var processes sync.WaitGroup
	for range 5 {
		m := open(t, server, dir)
		processes.Go(func() {
			if _, err := m.Sync(t.Context(), silent); err != nil {
				t.Error(err)
			}
		})
	}
	processes.Wait()
	want.Equal(t, "full pulls", fullPulls(server), 1)
}

func TestDamageIsMended(t *testing.T) {
	for pattern, pulls := range map[string]int{manifestFile: 2, stateFile: 1, "*" + bodySuffix: 1} {
		server, dir := kontextedtest.New(t, kontextedtest.Options{}), t.TempDir()
		wantCurrent(t, open(t, server, dir), server.Web("alpha"))
		files, _ := filepath.Glob(filepath.Join(dir, pattern))
		for _, file := range files {
			if err := os.Truncate(file, 30); err != nil {
				t.Fatal(err)
			}
		}
		server.Web("alpha").Add("new", "text")
		wantCurrent(t, open(t, server, dir), server.Web("alpha"))
		want.Equal(t, "full pulls after damage to "+pattern, fullPulls(server), pulls)
	}
}

func TestAChangeThatNoPullShowsRebuildsTheCopy(t *testing.T) {
	for name, change := range map[string]func(*kontextedtest.Server){
		"a restored database": func(s *kontextedtest.Server) { s.Web("alpha").Purge("alpharoadmap") },
		"a clock set back": func(s *kontextedtest.Server) {
			s.Advance(-time.Hour)
			s.Web("alpha").Save("alpharoadmap", "from the past")
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := kontextedtest.New(t, kontextedtest.Options{})
			m := open(t, server, "")
			wantCurrent(t, m, server.Web("alpha"))
			change(server)
			wantCurrent(t, m, server.Web("alpha"))
		})
	}
}

func TestADeletedNoteLeavesTheDisk(t *testing.T) {
	server, dir := kontextedtest.New(t, kontextedtest.Options{}), t.TempDir()
	m := open(t, server, dir)
	wantCurrent(t, m, server.Web("alpha"))
	server.Web("alpha").Delete("alpharoadmap")
	wantCurrent(t, m, server.Web("alpha"))
	bodies, _ := filepath.Glob(filepath.Join(dir, "*"+bodySuffix))
	want.Equal(t, "bodies", len(bodies), 2)
}

func TestAFolderThatCannotBeWrittenIsReplacedByMemory(t *testing.T) {
	server, file := kontextedtest.New(t, kontextedtest.Options{}), filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	m := open(t, server, filepath.Join(file, "copy"))
	wantCurrent(t, m, server.Web("alpha"))
	server.Web("alpha").Save("alpharoadmap", "changed")
	wantCurrent(t, m, server.Web("alpha"))
	want.Equal(t, "full pulls", fullPulls(server), 1)
}

func TestAPullThatIsCutChangesNothing(t *testing.T) {
	server := kontextedtest.New(t, kontextedtest.Options{})
	m := open(t, server, t.TempDir())
	server.InterceptSync(func(w http.ResponseWriter, r *http.Request, next func(http.ResponseWriter)) {
		if r.URL.Path != kontextedtest.PullRoute {
			next(w)
			return
		}
		whole := httptest.NewRecorder()
		next(whole)
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
	})
	_, _, err := m.Read(t.Context(), silent)
	want.Contains(t, fmt.Sprint(err), "no local copy")
	server.InterceptSync(nil)
	wantCurrent(t, m, server.Web("alpha"))
}

func TestASilentServerIsWaitedForOnce(t *testing.T) {
	server := kontextedtest.New(t, kontextedtest.Options{})
	m := open(t, server, t.TempDir())
	wantCurrent(t, m, server.Web("alpha"))
	stalled, resume := server.Stall()
	defer resume()
	open(t, server, "").enqueue()
	<-stalled

	m.Patience = 16 * time.Millisecond
	for _, waited := range []string{"16ms", "2ms", "2ms"} {
		s, outage, err := m.Read(t.Context(), silent)
		if err != nil || outage == nil || len(s.Notes) != 3 {
			t.Fatalf("Read = %v, %v, %v; want the copy and an outage", s, outage, err)
		}
		want.Contains(t, outage.Cause.Error(), "has not answered in "+waited)
	}

	server.Web("alpha").Add("new", "text")
	resume()
	m.Patience = time.Hour
	if s, outage, err := m.Read(t.Context(), silent); err != nil || outage != nil || len(s.Notes) != 4 {
		t.Fatalf("after the silence, Read = %v, %v, %v; want the workspace as it is", s, outage, err)
	}
	want.Equal(t, "the silence that is remembered", m.silence.Load(), nil)
}

func TestASilenceInTheMiddleOfAPullIsWaitedForOnce(t *testing.T) {
	server := kontextedtest.New(t, kontextedtest.Options{})
	m := open(t, server, t.TempDir())
	wantCurrent(t, m, server.Web("alpha"))
	silence, begin := context.WithCancel(t.Context())
	defer begin()
	server.InterceptSync(func(w http.ResponseWriter, r *http.Request, next func(http.ResponseWriter)) {
		if r.URL.Path != kontextedtest.PullRoute && silence.Err() == nil {
			next(w)
			return
		}
		begin()
		<-r.Context().Done()
	})
	m.enqueue()
	<-silence.Done()

	m.Patience = 16 * time.Millisecond
	for _, waited := range []string{"80ms", "2ms"} {
		_, outage, err := m.Read(t.Context(), silent)
		if err != nil || outage == nil {
			t.Fatalf("Read = %v, %v; want an outage", outage, err)
		}
		want.Contains(t, outage.Cause.Error(), "has not answered in "+waited)
	}
}

func TestALongPullReportsProgress(t *testing.T) {
	server, heard := kontextedtest.New(t, kontextedtest.Options{}), make(chan struct{})
	server.InterceptSync(func(w http.ResponseWriter, r *http.Request, next func(http.ResponseWriter)) {
		if r.URL.Path == kontextedtest.PullRoute {
			<-heard
		}
		next(w)
	})
	m, once := open(t, server, ""), sync.OnceFunc(func() { close(heard) })
	m.Patience = time.Millisecond // which does not apply while there is no copy
	_, outage, err := m.Read(t.Context(), func(message string) {
		if strings.Contains(message, "0 of 3 notes") {
			once()
		}
	})
	if err != nil || outage != nil {
		t.Errorf("Read gave %v, %v", outage, err)
	}
}

func TestLimits(t *testing.T) {
	server := kontextedtest.New(t, kontextedtest.Options{})
	id := server.Web("alpha").Add("huge", strings.Repeat("x", MaxNote+1))
	m := open(t, server, "")
	s, err := m.Sync(t.Context(), silent)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := m.Body(t.Context(), s.Note(id)); !errors.Is(err, ErrNoteTooLarge) {
		t.Errorf("the huge note gave %v", err)
	}

	server.InterceptSync(func(w http.ResponseWriter, _ *http.Request, _ func(http.ResponseWriter)) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"workspaceSlug":"alpha","noteCount":1000001}`)
	})
	_, err = m.Sync(t.Context(), silent)
	want.Contains(t, fmt.Sprint(err), "limit of 1,000,000", "--no-note-tools")
}

func TestAWorkspacePastTheLimitIsRefused(t *testing.T) {
	for name, syncBetween := range map[string]bool{"at the first pull": false, "as it grows": true} {
		t.Run(name, func(t *testing.T) {
			server, dir := kontextedtest.New(t, kontextedtest.Options{}), t.TempDir()
			web := server.Web("alpha")
			process := func() *Mirror {
				m := open(t, server, dir)
				m.api.MaxPull = 100_000
				return m
			}
			web.Add("first", strings.Repeat("x", 60_000))
			server.Advance(time.Minute) // so that no later pull holds both
			if syncBetween {
				wantCurrent(t, process(), web)
			}
			second := web.Add("second", strings.Repeat("y", 60_000))
			for range 2 {
				_, _, err := process().Read(t.Context(), silent)
				want.Contains(t, fmt.Sprint(err), "limit of 1 GiB", "--no-note-tools")
			}
			want.Equal(t, "full pulls", fullPulls(server), 1)
			bodies, _ := filepath.Glob(filepath.Join(dir, "*"+bodySuffix))
			want.Equal(t, "bodies left on disk", bodies, nil)

			web.Delete(second)
			wantCurrent(t, process(), web)
		})
	}
}
