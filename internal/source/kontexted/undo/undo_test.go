package undo

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func lock(t *testing.T, h *History) {
	t.Helper()
	unlock, err := h.Lock(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	unlock()
}

func TestFormat1StillOpens(t *testing.T) {
	h := New(filepath.Join("testdata", "format-1"))
	changes := slices.Collect(h.Changes())
	if len(changes) != 2 {
		t.Fatalf("read %d changes; want 2", len(changes))
	}
	moved, created := changes[0], changes[1]
	text, err := h.Text(moved)
	want.Equal(t, "the earlier text", fmt.Sprint(text, err), "first text<nil>")
	want.Equal(t, "the move", []any{moved.NoteID, moved.Confirmed, moved.Before.Path(), moved.After.Path()}, []any{"n1", true, "plan", "specs/plan"})
	want.Equal(t, "the creation", []bool{created.Before == nil, created.After.Equal(moved.Before)}, []bool{true, true})
}

func TestChangesAreKeptForThirtyDays(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		h := New(dir)
		lock(t, h)
		for _, id := range []string{"older", "newer"} { // at the same instant
			if err := h.Add(&Change{NoteID: id, Before: &State{Digest: Digest("text")}}, "text"); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(Keep - time.Second)
		lock(t, h)
		want.Equal(t, "the last change", h.Last(func(*Change) bool { return true }).NoteID, "newer")
		time.Sleep(2 * time.Second)
		lock(t, h)
	})
	left, _ := filepath.Glob(filepath.Join(dir, "*.*"))
	want.Equal(t, "files", left, nil)
}

func TestADamagedTextIsNotRestored(t *testing.T) {
	dir := t.TempDir()
	h, c := New(dir), &Change{Before: &State{Digest: Digest("the whole text")}}
	if err := h.Add(c, "the whole text"); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(filepath.Join(dir, c.file(textSuffix)), 3); err != nil {
		t.Fatal(err)
	}
	_, err := h.Text(c)
	want.Contains(t, fmt.Sprint(err), "damaged")
}
