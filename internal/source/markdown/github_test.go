package markdown_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/gittest"
)

// A codeSearch stands in for GitHub's API, where every term is in the same files.
type codeSearch struct {
	files   int
	mu      sync.Mutex
	queries []string
	failure gittest.Interceptor
}

func (s *codeSearch) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queries = append(s.queries, r.FormValue("q"))
	if r.URL.Path != "/api/v3/search/code" || r.Header.Get("Authorization") != "token "+token {
		http.Error(w, `{"message":"Bad credentials"}`, http.StatusUnauthorized)
		return
	}
	if s.failure != nil && s.failure(w, r) {
		return
	}
	page, _ := strconv.Atoi(r.FormValue("page"))
	size, _ := strconv.Atoi(r.FormValue("per_page"))
	var items []args
	for i := (page - 1) * size; i < min(page*size, s.files, 1000); i++ {
		path := fmt.Sprintf("%d/%d.md", i%2, i)
		items = append(items, args{"path": path, "html_url": "https://web.test/" + path, "text_matches": []args{{"fragment": "the api"}}})
	}
	_ = json.NewEncoder(w).Encode(args{"total_count": s.files, "items": items})
}

// next returns the queries so far, and sets how the next ones fail.
func (s *codeSearch) next(failure gittest.Interceptor) (queries []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	queries, s.queries, s.failure = s.queries, nil, failure
	return queries
}

// findNothing answers as GitHub does for a fork, which it does not index.
func findNothing(w http.ResponseWriter, _ *http.Request) bool {
	fmt.Fprint(w, `{"total_count":0,"items":[]}`)
	return true
}

func TestGitHubCodeSearch(t *testing.T) {
	server, u, fake := gittest.NewServer(t, httptest.NewServer, token), newUser(t), &codeSearch{files: 250}
	repo, url := server.Add("acme/docs.git", handbook)
	repo.Git("branch", "draft", "main")
	api := httptest.NewServer(fake)
	defer api.Close()
	u.Setenv(tokenVar, token)
	flags := []string{"--repository", url, "--github-api-url", api.URL + "/api/v3/", "--github-search"}
	c := serve(u, flags...)

	found := call(t, c, search, args{"search_term": "api repo:other/secret", "branch": "main"})
	equal(t, "result", []any{len(found.Results), found.TotalMatches, found.Branch, found.Commit, found.Results[249].URL, found.Results[0].Fragments},
		[]any{250, 250, "main", repo.Git("rev-parse", "main"), "https://web.test/1/249.md", []string{"the api"}})
	query := `"api repo:other/secret" repo:acme/docs extension:md`
	equal(t, "queries", fake.next(nil), []string{query, query, query})
	found = call(t, c, search, args{"search_term": "api", "limit": 2, "offset": 1})
	equal(t, "with a limit", []any{len(found.Results), found.Results[0].Path, found.TotalMatches, len(fake.next(nil))}, []any{2, "1/1.md", 250, 1})
	contains(t, found.Note, "offset 3")
	equal(t, "with a filter", call(t, c, search, args{"search_term": "api", "limit": 2, "path_filter": "0/"}).TotalMatches, 125)
	fake.next(findNothing)
	contains(t, u.MustRun(append([]string{"login", "markdown", "--alias", "large"}, flags...)...).Stderr, "GitHub code search")
	equal(t, "copies", copies(t, u), 0)

	fake.next(nil)
	for reason, arguments := range map[string]args{
		"only the default branch": {"search_term": "api", "branch": "draft"},
		"cannot match case":       {"search_term": "api", "case_sensitive": true},
		"cannot look for":         {"search_term": `a" repo:other/secret "`},
	} {
		contains(t, call(t, c, search, arguments).Note, reason)
	}
	equal(t, "without the flag", call(t, serve(u, flags[:4]...), search, args{"search_term": "api"}).TotalMatches, 3)
	equal(t, "queries", len(fake.next(nil)), 0)

	for _, limited := range []gittest.Interceptor{
		answerWith(http.StatusTooManyRequests),
		func(w http.ResponseWriter, r *http.Request) bool {
			if r.FormValue("page") == "1" {
				return false
			}
			w.Header().Set("X-Ratelimit-Remaining", "0")
			return answerWith(http.StatusForbidden)(w, r)
		},
	} {
		fake.next(limited)
		found = call(t, c, search, args{"search_term": "api"})
		equal(t, "lines from the clone", found.TotalMatches, 3)
		contains(t, found.Note, "rate limit")
	}
	for reason, answer := range map[string]gittest.Interceptor{"status 502": answerWith(http.StatusBadGateway), "found nothing": findNothing} {
		fake.next(answer)
		found = call(t, c, search, args{"search_term": "api"})
		equal(t, "lines from the clone", found.TotalMatches, 3)
		contains(t, found.Note, reason)
	}
	fake.next(answerWith(http.StatusUnprocessableEntity))
	refused(t, c, search, args{"search_term": "api"}, "Error: GitHub API error: 422")
}

func TestGitHubCodeSearchReadsOnlyThePagesThatItShows(t *testing.T) {
	server, u, fake := gittest.NewServer(t, httptest.NewServer, token), newUser(t), &codeSearch{files: 1200}
	_, url := server.Add("acme/docs.git", handbook)
	api := httptest.NewServer(fake)
	defer api.Close()
	u.Setenv(tokenVar, token)
	c := serve(u, "--repository", url, "--github-api-url", api.URL+"/api/v3", "--github-search")

	for offset := 0; offset < 1000; {
		found := call(t, c, search, args{"search_term": "api", "offset": offset})
		if len(found.Results) == 0 || len(found.Results) == 1000 {
			t.Fatalf("offset %d gives %d files", offset, len(found.Results))
		}
		for i, file := range found.Results {
			equal(t, "path", file.Path, fmt.Sprintf("%d/%d.md", (offset+i)%2, offset+i))
		}
		next := offset + len(found.Results)
		equal(t, "total and requests", []int{found.TotalMatches, len(fake.next(nil))}, []int{1200, min(next, 999)/100 - offset/100 + 1})
		contains(t, found.Note, "only the first 1,000")
		if offset = next; offset < 1000 {
			contains(t, found.Note, fmt.Sprint("offset ", offset, "."))
		}
	}
}

func TestResultsFromGitHubCarryEachFilesURL(t *testing.T) {
	server, u := gittest.NewServer(t, httptest.NewServer, ""), newUser(t)
	// Should git ignore the rewriting below, it still gets no further than loopback.
	u.Setenv("https_proxy", server.URL)
	u.Setenv("GIT_SSH_COMMAND", "false")
	repo, _ := server.Add("acme/docs.git", files{"my notes/a#1.md": "# API\n"})
	page := "https://github.com/acme/docs/blob/" + repo.Git("rev-parse", "main") + "/my%20notes/a%231.md"
	for prefix, want := range map[string]string{"https://github.com/": page, "git@github.com:": page, "https://notgithub.com/": ""} {
		// The user's own git configuration leads to the local server.
		gittest.Write(t, u.Home, files{".gitconfig": fmt.Sprintf("[url %q]\ninsteadOf = %s\n", server.URL+"/", prefix)})
		c := serve(u, "--repository", prefix+"acme/docs.git")
		for _, tool := range []string{search, sections} {
			equal(t, prefix, call(t, c, tool, args{"search_term": "api", "query": "api"}).Results[0].URL, want)
		}
	}
}
