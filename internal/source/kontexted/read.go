package kontexted

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/search"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/edit"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/syncapi"
)

type readArguments struct {
	noteArgument
	Section   string `json:"section,omitzero" text:"trim" doc:"A heading, or Linux > Install where one repeats. Includes its subsections"`
	StartLine int    `json:"startLine,omitzero" min:"0" doc:"The first line to read, from 1"`
	EndLine   int    `json:"endLine,omitzero" min:"0" doc:"The last line to read"`
	Outline   bool   `json:"outline,omitzero" doc:"Give only the headings, with their lines"`
}

func (w *workspace) read(ctx context.Context, call *source.Call, a readArguments) (result source.Result, err error) {
	byLines := a.StartLine > 0 || a.EndLine > 0
	if a.Section != "" && (byLines || a.Outline) || byLines && a.Outline {
		return source.Result{}, errors.New("give just one of section, startLine with endLine, and outline")
	}
	ref, err := w.parseReference(a.Note)
	if err != nil {
		return source.Result{}, err
	}
	v, err := w.view(ctx, call)
	if err != nil {
		return source.Result{}, err
	}
	n, err := w.findNote(v.Snapshot, ref)
	if err != nil {
		return v.fail(err)
	}
	body, err := w.copy.Body(ctx, n)
	if err != nil {
		return v.fail(err)
	}
	text, head := string(body), header(n.Path, n.ID, n.Title, n.Version())
	defer func() {
		if err == nil {
			w.seen.set(n.ID, text)
			w.seen.show(n.ID, result.Text, "")
		}
	}()
	total := countLines(text)
	first, last := max(1, a.StartLine), total
	switch {
	case a.Outline:
		head += fmt.Sprintf("lines: %d\n---\n", total)
		sections := search.Outline(text)
		if len(sections) == 0 {
			return v.result(head + "[The note has no headings.]")
		}
		return v.result(head + outline(sections, func(list string) bool { return v.fits(head + list) }))
	case a.Section != "":
		section, err := search.FindSection(text, a.Section)
		if err != nil {
			return v.fail(err)
		}
		first, last = section.StartLine, section.EndLine
	case first > max(1, total):
		return v.fail(fmt.Errorf("startLine is %d, but the note has %s", first, count(total, "line")))
	case a.EndLine > 0 && a.EndLine < first:
		return v.fail(fmt.Errorf("endLine %d is before startLine %d", a.EndLine, first))
	case a.EndLine > 0:
		last = min(last, a.EndLine)
	}
	if total == 0 {
		return v.result(head + "lines: 0\n---\n")
	}
	return v.passage(head, text, first, last, !byLines)
}

// header opens the result of a tool that is about one note.
func header(path, id, title, version string) string {
	text := fmt.Sprintf("path: %s\nid: %s\ntitle: %s\n", shown(path), id, shown(title))
	if version != "" {
		text += "version: " + version + "\n"
	}
	return text
}

// passage gives the lines from first to last, or as many as fit and the way to the rest.
func (v *view) passage(head, text string, first, last int, withOutline bool) (source.Result, error) {
	total := countLines(text)
	wanted := text[lineOffset(text, first):lineOffset(text, last+1)]
	if whole := fmt.Sprintf("%slines: %d-%d of %d\n---\n%s", head, first, last, total, wanted); v.fits(whole) {
		return v.result(whole)
	}

	var contents, toLast, orSection string
	if withOutline {
		inside := slices.DeleteFunc(search.Outline(text), func(s search.Section) bool { return s.StartLine < first || s.StartLine > last })
		if len(inside) > 1 {
			contents = "outline:\n" + outline(inside, func(list string) bool { return v.fits(strings.Repeat(list, 4)) }) + "\n"
			orSection = ", or name a section of the outline"
		}
	}
	if last < total {
		toLast = fmt.Sprint(" and endLine=", last)
	}
	render := func(part, remark string) string {
		reached := first + countLines(part) - 1
		if reached < last {
			remark += fmt.Sprintf(" Go on with startLine=%d%s%s.", reached+1, toLast, orSection)
		}
		return fmt.Sprintf("%slines: %d-%d of %d\n%s---\n%s\n[That is all that fits.%s]", head, first, reached, total, contents, part, remark)
	}
	wanted = source.Head(wanted, v.limit)
	byLines := func(n int) string { return render(wanted[:lineOffset(wanted, n+1)], "") }
	if v.fits(byLines(1)) {
		return v.fit(countLines(wanted), byLines)
	}
	line, _, _ := strings.Cut(wanted, "\n")
	cut := fmt.Sprintf(" Line %d is cut; searchNotes with exact shows any other part of it.", first)
	return v.fit(len(line), func(n int) string { return render(source.Head(line, n), cut) })
}

// showsWhole returns a test for the lines of r that passage is sure not to cut.
func showsWhole(r *revision, limit int) func(line string) bool {
	const remarks = 120 // the most that passage adds to the header for a range of lines
	frame := header(r.Path(), r.id, r.Title, syncapi.Stamp(r.updated)) + strings.Repeat(" ", remarks)
	return func(line string) bool { return source.Fits(frame+line, limit) }
}

// outline lists as many levels of headings as fit.
func outline(sections []search.Section, fits func(string) bool) string {
	downTo := func(level int) (lines []string) {
		for _, s := range sections {
			if s.Level <= level {
				lines = append(lines, fmt.Sprintf("%s %s (%s)", strings.Repeat("#", s.Level), shown(s.Heading), edit.Lines(s.StartLine, s.EndLine)))
			}
		}
		return lines
	}
	render := func(lines []string) string {
		if left := len(sections) - len(lines); left > 0 {
			lines = append(slices.Clip(lines), fmt.Sprintf("[%s did not fit; searchNotes finds a section by its words.]", count(left, "more heading")))
		}
		return strings.Join(lines, "\n")
	}
	// A lone title is no outline, so the next level is begun even if it does not fit.
	var lines []string
	for level := 1; level <= 6; level++ {
		deeper := downTo(level)
		if len(lines) > 1 && !fits(render(deeper)) {
			break
		}
		lines = deeper
	}
	if fits(render(lines)) {
		return render(lines)
	}
	return render(lines[:sort.Search(len(lines), func(n int) bool { return !fits(render(lines[:n+1])) })])
}

func countLines(text string) int {
	if text == "" || strings.HasSuffix(text, "\n") {
		return strings.Count(text, "\n")
	}
	return strings.Count(text, "\n") + 1
}

// lineOffset returns where a line starts, counting from 1, or the end of text.
func lineOffset(text string, number int) (offset int) {
	for line := range strings.Lines(text) {
		if number--; number == 0 {
			break
		}
		offset += len(line)
	}
	return offset
}
