package profiles

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	lockPoll = 10 * time.Millisecond
	// lockPatience outlasts a slow refresh; a holder that takes longer is stuck or suspended.
	lockPatience = 6 * time.Minute
)

// Lock takes the lock with the given name, which may be any text, against all
// goroutines and processes that use this store. It waits for as long as ctx
// allows. The lock is apart from the store's own, so its holder may call any
// method, and it is freed if the process dies.
func (s *Store) Lock(ctx context.Context, name string) (unlock func(), err error) {
	return s.lock(ctx, "named "+name, fmt.Sprintf("the lock %q", name))
}

func (s *Store) lockBriefly(ctx context.Context, name, what string) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	return s.lock(ctx, name, what)
}

func (s *Store) lock(ctx context.Context, name, what string) (unlock func(), err error) {
	dir := filepath.Join(s.dir, "locks")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("locking %s: %w", what, err)
	}
	// The file is never deleted: two processes could then each lock a file of that name.
	lock := flock.New(filepath.Join(dir, digest(name)))
	switch _, err := lock.TryLockContext(ctx, lockPoll); {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("another kontexted-mcp is still busy with %s: %w", what, err)
	case err != nil:
		return nil, fmt.Errorf("locking %s: %w", what, err)
	}
	return func() { _ = lock.Close() }, nil
}

// digest names s without revealing it.
func digest(s string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(s))) }
