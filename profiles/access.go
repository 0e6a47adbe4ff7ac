package profiles

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// A vault keeps records by key. Only reading can be cancelled.
type vault interface {
	// read returns errMissing if the record, or a part of it, is not there.
	read(ctx context.Context, key string) ([]byte, error)
	// write replaces the record wholly or not at all.
	write(key string, data []byte) error
	remove(key string) error
	// sweep deletes what it can of an alias's records, except the one at keep.
	sweep(alias, keep string)
	// describe says where the record is, for a message.
	describe(key string) string
}

// key names a login's record. Each login has its own, so a new one is complete
// before the index points to it. With the id in front, no alias can make it a
// Windows device name, or a twin of another key in a different letter case.
func (e Entry) key() string { return e.Login + "." + e.Alias }

func aliasOf(key string) string {
	if login, alias, _ := strings.Cut(key, "."); isID(login) {
		return alias
	}
	return ""
}

// An access is one operation on one alias. Writing needs an access from hold.
type access struct {
	store   *Store
	alias   string
	keyring *keyringVault
	unlock  func()
}

func (s *Store) access(alias string) *access {
	return &access{store: s, alias: alias, keyring: s.keyringVault()}
}

// hold takes the alias's lock, until release.
func (s *Store) hold(ctx context.Context, alias string) (a *access, err error) {
	a = s.access(alias)
	a.unlock, err = s.lockBriefly(ctx, "profile "+alias, fmt.Sprintf("profile %q", alias))
	return a, err
}

// release keeps the lock for as long as a write that timed out may still land:
// it would undo the work of the next holder.
func (a *access) release() {
	if a.keyring.lateWrite == nil {
		a.unlock()
		return
	}
	go func() {
		<-a.keyring.lateWrite
		a.unlock()
	}()
}

func (a *access) vault(l Location) vault {
	if l == InKeyring {
		return a.keyring
	}
	return fileVault(filepath.Join(a.store.dir, "profiles"))
}

func (a *access) load(ctx context.Context) (*Profile, error) {
	e, err := a.store.Choose(a.alias, "")
	if err != nil {
		return nil, err
	}
	return a.read(ctx, e)
}

func (a *access) read(ctx context.Context, e Entry) (*Profile, error) {
	v := a.vault(e.Store)
	var r record
	data, err := v.read(ctx, e.key())
	if err == nil {
		err = decode(data, profileFormat, &r)
	}
	if err == nil && (r.Profile == nil || r.Profile.Login != e.Login) {
		err = errDamaged
	}
	switch {
	case errors.Is(err, errMissing), errors.Is(err, errDamaged):
		return nil, fmt.Errorf("profile %q cannot be read: %s is %w; run '%s' again, or 'kontexted-mcp logout --alias %s'",
			e.Alias, v.describe(e.key()), err, e.loginCommand(), e.Alias)
	case err != nil:
		return nil, fmt.Errorf("reading profile %q: %w", e.Alias, err)
	}
	r.Profile.Alias, r.Profile.Store = e.Alias, e.Store
	return r.Profile, nil
}

// loginCommand is the command that makes the profile anew, as far as e tells.
func (e Entry) loginCommand() string {
	command := "kontexted-mcp login --url URL"
	if e.Kind != KindMCP {
		command = "kontexted-mcp login " + argument(e.Kind, "KIND")
	}
	if e.Workspace != "" {
		command += " --workspace " + argument(e.Workspace, "SLUG")
	}
	return command + " --alias " + e.Alias
}

func (a *access) write(e Entry, p *Profile) error {
	data, err := encodeProfile(p)
	if err == nil {
		err = a.vault(e.Store).write(e.key(), data)
	}
	if err != nil {
		return fmt.Errorf("storing profile %q: %w", e.Alias, err)
	}
	return nil
}

// save stores a new login. The edit that also makes to the index takes effect with it.
func (a *access) save(ctx context.Context, p *Profile, also func(*index)) error {
	if err := errors.Join(CheckAlias(p.Alias), p.Store.check()); err != nil {
		return err
	}
	ix, err := a.store.readIndex()
	if err != nil {
		return err
	}
	old, replacing := ix.Profiles[p.Alias]
	if replacing {
		// Any other fault of the old profile is what a new login mends.
		if _, err := a.read(ctx, old); errors.Is(err, errNewer) {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}

	next := *p
	next.Login = newID()
	e := entryOf(&next)
	if err = a.write(e, &next); err == nil {
		err = a.store.editIndex(ctx, func(ix *index) {
			ix.Profiles[e.Alias] = e
			also(ix)
		})
	}
	if err != nil {
		a.sweep(old.key(), e.Store)
		return err
	}
	p.Login = e.Login
	a.sweep(e.key(), e.Store, old.Store)
	return nil
}

// sweep deletes the alias's other records: earlier logins, and whatever a crash
// left. It asks the keyring only if that is in use, because asking may prompt.
func (a *access) sweep(keep string, inUse ...Location) {
	a.vault(InFile).sweep(a.alias, keep)
	if slices.Contains(inUse, InKeyring) {
		a.keyring.sweep(a.alias, keep)
	}
}
