package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/hint"
)

// How long a remote may stay silent. With a copy to fall back on, the wait is short.
const (
	checkPatience = 10 * time.Second
	firstPatience = 45 * time.Second
	fetchPatience = 2 * time.Minute
)

// A Cache is a folder of shallow copies, which any number of processes can share:
//
//	locks/REPOSITORY              held while anything below REPOSITORY changes
//	REPOSITORY/state.json         replaced atomically, and read without the lock
//	REPOSITORY/BRANCH.git         a bare repository, whose time is that of its last use
//	REPOSITORY/BRANCH.git/search  its search index
//	REPOSITORY/incoming           a clone under way
//	once-RANDOM                   a clone for one call
//
// Dir is "" if there is no home folder. Only Once works then, in the temporary folder.
type Cache struct{ Dir string }

// A Request asks for one branch of a repository.
type Request struct {
	Remote   Remote
	Branch   string        // or a tag; "" for the default
	MaxAge   time.Duration // how long an answer from the remote holds
	Strict   bool          // ask the remote, and fail if it does not answer
	Progress func(message string)
}

// Get returns a copy that was checked against the remote within MaxAge, or else
// the last one, with a note, if the remote cannot be reached.
func (c Cache) Get(ctx context.Context, req Request) (Copy, error) {
	found, err := c.get(ctx, req)
	return found, req.explain(err)
}

func (req Request) explain(err error) error {
	if err == nil || errors.Is(err, errNoGit) {
		return err
	}
	return fmt.Errorf("cannot fetch %s: %w", req.Remote.URL, err)
}

func (c Cache) get(ctx context.Context, req Request) (Copy, error) {
	if c.Dir == "" {
		return Copy{}, hint.With(errors.New("there is no home folder to keep a clone in"), "set HOME, or serve a checkout with --dir")
	}
	repoDir, key, began := c.RepoDir(req.Remote.Address), checkKey(req.Remote, req.Branch), time.Now()
	var known state
	var last Copy
	var usable bool
	isFresh := func() (fresh bool, err error) {
		if known, err = readState(repoDir); err != nil {
			return false, err
		}
		last, usable = known.Checks[key].copy(repoDir)
		usable = usable && !req.Strict
		tried := known.Checks[key].Tried
		return usable && began.Sub(tried) < req.MaxAge && !tried.After(time.Now()), nil
	}
	if fresh, err := isFresh(); fresh || err != nil {
		return last, err
	}

	defer c.Prune()
	waiting, patience := ctx, firstPatience
	if usable {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, checkPatience)
		defer cancel()
		patience = checkPatience
	}
	unlock, err := c.lock(waiting, repoDir, req.Progress)
	if err != nil {
		if usable && ctx.Err() == nil {
			last.Note = "The cached copy could not be checked just now, and may be out of date."
			return last, nil
		}
		return Copy{}, err
	}
	defer unlock()
	if fresh, err := isFresh(); fresh || err != nil {
		return last, err
	}

	outcome, err := refresh(ctx, req, repoDir, known, patience)
	switch {
	case err == nil:
	case ctx.Err() != nil || errors.Is(err, errNoGit):
		return Copy{}, err
	case errors.As(err, new(definiteError)) && known.Checks[key].Branch != "":
		delete(known.Checks, key)
		return Copy{}, errors.Join(err, known.write(repoDir))
	case usable:
		outcome = known.Checks[key]
		outcome.Tried, outcome.Problem = time.Now(), err.Error()
		known.Checks[key] = outcome
	default:
		return Copy{}, err
	}
	found, _ := outcome.copy(repoDir)
	return found, known.write(repoDir)
}

// refresh brings the copy up to date with the remote, and records that in known.
func refresh(ctx context.Context, req Request, repoDir string, known state, patience time.Duration) (check, error) {
	conn, want, err := req.Remote.resolve(ctx, req.Branch, patience)
	if err != nil {
		return check{}, err
	}
	if err := os.MkdirAll(repoDir, 0o700); err != nil {
		return check{}, err
	}
	dir, commit := copyDir(repoDir, want.branch), want.commit
	_, err = os.Stat(dir)
	switch {
	case commit == "":
		err = nil
	case err != nil:
		commit, err = replace(ctx, conn, dir, want, req.Progress)
	case known.held(want.branch) != commit:
		// If git fails here although the remote answers, the copy may be to blame.
		if commit, err = conn.update(ctx, dir, want, req.Progress); errors.As(err, new(*gitError)) {
			commit, err = replace(ctx, conn, dir, want, req.Progress)
		}
	}
	if err != nil {
		return check{}, err
	}
	return known.confirm(req.Remote, req.Branch, want.branch, commit), nil
}

// replace clones beside dir, and puts the clone in its place only when it is whole.
func replace(ctx context.Context, conn *connection, dir string, want tip, progress func(string)) (commit string, err error) {
	incoming := filepath.Join(filepath.Dir(dir), "incoming")
	if err := os.RemoveAll(incoming); err != nil {
		return "", err
	}
	defer os.Remove(filepath.Dir(dir)) // only if that leaves it empty
	defer os.RemoveAll(incoming)
	if commit, err = conn.clone(ctx, incoming, want, progress); err != nil {
		return "", err
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	return commit, os.Rename(incoming, dir)
}

// Once returns a copy that is not shared, and a function that removes it.
func (c Cache) Once(ctx context.Context, req Request) (found Copy, remove func(), err error) {
	conn, want, err := req.Remote.resolve(ctx, req.Branch, firstPatience)
	if err != nil {
		return Copy{}, nil, req.explain(err)
	}
	if err := os.MkdirAll(cmp.Or(c.Dir, os.TempDir()), 0o700); err != nil {
		return Copy{}, nil, err
	}
	c.Prune()
	found.Branch = want.branch
	if found.Dir, err = os.MkdirTemp(c.Dir, oncePrefix); err != nil {
		return Copy{}, nil, err
	}
	remove = func() { os.RemoveAll(found.Dir) }
	if want.commit != "" {
		if found.Commit, err = conn.clone(ctx, found.Dir, want, req.Progress); err != nil {
			remove()
			return found, nil, req.explain(err)
		}
	}
	return found, remove, nil
}

// RepoDir returns the folder that holds all that is cached of addr.
func (c Cache) RepoDir(addr Address) string { return filepath.Join(c.Dir, digest(addr.Key)) }
