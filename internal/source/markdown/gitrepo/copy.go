package gitrepo

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/source/markdown/files"
)

// ErrDamaged is wrapped by the error of a copy that git cannot read.
var ErrDamaged = errors.New("the cached copy is damaged")

// servedRef is the one ref in a copy.
const servedRef = "refs/served"

// A Copy is one commit, in a bare repository on this machine.
type Copy struct {
	Branch string
	Commit string // "" for an empty repository
	Note   string // set if the copy may be out of date
	Dir    string
}

// clone makes a new bare repository in dir, which must not hold one, and fetches into it.
func (c *connection) clone(ctx context.Context, dir string, want tip, progress func(string)) (commit string, err error) {
	create := command{gitDir: dir, args: []string{"init", "--quiet", "--bare", "--template="}}
	if len(want.commit) == 64 {
		create.args = append(create.args, "--object-format=sha256")
	}
	if _, err := create.output(ctx); err != nil {
		return "", err
	}
	progress("Cloning " + c.URL)
	return c.fetch(ctx, dir, want, progress)
}

// fetch returns the commit that it got, which is newer than want's after a push.
func (c *connection) fetch(ctx context.Context, dir string, want tip, progress func(string)) (commit string, err error) {
	fetch := c.git(fetchPatience, "fetch", "--depth=1", "--no-tags", "--no-recurse-submodules", "--progress", "--", c.url, "+"+want.ref+":"+servedRef)
	fetch.gitDir, fetch.progress = dir, progress
	if _, err := fetch.output(ctx); err != nil {
		return "", err
	}
	commit, err = command{gitDir: dir, args: []string{"rev-parse", "--verify", servedRef + "^{commit}"}}.output(ctx)
	return strings.TrimSpace(commit), err
}

// update fetches what has changed into an existing copy.
func (c *connection) update(ctx context.Context, dir string, want tip, progress func(string)) (commit string, err error) {
	// Old commits go before the fetch, not after, so that another process can
	// finish reading the current one. A failure only costs space.
	_, _ = command{gitDir: dir, args: []string{"gc", "--auto", "--quiet", "--prune=now"},
		config: []string{"gc.auto=1000", "gc.autoPackLimit=10", "gc.autoDetach=false"}}.output(ctx)
	if commit, err = c.fetch(ctx, dir, want, progress); err != nil {
		for _, pattern := range []string{"*.lock", "refs/*.lock", "objects/pack/tmp_*"} {
			leftovers, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are valid
			for _, name := range leftovers {
				os.Remove(filepath.Join(dir, name))
			}
		}
	}
	return commit, err
}

// Tree lists the commit's files. They are read as committed: no attribute,
// filter or submodule comes into it.
func (c Copy) Tree(ctx context.Context) (*files.Tree, error) {
	var entries []files.Entry
	if c.Commit == "" {
		return files.NewTree(entries, c.Read), nil
	}
	list := command{gitDir: c.Dir, args: []string{"ls-tree", "-r", "-z", "--long", "--full-tree", c.Commit}}
	err := list.stream(ctx, func(stdout io.Reader) error {
		for records, seen := bufio.NewReader(stdout), 0; seen <= files.MaxEntries; seen++ {
			record, err := records.ReadString(0)
			if err != nil {
				return nil // the exit status says whether that was all
			}
			about, name, _ := strings.Cut(strings.TrimSuffix(record, "\x00"), "\t")
			fields := strings.Fields(about) // mode, type, id, size
			if len(fields) != 4 || fields[1] != "blob" {
				continue
			}
			size, err := strconv.ParseInt(fields[3], 10, 64)
			if err != nil {
				return ErrDamaged
			}
			entries = append(entries, files.Entry{Path: name, Size: size, Version: fields[2], Link: fields[0] == "120000"})
		}
		return files.ErrTooMany
	})
	if err != nil {
		return nil, damaged(err)
	}
	return files.NewTree(entries, c.Read), nil
}

// Read gives each entry's content to each, which must not keep it.
func (c Copy) Read(ctx context.Context, entries []files.Entry, each func(int, []byte, error)) error {
	var ids bytes.Buffer
	for _, e := range entries {
		ids.WriteString(e.Version + "\n")
	}
	cat := command{gitDir: c.Dir, args: []string{"cat-file", "--batch", "--buffer"}, stdin: &ids}
	return damaged(cat.stream(ctx, func(stdout io.Reader) error {
		blobs := bufio.NewReaderSize(stdout, 64<<10)
		var content []byte
		for i, e := range entries {
			if header, _ := blobs.ReadString('\n'); header != fmt.Sprintf("%s blob %d\n", e.Version, e.Size) {
				return ErrDamaged
			}
			content = slices.Grow(content[:0], int(e.Size)+1)[:e.Size+1] // a line feed follows
			if _, err := io.ReadFull(blobs, content); err != nil {
				return ErrDamaged
			}
			each(i, content[:e.Size], nil)
		}
		return nil
	}))
}

func damaged(err error) error {
	if errors.As(err, new(*gitError)) {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return err
}
