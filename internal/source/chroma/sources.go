package chroma

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source"
)

// maxPages bounds the requests behind one list of sources.
const maxPages = 2000

const emptyCollection = "The collection is empty: nothing has been indexed yet."

// A list takes a source so that a profile that pins one shows no others.
type listArguments struct {
	Source string `json:"source,omitzero" text:"trim" doc:"List only the branches of this owner/repository."`
	Offset int    `json:"offset,omitzero" min:"0" doc:"How many branches to skip, to continue a list that was cut."`
}

type sourceList struct {
	Sources []indexedRepository `json:"sources"`
	Notes   []string            `json:"notes,omitempty"`
}

type indexedRepository struct {
	Repository string   `json:"repository" doc:"owner/repository"`
	Branches   []string `json:"branches"`
}

func (x *index) listSources(ctx context.Context, call *source.Call, a listArguments) (source.Result, error) {
	rpc.CallerOf(ctx).Note(slog.Group("parameters", "source", brief(a.Source)))
	within, err := parseScope(a.Source)
	if err != nil {
		return source.Result{}, err
	}
	var branches []scope
	s, err := x.collection.open(ctx)
	if err == nil {
		branches, err = s.branches(ctx, within)
	}
	if err != nil {
		return source.Result{}, fmt.Errorf("listing the indexed repositories failed: %w", err)
	}
	if len(branches) == 0 {
		notes := s.explainMiss(ctx, filter{scope: within})
		return nothingFound(call.Limit, "", notes, func(notes []string) any { return sourceList{[]indexedRepository{}, notes} }), nil
	}
	if a.Offset >= len(branches) {
		return source.Result{}, fmt.Errorf("offset must be below %d, the number of branches", len(branches))
	}
	branches = branches[a.Offset:]
	result, _ := source.Fit(call.Limit, len(branches), func(n int) source.Result {
		if n == len(branches) {
			return renderSources(branches)
		}
		return renderSources(branches[:n], source.CutNote(call.Limit, fmt.Sprintf("For the other %d, call again with offset %d.", len(branches)-n, a.Offset+n)))
	})
	return result, nil
}

func renderSources(branches []scope, notes ...string) source.Result {
	list := sourceList{Notes: notes}
	lines := []string{"Indexed repositories and branches. Give one as `source`, or leave out `@branch` for all of a repository's branches.\n"}
	for i, b := range branches {
		lines = append(lines, "- "+code(b.name()))
		if i == 0 || b.repository() != branches[i-1].repository() {
			list.Sources = append(list.Sources, indexedRepository{Repository: b.repository()})
		}
		last := &list.Sources[len(list.Sources)-1]
		last.Branches = append(last.Branches, b.Branch)
	}
	return source.Result{Text: strings.Join(append([]string{strings.Join(lines, "\n")}, notes...), "\n\n"), Structured: source.Structured(list)}
}

// cloudPredicates is the most conditions that Chroma Cloud allows in one filter. It
// counts each value of a $nin.
const cloudPredicates = 8

// branches returns the indexed branches within a scope, sorted. Chroma cannot list
// distinct values, so each request leaves out the branches seen so far: it takes
// about one request for each, and reads few of their records. If the server refuses
// so long a filter, the rest are found by paging through each file's first chunk.
func (s *session) branches(ctx context.Context, within scope) ([]scope, error) {
	found := map[scope]bool{}
	var namespaces []string
	offset, paging := 0, false
	for range maxPages {
		clauses, limit := within.clauses(), pageSize
		if paging {
			clauses = append(clauses, compare("chunk_index", "$eq", 0))
			namespaces = namespaces[:cloudPredicates-len(clauses)]
		} else if offset == 0 {
			limit = 25 // a branch's records lie together, so more would cost time and tell nothing new
		}
		predicates := len(clauses) + len(namespaces)
		if namespaces != nil {
			clauses = append(clauses, compare("namespace_id", "$nin", namespaces))
		}
		page, err := s.get(ctx, selection{Where: allOf(clauses...), Limit: limit, Offset: offset})
		if rest.Status(err) != 0 && predicates > cloudPredicates {
			offset, paging = 0, true
			continue
		} else if err != nil {
			return nil, err
		}
		// Records of another writer may have no namespace to be left out by.
		offset += len(page)
		for _, c := range page {
			if c.Organization != "" && c.Repository != "" {
				found[c.scope] = true
			}
			if !paging && c.Namespace != "" && !slices.Contains(namespaces, c.Namespace) {
				namespaces, offset = append(namespaces, c.Namespace), 0
			}
		}
		if len(page) < limit {
			return slices.SortedFunc(maps.Keys(found), func(a, b scope) int {
				return cmp.Or(cmp.Compare(a.repository(), b.repository()), cmp.Compare(a.Branch, b.Branch))
			}), nil
		}
	}
	return nil, errors.New("it would take over the limit of 2,000 requests; give source for one repository's branches")
}
