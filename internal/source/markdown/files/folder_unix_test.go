//go:build unix

package files

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kontexted/kontexted-mcp/internal/testing/gittest"
)

func TestLoadReportsFilesThatChangedKindAfterTheyWereListed(t *testing.T) {
	dir := t.TempDir()
	gittest.Write(t, dir, gittest.Files{"gone.md": "x", "link.md": "x", "pipe.md": "x", "same.md": "kept", ".env": "SECRET"})
	tree, err := Folder(t.Context(), dir, false)
	t.Chdir(dir)
	err = errors.Join(err, os.Remove("gone.md"), os.Remove("link.md"), os.Symlink(".env", "link.md"), os.Remove("pipe.md"), syscall.Mkfifo("pipe.md", 0o600))
	if err != nil {
		t.Fatal(err)
	}
	docs, problems, err := tree.Load(t.Context(), nil)
	if err != nil || len(docs) != 1 || docs[0].Text != "kept" {
		t.Errorf("Load = %v, %v", docs, err)
	}
	want := []Problem{{"gone.md", "no such file or directory"}, {"link.md", "not a regular file"}, {"pipe.md", "not a regular file"}}
	if diff := cmp.Diff(want, problems); diff != "" {
		t.Error(diff)
	}
}

func TestAnEditThatKeepsSizeAndTimeChangesTheVersion(t *testing.T) {
	dir, then := t.TempDir(), time.Now().Add(-time.Hour)
	save := func(text string) string {
		gittest.Write(t, dir, gittest.Files{"a.md": text})
		if err := os.Chtimes(filepath.Join(dir, "a.md"), then, then); err != nil {
			t.Fatal(err)
		}
		b := batch{entries: []Entry{{Path: "a.md"}}}
		b.examine(dir, time.Now().Add(time.Hour))
		return b.entries[0].Version
	}
	// The file system's clock may need a moment to move.
	for first, deadline := save("one"), time.Now().Add(10*time.Second); save("two") == first; {
		if time.Now().After(deadline) {
			t.Fatalf("the version stays %q", first)
		}
	}
}
