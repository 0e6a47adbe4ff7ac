package contextrepo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source"
)

// A session makes the service leave out the chunks that it has already returned.
// The zero session is none.
type session struct{ SessionID, ExpiresAt value }

func (s *session) live() bool {
	if s == nil || s.SessionID == "" {
		return false
	}
	expiry, known := s.ExpiresAt.Time()
	return !known || time.Now().Before(expiry)
}

// A searcher runs deep_search, and keeps the session of the one assistant on stdio.
type searcher struct {
	*repo
	starting *semaphore.Weighted // makes searches that begin together share one session
	kept     atomic.Pointer[session]
}

func newSearcher(r *repo) *searcher { return &searcher{repo: r, starting: semaphore.NewWeighted(1)} }

type deepQuery struct {
	Query     string `json:"query" doc:"What to look for."`
	Limit     int    `json:"limit,omitzero" min:"1" doc:"The most chunks to return; 10 by default."`
	SessionID string `json:"sessionId,omitzero" doc:"A session from an earlier result, for this call only. Usually left out."`
	scope
}

type deepSearchArgs struct {
	deepQuery
	NewSession bool `json:"newSession,omitzero" doc:"Start a fresh session, so that chunks returned earlier can appear again."`
}

func (s *searcher) deepSearch(ctx context.Context, call *source.Call, a deepSearchArgs) (source.Result, error) {
	switch {
	case a.SessionID != "" && a.NewSession:
		return source.Result{}, errors.New("give sessionId to continue a session or newSession to start one, not both")
	case a.SessionID != "":
		res, err := s.search(ctx, call.Limit, a.deepQuery, value(a.SessionID), passItOn)
		if mayBeExpired(err) {
			err = fmt.Errorf("%w. If the session has expired, leave sessionId out and set newSession", err)
		}
		return res, err
	case rpc.CallerOf(ctx) == nil:
		return s.searchInKept(ctx, call, a)
	case a.NewSession:
		return s.search(ctx, call.Limit, a.deepQuery, s.start(ctx).SessionID, passItOn)
	}
	return s.search(ctx, call.Limit, a.deepQuery, "", "")
}

// How a result says that its session goes on.
const (
	passItOn  = "searches that pass this sessionId leave out the chunks already returned"
	automatic = "later searches leave out the chunks already returned"
)

func (s *searcher) searchInKept(ctx context.Context, call *source.Call, a deepSearchArgs) (source.Result, error) {
	if err := s.starting.Acquire(ctx, 1); err != nil {
		return source.Result{}, err
	}
	kept := s.kept.Load()
	isNew := a.NewSession || !kept.live()
	if isNew {
		kept = s.start(ctx)
		s.kept.Store(kept)
	}
	s.starting.Release(1)

	res, err := s.search(ctx, call.Limit, a.deepQuery, kept.SessionID, automatic)
	if isNew || !mayBeExpired(err) {
		return res, err
	}
	// The session was to blame only if the same search works in another.
	fresh := s.start(ctx)
	if res, err = s.search(ctx, call.Limit, a.deepQuery, fresh.SessionID, automatic); err == nil {
		s.kept.CompareAndSwap(kept, fresh)
	}
	return res, err
}

// mayBeExpired guesses generously: how the service refuses a session is not documented.
func mayBeExpired(err error) bool {
	failed, answered := errors.AsType[*rest.StatusError](err)
	if !answered || failed.Status == http.StatusTooManyRequests {
		return false
	}
	return failed.Status == http.StatusBadRequest || failed.Status == http.StatusNotFound || failed.Status == http.StatusGone ||
		strings.Contains(strings.ToLower(failed.Body), "session")
}

// start returns a new session, or none if that fails: a search works without one,
// and reports any fault that the two share.
func (s *searcher) start(ctx context.Context) *session {
	req := post("/v1/pd/session", struct{}{})
	req.write = true
	got, _ := send[session](ctx, s.repo, req)
	return &got.Data
}

func (s *searcher) search(ctx context.Context, limit int, query deepQuery, sessionID value, effect string) (source.Result, error) {
	query.SessionID = string(sessionID)
	got, err := send[passages](ctx, s.repo, post("/v1/pd/search", query))
	if err != nil {
		return source.Result{}, err
	}
	note := sessionID.Between("**Session:** ", " ("+effect+"; set newSession to true to see them again)")
	if sessionID != "" {
		got.members["sessionId"] = rpc.Marshal(sessionID)
	}
	text := showChunks(limit, got.Data.Results, func(shown []chunk) string { return paragraphs(got.Data.render(query.Query, shown), note) })
	return result(text, got.members), nil
}
