package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// Folder lists the Markdown files and links now in dir, outside .git and node_modules.
// Unless all are wanted, it follows the ignore files in dir and below.
func Folder(ctx context.Context, dir string, all bool) (*Tree, error) {
	scan := folderScan{dir: dir, began: time.Now()}
	scan.examining.SetLimit(runtime.GOMAXPROCS(0))
	var rules ignoreRules
	if !all {
		rules = rules.with(ignoreFile{"", ignoredByDefault})
	}
	if err := errors.Join(scan.walk(ctx, "", rules), scan.examining.Wait()); err != nil {
		return nil, fmt.Errorf("cannot read the folder %s: %w", dir, err)
	}
	entries := make([]Entry, 0, scan.count)
	for _, b := range scan.batches {
		entries, scan.problems = append(entries, b.entries...), append(scan.problems, b.problems...)
	}
	tree := NewTree(entries, folderReader(dir))
	tree.problems = append(tree.problems, scan.problems...)
	tree.markdownOnly, tree.partial = true, scan.partial
	return tree, nil
}

type folderScan struct {
	dir       string
	began     time.Time
	examining errgroup.Group
	batches   []*batch
	count     int // of their entries
	problems  []Problem
	partial   bool
}

// A batch is some entries of one folder. Examining files is most of the time that a
// search of a large folder takes, so batches are examined on every core.
type batch struct {
	entries  []Entry
	problems []Problem
}

const batchSize = 256

func (s *folderScan) walk(ctx context.Context, folder string, rules ignoreRules) error {
	children, err := os.ReadDir(filepath.Join(s.dir, folder))
	if err != nil {
		if folder == "" {
			return withoutPath(err)
		}
		s.problems = append(s.problems, Problem{folder + "/", withoutPath(err).Error()})
	}
	rules = rules.enter(s.dir, folder, children)
	entries := make([]Entry, 0, len(children))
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
			entries = append(entries, Entry{Path: name, Link: isLink})
		}
	}
	for some := range slices.Chunk(entries, batchSize) {
		b := &batch{entries: some}
		s.batches = append(s.batches, b)
		s.examining.Go(func() error {
			b.examine(filepath.Join(s.dir, folder), s.began)
			return nil
		})
	}
	if s.count += len(entries); s.count > MaxEntries {
		return ErrTooMany
	}
	return ctx.Err()
}

// examine gives the files their sizes and versions, or turns them into problems.
func (b *batch) examine(dir string, now time.Time) {
	folder, openErr := os.Open(dir)
	if openErr == nil {
		defer folder.Close()
	}
	sound := b.entries[:0]
	for _, e := range b.entries {
		err := openErr
		if err == nil && !e.Link {
			var found status
			found, err = statIn(folder, path.Base(e.Path))
			e.Size, e.Version = found.size, found.version(now)
		}
		if err != nil {
			b.problems = append(b.problems, Problem{e.Path, withoutPath(err).Error()})
		} else {
			sound = append(sound, e)
		}
	}
	b.entries = sound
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
