package markdown

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/markdown/files"
	"github.com/kontexted/kontexted-mcp/internal/source/markdown/gitrepo"
)

// GitHub's limits on a code search.
const (
	gitHubPageSize = 100
	gitHubPages    = 10
	gitHubMaxFiles = gitHubPages * gitHubPageSize
	gitHubMaxQuery = 256
)

// gitHub knows which repositories are on GitHub, and searches them through its API.
type gitHub struct {
	enabled bool   // code search
	host    string // of the repositories that api serves
	api     string
	client  rest.Client
}

func newGitHub(cfg source.Config, own gitrepo.Remote) (*gitHub, error) {
	// One attempt: the answer to a rate limit is the clone.
	g := &gitHub{cfg.Values.Bool("github-search"), "github.com", "https://api.github.com", rest.Client{Attempts: 1, Log: cfg.Log}}
	if typed := cfg.Values["github-api-url"]; typed != "" {
		var err error
		if g.api, err = network.BaseURL(typed); err != nil {
			return nil, fmt.Errorf("--github-api-url %w", err)
		}
		api, _ := url.Parse(g.api) // BaseURL has parsed it
		g.host = cmp.Or(own.Host, strings.TrimPrefix(strings.ToLower(api.Hostname()), "api."))
	}
	if g.enabled && own.URL != "" && !g.wantsToSearch(own) {
		return nil, errors.New("--github-search needs a repository on github.com, or one named OWNER/NAME on the server of --github-api-url")
	}
	return g, nil
}

// nameOf returns "owner/name" for a repository on GitHub, and otherwise "".
func (g *gitHub) nameOf(remote gitrepo.Remote) string {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	if remote.Host != g.host && remote.Host != "github.com" || strings.Trim(remote.Path, allowed) != "/" {
		return ""
	}
	return remote.Path
}

// fileURL returns the web page of a file in a GitHub repository, and otherwise "".
func (g *gitHub) fileURL(remote gitrepo.Remote, commit, path string) string {
	name := g.nameOf(remote)
	if name == "" {
		return ""
	}
	page := url.URL{Path: "/" + name + "/blob/" + commit + "/" + path}
	return cmp.Or(remote.Origin, "https://"+remote.Host) + page.EscapedPath()
}

func (g *gitHub) wantsToSearch(remote gitrepo.Remote) bool {
	return g.enabled && remote.Host == g.host && g.nameOf(remote) != ""
}

func (g *gitHub) canSearch(remote gitrepo.Remote) bool {
	return g.wantsToSearch(remote) && remote.Token != ""
}

type codePage struct {
	Total      int  `json:"total_count"`
	Incomplete bool `json:"incomplete_results"`
	Items      []struct {
		Path        string `json:"path"`
		URL         string `json:"html_url"`
		TextMatches []struct {
			Fragment string `json:"fragment"`
		} `json:"text_matches"`
	} `json:"items"`
}

