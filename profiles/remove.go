package profiles

import (
	"context"
	"errors"
	"fmt"
)

// Remove deletes a profile and returns it, so that its tokens can be revoked.
// One that is damaged is deleted too, and nil is returned. One in a keyring that
// cannot be used, or in a newer format, stays.
func (s *Store) Remove(ctx context.Context, alias string) (*Profile, error) {
	removals, err := s.RemoveAll(ctx, []string{alias}, false)
	if err != nil {
		return nil, err
	}
	return removals[0].Profile, removals[0].Err
}

// A Removal is what [Store.RemoveAll] did with one profile.
type Removal struct {
	Alias   string
	Profile *Profile // nil if it could not be read
	Err     error    // why the profile stays
	// Abandoned names the entry, under the service "kontexted-mcp", that stays in a
	// keyring which could not be used.
	Abandoned string
}

// RemoveAll is [Store.Remove] for any number of profiles, in time proportional to
// that number. With force it also gives up a profile whose keyring cannot be used.
func (s *Store) RemoveAll(ctx context.Context, aliases []string, force bool) ([]Removal, error) {
	a, err := s.hold(ctx, aliases...)
	if err != nil {
		return nil, err
	}
	defer a.release()
	ix, err := s.readIndex()
	if err != nil {
		return nil, err
	}
	removals := make([]Removal, len(aliases))
	var gone []Entry
	for i, alias := range aliases {
		r := Removal{Alias: alias}
		e, err := ix.find(alias)
		if err == nil {
			// The secret goes first: while the index names it, removing can be tried again.
			r.Profile, err = a.take(ctx, e)
		}
		a.keyring.giveUpAfter(err)
		if _, unusable := errors.AsType[*KeyringError](err); unusable && force {
			r.Abandoned, err = a.keyring.home()+e.key(), nil
		}
		if r.Err = err; err == nil {
			gone = append(gone, Entry{Alias: alias, Store: e.Store})
		}
		removals[i] = r
	}
	if len(gone) == 0 {
		return removals, nil
	}
	a.sweep(gone, usesKeyring(gone))
	return removals, s.editIndex(context.WithoutCancel(ctx), func(ix *index) {
		for _, e := range gone {
			delete(ix.Profiles, e.Alias)
		}
	})
}

// take deletes a record, and returns its profile unless that was damaged.
func (a *access) take(ctx context.Context, e Entry) (*Profile, error) {
	p, err := a.read(ctx, e)
	if _, unusable := errors.AsType[*KeyringError](err); unusable || errors.Is(err, errNewer) {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := a.vault(e.Store).remove(e.key()); err != nil {
		return nil, fmt.Errorf("removing profile %q: %w", e.Alias, err)
	}
	return p, nil
}
