package profiles

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/hint"
)

// A vault keeps records by key. Only reading can be cancelled.
type vault interface {
	// read returns errMissing if the record, or a part of it, is not there.
	read(ctx context.Context, key string) ([]byte, error)
	// write replaces the record wholly or not at all.
	write(key string, data []byte) error
	remove(key string) error
	// sweep deletes what it can of the records whose keys are unwanted.
	sweep(unwanted func(key string) bool)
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

// An access is one operation on the store. Writing needs an access from hold.
type access struct {
	store   *Store
	keyring *keyringVault
	unlocks []func()
}

func (s *Store) access() *access { return &access{store: s, keyring: s.keyringVault()} }

// hold takes the aliases' locks, until release. It takes them in sorted order, so
// that two holders never wait for each other.
func (s *Store) hold(ctx context.Context, aliases ...string) (*access, error) {
	a := s.access()
	for _, alias := range slices.Compact(slices.Sorted(slices.Values(aliases))) {
		unlock, err := s.lockBriefly(ctx, "profile "+alias, fmt.Sprintf("profile %q", alias))
		if err != nil {
			a.release()
			return nil, err
		}
		a.unlocks = append(a.unlocks, unlock)
	}
	return a, nil
}

// release keeps the locks for as long as a write that timed out may still land:
// it would undo the work of the next holder.
func (a *access) release() {
	unlock := func() {
		for _, unlock := range a.unlocks {
			unlock()
		}
	}
	if a.keyring.lateWrite == nil {
		unlock()
		return
	}
	go func() {
		<-a.keyring.lateWrite
		unlock()
	}()
}

func (a *access) vault(l Location) vault {
	if l == InKeyring {
		return a.keyring
	}
	return fileVault(filepath.Join(a.store.dir, "profiles"))
}

func (a *access) load(ctx context.Context, alias string) (*Profile, error) {
	e, err := a.store.Choose(alias, "")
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
		return nil, hint.Run(fmt.Errorf("profile %q cannot be read: %s is %w", e.Alias, v.describe(e.key()), err),
			e.loginCommand(), " again, or 'kontexted-mcp logout --alias "+e.Alias+"'")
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

// save stores new logins, all or none. The edit that also makes to the index takes effect with them.
func (a *access) save(ctx context.Context, also func(*index), logins ...*Profile) error {
	ix, err := a.store.readIndex()
	if err != nil {
		return err
	}
	var before, after []Entry
	for _, p := range logins {
		if err := errors.Join(CheckAlias(p.Alias), p.Store.check()); err != nil {
			return err
		}
		old, replacing := ix.Profiles[p.Alias]
		if !replacing {
			old.Alias = p.Alias
		} else if _, err := a.read(ctx, old); errors.Is(err, errNewer) {
			return err // any other fault of the old profile is what a new login mends
		}
		e := entryOf(p)
		e.Login = newID()
		before, after = append(before, old), append(after, e)
	}

	if err := a.commit(ctx, logins, after, also); err != nil {
		a.sweep(before, usesKeyring(after))
		return err
	}
	for i, p := range logins {
		p.Login = after[i].Login
	}
	a.sweep(after, usesKeyring(after) || usesKeyring(before))
	return nil
}

// commit writes each login's record under its entry, and then the index.
func (a *access) commit(ctx context.Context, logins []*Profile, entries []Entry, also func(*index)) error {
	for i, e := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		p := *logins[i]
		p.Login = e.Login
		if err := a.write(e, &p); err != nil {
			return err
		}
	}
	return a.store.editIndex(ctx, func(ix *index) {
		for _, e := range entries {
			ix.Profiles[e.Alias] = e
		}
		also(ix)
	})
}

func usesKeyring(entries []Entry) bool {
	return slices.ContainsFunc(entries, func(e Entry) bool { return e.Store == InKeyring })
}

// sweep deletes the other records of these entries' aliases: earlier logins, and
// whatever a crash left. An entry with no Login keeps none. The keyring is
// optional, because asking it may prompt.
func (a *access) sweep(keep []Entry, keyringToo bool) {
	kept := make(map[string]string, len(keep))
	for _, e := range keep {
		kept[e.Alias] = e.key()
	}
	unwanted := func(key string) bool {
		wanted, swept := kept[aliasOf(key)]
		return swept && key != wanted
	}
	a.vault(InFile).sweep(unwanted)
	if keyringToo {
		a.keyring.sweep(unwanted)
	}
}
