package markdown

import (
	"cmp"
	"fmt"

	"github.com/kontexted/kontexted-mcp/internal/search"
	"github.com/kontexted/kontexted-mcp/internal/source"
)

type outlineEntry struct {
	Heading   string `json:"heading"`
	Level     int    `json:"level"`
	StartLine int    `json:"start_line"`
	EndLine   int    `json:"end_line"`
}

// narrowToSection turns the section of args into lines. Lines given beside it count
// within it, so that a section that was cut can be continued like a file.
func narrowToSection(text string, args *readArgs) error {
	s, err := search.FindSection(text, args.Section)
	if err != nil {
		return err
	}
	args.StartLine, args.EndLine = max(args.StartLine, s.StartLine), min(cmp.Or(args.EndLine, s.EndLine), s.EndLine)
	if args.StartLine > args.EndLine {
		return fmt.Errorf("that section is on lines %d to %d; leave out start_line and end_line, or section", s.StartLine, s.EndLine)
	}
	return nil
}

// fillOutline puts in the headings on the lines asked for, or as many as fit.
func (r *readResult) fillOutline(c *call, text string, args readArgs) {
	r.Outline = []outlineEntry{}
	space := c.roomIn(r)
	for _, s := range search.Outline(text) {
		if s.StartLine < args.StartLine || args.EndLine != 0 && s.StartLine > args.EndLine {
			continue
		}
		entry := outlineEntry{s.Heading, s.Level, s.StartLine, s.EndLine}
		if !space.takeItem(entry) && len(r.Outline) > 0 {
			r.cut("The outline is cut at the limit of %s characters. For the rest, call again with start_line %d.", source.Thousands(c.limit), s.StartLine)
			return
		}
		r.Outline = append(r.Outline, entry)
	}
}
