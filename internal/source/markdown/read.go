package markdown

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/markdown/files"
)

type listArgs struct {
	Filter string `json:"path_filter,omitzero"`
	Offset int    `json:"offset,omitzero" min:"0" doc:"How many files to skip, to continue a list that was cut."`
	place
}

type listResult struct {
	origin
	Files []string `json:"files"`
	Total int      `json:"total_files"`
	remark
}

func (l *library) list(ctx context.Context, c *call, args listArgs) (any, error) {
	return l.visit(ctx, c, func(v *view) (any, error) {
		wanted := v.filter(args.Filter)
		entries, problems := v.tree.Markdown()
		v.remark.skip(c, problems, wanted)
		result := &listResult{origin: v.origin, Files: []string{}, remark: v.remark}
		space := c.roomIn(result)
		for _, e := range entries {
			if !wanted(e.Path) {
				continue
			}
			switch result.Total++; {
			case result.Total <= args.Offset || result.Truncated:
			case space.take(`    "",|`, e.Path) || len(result.Files) == 0:
				result.Files = append(result.Files, e.Path)
			default:
				result.cut("The list is cut at the limit of %s characters. For the rest, call again with offset %d, or narrow path_filter.", source.Thousands(c.limit), result.Total-1)
			}
		}
		return result, nil
	})
}

type readArgs struct {
	Path      string `json:"file_path" doc:"The path from the root, such as \"docs/setup.md\"."`
	Section   string `json:"section,omitzero" doc:"Return only this section, with its subsections: a heading, or \"Linux > Install\" where one repeats."`
	Outline   bool   `json:"outline,omitzero" doc:"Return the headings and their lines instead of the text. Use it on a long file."`
	StartLine int    `json:"start_line,omitzero" min:"0" doc:"The first line to return, counting from 1."`
	EndLine   int    `json:"end_line,omitzero" min:"0" doc:"The last line to return; by default, the file's last."`
	Offset    int    `json:"offset,omitzero" min:"0" doc:"How many characters of the first line to skip, to continue a line that was cut."`
	place
}

type readResult struct {
	origin
	Path       string         `json:"file_path"`
	Content    string         `json:"content"`
	Outline    []outlineEntry `json:"outline,omitzero"`
	Size       int            `json:"size"` // of the whole file, in UTF-16 units
	StartLine  int            `json:"start_line,omitempty"`
	EndLine    int            `json:"end_line,omitempty"`
	TotalLines int            `json:"total_lines"`
	remark
}

func (l *library) read(ctx context.Context, c *call, args readArgs) (any, error) {
	if err := required("file_path", args.Path); err != nil {
		return nil, err
	}
	if args.EndLine != 0 && args.EndLine < args.StartLine {
		return nil, errors.New("end_line must not be before start_line")
	}
	return l.visit(ctx, c, func(v *view) (any, error) {
		text, err := v.tree.ReadFile(ctx, args.Path)
		if err != nil && v.tree.Partial() {
			// An ignored file can be read by its path. Ignored folders can be huge, so only now are they listed.
			var whole *files.Tree
			if whole, err = files.Folder(ctx, l.dir, true); err == nil {
				text, err = whole.ReadFile(ctx, args.Path)
			}
		}
		if err == nil && args.Section != "" {
			err = narrowToSection(text, &args)
		}
		if err != nil {
			return nil, err
		}
		result := &readResult{origin: v.origin, Path: c.echo(args.Path), TotalLines: countLines(text), remark: v.remark}
		for _, r := range text {
			result.Size += utf16.RuneLen(r)
		}
		if args.StartLine > max(result.TotalLines, 1) {
			return nil, fmt.Errorf("start_line is past the end of %s, which has %s", args.Path, plural(result.TotalLines, "line"))
		}
		if !utf8.ValidString(text) {
			result.add("The file is not UTF-8, so some characters are shown as \uFFFD.")
		}
		if args.Outline {
			result.fillOutline(c, text, args)
		} else {
			result.fill(c, text, args)
		}
		return result, nil
	})
}

// fill puts in the lines asked for, or as many as fit.
func (r *readResult) fill(c *call, text string, args readArgs) {
	first := max(args.StartLine, 1)
	text = skipLines(text, first-1)
	if args.EndLine != 0 {
		text = text[:len(text)-len(skipLines(text, args.EndLine-first+1))]
	}
	line, _, _ := strings.Cut(text, "\n")
	text = text[len(line)-len(skipCharacters(line, args.Offset)):]

	isCut := "The content is cut at the limit of " + source.Thousands(c.limit) + " characters. For the rest, call again with start_line %d"
	if r.Content = c.roomIn(r).prefix(text); len(r.Content) < len(text) {
		if end := strings.LastIndexByte(r.Content, '\n'); end >= 0 {
			r.Content = r.Content[:end+1]
			r.cut(isCut+".", first+countLines(r.Content))
		} else {
			r.cut(isCut+" and offset %d.", first, args.Offset+utf8.RuneCountInString(r.Content))
		}
	}
	if r.Content != "" && (r.Truncated || args.StartLine != 0 || args.EndLine != 0) {
		r.StartLine, r.EndLine = first, first+countLines(r.Content)-1
	}
}

func countLines(text string) int {
	if text == "" {
		return 0
	}
	return strings.Count(text[:len(text)-1], "\n") + 1
}

func skipLines(text string, n int) string {
	for ; n > 0 && text != ""; n-- {
		_, text, _ = strings.Cut(text, "\n")
	}
	return text
}
