package mirror

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/syncapi"
)

const (
	// overlap is how far each pull reaches back before the last one began. A new
	// note or folder is stamped in whole seconds, rounded down, so it can look older
	// than a pull that did not see it.
	overlap = 2 * time.Second
	// rebuildPause keeps a server whose counts never add up from being stalled by a
	// full pull at every call.
	rebuildPause = 10 * time.Minute
)

const splitAdvice = "split the workspace, or use the server's own tools with --no-note-tools"

// refresh brings the stored copy up to date. Its caller holds the lock.
func (m *Mirror) refresh(ctx context.Context) (*Snapshot, error) {
	stored, before := m.load()
	s := before
	snapshot, err := m.catchUp(ctx, stored, &s)
	if s = s.after(err); s != before {
		m.writeState(s)
	}
	return snapshot, err
}

func (m *Mirror) catchUp(ctx context.Context, stored *manifest, s *state) (*Snapshot, error) {
	// The counts come first, so that a pull which finds no change must agree with them.
	began := time.Now()
	status, err := m.api.Status(ctx)
	switch {
	case err != nil:
		return nil, err
	case status.Notes > maxNotes:
		return nil, hint.With(errors.New("the workspace has more notes than the limit of 1,000,000"), splitAdvice)
	case s.TooManyAt > 0 && status.Notes >= s.TooManyAt:
		return nil, hint.With(syncapi.ErrTooLarge, splitAdvice)
	}

	m.silence.Store(nil)
	m.pulling.Store(true)
	defer m.pulling.Store(false)
	var c *changes
	if stored != nil {
		if c, err = m.pull(ctx, stored.Snapshot, s.Since, status); err == nil && c.drifted && time.Since(s.Rebuilt).Abs() > rebuildPause {
			m.log.Info("the copy no longer matches the workspace, so it is made again")
			stored, s.Rebuilt = nil, began
		}
	}
	if stored == nil {
		m.received.Store(0)
		m.expected.Store(int64(status.Notes))
		defer m.expected.Store(0)
		c, err = m.pull(ctx, &Snapshot{}, time.Time{}, status)
	}
	if errors.Is(err, syncapi.ErrTooLarge) {
		s.TooManyAt = status.Notes
		m.discard()
		return nil, hint.With(err, splitAdvice)
	} else if err != nil {
		return nil, err
	}
	if stored == nil || c.snapshot != stored.Snapshot {
		stored = m.save(c.snapshot, c.since)
	}
	s.Manifest, s.Since, s.Checked, s.TooManyAt = stored.digest, c.since, began, 0
	return stored.Snapshot, nil
}

// discard removes the copy, and what a failed pull has left.
func (m *Mirror) discard() {
	m.loaded.Store(nil)
	for _, name := range append(m.files.Names(bodySuffix), manifestFile) {
		_ = m.files.Remove(name) // a later save removes what is left
	}
}

// changes are the outcome of one pull.
type changes struct {
	snapshot *Snapshot // the old one itself, if nothing changed
	since    time.Time // for the next pull
	// drifted means that the server has changed in a way that no pull shows: its
	// database was restored, say, or its clock set back.
	drifted bool
}

func (m *Mirror) pull(ctx context.Context, old *Snapshot, since time.Time, status syncapi.Status) (*changes, error) {
	d := draft{old: old}
	began := time.Now()
	pulled, err := m.api.Pull(ctx, since, func(n syncapi.Note) {
		m.received.Add(1)
		body := []byte(n.Content)
		note := Note{ID: n.ID, Name: n.Name, Title: n.Title, Size: len(body), Digest: DigestOf(body), Updated: n.Updated, folderRow: n.FolderRow}
		if d.putNote(note) && len(body) <= MaxNote {
			m.write(note.Digest.String()+bodySuffix, body)
		}
	})
	if err != nil {
		return nil, err
	}
	m.skew.Store(int64(time.Until(pulled.Time)))
	// The server reads its clock after the rows, so a write made meanwhile is older than that.
	c := &changes{since: pulled.Time.Add(-time.Since(began) - overlap).Truncate(time.Millisecond)}
	for _, deleted := range pulled.Deleted {
		d.dropNote(deleted.ID)
	}
	for _, f := range pulled.Folders {
		d.putFolder(f)
	}
	// A deleted folder leaves no trace but in the count.
	if d.folderCount() > status.Folders && !since.IsZero() {
		tree, err := m.api.Tree(ctx)
		if err != nil {
			return nil, err
		}
		d.keepFolders(tree.FolderIDs())
	}
	c.snapshot = d.snapshot()
	size := 0
	for _, n := range c.snapshot.Notes {
		size += n.Size
	}
	if int64(size) > m.api.MaxPull {
		return nil, syncapi.ErrTooLarge
	}
	quiet := !d.changed && len(pulled.Deleted) == 0 // a note may have come and gone around the counts
	c.drifted = pulled.Time.Before(since) ||
		quiet && (len(old.Notes) != status.Notes || len(old.Folders) < status.Folders || !old.lastModified().Equal(status.LastModified))
	return c, nil
}

// A draft is a snapshot with changes. Most pulls bring none, so its maps are
// made at the first need.
type draft struct {
	old     *Snapshot
	notes   map[string]Note
	folders map[string]syncapi.Folder
	changed bool
}

func (d *draft) open() {
	if d.notes != nil {
		return
	}
	d.notes, d.folders = make(map[string]Note, len(d.old.Notes)), make(map[string]syncapi.Folder, len(d.old.Folders))
	for _, n := range d.old.Notes {
		d.notes[n.ID] = *n
	}
	for _, f := range d.old.Folders {
		d.folders[f.ID] = f.Folder
	}
}

// putNote reports whether the note's body is new.
func (d *draft) putNote(n Note) bool {
	d.open()
	was, known := d.notes[n.ID]
	d.notes[n.ID] = n
	d.changed = d.changed || !known || was.Digest != n.Digest || !was.Updated.Equal(n.Updated) ||
		was.Name != n.Name || was.Title != n.Title || was.folderRow != n.folderRow
	return was.Digest != n.Digest
}

func (d *draft) dropNote(id string) {
	d.open()
	_, known := d.notes[id]
	delete(d.notes, id)
	d.changed = d.changed || known
}

func (d *draft) putFolder(f syncapi.Folder) {
	d.open()
	d.changed = d.changed || d.folders[f.ID] != f
	d.folders[f.ID] = f
}

func (d *draft) folderCount() int {
	if d.folders == nil {
		return len(d.old.Folders)
	}
	return len(d.folders)
}

func (d *draft) keepFolders(ids map[string]bool) {
	d.open()
	before := len(d.folders)
	maps.DeleteFunc(d.folders, func(id string, _ syncapi.Folder) bool { return !ids[id] })
	d.changed = d.changed || len(d.folders) != before
}

func (d *draft) snapshot() *Snapshot {
	if !d.changed {
		return d.old
	}
	return newSnapshot(slices.Collect(maps.Values(d.notes)), slices.Collect(maps.Values(d.folders)))
}
