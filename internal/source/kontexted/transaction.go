package kontexted

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/mirror"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/syncapi"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/undo"
)

const (
	maxAttempts = 30 // of one call, against others' writes
	// typingWindow is how recent a save suggests that its author is still typing.
	typingWindow = 30 * time.Second
)

// A revision is a whole note, as it is or as it is to be. Nil is no note.
type revision struct {
	undo.State
	id      string
	content string
	updated time.Time
}

func newRevision(n syncapi.Note, folder string) *revision {
	state := undo.State{Folder: folder, FolderID: n.FolderID, Name: n.Name, Title: n.Title, Digest: undo.Digest(n.Content)}
	return &revision{state, n.ID, n.Content, n.Updated}
}

// withContent drops a byte-order mark, as the server would.
func (r revision) withContent(content string) *revision {
	r.content, r.Digest = strings.TrimLeft(content, "\ufeff"), undo.Digest(content)
	return &r
}

func (r *revision) state() *undo.State {
	if r == nil {
		return nil
	}
	return &r.State
}

func (r *revision) fields() syncapi.Fields {
	return syncapi.Fields{Folder: r.Folder, Name: r.Name, Title: r.Title, Content: r.content}
}

// A transaction is one call of a tool that writes. It holds the history's lock, so
// conflicts come only from other people and other machines.
type transaction struct {
	*workspace
	call     *source.Call
	ref      reference
	snapshot *mirror.Snapshot // pulled for this attempt
}

// transact runs attempt on the workspace as it is now, and again after a conflict.
func (w *workspace) transact(ctx context.Context, call *source.Call, note string, attempt func(*transaction) (string, error)) (source.Result, error) {
	ref, err := w.parseReference(note)
	if err != nil {
		return source.Result{}, err
	}
	unlock, err := w.history.Lock(ctx)
	if err != nil {
		return source.Result{}, hint.With(err, "nothing was written, since it could not be undone")
	}
	defer unlock()
	t := &transaction{workspace: w, call: call, ref: ref}
	for n := 1; ; n++ {
		var text string
		if t.snapshot, err = w.copy.Sync(ctx, call.Progress); err == nil {
			text, err = attempt(t)
		}
		switch {
		case errors.Is(err, syncapi.ErrUnreachable):
			return source.Result{}, hint.With(err, "nothing was written or queued, so try again when it is back")
		case !errors.Is(err, syncapi.ErrConflict):
			return source.Result{Text: text}, err
		case n == maxAttempts:
			return source.Result{}, errors.New("others keep changing the note, so nothing was written; try again in a moment")
		}
		if err := retry.Sleep(ctx, rand.N(time.Duration(n)*20*time.Millisecond)); err != nil {
			return source.Result{}, err
		}
	}
}

// open returns the note that the call names.
func (t *transaction) open(ctx context.Context) (*revision, error) {
	n, err := t.findNote(t.snapshot, t.ref)
	if err != nil {
		return nil, err
	}
	if n.Size > mirror.MaxNote {
		return nil, fmt.Errorf("%s is %w", shown(n.Path), mirror.ErrNoteTooLarge)
	}
	t.ref = reference{id: n.ID} // a later attempt follows the note, not its path
	return t.fetch(ctx, n.ID)
}

// fetch reads a note through a route that checks the workspace, which a push does not.
func (t *transaction) fetch(ctx context.Context, id string) (*revision, error) {
	n, err := t.api.Note(ctx, id)
	if err != nil {
		return nil, err
	}
	return newRevision(n, mirror.PathOf(t.snapshot.Folder(n.FolderID))), nil
}

