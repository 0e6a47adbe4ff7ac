package kontexted

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/search"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/edit"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/mirror"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/syncapi"
)

type editArguments struct {
	noteArgument
	Edits []struct {
		Old string  `json:"oldText" text:"exact" doc:"Text that is in the note exactly once"`
		New *string `json:"newText" doc:"What replaces it; empty to remove it"`
		All bool    `json:"replaceAll,omitzero" doc:"Replace oldText wherever it is"`
	} `json:"edits,omitzero" doc:"Replacements, made in order, all or none"`
	Append  string `json:"append,omitzero" text:"exact" doc:"Instead of edits: lines to add at the end of the note, or of section"`
	Section string `json:"section,omitzero" text:"trim" doc:"With append: an existing heading, or Linux > Install where one repeats"`
}

func (w *workspace) edit(ctx context.Context, call *source.Call, a editArguments) (source.Result, error) {
	switch appends := strings.TrimSpace(a.Append) != ""; {
	case len(a.Edits) > 0 && appends:
		return source.Result{}, errors.New("give either edits or append, not both")
	case len(a.Edits) > 0 && a.Section != "":
		return source.Result{}, errors.New("section goes only with append; edits apply to the whole note")
	case len(a.Edits) == 0 && !appends:
		return source.Result{}, errors.New("give edits, a list of oldText and newText, or append")
	}
	return w.transact(ctx, call, a.Note, func(t *transaction) (string, error) {
		before, err := t.open(ctx)
		if err != nil {
			return "", err
		}
		content, remark, err := a.apply(before.content)
		if errors.Is(err, edit.ErrTooLong) {
			return "", fmt.Errorf("the note would be %w", mirror.ErrNoteTooLarge)
		} else if err != nil {
			return "", err
		}
		after := before.withContent(content)
		return t.commit(ctx, before, after, "Edited."+remark+"\n"+edit.Diff(before.content, after.content))
	})
}

func (a editArguments) apply(text string) (edited, remark string, err error) {
	if len(a.Edits) > 0 {
		replacements := make([]edit.Replacement, len(a.Edits))
		for i, e := range a.Edits {
			replacements[i] = edit.Replacement{Old: e.Old, New: *e.New, All: e.All}
		}
		edited, err = edit.Replace(text, replacements, mirror.MaxNote)
		return edited, "", err
	}
	if a.Section == "" {
		return edit.Append(text, len(text), a.Append), "", nil
	}
	section, err := search.FindSection(text, a.Section)
	if err != nil {
		return "", "", fmt.Errorf("%w\nTo add a section, append its heading and text without section", err)
	}
	for _, s := range search.Outline(text) {
		if s.Start > section.Start && s.Start < section.End && !strings.HasPrefix(strings.TrimSpace(a.Append), "#") {
			remark = fmt.Sprintf(" The text is under the last subsection, %q.", shown(s.Heading))
		}
	}
	return edit.Append(text, edit.BeforeRule(text, section.End), a.Append), remark, nil
}

type writeArguments struct {
	Note    string  `json:"note" text:"trim" doc:"The path, such as specs/new-api. Names are ASCII, in kebab-case, snake_case, camelCase or PascalCase"`
	Content *string `json:"content" doc:"The whole text, in Markdown"`
	Title   string  `json:"title,omitzero" text:"trim" doc:"A new note's defaults to its first heading, else its name"`
	Version string  `json:"version,omitzero" text:"trim" doc:"Only to replace a note: its version, from readNote"`
}

