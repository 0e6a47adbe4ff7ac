package profiles

import (
	"bytes"
	"context"
	"errors"
	"fmt"
)

// ErrExists means that a profile cannot be renamed, because another has that alias.
var ErrExists = errors.New("there is already a profile of that name")

// Revise changes a profile's settings, and renames it to newAlias unless that is
// empty. The tokens stay, but the profile gets a new Login, so that running proxies
// take up the change. If nothing differs, or change fails, nothing is stored.
//
// It waits for a proxy that is refreshing the token or has yet to save the new one:
// a proxy holds [Store.Lock] of "refresh-" and the alias for that long. Change gets
// the profile as it is then. It must leave Alias and Store alone, and must not
// write to the store.
func (s *Store) Revise(ctx context.Context, alias, newAlias string, change func(*Profile) error) error {
	if newAlias == "" {
		newAlias = alias
	}
	unlock, err := s.lockBriefly(ctx, "named refresh-"+alias, fmt.Sprintf("a new token for profile %q", alias))
	if err != nil {
		return err
	}
	defer unlock()
	a, err := s.hold(ctx, alias, newAlias)
	if err != nil {
		return err
	}
	defer a.release()

	p, err := a.load(ctx, alias)
	if err != nil {
		return err
	}
	renamed := newAlias != alias
	if _, err := s.Choose(newAlias, ""); renamed && err == nil {
		return fmt.Errorf("cannot rename %q to %q: %w", alias, newAlias, ErrExists)
	} else if renamed && !errors.Is(err, ErrNotFound) {
		return err
	}
	before, _ := encodeProfile(p) // it has just been decoded
	if err := change(p); err != nil {
		return err
	}
	if !renamed {
		if after, _ := encodeProfile(p); bytes.Equal(before, after) {
			return nil
		}
		return a.save(ctx, func(*index) {}, p)
	}
	p.Alias = newAlias
	if err := a.save(ctx, func(ix *index) { delete(ix.Profiles, alias) }, p); err != nil {
		return err
	}
	a.sweep([]Entry{{Alias: alias}}, p.Store == InKeyring)
	return nil
}
