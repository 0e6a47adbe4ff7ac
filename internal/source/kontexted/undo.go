package kontexted

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/edit"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/undo"
)

func (w *workspace) undo(ctx context.Context, call *source.Call, a noteArgument) (source.Result, error) {
	return w.transact(ctx, call, a.Note, func(t *transaction) (string, error) {
		change, id, err := t.lastChange()
		if err != nil {
			return "", err
		}
		var now *revision
		if t.snapshot.Note(id) != nil {
			if now, err = t.fetch(ctx, id); err != nil {
				return "", err
			}
		}
		when := age(time.Since(change.Time())) + " ago"
		switch {
		case now.state().Equal(change.After):
			return t.takeBack(ctx, change, now, when)
		case !change.Confirmed && now.state().Equal(change.Before):
			return "Nothing was written: the change of " + when + " never reached the note, or is already undone. " +
				"Call again to undo the one before it.", t.history.Remove(change)
		case now == nil:
			return "", fmt.Errorf("someone else has deleted the note since our change of %s, so nothing was undone", when)
		}
		return "", hint.With(fmt.Errorf("someone else has changed %s since our change of %s, and undoing that would lose their work", shown(now.Path()), when),
			"read it with readNote, and take back your part with editNote")
	})
}

// lastChange returns our last change to the note that the call names, which may be
// deleted or have moved away, and that note's id.
func (t *transaction) lastChange() (*undo.Change, string, error) {
	n, err := t.findNote(t.snapshot, t.ref)
	if err != nil && !errors.Is(err, errNotFound) {
		return nil, "", err
	}
	if n != nil && n.ID != t.ref.id && n.Path != t.ref.path {
		// It fits only in another letter case, so a deleted note may fit better.
		if c := t.history.Last(func(c *undo.Change) bool { return c.After == nil && c.Before.Path() == t.ref.path }); c != nil {
			return c, c.NoteID, nil
		}
	}
	if n != nil {
		// A creation whose answer was lost has no id, and is known by its path.
		if c := t.history.Last(func(c *undo.Change) bool {
			return c.NoteID == n.ID || c.NoteID == "" && c.After != nil && c.After.Path() == n.Path
		}); c != nil {
			return c, n.ID, nil
		}
	}
	wasAt := func(s *undo.State) bool {
		if s == nil || t.ref.path == "" {
			return false
		}
		if f := t.snapshot.Folder(s.FolderID); f != nil && strings.EqualFold(f.Path+"/"+s.Name, t.ref.path) {
			return true
		}
		// A state that knows its folder only by id would pass for one at the root.
		return (s.Folder != "" || s.FolderID == "") && strings.EqualFold(s.Path(), t.ref.path)
	}
	c := t.history.Last(func(c *undo.Change) bool {
		if n != nil { // someone else's note, where ours was
			return c.After == nil && wasAt(c.Before)
		}
		return c.NoteID == t.ref.id || wasAt(c.After) || wasAt(c.Before) && (c.After == nil || !c.Before.SamePlace(c.After))
	})
	switch {
	case c == nil && n == nil:
		return nil, "", fmt.Errorf("there is nothing to undo: %w", err)
	case c == nil:
		return nil, "", fmt.Errorf("there is nothing to undo: this profile has no change to %s from the last 30 days", shown(n.Path))
	case c.NoteID != "":
		c = t.history.Last(func(later *undo.Change) bool { return later.NoteID == c.NoteID })
	}
	return c, c.NoteID, nil
}

func (t *transaction) takeBack(ctx context.Context, change *undo.Change, now *revision, when string) (string, error) {
	earlier, done, err := t.earlier(change, now)
	if err != nil {
		return "", fmt.Errorf("nothing was undone: %w", err)
	}
	// Should the answer be lost, the next call must not take our undoing for someone else's work.
	was := change.Confirmed
	change.Confirmed = false
	if err := t.history.Save(change); err != nil {
		return "", err
	}
	if err := t.send(ctx, now, earlier); err != nil {
		if change.Confirmed = was; !errors.Is(err, rest.ErrOutcomeUnknown) {
			_ = t.history.Save(change) // it can be undone either way
		}
		return "", err
	}
	err = t.history.Remove(change)
	if now == nil {
		err = errors.Join(err, t.history.Inherit(change.NoteID, earlier.id))
	}
	done = fmt.Sprintf("Undid the change of %s.%s", when, done)
	if err != nil {
		done += "\nWarning: the undo history could not be updated: " + err.Error()
	}
	return t.verify(ctx, now, earlier, strings.TrimSpace(done)), nil
}

// earlier returns the note as it was before a change, and what going back to that does.
func (t *transaction) earlier(change *undo.Change, now *revision) (_ *revision, done string, err error) {
	if change.Before == nil {
		// The server's history lacks a first text, and one undo too many is an easy slip.
		done = " That created the note, so it is deleted."
		file, err := t.history.SetAside(now.content)
		if file != "" {
			done += " Its text is kept for 30 days in " + file
		}
		return nil, done, err
	}
	text, err := t.history.Text(change)
	if err != nil {
		return nil, "", err
	}
	r := cmp.Or(now, &revision{}).withContent(text)
	r.Title = change.Before.Title
	if now == nil || !change.Before.SamePlace(change.After) {
		if err := t.putBack(r, change.Before); err != nil {
			return nil, "", err
		}
	}
	if now == nil {
		r.Title = cmp.Or(strings.TrimSpace(r.Title), r.Name)
		return r, " The note is back, under a new id.", nil
	}
	if !r.SamePlace(&now.State) {
		done = " Moved back from " + shown(now.Path()) + "."
	}
	if r.Title != now.Title {
		done += " The title is back."
	}
	if done != "" {
		err = t.checkPushable(r)
	}
	return r, done + "\n" + edit.Diff(now.content, r.content), err
}

// putBack puts r where a note was: in the same folder, even if that has been
// renamed, or else at the same path. A name that the server no longer allows is mended.
func (t *transaction) putBack(r *revision, was *undo.State) error {
	name := mendName(was.Name)
	if f := t.snapshot.Folder(was.FolderID); f != nil {
		r.Folder, r.FolderID, r.Name = f.Path, f.ID, name
		return t.checkFree(r)
	}
	return t.place(r, t.mendPath(folderPath(was.Folder+"/"+name)))
}
