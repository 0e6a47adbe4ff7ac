package markdown

import (
	"context"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/kontexted/kontexted-mcp/internal/search"
	"github.com/kontexted/kontexted-mcp/internal/source/markdown/files"
	"github.com/kontexted/kontexted-mcp/internal/source/markdown/gitrepo"
)

// maxShelves is how many branches are kept in memory.
const maxShelves = 4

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

// ballast is never touched, so it takes no memory, but the collector counts it. Without
// it, the heap's growth during a first ranked search sets off three collections, which
// take a third of the time and free nothing.
var ballast = sync.OnceValue(func() []byte { return make([]byte, 12<<20) })

// prepare does what can be done for a call before its files are listed.
func (s *shelf) prepare(c *call) {
	if c.ranks {
		ballast()
		s.index.Preload()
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
