package files

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Folder lists the Markdown files and links now in dir, outside .git and node_modules.
// Unless all are wanted, it follows the ignore files in dir and below.
func Folder(ctx context.Context, dir string, all bool) (*Tree, error) {
	scan, now := folderScan{dir: dir}, time.Now()
	var rules ignoreRules
	if !all {
		rules = rules.with(ignoreFile{"", ignoredByDefault})
	}
	if err := scan.walk(ctx, "", rules); err != nil {
		return nil, fmt.Errorf("cannot read the folder %s: %w", dir, err)
	}
	scan.examine(now)
	tree := NewTree(scan.entries, folderReader(dir))
	tree.problems = append(tree.problems, scan.problems...)
	tree.markdownOnly, tree.partial = true, scan.partial
	return tree, nil
}

type folderScan struct {
	dir      string
	entries  []Entry
	problems []Problem
	partial  bool
}

func (s *folderScan) walk(ctx context.Context, folder string, rules ignoreRules) error {
	children, err := os.ReadDir(filepath.Join(s.dir, folder))
	if err != nil {
		if folder == "" {
			return withoutPath(err)
		}
		s.problems = append(s.problems, Problem{folder + "/", withoutPath(err).Error()})
	}
	rules = rules.enter(s.dir, folder, children)
	for _, child := range children {
		name, isLink := child.Name(), child.Type() == fs.ModeSymlink
		if strings.EqualFold(name, ".git") || name == "node_modules" || !child.IsDir() && !isLink && !IsMarkdown(name) {
			continue
		}
		if folder != "" {
			name = folder + "/" + name
		}
		switch {
		case rules.ignores(name, child.IsDir()):
			s.partial = true
		case child.IsDir():
			if err := s.walk(ctx, name, rules); err != nil {
				return err
			}
		default:
			s.entries = append(s.entries, Entry{Path: name, Link: isLink})
		}
	}
	if len(s.entries) > MaxEntries {
		return ErrTooMany
	}
	return ctx.Err()
}

// examine gives the files their sizes and versions. That is most of the time that a
// search of a large folder takes, so it uses every core.
func (s *folderScan) examine(now time.Time) {
	failures, workers := make([]error, len(s.entries)), runtime.GOMAXPROCS(0)
	var running sync.WaitGroup
	for n := range workers {
		running.Go(func() {
			for i := n * len(s.entries) / workers; i < (n+1)*len(s.entries)/workers; i++ {
				if e := &s.entries[i]; !e.Link {
					e.Size, e.Version, failures[i] = stamp(s.dir+string(filepath.Separator)+e.Path, now)
				}
			}
		})
	}
	running.Wait()
	sound := s.entries[:0]
	for i, e := range s.entries {
		if failures[i] != nil {
			s.problems = append(s.problems, Problem{e.Path, withoutPath(failures[i]).Error()})
		} else {
			sound = append(sound, e)
		}
	}
	s.entries = sound
}

// The coarsest steps of a file system's clock, if its times have fractions of a second
// and if not. A file changed more recently than that can change again and keep its time.
const (
	fineGrain   = 100 * time.Millisecond
	coarseGrain = 2 * time.Second
)

// stamp returns a file's size and, if it changed long enough before now, its version.
func stamp(path string, now time.Time) (size int64, version string, err error) {
	info, err := os.Lstat(path)
	if err != nil {
		return 0, "", err
	}
	if !isFile(info) {
		return 0, "", errNotFile
	}
	changed, id := lastChange(path, info)
	grain := fineGrain
	if changed.Nanosecond() == 0 {
		grain = coarseGrain
	}
	if now.Sub(changed) < grain {
		return info.Size(), "", nil
	}
	numbers := make([]byte, 0, 32)
	for _, n := range [...]uint64{uint64(info.Size()), uint64(info.ModTime().UnixNano()), uint64(changed.UnixNano()), id} {
		numbers = binary.LittleEndian.AppendUint64(numbers, n)
	}
	return info.Size(), string(numbers), nil
}

var errNotFile = errors.New("not a regular file")

// isFile also accepts what Windows calls irregular, such as a file in OneDrive.
func isFile(info fs.FileInfo) bool { return info.Mode().Type()&^fs.ModeIrregular == 0 }

func folderReader(dir string) Reader {
	return func(ctx context.Context, entries []Entry, each func(int, []byte, error)) error {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		defer root.Close()
		var content bytes.Buffer
		for i, e := range entries {
			if err := ctx.Err(); err != nil {
				return err
			}
			content.Reset()
			err := readEntry(root, e, &content)
			each(i, content.Bytes(), withoutPath(err))
		}
		return nil
	}
}

// readEntry allows for a file that became a link or a pipe after it was listed.
func readEntry(root *os.Root, e Entry, content *bytes.Buffer) error {
	if e.Link {
		target, err := root.Readlink(e.Path)
		content.WriteString(filepath.ToSlash(target))
		return err
	}
	file, err := root.OpenFile(e.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := root.Lstat(e.Path); err != nil || !isFile(info) {
		return errNotFile
	}
	if _, err := content.ReadFrom(io.LimitReader(file, maxFileSize+1)); err != nil {
		return err
	}
	if content.Len() > maxFileSize {
		return errTooLarge
	}
	return nil
}

func withoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}
