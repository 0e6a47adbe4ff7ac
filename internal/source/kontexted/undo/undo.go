// Package undo remembers what notes were like before we changed them, since the
// server's history lacks a note's first text and cannot be read with our token.
//
// Each change is a JSON file named by its time, with the earlier text in a
// Markdown file of the same name. A Markdown file alone is a text that was set aside.
package undo

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/filestore"
)

// Keep is how long a change can be taken back.
const Keep = 30 * 24 * time.Hour

const (
	format       = 1
	changeSuffix = ".json"
	textSuffix   = ".md"
	lockPatience = 2 * time.Minute
)

// A State is a note at one moment.
type State struct {
	// The root has neither. Any other folder may be known by just one of them.
	Folder   string `json:"folder,omitzero"` // its path
	FolderID string `json:"folderId,omitzero"`

	Name   string `json:"name"`
	Title  string `json:"title"`
	Digest string `json:"sha256"` // of the text
}

// Digest identifies a text, apart from a leading byte-order mark, which the server drops.
func Digest(text string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.TrimLeft(text, "\ufeff"))))
}

// Path returns the note's path.
func (s *State) Path() string { return strings.TrimPrefix(s.Folder+"/"+s.Name, "/") }

// SamePlace reports whether both have one name and one folder. A folder stays the
// same when it is renamed, and when it is made again at its path.
func (s *State) SamePlace(other *State) bool {
	sameID, samePath := s.FolderID == other.FolderID, s.Folder == other.Folder
	return s.Name == other.Name && (sameID && samePath || sameID && s.FolderID != "" || samePath && s.Folder != "")
}

// Equal reports whether nothing has changed between two states. Nil is no note.
func (s *State) Equal(other *State) bool {
	if s == nil || other == nil {
		return s == other
	}
	return s.SamePlace(other) && s.Title == other.Title && s.Digest == other.Digest
}

// A Change is one write of ours.
type Change struct {
	Format int    `json:"format"`
	NoteID string `json:"note"`            // empty in a creation that is not confirmed
	Before *State `json:"before,omitzero"` // nil in a creation
	After  *State `json:"after,omitzero"`  // nil in a deletion
	// Confirmed means that the write is known to have been carried out, and not yet undone.
	Confirmed bool `json:"confirmed"`

	stamp int64 // Unix nanoseconds
}

// Time returns when the change was made.
func (c *Change) Time() time.Time { return time.Unix(0, c.stamp) }

func (c *Change) file(suffix string) string { return fmt.Sprintf("%019d%s", c.stamp, suffix) }

// A History is the changes to one workspace. Only Lock is safe for concurrent use;
// the other methods are for the lock's holder.
type History struct{ files *filestore.Store }

// New returns the history in dir, or with "" one in memory.
func New(dir string) *History { return &History{filestore.Durable(dir)} }

// Lock waits for the turn to write, which puts the changes of all processes in one
// order. It forgets the changes that are older than Keep.
func (h *History) Lock(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, lockPatience, errors.New("another kontexted-mcp is still busy writing to this workspace"))
	defer cancel()
	if unlock, err = h.files.Lock(ctx); err != nil {
		return nil, fmt.Errorf("opening the undo history: %w", err)
	}
	for _, suffix := range []string{changeSuffix, textSuffix} {
		for _, c := range h.list(suffix) {
			if time.Since(c.Time()) > Keep {
				_ = h.files.Remove(c.file(suffix)) // the next write tries again
			}
		}
	}
	return unlock, nil
}

// list returns unread changes, oldest first.
func (h *History) list(suffix string) (changes []*Change) {
	for _, name := range h.files.Names(suffix) {
		if stamp, err := strconv.ParseInt(strings.TrimSuffix(name, suffix), 10, 64); err == nil {
			changes = append(changes, &Change{stamp: stamp})
		}
	}
	return changes
}

// Add stores a change that is about to be made, and the text before it.
func (h *History) Add(c *Change, before string) error {
	c.Format, c.stamp = format, h.nextStamp()
	if c.Before != nil {
		if err := h.files.Write(c.file(textSuffix), []byte(before)); err != nil {
			return fmt.Errorf("saving the undo history: %w", err)
		}
	}
	return h.Save(c)
}

// SetAside keeps a text that no change can bring back, for as long as a change is
// kept. It returns the file's path, or "" if the history is in memory.
func (h *History) SetAside(text string) (path string, err error) {
	name := (&Change{stamp: h.nextStamp()}).file(textSuffix)
	if err := h.files.Write(name, []byte(text)); err != nil {
		return "", fmt.Errorf("saving the undo history: %w", err)
	}
	return h.files.Path(name), nil
}

// nextStamp is later than every file's, even if the clock has been set back.
func (h *History) nextStamp() int64 {
	stamp := time.Now().UnixNano()
	for _, c := range slices.Concat(h.list(changeSuffix), h.list(textSuffix)) {
		stamp = max(stamp, c.stamp+1)
	}
	return stamp
}

// Save stores what has been learnt about a change.
func (h *History) Save(c *Change) error {
	data, _ := json.Marshal(c) // strings always encode
	if err := h.files.Write(c.file(changeSuffix), data); err != nil {
		return fmt.Errorf("saving the undo history: %w", err)
	}
	return nil
}

// Remove forgets a change.
func (h *History) Remove(c *Change) error {
	return errors.Join(h.files.Remove(c.file(changeSuffix)), h.files.Remove(c.file(textSuffix)))
}

// Changes yields the changes, newest first. It passes over any that it cannot read.
func (h *History) Changes() iter.Seq[*Change] {
	return func(yield func(*Change) bool) {
		for _, c := range slices.Backward(h.list(changeSuffix)) {
			data, err := h.files.Read(c.file(changeSuffix))
			readable := err == nil && json.Unmarshal(data, c) == nil && c.Format == format && (c.Before != nil || c.After != nil)
			if readable && !yield(c) {
				return
			}
		}
	}
}

// Last returns the newest change that match accepts, or nil.
func (h *History) Last(match func(*Change) bool) *Change {
	for c := range h.Changes() {
		if match(c) {
			return c
		}
	}
	return nil
}

// Text returns the note's text before a change that was not its creation.
func (h *History) Text(c *Change) (string, error) {
	data, err := h.files.Read(c.file(textSuffix))
	if err != nil || Digest(string(data)) != c.Before.Digest {
		return "", errors.New("the note's earlier text is missing from the undo history, or damaged")
	}
	return string(data), nil
}

// Inherit gives the changes of a deleted note to the one that restores it.
func (h *History) Inherit(deletedID, restoredID string) error {
	for c := range h.Changes() {
		if c.NoteID == deletedID {
			c.NoteID = restoredID
			if err := h.Save(c); err != nil {
				return err
			}
		}
	}
	return nil
}
