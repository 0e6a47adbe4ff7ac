package markdown

import (
	"cmp"
	"context"
	"iter"
	"math"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/source/markdown/files"
)

const maxLine = 4000 // characters shown of one matching line

type searchArgs struct {
	Term          string `json:"search_term" text:"exact" doc:"The exact text to look for within a line."`
	CaseSensitive bool   `json:"case_sensitive" default:"false" doc:"Whether letter case must match."`
	Filter        string `json:"path_filter,omitzero"`
	Limit         int    `json:"limit,omitzero" min:"0" doc:"The most matching lines to return; by default, as many as fit. The totals count them all."`
	Offset        int    `json:"offset,omitzero" min:"0" doc:"How many matching lines to skip, to continue a result that was cut."`
	place
}

type searchResult struct {
	origin
	Term          string      `json:"search_term"`
	CaseSensitive bool        `json:"case_sensitive"`
	Results       []fileMatch `json:"results"`
	TotalFiles    int         `json:"total_files_with_matches"`
	TotalMatches  int         `json:"total_matches"`
	remark
}

// A fileMatch has lines from a copy, or fragments from GitHub's code search.
type fileMatch struct {
	Path       string      `json:"file_path"`
	Matches    []lineMatch `json:"matches,omitempty"`
	Total      int         `json:"total_matches,omitempty"`
	Repository string      `json:"repository,omitempty"`
	URL        string      `json:"url,omitempty"`
	Fragments  []string    `json:"fragments,omitempty"`
}

type lineMatch struct {
	Number  int    `json:"line_number"`
	Content string `json:"line_content"`
}

func (l *library) search(ctx context.Context, c *call, args searchArgs) (any, error) {
	if strings.Trim(args.Term, "\r\n") == "" {
		args.Term = ""
	}
	if err := required("search_term", args.Term); err != nil {
		return nil, err
	}
	var whyNot string
	if l.github.wantsToSearch(c.target.remote) {
		result, reason, err := l.github.search(ctx, c, args)
		if result != nil && result.TotalFiles == 0 {
			result, reason = nil, "that found nothing, and does not cover forks"
		}
		if result != nil || err != nil {
			return result, err
		}
		whyNot = "A clone was searched instead of GitHub's code search, because " + reason + "."
	}
	return l.visit(ctx, c, func(v *view) (any, error) {
		wanted := v.filter(args.Filter)
		docs, err := v.docs(ctx, c, wanted)
		if err != nil {
			return nil, err
		}
		pattern := files.NewPattern(args.Term, args.CaseSensitive)
		counts, err := pattern.Count(ctx, docs, wanted)
		if err != nil {
			return nil, err
		}
		v.remark.add(whyNot)
		result := &searchResult{origin: v.origin, Term: c.echo(args.Term), CaseSensitive: args.CaseSensitive, Results: []fileMatch{}, remark: v.remark}
		page := page{space: c.roomIn(result), width: c.lineWidth(), first: args.Offset, next: args.Offset, left: cmp.Or(args.Limit, math.MaxInt32)}
		for i, matches := range counts {
			if matches == 0 {
				continue
			}
			if skip := page.next - result.TotalMatches; skip >= 0 && skip < matches && page.left > 0 {
				file := fileMatch{Path: docs[i].Path, Total: matches, URL: l.github.fileURL(c.target.remote, v.origin.Commit, docs[i].Path)}
				if page.fill(&file, pattern.Lines(docs[i]), skip); len(file.Matches) > 0 {
					result.Results = append(result.Results, file)
				}
			}
			result.TotalFiles++
			result.TotalMatches += matches
		}
		if page.next < result.TotalMatches {
			result.cut("%d of %d matching lines are shown. For the rest, call again with offset %d, or narrow path_filter.",
				page.next-args.Offset, result.TotalMatches, page.next)
		}
		return result, nil
	})
}

// A page is the run of matching lines that one result shows.
type page struct {
	space room
	width int // of a line
	first int // how many matches come before the page
	next  int // how many matches come before the next one to show
	left  int // under the limit
}

// fill adds lines to file, after skipping some, while they fit.
func (p *page) fill(file *fileMatch, lines iter.Seq[files.Line], skip int) {
	if !p.space.take(`    {|      "file_path": "",|      "matches": [|      ],|      "total_matches": 99999999,|      "url": ""|    },|`, file.Path, file.URL) && p.next > p.first {
		return
	}
	for line := range lines {
		if skip--; skip >= 0 {
			continue
		}
		const frame = `        {|          "line_number": 99999999,|          "line_content": ""|        },|`
		content := shorten(line, p.width)
		if p.left == 0 {
			return
		}
		if !p.space.take(frame, content) {
			if p.next > p.first {
				return
			}
			// A page must get further than the one before.
			p.space.left -= len(frame)
			content, p.space.left = p.space.prefix(content)+"…", 0
		}
		file.Matches = append(file.Matches, lineMatch{line.Number, content})
		p.next++
		p.left--
	}
}

// lineWidth returns how many characters to show of one line, so that several fit in a result.
func (c *call) lineWidth() int { return min(maxLine, c.limit/5) }

// shorten trims a line, and keeps of one longer than width the part around its match.
func shorten(line files.Line, width int) string {
	text := line.Text
	if len(text) > width && skipCharacters(text, width) != "" {
		if before := line.Column - width/4; before > 0 {
			text = "…" + skipCharacters(text, before)
		}
		if after := skipCharacters(text, width); after != "" {
			text = text[:len(text)-len(after)] + "…"
		}
	}
	return strings.TrimSpace(text)
}
