package markdown

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/search"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/markdown/files"
)

const (
	defaultSections = 10
	maxExcerpt      = 600 // bytes
	maxCopies       = 20  // named under also_in
	leastSection    = 150 // characters that one takes in a result
)

type sectionArgs struct {
	Query  string `json:"query" text:"trim" doc:"A question or a few keywords, in the words that the documents are likely to use. Put a phrase in double quotes to require it."`
	Limit  int    `json:"limit" default:"10" min:"0" doc:"How many sections to return."`
	Filter string `json:"path_filter,omitzero"`
	Offset int    `json:"offset,omitzero" min:"0" doc:"How many of the best sections to skip, to see the next ones."`
	place
}

type sectionResult struct {
	origin
	Query   string         `json:"query"`
	Results []sectionMatch `json:"results"`
	Total   int            `json:"total_matches"`
	remark
}

type sectionMatch struct {
	Path       string   `json:"file_path"`
	Heading    string   `json:"heading"`
	Section    string   `json:"section,omitempty"` // "A > B", if there are headings above
	StartLine  int      `json:"start_line"`
	EndLine    int      `json:"end_line"`
	Score      float64  `json:"score"`
	Excerpt    string   `json:"excerpt"`
	URL        string   `json:"url,omitempty"`
	AlsoIn     []string `json:"also_in,omitempty"`
	AlsoInMore int      `json:"also_in_more,omitempty"` // copies that AlsoIn has no room for
}

func (l *library) searchSections(ctx context.Context, c *call, args sectionArgs) (any, error) {
	if err := required("query", args.Query); err != nil {
		return nil, err
	}
	c.ranks = true
	return l.visit(ctx, c, func(v *view) (any, error) {
		found, err := v.rank(ctx, c, args.Filter, search.Query{
			Text: args.Query, Offset: args.Offset, ExcerptSize: min(maxExcerpt, c.limit/10),
			Limit: min(cmp.Or(args.Limit, defaultSections), c.limit/leastSection+1),
		})
		if err != nil {
			return nil, err
		}
		result := &sectionResult{v.origin, c.echo(args.Query), []sectionMatch{}, found.Total, v.remark}
		space := c.roomIn(result)
		for _, hit := range found.Hits {
			match := newSectionMatch(hit, c.share(20))
			match.URL = l.github.fileURL(c.target.remote, v.origin.Commit, hit.Path)
			if !space.takeItem(match) {
				if shown := len(result.Results); shown > 0 {
					result.cut("Only the best %d sections fit in %s characters. For the next ones, call again with offset %d.",
						shown, source.Thousands(c.limit), args.Offset+shown)
					break
				}
				// A result must get further than the one before, so the first keeps what finds it.
				little := c.share(20)
				match.Heading, match.Section, match.Excerpt = little.prefix(match.Heading), "", little.prefix(match.Excerpt)
				space.left = 0
			}
			result.Results = append(result.Results, match)
		}
		return result, nil
	})
}

func newSectionMatch(hit search.Hit, forCopies room) sectionMatch {
	match := sectionMatch{
		Path: hit.Path, Heading: hit.Heading, StartLine: hit.StartLine, EndLine: hit.EndLine,
		Score: math.Ceil(hit.Score*1e4) / 1e4, Excerpt: hit.Excerpt,
	}
	if len(hit.Headings) > 1 {
		match.Section = strings.Join(hit.Headings, " > ")
	}
	for _, doc := range hit.AlsoIn[:min(len(hit.AlsoIn), maxCopies)] {
		if !forCopies.take(`        "",|`, doc.Path) {
			break
		}
		match.AlsoIn = append(match.AlsoIn, doc.Path)
	}
	match.AlsoInMore = len(hit.AlsoIn) - len(match.AlsoIn)
	return match
}

// rank answers q from the files that pass a path_filter, and remarks on what may have hidden an answer.
func (v *view) rank(ctx context.Context, c *call, filter string, q search.Query) (*search.Result, error) {
	wanted := v.filter(filter)
	collection, err := v.tree.Collection()
	if err != nil {
		return nil, err
	}
	collection.Progress = func(done, total int) { c.progress(fmt.Sprintf("Indexed %d of %d files", done, total)) }
	if filter != "" {
		q.Filter = func(doc search.Document) bool { return wanted(doc.Path) }
	}
	found, err := v.shelf.index.Search(ctx, collection, q)
	if err != nil {
		return nil, err
	}
	_, unreadable := v.tree.Markdown()
	v.remark.skip(c, slices.Concat(unreadable, files.Problems(found.Skipped)), wanted)
	v.remark.warn(files.Problems(found.Flawed))
	v.remark.add(found.Note())
	return found, nil
}
