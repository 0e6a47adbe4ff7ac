package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/kontexted/kontexted-mcp/internal/hint"
)

// A process that is suspended keeps its locks. So that others can tell it from one
// that is making a long clone, a lock's holder updates the file's time as it works.
// A holder whose git falls silent gives up by itself, after fetchPatience.
const (
	heartbeatInterval = 5 * time.Second
	lockPatience      = 2 * time.Minute
)

// lockOf names a file that is never deleted: two processes could then each lock their own.
func (c Cache) lockOf(repoDir string) *flock.Flock {
	return flock.New(filepath.Join(c.Dir, locksFolder, filepath.Base(repoDir)))
}

// lock waits for a repository's lock, saying so every second, for as long as its
// holder shows signs of life.
func (c Cache) lock(ctx context.Context, repoDir string, progress func(string)) (unlock func(), err error) {
	lock := c.lockOf(repoDir)
	if err := os.MkdirAll(filepath.Dir(lock.Path()), 0o700); err != nil {
		return nil, err
	}
	var lastBeat time.Time
	for heard := time.Now(); time.Since(heard) < lockPatience; {
		second, cancel := context.WithTimeout(ctx, time.Second)
		locked, err := lock.TryLockContext(second, 10*time.Millisecond)
		cancel()
		if locked {
			return hold(lock), nil
		}
		if ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
			return nil, fmt.Errorf("waiting for another fetch of the repository: %w", err)
		}
		if info, err := os.Stat(lock.Path()); err == nil && !info.ModTime().Equal(lastBeat) {
			lastBeat, heard = info.ModTime(), time.Now()
		}
		progress("Waiting for another fetch of the repository")
	}
	return nil, hint.With(errors.New("another kontexted-mcp is fetching the repository, and has made no progress in two minutes"),
		"it may be suspended: resume or end it, and try again")
}

// hold keeps up the heartbeat of a lock until it is released.
func hold(lock *flock.Flock) (unlock func()) {
	released := make(chan struct{})
	go func() {
		for beats := time.Tick(heartbeatInterval); ; {
			select {
			case now := <-beats:
				_ = os.Chtimes(lock.Path(), time.Time{}, now) // at worst, a waiter gives up early
			case <-released:
				return
			}
		}
	}()
	return func() {
		close(released)
		lock.Close()
	}
}
