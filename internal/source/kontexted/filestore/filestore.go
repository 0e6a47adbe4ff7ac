// Package filestore keeps files in one private folder that several processes
// share, or in memory where nothing may be stored.
package filestore

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
)

const (
	lockFile = "lock"
	tempFile = "draft" // one name will do under the lock, and a crash leaves no litter
	// markerFile shows that a cache has not been removed. Its folder cannot: Windows
	// keeps that for as long as the lock in it is held.
	markerFile = "in-use"
	lockPoll   = 5 * time.Millisecond
)

// A Store may be read at any time. Only the holder of its lock writes.
type Store struct {
	dir     string
	isCache bool
	turn    chan struct{} // the lock within this process

	mu     sync.Mutex
	memory map[string][]byte
	made   bool // a cache's folder has been made
}

// Durable returns a store whose writes have reached the disk when they return.
// If dir is "", it is in memory.
func Durable(dir string) *Store {
	return &Store{dir: dir, turn: make(chan struct{}, 1), memory: map[string][]byte{}}
}

// Cache returns a store for what can be had again. It does not wait for the disk,
// so a crash may damage a file, and keeps in memory what it cannot write.
func Cache(dir string) *Store {
	s := Durable(dir)
	s.isCache = true
	return s
}

// Removed reports whether a cache's folder was made and is gone again. It is not made
// anew before Reopen, so that work which is under way cannot outlast a logout.
func (s *Store) Removed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.made {
		return false
	}
	_, err := os.Stat(filepath.Join(s.dir, markerFile))
	return errors.Is(err, fs.ErrNotExist)
}

// Reopen lets the next Lock make a folder that was removed.
func (s *Store) Reopen() {
	if s.Removed() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.made = false
	}
}

// mark makes a cache's marker, unless this process has done so.
func (s *Store) mark() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.made = s.made || s.isCache && os.WriteFile(filepath.Join(s.dir, markerFile), nil, 0o600) == nil
}

// Lock makes the folder, and waits until no other goroutine or process holds it.
func (s *Store) Lock(ctx context.Context) (unlock func(), err error) {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	file := flock.New(filepath.Join(s.dir, lockFile))
	unlock = func() {
		_ = file.Close()
		<-s.turn
	}
	if s.dir == "" || s.Removed() {
		return unlock, nil
	}
	if err = os.MkdirAll(s.dir, 0o700); err == nil {
		s.mark()
		_, err = file.TryLockContext(ctx, lockPoll)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if err == nil || s.isCache {
		return unlock, nil
	}
	unlock()
	return nil, err
}

// Path returns where a file is, or "" if the store is in memory.
func (s *Store) Path(name string) string {
	if s.dir == "" {
		return ""
	}
	return filepath.Join(s.dir, name)
}

// Read returns a file's content, which the caller must not change.
func (s *Store) Read(name string) ([]byte, error) {
	s.mu.Lock()
	data, held := s.memory[name]
	s.mu.Unlock()
	switch {
	case held:
		return data, nil
	case s.dir == "":
		return nil, fs.ErrNotExist
	}
	return os.ReadFile(filepath.Join(s.dir, name))
}

// Write replaces a file atomically. It never makes the folder, so one that a
// logout has just removed stays away.
func (s *Store) Write(name string, data []byte) error {
	var err error
	if s.dir != "" {
		err = s.writeFile(name, data)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.memory, name)
	if s.dir == "" || err != nil && s.isCache {
		s.memory[name] = data
	}
	return err
}

func (s *Store) writeFile(name string, data []byte) error {
	if s.Removed() {
		return fs.ErrNotExist
	}
	temp := filepath.Join(s.dir, tempFile)
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil && !s.isCache {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	return atomic.ReplaceFile(temp, filepath.Join(s.dir, name))
}

// Remove removes a file, if there is one.
func (s *Store) Remove(name string) error {
	s.mu.Lock()
	delete(s.memory, name)
	s.mu.Unlock()
	if s.dir == "" {
		return nil
	}
	if err := os.Remove(filepath.Join(s.dir, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Names returns the names of the files that end in suffix, sorted.
func (s *Store) Names(suffix string) []string {
	s.mu.Lock()
	names := slices.Collect(maps.Keys(s.memory))
	s.mu.Unlock()
	entries, _ := os.ReadDir(s.dir) // no folder, no files
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	names = slices.DeleteFunc(names, func(name string) bool { return filepath.Ext(name) != suffix })
	slices.Sort(names)
	return slices.Compact(names)
}
