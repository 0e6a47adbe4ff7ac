package proxy

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/servercache"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// files are the paths of what a proxy keeps under a profile's alias.
type files struct {
	server string // the last handshake and tool list
	notes  string // the copy of the workspace
	undo   string // not among the caches, since it cannot be made again
}

// filesOf starts each name with a digest, since a file system may ignore letter case
// or reserve a name such as "aux".
func (o Options) filesOf(alias string) files {
	dir, name := o.Store.Dir(), fmt.Sprintf("%.4x.%s", sha256.Sum256([]byte(alias)), alias)
	return files{
		server: filepath.Join(dir, "cache", "servers", name+".json"),
		notes:  filepath.Join(dir, "cache", "notes", name+".d"), // Windows drops a dot at the end of a name
		undo:   filepath.Join(dir, "undo", name+".d"),
	}
}

// Remember keeps the handshake and the tools that p has seen for the proxies of profile.
func (p *Proxy) Remember(profile *profiles.Profile) error {
	return p.logins.last().login.cache.SaveAs(p.options.filesOf(profile.Alias).server, profile.ServerURL)
}

// Challenge returns the demand for a sign-in that p's proxy last met, if it met one.
func (o Options) Challenge(p *profiles.Profile) (challenge oauth.Challenge, met bool) {
	err := json.Unmarshal(servercache.Open(o.filesOf(p.Alias).server, p.ServerURL).Challenge().Get(), &challenge)
	return challenge, err == nil
}

func (f files) remove() error {
	return errors.Join(os.RemoveAll(f.server), os.RemoveAll(f.notes), os.RemoveAll(f.undo))
}

// Forget removes what was kept for a profile, and any strays. Only the alias is known
// of one that could not be read.
func (o Options) Forget(alias string, p *profiles.Profile) error {
	err := o.filesOf(alias).remove()
	brief, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if unlock, err := o.LockRenames(brief); err == nil {
		o.RemoveStrays()
		unlock()
	}
	if p == nil {
		return err
	}
	if kind, config, _ := o.kindOf(p); kind != nil && kind.Forget != nil {
		err = errors.Join(err, kind.Forget(config))
	}
	return err
}

// LockRenames must be held throughout a rename, whose files would pass for strays.
func (o Options) LockRenames(ctx context.Context) (unlock func(), err error) {
	return o.Store.Lock(ctx, "renames")
}

// RemoveStrays removes the notes that are kept under an alias which no profile has,
// as after a rename that failed or was killed. What it cannot remove waits for the
// next call. Its caller holds LockRenames.
func (o Options) RemoveStrays() {
	// The folders are read first, so that a profile which is made meanwhile is listed.
	strays, sample := map[string]bool{}, o.filesOf("")
	for _, path := range []string{sample.notes, sample.undo} {
		folders, _ := os.ReadDir(filepath.Dir(path))
		for _, folder := range folders {
			_, alias, _ := strings.Cut(strings.TrimSuffix(folder.Name(), ".d"), ".")
			strays[alias] = true
		}
	}
	entries, err := o.Store.List()
	if err != nil {
		return
	}
	for _, entry := range entries {
		delete(strays, entry.Alias)
	}
	for alias := range strays {
		_ = o.filesOf(alias).remove()
	}
}

// DropUnusedCopy removes the copy of the notes of a profile that is to keep none.
func (o Options) DropUnusedCopy(p *profiles.Profile) error {
	if !p.NoNoteTools {
		return nil
	}
	return os.RemoveAll(o.filesOf(p.Alias).notes)
}

// PrepareRename clears an alias that no profile has, and links the undo history to it,
// so that a kill at any step of a rename leaves the profile with its history.
// Rename must follow, or else RemoveStrays.
func (o Options) PrepareRename(before, after string) error {
	err := o.filesOf(after).remove()
	_ = transfer(o.filesOf(before).undo, o.filesOf(after).undo, os.Link) // Rename moves what cannot be linked
	return err
}

// Rename moves what was kept for a profile to its new alias.
func (o Options) Rename(before, after string) error {
	from, to := o.filesOf(before), o.filesOf(after)
	if err := transfer(from.undo, to.undo, os.Rename); err != nil {
		return err
	}
	// They are only caches, and a proxy under the new alias may have made its own by now.
	_, _ = os.Rename(from.server, to.server), os.Rename(from.notes, to.notes)
	return from.remove()
}

// transfer links or moves each record in one folder, if it exists, to its place in another.
func transfer(from, to string, op func(from, to string) error) error {
	return fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(to, path), 0o700)
		case filepath.Ext(path) == "":
			// A lock, or a draft. A draft is written in place, so through a link it would
			// overwrite the record that it has since become.
			return nil
		}
		return op(filepath.Join(from, path), filepath.Join(to, path))
	})
}
