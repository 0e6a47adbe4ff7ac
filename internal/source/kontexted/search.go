package kontexted

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/internal/search"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/edit"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/mirror"
)

// excerptSize, in bytes, makes ten hits about 4,000 characters.
const excerptSize = 260

type searchArguments struct {
	Query  string `json:"query" text:"exact" doc:"A question or keywords. Put a phrase in double quotes"`
	Folder string `json:"folder,omitzero" text:"trim" doc:"Search only under this folder"`
	Exact  bool   `json:"exact,omitzero" doc:"Give the lines that contain query as it is, in any letter case"`
	Limit  int    `json:"limit" default:"10" min:"1" max:"100" doc:"The most results to give"`
	Offset int    `json:"offset,omitzero" min:"0" doc:"Results to skip"`
}

// A findings is one page of a search.
type findings struct {
	entries []string
	total   int
	summary string   // of all pages
	skipped []string // why some notes were not searched
}

func (w *workspace) search(ctx context.Context, call *source.Call, a searchArguments) (source.Result, error) {
	if strings.TrimSpace(a.Query) == "" {
		return source.Result{}, errors.New("query is blank; to see what there is, use listNotes")
	}
	find := w.findLines
	if !a.Exact {
		find = w.rankSections
		w.index.Preload() // while the server is asked what has changed
	}
	v, err := w.view(ctx, call)
	if err != nil {
		return source.Result{}, err
	}
	folder, err := w.findFolder(v.Snapshot, a.Folder)
	if err != nil {
		return v.fail(err)
	}
	found, err := find(ctx, call, v.Snapshot, folder, a)
	if err != nil {
		return v.fail(err)
	}
	head := found.summary
	if len(found.skipped) > 0 {
		head += fmt.Sprintf("\nLeft out %s: %s.", count(len(found.skipped), "note"), sanitize.OneLine(found.skipped[0], 300))
	}
	return v.page(head, found.entries, a.Offset, found.total)
}

func (w *workspace) rankSections(ctx context.Context, call *source.Call, s *mirror.Snapshot, folder string, a searchArguments) (*findings, error) {
	documents := make([]search.Document, len(s.Notes))
	for i, n := range s.Notes {
		documents[i] = search.Document{ID: n.ID, Path: n.Path, Title: n.Title, Version: n.Digest.String()}
	}
	noteOf := func(d search.Document) *mirror.Note {
		for _, n := range s.NotesAt(d.Path) {
			if n.ID == d.ID {
				return n
			}
		}
		panic("the index returned a document that it was not given")
	}
	index := w.index
	if w.copy.Removed() {
		index = search.NewIndex("") // the stored one would make the folder again
	}
	ranked, err := index.Search(ctx, search.Collection{
		Documents: documents,
		Read: search.ReadEach(func(d search.Document) (string, error) {
			body, err := w.copy.Body(ctx, noteOf(d))
			return string(body), err
		}),
		Progress: func(done, total int) { call.Progress(fmt.Sprintf("indexing: %d of %d notes", done, total)) },
	}, search.Query{
		Text: a.Query, Offset: a.Offset, Limit: a.Limit, ExcerptSize: excerptSize,
		Filter: func(d search.Document) bool { return inFolder(d.Path, folder) },
	})
	if err != nil {
		return nil, err
	}

	found := &findings{total: ranked.Total, summary: strings.TrimSpace("The best sections first. " + ranked.Note())}
	if ranked.Total == 0 {
		found.summary = strings.TrimSpace("No note matches. "+ranked.Note()) + " Try other words, or exact for part of a word."
	}
	for _, problem := range ranked.Skipped {
		found.skipped = append(found.skipped, problem.Reason)
	}
	for i, hit := range ranked.Hits {
		place := label(s, noteOf(hit.Document))
		headings := hit.Headings
		// The innermost say the most, and still name the section for readNote.
		for len(headings) > 1 && len(strings.Join(headings, " > ")) > maxShown {
			headings = headings[1:]
		}
		if len(headings) > 0 {
			place += " > " + shown(strings.Join(headings, " > "))
		}
		entry := fmt.Sprintf("\n%d. %s (%s)", a.Offset+i+1, place, edit.Lines(hit.StartLine, hit.EndLine))
		if excerpt := sanitize.OneLine(hit.Excerpt, 2*excerptSize); excerpt != "" {
			entry += "\n   " + excerpt
		}
		if len(hit.AlsoIn) > 0 {
			entry += "\n   Also in " + label(s, noteOf(hit.AlsoIn[0]))
		}
		if len(hit.AlsoIn) > 1 {
			entry += " and " + count(len(hit.AlsoIn)-1, "other")
		}
		found.entries = append(found.entries, entry)
	}
	return found, nil
}

func (w *workspace) findLines(ctx context.Context, _ *source.Call, s *mirror.Snapshot, folder string, a searchArguments) (*findings, error) {
	wanted := bytes.ToUpper([]byte(strings.Trim(a.Query, "\r\n")))
	if bytes.ContainsRune(wanted, '\n') {
		return nil, errors.New("an exact search looks within single lines; give one line of the text")
	}
	found, notes := &findings{}, 0
	for _, n := range s.Notes {
		if !inFolder(n.Path, folder) {
			continue
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		body, err := w.copy.Body(ctx, n)
		if err != nil {
			found.skipped = append(found.skipped, err.Error())
		}
		folded := bytes.ToUpper(body)
		if !bytes.Contains(folded, wanted) {
			continue
		}
		notes++
		lines := bytes.Split(body, []byte("\n"))
		for i, line := range bytes.Split(folded, []byte("\n")) {
			at := bytes.Index(line, wanted)
			if at < 0 {
				continue
			}
			if found.total++; found.total > a.Offset && len(found.entries) < a.Limit {
				text := edit.Around(strings.TrimSuffix(string(lines[i]), "\r"), at, excerptSize)
				found.entries = append(found.entries, fmt.Sprintf("%s:%d: %s", label(s, n), i+1, text))
			}
		}
	}
	found.summary = fmt.Sprintf("Found on %s of %s.", count(found.total, "line"), count(notes, "note"))
	if found.total == 0 {
		found.summary = "No line contains that text. Without exact, other forms of the words are found too."
	}
	return found, nil
}
