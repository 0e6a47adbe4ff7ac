package profiles

import "context"

// Adopt saves a profile that comes from another program, and reports whether it
// did. It does not if the alias is in use, or if it has met that alias from that
// origin before, even when the profile has been removed since. Origin is any name
// for the source; an empty one is not remembered.
//
// A refresh token is adopted only once: by the second time it has probably been
// replaced, and a server answers the reuse of one by ending the login. Adopt then
// sets p.OAuth to nil and saves the rest.
func (s *Store) Adopt(ctx context.Context, origin string, p *Profile) (bool, error) {
	adopted, err := s.AdoptAll(ctx, origin, []*Profile{p})
	return len(adopted) > 0, err
}

// AdoptAll is [Store.Adopt] for any number of profiles, in time proportional to
// that number. It returns those that it saved, which after an error are none.
func (s *Store) AdoptAll(ctx context.Context, origin string, offered []*Profile) ([]*Profile, error) {
	// One at a time, or two aliases could both take the same token.
	unlock, err := s.lockBriefly(ctx, "adopt", "an import")
	if err != nil {
		return nil, err
	}
	defer unlock()
	var aliases []string
	for _, p := range offered {
		aliases = append(aliases, p.Alias)
	}
	a, err := s.hold(ctx, aliases...)
	if err != nil {
		return nil, err
	}
	defer a.release()
	ix, err := s.readIndex()
	if err != nil {
		return nil, err
	}

	var adopted []*Profile
	var tokens []string
	seen, spent := setOf(ix.Seen[origin]), setOf(ix.AdoptedTokens)
	for _, p := range offered {
		if _, inUse := ix.Profiles[p.Alias]; inUse || seen[p.Alias] {
			continue
		}
		if p.OAuth != nil && p.OAuth.RefreshToken != "" {
			if token := digest(p.OAuth.RefreshToken); spent[token] {
				p.OAuth = nil
			} else {
				tokens, spent[token] = append(tokens, token), true
			}
		}
		adopted, seen[p.Alias] = append(adopted, p), true
	}
	err = a.save(ctx, func(ix *index) {
		ix.markSeen(origin, aliases)
		ix.AdoptedTokens = append(ix.AdoptedTokens, tokens...)
	}, adopted...)
	if err != nil {
		return nil, err
	}
	return adopted, nil
}

// Seen returns the aliases that have been met from origin, which [Store.Adopt]
// will not take from there. It costs as little as [Store.List].
func (s *Store) Seen(origin string) ([]string, error) {
	ix, err := s.readIndex()
	if err != nil {
		return nil, err
	}
	return ix.Seen[origin], nil
}

// MarkSeen adds alias to what [Store.Seen] returns, and reports whether it is new there.
func (s *Store) MarkSeen(ctx context.Context, origin, alias string) (first bool, err error) {
	added, err := s.MarkAllSeen(ctx, origin, []string{alias})
	return len(added) > 0, err
}

// MarkAllSeen is [Store.MarkSeen] for any number of aliases, and returns the new ones.
func (s *Store) MarkAllSeen(ctx context.Context, origin string, aliases []string) (added []string, err error) {
	if err := s.editIndex(ctx, func(ix *index) { added = ix.markSeen(origin, aliases) }); err != nil {
		return nil, err
	}
	return added, nil
}

func (ix *index) markSeen(origin string, aliases []string) (added []string) {
	if origin == "" {
		return nil
	}
	seen := setOf(ix.Seen[origin])
	for _, alias := range aliases {
		if !seen[alias] {
			added, seen[alias] = append(added, alias), true
		}
	}
	if ix.Seen == nil {
		ix.Seen = map[string][]string{}
	}
	ix.Seen[origin] = append(ix.Seen[origin], added...)
	return added
}

func setOf(members []string) map[string]bool {
	set := make(map[string]bool, len(members))
	for _, member := range members {
		set[member] = true
	}
	return set
}
