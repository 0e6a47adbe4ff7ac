package markdown

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/source/markdown/files"
	"github.com/kontexted/kontexted-mcp/internal/source/markdown/gitrepo"
)

// A library is the opened source.
type library struct {
	dir      string
	noIgnore bool
	folder   func() *shelf  // of dir, made at its first use
	own      gitrepo.Remote // the configured repository, if any
	noLinks  bool           // see checkLinks
	branch   string
	held     bool // calls may name nothing else
	maxAge   time.Duration
	cache    gitrepo.Cache
	github   *gitHub
	log      *slog.Logger

	mu      sync.Mutex
	shelves []*shelf // the last used first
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
	if err := l.checkLinks(); err != nil {
		return nil, err
	}
	if c.target.folder {
		l.folder().prepare(c)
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
		s.prepare(c)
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
