package kontexted

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/mirror"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/syncapi"
)

// send turns one revision into the other on the server, and gives a new note its
// id. Unless its error matches rest.ErrOutcomeUnknown, nothing was written.
func (t *transaction) send(ctx context.Context, before, after *revision) error {
	if err := t.call.Request.Check(); err != nil {
		return err
	}
	write, guarded := t.route(before, after)
	if before != nil && !guarded {
		if err := t.checkUnchanged(ctx, before); err != nil {
			return err
		}
	}
	lost := write(retry.WithPrecondition(ctx, t.call.Request.Check))
	if !errors.Is(lost, rest.ErrOutcomeUnknown) {
		return lost
	}
	if t.landed(ctx, before, after) {
		return nil
	}
	// The first try may still land. Of two that expect the same time only one can,
	// so this very write may be sent again, but never one made for newer text.
	if guarded && (write(retry.WithPrecondition(ctx, t.call.Request.Check)) == nil || t.landed(ctx, before, after)) {
		return nil
	}
	// The cause is only quoted: no stage may take this for a call that did not run.
	return rpc.Mark(fmt.Errorf("the answer to the write was lost (%s), and reading the note did not show whether it was carried out. "+
		"It may still be: check with readNote before you repeat it", hint.Cause(lost)), rest.ErrOutcomeUnknown)
}

// route picks the request for a change. A guarded one fails if the note has changed
// since it was read.
func (t *transaction) route(before, after *revision) (write func(context.Context) error, guarded bool) {
	switch {
	case after == nil:
		return func(ctx context.Context) error { return t.api.Delete(ctx, before.id) }, false
	case before == nil:
		return func(ctx context.Context) (err error) {
			if after.Folder == "" || after.FolderID != "" {
				after.id, err = t.api.CreateIn(ctx, after.FolderID, after.fields())
			} else {
				after.id, err = t.api.Create(ctx, after.fields())
			}
			return err
		}, false
	case before.SamePlace(&after.State) && before.Title == after.Title && t.checkPushable(after) != nil:
		return func(ctx context.Context) error { return t.api.SetContent(ctx, before.id, after.content) }, false
	}
	return func(ctx context.Context) error { return t.api.Update(ctx, before.id, before.updated, after.fields()) }, true
}

// checkPushable returns why a push would not leave a note exactly as r describes it.
func (t *transaction) checkPushable(r *revision) error {
	if err := checkName(r.Name); err != nil {
		return err
	}
	if r.Title == "" || r.Title != strings.TrimSpace(r.Title) {
		return errors.New("the server would not keep the note's title as it is; give it a new one with title")
	}
	if r.FolderID != "" && t.snapshot.Folder(r.FolderID) == nil {
		return errors.New("the note's folder is not in this workspace; move the note to one that is")
	}
	return t.checkFolder(r.Folder)
}

func (t *transaction) checkUnchanged(ctx context.Context, before *revision) error {
	now, err := t.fetch(ctx, before.id)
	if err == nil && (!now.updated.Equal(before.updated) || !now.Equal(&before.State)) {
		return syncapi.ErrConflict
	}
	return err
}

// landed reports whether the note is seen to be as a write meant it to be.
func (t *transaction) landed(ctx context.Context, before, after *revision) bool {
	s, err := t.copy.Sync(ctx, t.call.Progress)
	if err != nil {
		return false
	}
	if after == nil {
		return s.Note(before.id) == nil
	}
	for _, n := range s.NotesAt(after.Path()) {
		ours := before != nil && n.ID == before.id || before == nil && t.snapshot.Note(n.ID) == nil
		if ours && n.Title == after.Title && n.Digest == mirror.DigestOf([]byte(after.content)) {
			after.id = n.ID
			return true
		}
	}
	return false
}
