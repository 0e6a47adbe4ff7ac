// Package contextflow is the kind that searches one Contextflow snapshot: a hosted
// vector index of one branch of a code repository.
package contextflow

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/hosted"
)

const tokenVar = "CONTEXTFLOW_TOKEN"

// Kind declares the contextflow source.
var Kind = source.Kind{
	Name:    "contextflow",
	Summary: "a Contextflow snapshot of a code repository",
	Settings: []source.Setting{
		{Name: "token", Vars: []string{tokenVar}, Usage: "the snapshot's token", Required: true, Secret: true, NoFlag: true, Token: true, SentTo: []string{"url"}},
		{Name: "url", Vars: []string{"CONTEXTFLOW_API_URL"}, Usage: "the service's address", Default: "https://backend2-contextflow.frogland.tech"},
	},
	Open: open,
}

// A snapshot is the part of the service that one token reaches.
type snapshot struct {
	service *hosted.Service
	path    string // holds the token, so it is never shown
}

func open(config source.Config) (source.Source, error) {
	token := config.Values["token"]
	// Escaping leaves dots alone, and a server reads "." and ".." as steps in the path.
	if strings.Trim(token, ".") == "" {
		return nil, errors.New(tokenVar + " is not a token; copy it from the snapshot in Contextflow")
	}
	const checkToken = "Check that the snapshot still exists and that the token is its own; then set " + tokenVar + " or log in again."
	service, err := hosted.NewService(config, token, http.Header{}, map[int]string{
		http.StatusUnauthorized: checkToken, http.StatusForbidden: checkToken, http.StatusGone: checkToken,
		http.StatusNotFound: checkToken + " If the token is right, check the service's address (--url).",
		http.StatusConflict: "Check with get_context_info that the snapshot is ready.",
	})
	if err != nil {
		return nil, err
	}
	s := &snapshot{service: service, path: "/context/" + url.PathEscape(token)}

	tools := hosted.NewToolset(config)
	source.Add(tools, source.Tool{
		Name: "get_context_info", Effect: source.Reads,
		Description: "Describe the indexed code snapshot: its name, branch, status, size and date. " +
			"Use it to learn which repository the other tools search, or when they find nothing.",
	}, s.getContextInfo)
	source.Add(tools, source.Tool{
		Name: "search_context", Effect: source.Reads,
		Description: "Find code in the snapshot by meaning. Returns the matching fragments with their files and lines. " +
			"Use it when you need the code itself; for an explanation, use ask_context.",
	}, s.searchContext)
	source.Add(tools, source.Tool{
		Name: "ask_context", Effect: source.Reads,
		Description: "Ask a question about the snapshot's code. The service's own model answers and names the files and lines it used; " +
			"if it gives no answer, you get the relevant fragments instead. Slower than search_context.",
	}, s.askContext)
	return &source.Server{Name: "contextflow", Version: config.Version, Tools: tools, Proof: s.prove}, nil
}

func (s *snapshot) info(ctx context.Context) (info, error) {
	var reply info
	err := s.service.Do(ctx, rest.Request{What: "reading the snapshot", Method: http.MethodGet, URL: s.path}, &reply)
	if err == nil && reply == (info{}) {
		err = errors.New("the reply describes no snapshot; check the service's address (--url)")
	}
	return reply, err
}

func (s *snapshot) prove(ctx context.Context) (string, error) {
	i, err := s.info(ctx)
	if err != nil {
		return "", err
	}
	return hosted.Join(", ", "snapshot"+i.Name.Between(" ", ""), i.Branch.Between("branch ", ""), i.Status.Line()), nil
}

func (s *snapshot) getContextInfo(ctx context.Context, _ *source.Call, _ struct{}) (source.Result, error) {
	i, err := s.info(ctx)
	if err != nil {
		return source.Result{}, err
	}
	return source.Result{Text: i.render()}, nil
}

type searchArgs struct {
	Query     string  `json:"query" doc:"What the code does or is about, in plain words or identifiers."`
	TopK      int     `json:"top_k" default:"6" min:"1" max:"20" doc:"The most fragments to return."`
	Threshold float64 `json:"threshold" default:"0.45" min:"0" max:"1" doc:"The lowest similarity to keep. Lower it to find more."`
	hosted.Page
}

func (s *snapshot) query(ctx context.Context, a searchArgs) (matches, error) {
	var reply matches
	body := map[string]any{"query": a.Query, "topK": a.TopK, "threshold": a.Threshold}
	err := s.service.Do(ctx, rest.Request{What: "searching the snapshot", Method: http.MethodPost, URL: s.path + "/query", Body: body}, &reply)
	if err == nil && reply.Results == nil && reply.milliseconds() == "" {
		err = errors.New("the reply is not the result of a search; check the service's address (--url)")
	}
	return reply, err
}

const checkReady = "check with get_context_info that the snapshot is ready."

func (s *snapshot) searchContext(ctx context.Context, call *source.Call, a searchArgs) (source.Result, error) {
	found, err := s.query(ctx, a)
	if err != nil {
		return source.Result{}, err
	}
	if len(found.Results) == 0 {
		return source.Result{Text: "No relevant code fragments found for this query.\n\nTry other words or a lower threshold, and " + checkReady}, nil
	}
	return source.Result{Text: a.Show(call.Limit, len(found.Results), func(from, to int) string { return found.render("", from, to) })}, nil
}

type askArgs struct {
	Question string `json:"question" doc:"A whole question, such as: How are sessions renewed?"`
	TopK     int    `json:"top_k" default:"8" min:"3" max:"12" doc:"How many fragments to use as evidence."`
}

// fallbackThreshold is looser than a search's, as a question shares few words with the code.
const fallbackThreshold = 0.3

func (s *snapshot) askContext(ctx context.Context, call *source.Call, a askArgs) (source.Result, error) {
	var reply answer
	body := map[string]any{"question": a.Question, "topK": a.TopK}
	err := s.service.Do(ctx, rest.Request{What: "asking about the snapshot", Method: http.MethodPost, URL: s.path + "/chat", Body: body}, &reply)
	if reply.Answer.Line() != "" {
		return source.Result{Text: reply.render()}, nil
	}
	// Whatever keeps /chat from answering, the search may still work, and it shows
	// any fault that the two share, such as a bad token. A rate limit is one.
	status := rest.Status(err)
	if status == http.StatusTooManyRequests || status == 0 && err != nil && !errors.Is(err, rest.ErrUnexpected) {
		return source.Result{}, err
	}
	noAnswer := "The service gave no written answer"
	if status != 0 {
		noAnswer += fmt.Sprintf(" (HTTP %d)", status)
	}

	found, err := s.query(ctx, searchArgs{Query: a.Question, TopK: a.TopK, Threshold: fallbackThreshold})
	if err != nil {
		return source.Result{}, err
	}
	if len(found.Results) == 0 {
		return source.Result{Text: "No relevant code fragments found for this question.\n\n" + noAnswer + " either. Try other words, and " + checkReady}, nil
	}
	note := noAnswer + ", so these are the fragments that best match the question."
	subject := hosted.Value(a.Question).Between(` for "`, `"`)
	layout := func(n int) string { return hosted.Paragraphs(found.render(subject, 0, n), note) }
	return source.Result{Text: hosted.Whole(call.Limit, len(found.Results), layout, func(n int) string {
		return fmt.Sprintf("For the other fragments, call search_context with the question as query, top_k=%d, threshold=%v and offset=%d.", a.TopK, fallbackThreshold, n)
	})}, nil
}
