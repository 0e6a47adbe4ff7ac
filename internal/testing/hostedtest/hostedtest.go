// Package hostedtest puts a fake service on loopback, records what it is sent, and
// lets a test replace its answers.
package hostedtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

// A Server runs its handler one request at a time, so a fake needs no lock.
type Server struct {
	URL string

	t        testing.TB
	mu       sync.Mutex
	handler  http.Handler
	requests []string
	canned   []Canned
}

// A Canned reply answers the next request that starts with Match, in the handler's place.
type Canned struct {
	Match      string // such as "POST /v1/"
	Status     int    // 200 if zero
	RetryAfter string
	Body       string
	HangUp     bool // close the connection instead
}

// New starts a server that ends with the test.
func New(t testing.TB, handler http.Handler) *Server {
	s := &Server{t: t, handler: handler}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a short body shows in the record
	r.Body = io.NopCloser(bytes.NewReader(body))
	var decoded any
	if json.Unmarshal(body, &decoded) == nil {
		body, _ = json.Marshal(decoded) // sorts the members
	}
	line := strings.TrimSpace(r.Method + " " + r.RequestURI + " " + string(body))

	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, line)
	i := slices.IndexFunc(s.canned, func(c Canned) bool { return strings.HasPrefix(line, c.Match) })
	if i < 0 {
		s.handler.ServeHTTP(w, r)
		return
	}
	reply := s.canned[i]
	s.canned = slices.Delete(s.canned, i, i+1)
	if reply.HangUp {
		panic(http.ErrAbortHandler)
	}
	if reply.RetryAfter != "" {
		w.Header().Set("Retry-After", reply.RetryAfter)
	}
	w.WriteHeader(cmp.Or(reply.Status, http.StatusOK))
	_, _ = io.WriteString(w, reply.Body) // the client may have gone
}

// Answer replaces the canned replies. Each is used once.
func (s *Server) Answer(replies ...Canned) {
	s.Edit(func() { s.canned = slices.Clone(replies) })
}

// Edit runs change between requests.
func (s *Server) Edit(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// Requests returns those since the last call, each as "METHOD URI BODY".
func (s *Server) Requests() (requests []string) {
	s.Edit(func() { requests, s.requests = s.requests, nil })
	return requests
}

// Expect checks Requests.
func (s *Server) Expect(requests ...string) {
	s.t.Helper()
	want.Equal(s.t, "requests", strings.Join(s.Requests(), "\n"), strings.Join(requests, "\n"))
}

// Snapshot compares got with a file, which UPDATE_SNAPSHOTS=1 rewrites first.
func Snapshot(t testing.TB, path, got string) {
	t.Helper()
	if os.Getenv("UPDATE_SNAPSHOTS") != "" {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	saved, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	want.Equal(t, path+" (UPDATE_SNAPSHOTS=1 accepts the change)", got, strings.ReplaceAll(string(saved), "\r\n", "\n"))
}

// SnapshotTools is Snapshot for the result of tools/list.
func SnapshotTools(t testing.TB, result json.RawMessage) {
	t.Helper()
	var list struct{ Tools json.RawMessage }
	var indented bytes.Buffer
	if json.Unmarshal(result, &list) != nil || json.Indent(&indented, list.Tools, "", "  ") != nil {
		t.Fatalf("not a list of tools: %s", result)
	}
	Snapshot(t, "testdata/tools.json", indented.String()+"\n")
}
