package contextrepo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/rest"
)

// A noun is one of the three things that an account stores.
type noun string

const (
	prompts     noun = "prompt"
	documents   noun = "document"
	collections noun = "collection"
)

func (n noun) plural() string { return string(n) + "s" }
func (n noun) route() string  { return "/v1/" + n.plural() }

// An id is an argument that becomes one segment of a route.
type id string

// UnmarshalText refuses what escaping cannot make safe: dots stay dots, and some
// servers and proxies decode a slash before they choose the route.
func (i *id) UnmarshalText(text []byte) error {
	trimmed := strings.TrimSpace(string(text))
	if strings.Trim(trimmed, ".") == "" || strings.ContainsAny(trimmed, `/\`) {
		return errors.New("is not an id; use one exactly as a list or a search shows it")
	}
	*i = id(trimmed)
	return nil
}

func (i id) under(route string) string { return route + "/" + url.PathEscape(string(i)) }

// A request is one call to the REST API.
type request struct {
	method, route string
	query         url.Values
	body          any
	write         bool
}

// get leaves out the parameters that are empty.
func get(route string, query url.Values) request {
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return request{method: http.MethodGet, route: route, query: query}
}

func post(route string, body any) request {
	return request{method: http.MethodPost, route: route, body: body}
}

func patch(route string, body any) request {
	return request{method: http.MethodPatch, route: route, body: body}
}

// A reply is the envelope of every successful answer.
type reply[D any] struct {
	Data       D
	Pagination struct{ Cursor, HasMore value }

	members map[string]json.RawMessage // the whole of it, for structuredContent
	limit   int                        // of the result that it is rendered into
}

// next returns the cursor of the following page, or "" on the last one.
func (r reply[D]) next() string {
	if r.Pagination.HasMore != "true" {
		return ""
	}
	return string(r.Pagination.Cursor)
}

func (r *repo) do(ctx context.Context, req request, out any) error {
	target := req.route
	if len(req.query) > 0 {
		target += "?" + req.query.Encode()
	}
	return r.service.Do(ctx, rest.Request{What: req.method + " " + req.route, Method: req.method, URL: target, Body: req.body, Write: req.write}, out)
}

// send makes a request and decodes its reply. A write has happened whatever its
// reply lacks, so only a read fails for want of data.
func send[D any](ctx context.Context, r *repo, req request) (reply[D], error) {
	var got reply[D]
	if err := r.do(ctx, req, &got.members); err != nil {
		return got, err
	}
	_ = json.Unmarshal(got.members["pagination"], &got.Pagination) // absent from all but lists
	data := got.members["data"]
	if err := json.Unmarshal(data, &got.Data); !req.write && (err != nil || string(data) == "null") {
		return got, fmt.Errorf("the reply to %s %s lacks the data expected; check the service's address (--url)", req.method, req.route)
	}
	return got, nil
}

const (
	pageSize = "100" // the most that the service allows
	maxPages = 50    // well inside its limit of 100 requests a minute
)

// gather reads the pages of a list from cursor on, until there are no more or the
// next would not fit. It returns the cursor of what is left, if anything is.
func gather[T any](ctx context.Context, r *repo, route, cursor string, fits func([]T) bool) (all []T, raw []json.RawMessage, next string, err error) {
	seen := map[string]bool{}
	for range maxPages {
		seen[cursor] = true
		page, err := send[[]T](ctx, r, get(route, url.Values{"limit": {pageSize}, "cursor": {cursor}}))
		if err != nil {
			return nil, nil, "", err
		}
		var rows []json.RawMessage
		_ = json.Unmarshal(page.members["data"], &rows) // send has checked that it is a list
		// A service that ignores the cursor sends the first page again.
		if len(raw) > 0 && len(rows) > 0 && string(rows[0]) == string(raw[0]) {
			return all, raw, "", nil
		}
		if len(all) > 0 && !fits(slices.Concat(all, page.Data)) {
			break
		}
		all, raw, cursor = append(all, page.Data...), append(raw, rows...), page.next()
		if cursor == "" || seen[cursor] {
			return all, raw, "", nil
		}
	}
	return all, raw, cursor, nil
}
