package gitrepo

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	locksFolder = "locks"
	oncePrefix  = "once-"

	keepUnused    = 30 * 24 * time.Hour
	keepAbandoned = 6 * time.Hour // for what a killed process left
)

// Forget removes every copy of one repository.
func (c Cache) Forget(ctx context.Context, addr Address) error {
	return c.remove(ctx, c.RepoDir(addr), c.RepoDir(addr))
}

// ForgetAll removes every copy of every repository.
func (c Cache) ForgetAll(ctx context.Context) error {
	var errs []error
	for _, entry := range c.folders() {
		repoDir := filepath.Join(c.Dir, entry.Name())
		errs = append(errs, c.remove(ctx, repoDir, repoDir))
	}
	return errors.Join(errs...)
}

// Discard removes a damaged copy, so that the next Get makes a new one.
func (c Cache) Discard(ctx context.Context, damaged Copy) error {
	return c.remove(ctx, filepath.Dir(damaged.Dir), damaged.Dir)
}

func (c Cache) remove(ctx context.Context, repoDir, dir string) error {
	if _, err := os.Stat(dir); c.Dir == "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	unlock, err := c.lock(ctx, repoDir, func(string) {})
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := readState(repoDir); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

func (c Cache) folders() (folders []fs.DirEntry) {
	entries, _ := os.ReadDir(c.Dir) // if it cannot be read, nothing can be removed
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != locksFolder {
			folders = append(folders, entry)
		}
	}
	return folders
}

// Prune removes what has not been used for a long time. It waits for nothing and
// reports nothing: what it misses now it gets the next time.
func (c Cache) Prune() {
	for _, entry := range c.folders() {
		dir := filepath.Join(c.Dir, entry.Name())
		if !strings.HasPrefix(entry.Name(), oncePrefix) {
			c.pruneRepository(dir)
		} else if olderThan(entry, keepAbandoned) {
			os.RemoveAll(dir)
		}
	}
}

func (c Cache) pruneRepository(repoDir string) {
	unused := func() (dirs []string) {
		entries, _ := os.ReadDir(repoDir)
		for _, entry := range entries {
			if olderThan(entry, keepUnused) {
				dirs = append(dirs, filepath.Join(repoDir, entry.Name()))
			}
		}
		if len(dirs) == len(entries) {
			return []string{repoDir}
		}
		return dirs
	}
	if len(unused()) == 0 {
		return
	}
	lock := c.lockOf(repoDir)
	_ = os.MkdirAll(filepath.Dir(lock.Path()), 0o700) // without it, the lock fails
	if locked, _ := lock.TryLock(); !locked {
		return
	}
	defer lock.Close()
	if _, err := readState(repoDir); err != nil {
		return
	}
	for _, dir := range unused() {
		if filepath.Base(dir) != stateFile {
			os.RemoveAll(dir)
		}
	}
}

func olderThan(entry fs.DirEntry, age time.Duration) bool {
	info, err := entry.Info()
	return err == nil && time.Since(info.ModTime()) > age
}
