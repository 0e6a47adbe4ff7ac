package markdown

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/kontexted/kontexted-mcp/internal/search"
	"github.com/kontexted/kontexted-mcp/internal/source/markdown/files"
	"github.com/kontexted/kontexted-mcp/internal/source/markdown/gitrepo"
)

// maxShelves is how many branches are kept in memory.
const maxShelves = 4

// A library is the opened source.
type library struct {
	dir      string
	noIgnore bool
	folder   func() *shelf  // of dir, made at its first use
	own      gitrepo.Remote // the configured repository, if any
	branch   string
	held     bool // calls may name nothing else
	maxAge   time.Duration
	cache    gitrepo.Cache
	github   *gitHub
	log      *slog.Logger

	mu      sync.Mutex
	shelves []*shelf // the last used first
}

// A shelf is what is in memory of the folder, or of one branch. When that changes,
// only the files that differ are read and indexed again.
type shelf struct {
	dir  string
	kept bool // on disk, for other processes

	mu     sync.Mutex
	commit string
	tree   *files.Tree // of commit

	loading  *semaphore.Weighted
	loaded   *files.Tree
	docs     []files.Doc
	problems []files.Problem

	index *search.Index
}

// Beside git's own files, a cached copy has these, which go when it does. A folder has
// a place in the cache too, with one index for each setting of --no-ignore.
const (
	listingFile = "listing"
	indexFolder = "search"
	wholeFolder = "search-all"
)

// newShelf keeps the index in memory if indexDir is "".
func newShelf(dir, indexDir string) *shelf {
	return &shelf{dir: dir, kept: indexDir != "", loading: semaphore.NewWeighted(1), index: search.NewIndex(indexDir)}
}

func folderAddress(dir string) gitrepo.Address { return gitrepo.Address{Key: "folder:" + dir} }

func (l *library) folderShelf() *shelf {
	if l.cache.Dir == "" {
		return newShelf(l.dir, "")
	}
	l.cache.Prune() // with only folders in use, nothing else would
	name := indexFolder
	if l.noIgnore {
		name = wholeFolder
	}
	return newShelf(l.dir, filepath.Join(l.cache.RepoDir(folderAddress(l.dir)), name))
}

// shelf returns the shelf of a cached copy.
func (l *library) shelf(dir string) *shelf {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := newShelf(dir, filepath.Join(dir, indexFolder))
	if i := slices.IndexFunc(l.shelves, func(s *shelf) bool { return s.dir == dir }); i >= 0 {
		found = l.shelves[i]
		l.shelves = slices.Delete(l.shelves, i, i+1)
	}
	l.shelves = slices.Insert(l.shelves[:min(len(l.shelves), maxShelves-1)], 0, found)
	return found
}

// A view is the files that one call sees.
type view struct {
	origin origin
	remark remark
	tree   *files.Tree
	shelf  *shelf
}

// visit calls use with the files of the call's target.
func (l *library) visit(ctx context.Context, c *call, use func(*view) (any, error)) (any, error) {
	if c.target.folder {
		tree, err := files.Folder(ctx, l.dir, l.noIgnore)
		if err != nil {
			return nil, err
		}
		v := &view{origin: origin{Repository: l.dir}, tree: tree, shelf: l.folder()}
		if c.target.branch != "" {
			v.remark.add("This is a folder, which has no branches: these are its files as they are now.")
		}
		return use(v)
	}

	req := gitrepo.Request{Remote: c.target.remote, Branch: c.target.branch, MaxAge: l.maxAge, Strict: c.strict, Progress: c.progress}
	useCopy := func(found gitrepo.Copy, s *shelf) (any, error) {
		tree, err := s.treeOf(ctx, found)
		if err != nil {
			return nil, err
		}
		return use(&view{origin{req.Remote.URL, found.Branch, found.Commit}, remark{Note: found.Note}, tree, s})
	}
	if c.target.once {
		found, remove, err := l.cache.Once(ctx, req)
		if err != nil {
			return nil, err
		}
		defer remove()
		return useCopy(found, newShelf(found.Dir, ""))
	}
	for mended := false; ; mended = true {
		found, err := l.cache.Get(ctx, req)
		if err != nil {
			return nil, err
		}
		result, err := useCopy(found, l.shelf(found.Dir))
		if mended || !errors.Is(err, gitrepo.ErrDamaged) {
			return result, err
		}
		if err := l.cache.Discard(ctx, found); err != nil {
			return nil, err
		}
	}
}

func (s *shelf) treeOf(ctx context.Context, found gitrepo.Copy) (*files.Tree, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tree != nil && s.commit == found.Commit {
		return s.tree, nil
	}
	listing := filepath.Join(found.Dir, listingFile)
	tree := files.Saved(listing, found.Commit, found.Read)
	if tree == nil {
		var err error
		if tree, err = found.Tree(ctx); err != nil {
			return nil, err
		}
		if s.kept {
			_ = tree.Save(listing, found.Commit) // it only saves the next process time
		}
	}
	s.tree, s.commit = tree, found.Commit
	return tree, nil
}

// filter returns the test for a path_filter. It remarks on one that no file passes,
// whose empty result would be taken for an answer.
func (v *view) filter(typed string) (wanted func(string) bool) {
	wanted = files.Filter(typed)
	entries, _ := v.tree.Markdown()
	if slices.ContainsFunc(entries, func(e files.Entry) bool { return wanted(e.Path) }) {
		return wanted
	}
	if typed != "" {
		v.remark.add(`No Markdown file matches path_filter. Letter case counts, and paths have no "/" or "./" in front.`)
	}
	if v.tree.Partial() {
		v.remark.add("Ignored files, such as those in .gitignore, are left out unless the user adds --no-ignore.")
	}
	return wanted
}

// docs returns the text of the Markdown files, and remarks on those wanted that
// have none, or a flawed one.
func (v *view) docs(ctx context.Context, c *call, wanted func(string) bool) ([]files.Doc, error) {
	s := v.shelf
	if err := s.loading.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.loading.Release(1)
	if s.loaded != v.tree {
		docs, problems, err := v.tree.Load(ctx, s.docs)
		if err != nil {
			return nil, err
		}
		s.loaded, s.docs, s.problems = v.tree, docs, problems
	}
	v.remark.skip(c, s.problems, wanted)
	var flawed []files.Problem
	for i := range s.docs {
		if doc := &s.docs[i]; doc.Flaw != "" && wanted(doc.Path) {
			flawed = append(flawed, files.Problem{Path: doc.Path, Reason: doc.Flaw})
		}
	}
	v.remark.warn(flawed)
	return s.docs, nil
}
