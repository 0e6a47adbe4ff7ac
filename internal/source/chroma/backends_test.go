package chroma_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kontexted/kontexted-mcp/internal/testing/chromatest"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

type object = map[string]any

// The steps of a tool call, named for the last segment of their paths.
const (
	lookup = "code"
	embed  = "embeddings"
	query  = "query"
	get    = "get"
	rerank = "rerank"
)

func file(source, path string, texts ...string) []chromatest.Record {
	var pieces []chromatest.Piece
	for _, text := range texts {
		pieces = append(pieces, chromatest.Piece{Text: text})
	}
	return chromatest.File(source, path, pieces...)
}

func corpus() []chromatest.Record {
	return slices.Concat(
		chromatest.File("acme/docs@main", "docs/guide.md",
			chromatest.Piece{Label: "Guide", Text: "# Guide\n\nHello.\n\n"},
			chromatest.Piece{Label: "Guide > Setup", Text: "## Setup\n\nRun the installer.\n"}),
		file("acme/docs@main", "README.md", "Welcome aboard.\n"),
		file("acme/docs@main", "notes:README.md", "A colon in the name.\n"),
		file("acme/docs@release/1.x", "README.md", "Old welcome.\n"),
		chromatest.File("acme/api@main", "src/config/load.go",
			chromatest.Piece{Text: "package config\n\n"},
			chromatest.Piece{Label: "function_declaration:Load", Text: "func Load() error {\n\treturn parseSettings()\n}\n"}),
		file("acme/api@main", "src/README.md", "How the sources are laid out.\n"),
	)
}

// backEnds is a gateway in front of Chroma and the two model services. It records
// each request, and a test can answer a step in the service's place.
type backEnds struct {
	t      *testing.T
	url    string
	chroma string // behind the gateway

	mu        sync.Mutex
	requests  []request
	overrides map[string]override
}

// An override answers a request, or leaves that to usual.
type override func(w http.ResponseWriter, r *http.Request, usual http.Handler)

type request struct {
	step, path string
	header     http.Header
	body       object
}

func startBackEnds(t *testing.T, records []chromatest.Record) *backEnds {
	t.Helper()
	b := &backEnds{t: t, chroma: startChroma(t), overrides: map[string]override{}}
	b.fill(records)
	target, _ := url.Parse(b.chroma)
	proxy := httputil.NewSingleHostReverseProxy(target)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		seen := request{step: path.Base(r.URL.Path), path: r.URL.Path, header: r.Header.Clone()}
		_ = json.Unmarshal(body, &seen.body) // a GET has none
		b.mu.Lock()
		b.requests = append(b.requests, seen)
		answer := b.overrides[seen.step]
		b.mu.Unlock()

		r.URL.Path = strings.TrimPrefix(r.URL.Path, "/gateway")
		var usual http.Handler = proxy
		switch seen.step {
		case embed:
			usual = http.HandlerFunc(chromatest.Embeddings)
		case rerank:
			usual = http.HandlerFunc(chromatest.Rerank)
		}
		if answer == nil {
			usual.ServeHTTP(w, r)
		} else {
			answer(w, r, usual)
		}
	}))
	t.Cleanup(gateway.Close)
	b.url = gateway.URL
	return b
}

func (b *backEnds) fill(records []chromatest.Record) {
	b.t.Helper()
	if _, err := chromatest.Fill(b.t.Context(), b.chroma, "code", records); err != nil {
		b.t.Fatal(err)
	}
}

func (b *backEnds) override(step string, answer override) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.overrides[step] = answer
}

func reply(status int, body string) override {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// take returns the requests since the last time.
func (b *backEnds) take() []request {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken := b.requests
	b.requests = nil
	return taken
}

func (b *backEnds) last() request {
	requests := b.take()
	return requests[len(requests)-1]
}

// expect is take for requests that must be the given steps.
func (b *backEnds) expect(steps ...string) []request {
	b.t.Helper()
	requests := b.take()
	var got []string
	for _, r := range requests {
		got = append(got, r.step)
	}
	if !slices.Equal(got, steps) {
		b.t.Fatalf("the back ends got %v, want %v", got, steps)
	}
	return requests
}

// settings returns the required flags, and then the given ones, which win.
func (b *backEnds) settings(flags ...string) []string {
	return append([]string{"--server-url", b.url, "--collection-name", "code", "--embedding-api-url", b.url, "--embedding-model", "words"}, flags...)
}

func (b *backEnds) command(flags ...string) []string {
	return append([]string{"serve", "chroma"}, b.settings(flags...)...)
}

func (b *backEnds) reranked(flags ...string) []string {
	return append([]string{"--rerank-api-url", b.url, "--rerank-model", "reverse"}, flags...)
}

func (b *backEnds) connect(flags ...string) *clitest.Client {
	b.t.Helper()
	return clitest.NewUser(b.t).Connect(b.command(flags...)...)
}

type place struct {
	Source, Path string
}

type content struct {
	Excerpts []struct {
		place
		Text     string
		Distance *float64
		Score    *float64 `json:"rerank_score"`
		AlsoIn   []place  `json:"also_in"`
	}
	Sources []struct {
		Repository string
		Branches   []string
	}
	Notes []string
}

func structured(t *testing.T, answer clitest.Message) content {
	t.Helper()
	var result struct{ StructuredContent content }
	if err := json.Unmarshal(answer.Result, &result); err != nil {
		t.Fatal(err)
	}
	return result.StructuredContent
}

// files returns source:path of each excerpt, in order.
func files(t *testing.T, answer clitest.Message) (names []string) {
	t.Helper()
	for _, e := range structured(t, answer).Excerpts {
		names = append(names, e.Source+":"+e.Path)
	}
	return names
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func mentions(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("missing %q in:\n%.3000s", want, text)
		}
	}
}

func omits(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, bad := range unwanted {
		if strings.Contains(text, bad) {
			t.Errorf("found %q in:\n%.3000s", bad, text)
		}
	}
}

func fails(t *testing.T, answer clitest.Message, wanted ...string) {
	t.Helper()
	if !answer.IsError {
		t.Errorf("got no tool error, but: %.3000s", answer.Text)
	}
	mentions(t, answer.Text, wanted...)
}
