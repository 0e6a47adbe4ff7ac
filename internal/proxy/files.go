package proxy

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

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

func (f files) all() []string { return []string{f.server, f.notes, f.undo} }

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

// Forget removes what was kept for a profile. Only the alias is known of one that
// could not be read.
func (o Options) Forget(alias string, p *profiles.Profile) (err error) {
	for _, path := range o.filesOf(alias).all() {
		err = errors.Join(err, os.RemoveAll(path))
	}
	if p == nil {
		return err
	}
	if kind, config, _ := o.kindOf(p); kind != nil && kind.Forget != nil {
		err = errors.Join(err, kind.Forget(config))
	}
	return err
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
// Rename must follow, or else Forget of the new alias.
func (o Options) PrepareRename(before, after string) error {
	err := o.Forget(after, nil)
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
	return o.Forget(before, nil)
}

// transfer links or moves each file in one folder, if it exists, to its place in another.
func transfer(from, to string, op func(from, to string) error) error {
	return fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(to, path), 0o700)
		}
		return op(filepath.Join(from, path), filepath.Join(to, path))
	})
}
