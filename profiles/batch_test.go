package profiles

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func samples(n int, where Location) (all []*Profile, aliases []string) {
	for i := range n {
		p := sample(fmt.Sprint("p", i), where, 10)
		p.OAuth.RefreshToken += p.Alias
		all, aliases = append(all, p), append(aliases, p.Alias)
	}
	return all, aliases
}

func TestWorkGrowsLinearly(t *testing.T) {
	allocations := func(n int) float64 {
		return testing.AllocsPerRun(1, func() {
			s, k := newStore(t)
			all, aliases := samples(n, InKeyring)
			adopted, err := s.AdoptAll(t.Context(), "origin", all)
			must(t, err)
			entries, err := s.List()
			must(t, err)
			for _, loaded := range s.LoadAll(t.Context(), entries) {
				must(t, loaded.Err)
			}
			removals, err := s.RemoveAll(t.Context(), aliases, false)
			if err != nil || len(adopted) != n || len(entries) != n || removals[n-1].Profile == nil {
				t.Fatalf("adopted %d and listed %d of %d; RemoveAll: %v", len(adopted), len(entries), n, err)
			}
			wantNoRecords(t, s, k)
		})
	}
	if few, many := allocations(20), allocations(160); many > 10*few {
		t.Errorf("%.0f allocations for 20 profiles, but %.0f for 160", few, many)
	}
}

func TestAFailingKeyringIsAskedOnce(t *testing.T) {
	s, k := newStore(t)
	all, aliases := samples(3, InKeyring)
	all[2].Store = InFile
	_, err := s.AdoptAll(t.Context(), "", all)
	must(t, err)
	entries, _ := s.List()
	calls := 0
	k.intercept(func(string, string) error { calls++; return errLocked })

	loaded := s.LoadAll(t.Context(), entries)
	wantKeyringError(t, loaded[1].Err, "locked")
	must(t, loaded[2].Err)
	removals, err := s.RemoveAll(t.Context(), aliases, false)
	must(t, err)
	wantKeyringError(t, removals[1].Err, "locked")
	must(t, removals[2].Err)
	if left, _ := s.List(); calls != 2 || len(left) != 2 {
		t.Errorf("%d calls in two operations, which left %v", calls, left)
	}
}

func TestForceGivesUpAProfileInALostKeyring(t *testing.T) {
	s, k := newStore(t)
	save(t, s, sample("prod", InKeyring, 10))
	k.fail(errNoService)
	removals, err := s.RemoveAll(t.Context(), []string{"prod"}, true)
	must(t, err)
	if left, _ := s.List(); len(left) > 0 || removals[0].Err != nil || k.entries[removals[0].Abandoned] == "" {
		t.Errorf("RemoveAll = %+v, and left %v; want the name of the entry that stays", removals, left)
	}
}

func TestNoProbeStaysInTheKeyring(t *testing.T) {
	s, k := newStore(t)
	if readProvesKeyring {
		k.changed = func() { t.Error("the probe writes, so a killed process could leave it behind") }
	}
	_, err := s.Locate(t.Context(), "")
	must(t, err)
	k.changed, k.entries[probePrefix+newID()] = nil, "probe"
	save(t, s, sample("prod", InKeyring, 10))
	for name := range k.entries {
		if strings.HasPrefix(name, probePrefix) {
			t.Errorf("the entry %s of a killed login is still there", name)
		}
	}
}

func TestAKeyringThatOnlyReadsPointsToTheFileStore(t *testing.T) {
	s, k := newStore(t)
	k.intercept(func(call, _ string) error {
		if call == "set" {
			return errors.New("the collection is read-only")
		}
		return nil
	})
	wantKeyringError(t, s.Save(t.Context(), sample("prod", InKeyring, 10)), "--store file")
}