// commit makes a change that undoNote can take back, and reports on it.
func (t *transaction) commit(ctx context.Context, before, after *revision, done string) (string, error) {
	if after != nil && len(after.content) > mirror.MaxNote {
		return "", fmt.Errorf("the note would be %w", mirror.ErrNoteTooLarge)
	}
	if before.state().Equal(after.state()) {
		const same = "Nothing changed: the note is like that already."
		if t.seen.missed(before) {
			return report(before, "", same+unseenNotice), nil
		}
		t.seen.set(before.id, before.content)
		return report(before, syncapi.Stamp(before.updated), same), nil
	}
	change, text := &undo.Change{Before: before.state(), After: after.state()}, ""
	if before != nil {
		change.NoteID, text = before.id, before.content
		done += t.typingWarning(before)
	}
	if err := t.history.Add(change, text); err != nil {
		return "", hint.With(err, "nothing was written, since it could not be undone")
	}
	if err := t.send(ctx, before, after); err != nil {
		if !errors.Is(err, rest.ErrOutcomeUnknown) {
			_ = t.history.Remove(change) // undoNote can tell from the note that it never happened
		}
		return "", err
	}
	result := t.verify(ctx, before, after, done)
	if change.Confirmed = true; after != nil {
		change.NoteID = after.id
		t.seen.changed(after.id, text, after.content)
	}
	_ = t.history.Save(change) // undoNote can tell from the note that it happened
	return result, nil
}

// typingWarning tells of the one loss that no check can prevent: the web editor
// saves five seconds after the last key, and any write replaces what it holds.
func (t *transaction) typingWarning(before *revision) string {
	// A time in whole seconds is a creation's, not the editor's.
	if t.copy.Age(before.updated).Abs() > typingWindow || before.updated.Nanosecond() == 0 {
		return ""
	}
	for c := range t.history.Changes() {
		if time.Since(c.Time()) > 2*typingWindow {
			break
		}
		if c.NoteID == before.id && c.After.Equal(&before.State) {
			return ""
		}
	}
	if t.lastWritten.Equal(&before.State) {
		return ""
	}
	return "\nThe note was saved from elsewhere moments earlier. If someone is still typing in the web editor, what they had not saved is gone."
}

// verify reads the workspace after a write, and says what it finds. It gives after
// the id of a folder that the write created.
func (t *transaction) verify(ctx context.Context, before, after *revision, done string) string {
	t.lastWritten = after.state()
	s, err := t.copy.Sync(ctx, t.call.Progress)
	if after == nil {
		if err == nil && s.Note(before.id) != nil {
			done += "\nWarning: the server accepted the deletion, but still has the note."
		}
		return report(before, "", done)
	}
	if err != nil {
		return report(after, "", done+"\nThe server accepted this, but reading it back failed: "+hint.Cause(err))
	}
	n := s.Note(after.id)
	if n == nil {
		return report(after, "", done+"\nWarning: someone has deleted the note since.")
	}
	found, version := *after, n.Version()
	found.Folder, found.FolderID, found.Name, found.Title = mirror.PathOf(n.Folder), mirror.IDOf(n.Folder), n.Name, n.Title
	switch intended := s.Folder(after.FolderID); {
	case intended != nil && intended != n.Folder:
		done += fmt.Sprintf("\nWarning: the note is no longer in its folder, which was renamed or moved during the write, or else someone moved the note. "+
			"moveNote to %s puts it back.", shown(intended.Path+"/"+after.Name))
	case found.Folder == after.Folder && n.Folder != nil:
		after.FolderID = found.FolderID
	}
	missed := t.seen.missed(before)
	if !missed {
		t.seen.set(after.id, after.content)
	}
	switch {
	case n.Digest != mirror.DigestOf([]byte(after.content)):
		version, done = "", done+"\nSomeone else has changed the note since; readNote shows it as it is now."
	case missed:
		version, done = "", done+unseenNotice
	}
	if twins := len(s.NotesAt(n.Path)); twins > len(t.snapshot.NotesAt(n.Path)) && twins > 1 {
		done += "\nWarning: someone put another note at this path at the same moment. Name this one by its id."
	}
	return report(&found, version, done)
}

func report(r *revision, version, text string) string {
	return fmt.Sprintf("%slines: %d\n---\n%s", header(r.Path(), r.id, r.Title, version), countLines(r.content), text)
}