func (w *workspace) write(ctx context.Context, call *source.Call, a writeArguments) (source.Result, error) {
	return w.transact(ctx, call, a.Note, func(t *transaction) (string, error) {
		before, err := t.open(ctx)
		switch {
		case errors.Is(err, errNotFound) && t.ref.path != "" && a.Version == "":
			return t.create(ctx, a)
		case errors.Is(err, errNotFound) && t.ref.path != "":
			return "", fmt.Errorf("%w\nTo create it, leave version out", err)
		case err != nil:
			return "", err
		case a.Version == "":
			return "", hint.With(fmt.Errorf("the note %s exists, and was not replaced", shown(before.Path())),
				"change a part with editNote, or read it with readNote and pass the version that that gives")
		case a.Version != syncapi.Stamp(before.updated):
			return "", hint.With(fmt.Errorf("the note %s has changed since that version, and was not replaced", shown(before.Path())),
				"read it again with readNote and keep what is new, or change just your part with editNote")
		}
		if err := t.seen.checkReplacement(before, *a.Content, call.Limit); err != nil {
			return "", err
		}
		t.seen.set(before.id, before.content) // another process may have given out the version
		t.seen.show(before.id, *a.Content, "")
		after := before.withContent(edit.WithLineEnds(*a.Content, before.content))
		if after.Title = cmp.Or(a.Title, before.Title); after.Title != before.Title {
			if err := t.checkPushable(after); err != nil {
				return "", fmt.Errorf("the title cannot be changed: %w", err)
			}
		}
		done := "Replaced."
		// That process may have shown just one section, and the model sent back just that.
		if was := countLines(before.content); len(after.content) < len(before.content)/2 && was > 1 {
			done = fmt.Sprintf("Replaced the whole note, which had %s, and most of its text is gone. If you meant to change only a part, "+
				"call undoNote and then editNote.", count(was, "line"))
		}
		return t.commit(ctx, before, after, strings.TrimSpace(done+"\n"+edit.Diff(before.content, after.content)))
	})
}

func (t *transaction) create(ctx context.Context, a writeArguments) (string, error) {
	switch {
	case publicID().MatchString(a.Note) && strings.ContainsAny(a.Note, "0123456789"):
		return "", fmt.Errorf("the workspace %q has no note with the id %s; to create one with that name, put a slash before it", t.slug, a.Note)
	case strings.HasSuffix(a.Note, "/"):
		return "", fmt.Errorf("%s names a folder; add the note's name", shown(a.Note))
	}
	after := revision{}.withContent(*a.Content)
	if err := t.place(after, t.ref.path); err != nil {
		return "", err
	}
	var heading string
	if sections := search.Outline(after.content); len(sections) > 0 {
		heading = strings.TrimSpace(sections[0].Heading)
	}
	after.Title = cmp.Or(a.Title, heading, after.Name)
	return t.commit(ctx, nil, after, "Created"+newFolder(after)+".")
}

// newFolder points out a folder that a write makes, in case that was a slip.
func newFolder(r *revision) string {
	if r.Folder == "" || r.FolderID != "" {
		return ""
	}
	return ", in the new folder " + shown(r.Folder)
}

type moveArguments struct {
	noteArgument
	To    string `json:"to,omitzero" text:"trim" doc:"The new path, such as archive/old-api; or a folder with a final slash, to keep the name. Missing folders are created"`
	Title string `json:"title,omitzero" text:"trim" doc:"The new title"`
}

func (w *workspace) move(ctx context.Context, call *source.Call, a moveArguments) (source.Result, error) {
	if a.To == "" && a.Title == "" {
		return source.Result{}, errors.New("give to, the new path, or title, or both")
	}
	return w.transact(ctx, call, a.Note, func(t *transaction) (string, error) {
		before, err := t.open(ctx)
		if err != nil {
			return "", err
		}
		after, to := new(*before), notePath(a.To)
		switch {
		case a.To == "":
			to = before.Path()
		case strings.HasSuffix(a.To, "/") || to == "":
			to = folderPath(a.To + "/" + before.Name)
		case to != before.Path() && to == folderPath(a.To) && len(t.snapshot.FoldersAt(to)) > 0:
			return "", fmt.Errorf("%[1]s is a folder; give %[1]s/ to move the note into it, or %[1]s.md to name the note so", shown(to))
		}
		var done []string
		if to != before.Path() {
			if err := t.place(after, to); err != nil {
				return "", err
			}
			done = append(done, "Moved from "+shown(before.Path())+newFolder(after)+".")
		}
		if after.Title = cmp.Or(a.Title, strings.TrimSpace(before.Title), after.Name); after.Title != before.Title {
			done = append(done, fmt.Sprintf("Retitled from %q.", shown(before.Title)))
		}
		if err := t.checkPushable(after); err != nil && len(done) > 0 {
			return "", err
		}
		return t.commit(ctx, before, after, strings.Join(done, " "))
	})
}

func (w *workspace) delete(ctx context.Context, call *source.Call, a noteArgument) (source.Result, error) {
	return w.transact(ctx, call, a.Note, func(t *transaction) (string, error) {
		before, err := t.open(ctx)
		if err != nil {
			return "", err
		}
		return t.commit(ctx, before, nil, "Deleted. undoNote brings it back.")
	})
}