// search answers with GitHub's code search, or gives the reason why a clone must.
func (g *gitHub) search(ctx context.Context, c *call, args searchArgs) (result *searchResult, reason string, err error) {
	t := c.target
	// Inside quotes a term cannot add a qualifier of its own.
	query := `"` + args.Term + `" repo:` + g.nameOf(t.remote) + " extension:md"
	switch {
	case t.remote.Token == "":
		return nil, "that needs a token", nil
	case args.CaseSensitive:
		return nil, "that cannot match case", nil
	case len(query) > gitHubMaxQuery || strings.ContainsAny(args.Term, `"\`) || strings.ContainsFunc(args.Term, unicode.IsControl):
		return nil, "that cannot look for this term", nil
	}
	// If git cannot reach the repository, the API may still answer for its default branch.
	branch, commit, isDefault, err := t.remote.Peek(ctx, t.branch)
	if !isDefault && (err == nil || t.branch != "") {
		return nil, "that covers only the default branch", nil
	}

	result = &searchResult{origin: origin{t.remote.URL, branch, commit}, Term: args.Term, Results: []fileMatch{}}
	result.add("From GitHub's code search, which finds whole words in .md files under 384 KB, counts files rather than lines, and can lag behind the commit.")
	err = g.collect(ctx, c, query, args, result)
	if failed, ok := errors.AsType[*rest.StatusError](err); ok {
		if isRateLimit(failed) {
			return nil, "its rate limit was reached", nil
		}
		if failed.Status >= http.StatusInternalServerError {
			return nil, fmt.Sprint("that failed with status ", failed.Status), nil
		}
		err = fmt.Errorf("GitHub API error: %d %s", failed.Status, failed.Body)
	}
	if err != nil {
		return nil, "", err
	}
	return result, "", nil
}

// collect fills result. It reads no page that it can do without: GitHub allows ten
// requests a minute, and the next one costs a clone.
func (g *gitHub) collect(ctx context.Context, c *call, query string, args searchArgs, result *searchResult) error {
	remote := c.target.remote
	req := rest.Request{What: "GitHub code search", Method: http.MethodGet, Header: http.Header{
		"Authorization": {"token " + gitrepo.BareToken(remote.Token)},
		"Accept":        {"application/vnd.github.v3.text-match+json"},
	}}
	// With a filter, only reading every page gives the total and the offset.
	wanted, filtered, first := files.Filter(args.Filter), args.Filter != "", 1
	if !filtered {
		first = min(args.Offset/gitHubPageSize+1, gitHubPages)
	}
	read := (first - 1) * gitHubPageSize // of all files
	passed := read                       // of those wanted
	var page codePage
	var full, incomplete bool
	space, shown := c.roomIn(result), map[string]bool{}
	for number := first; number <= gitHubPages; number++ {
		page = codePage{}
		req.URL = fmt.Sprintf("%s/search/code?q=%s&per_page=%d&page=%d", g.api, url.QueryEscape(query), gitHubPageSize, number)
		if err := g.client.Do(ctx, req, &page); err != nil {
			return err
		}
		for _, item := range page.Items {
			// A file can move from one page to the next between requests.
			if !wanted(item.Path) || shown[item.Path] {
				continue
			}
			if passed++; passed <= args.Offset || full {
				continue
			}
			file := fileMatch{Path: item.Path, Repository: remote.URL, URL: item.URL}
			for _, match := range item.TextMatches[:min(len(item.TextMatches), 5)] {
				file.Fragments = append(file.Fragments, shorten(files.Line{Text: match.Fragment}, c.lineWidth()/2))
			}
			if full = !space.takeItem(file); full && len(result.Results) == 0 {
				file.Fragments = nil // a result must get further than the one before
			} else if full {
				continue
			}
			result.Results, shown[file.Path] = append(result.Results, file), true
			full = full || len(result.Results) == args.Limit
		}
		read, incomplete = read+len(page.Items), incomplete || page.Incomplete
		if read >= page.Total || len(page.Items) == 0 || full && !filtered {
			break
		}
	}

	if result.TotalFiles = page.Total; filtered {
		result.TotalFiles = passed
	}
	result.TotalMatches = result.TotalFiles
	if next := args.Offset + len(result.Results); full && next < min(result.TotalFiles, gitHubMaxFiles) {
		result.cut("%d of %d files are shown. For the rest, call again with offset %d.", len(result.Results), result.TotalFiles, next)
	}
	if page.Total > gitHubMaxFiles {
		result.cut("GitHub gives only the first 1,000 files; for others, use a narrower search_term.")
	}
	if incomplete {
		result.add("GitHub ran out of time, so files may be missing.")
	}
	return nil
}

func isRateLimit(failed *rest.StatusError) bool {
	return failed.Status == http.StatusTooManyRequests || failed.Status == http.StatusForbidden &&
		(failed.Header.Get("X-Ratelimit-Remaining") == "0" || failed.Header.Get("Retry-After") != "" || strings.Contains(strings.ToLower(failed.Body), "rate limit"))
}
