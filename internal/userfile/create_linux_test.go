package userfile

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestNothingIsSeenWhileWriting(t *testing.T) {
	dir := t.TempDir()
	probe, err := os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, 0o600)
	if err != nil {
		t.Skipf("this file system has no unnamed files: %v", err)
	}
	probe.Close()
	must(t, create(filepath.Join(dir, "draft"), 0o600, func(*os.File) error {
		want.Equal(t, "the folder meanwhile", names(t, dir), nil)
		return nil
	}))
	want.Equal(t, "the folder afterwards", names(t, dir), []string{"draft"})
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	old := filepath.Join(dir, "old")
	must(t, Replace(old, []byte("kept"), 0o600))

	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	const limit = 1 << 20 // high enough for the log that 'go test' keeps
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: usual.Max}))
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) }()
	for _, path := range []string{old, filepath.Join(dir, "new"), filepath.Join(dir, "a", "b", "new")} {
		if err := Replace(path, make([]byte, limit+1), 0o600); !errors.Is(err, syscall.EFBIG) {
			t.Errorf("replacing %s: %v; want the write to fail", path, err)
		}
	}
	want.Equal(t, "the folder", names(t, dir), []string{"old"})
	wantFile(t, old, "kept", 0o600)
}
