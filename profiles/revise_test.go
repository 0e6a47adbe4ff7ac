package profiles

import (
	"context"
	"errors"
	"testing"
	"time"
)

func allowWrites(p *Profile) error { p.Write = true; return nil }

func TestReviseIsANewLoginWithTheSameTokens(t *testing.T) {
	inBothStores(t, func(t *testing.T, where Location) {
		s, k := newStore(t)
		want := save(t, s, sample("prod", where, 5000))
		must(t, s.Revise(t.Context(), "prod", "", func(*Profile) error { return nil }))
		wantError(t, s.Revise(t.Context(), "prod", "", func(p *Profile) error { p.Write = true; return errors.New("refused") }), "refused")
		wantStored(t, s, want)

		must(t, s.Revise(t.Context(), "prod", "live", func(p *Profile) error { p.Workspace = "ops"; return nil }))
		entries, err := s.List()
		if err != nil || len(entries) != 1 || entries[0].Login == want.Login || entries[0].Workspace != "ops" {
			t.Fatalf("List = %v, %v; want one new login, for ops", entries, err)
		}
		want.Alias, want.Workspace, want.Login = "live", "ops", entries[0].Login
		wantStored(t, s, want)
		_, err = s.Remove(t.Context(), "live")
		must(t, err)
		wantNoRecords(t, s, k)
	})
}

func TestRenameNeverReplaces(t *testing.T) {
	s, _ := newStore(t)
	a, b := save(t, s, sample("a", InFile, 10)), save(t, s, sample("b", InFile, 20))
	if err := s.Revise(t.Context(), "a", "b", allowWrites); !errors.Is(err, ErrExists) {
		t.Errorf("Revise = %v, want ErrExists", err)
	}
	wantError(t, s.Revise(t.Context(), "a", "../b", allowWrites), "cannot be an alias")
	wantStored(t, s, a)
	wantStored(t, s, b)
}

func TestReviseWaitsForAnUnsavedToken(t *testing.T) {
	s, _ := newStore(t)
	save(t, s, sample("prod", InFile, 10))
	unlock, err := s.Lock(t.Context(), "refresh-prod")
	must(t, err)
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	wantError(t, s.Revise(brief, "prod", "", allowWrites), "busy", "new token")

	revised := make(chan error)
	go func() { revised <- s.Revise(t.Context(), "prod", "", allowWrites) }()
	must(t, s.Update(t.Context(), "prod", setRefreshToken("rotated")))
	unlock()
	must(t, <-revised)
	if p := load(t, s, "prod"); !p.Write || p.OAuth.RefreshToken != "rotated" {
		t.Errorf("write = %v, refresh token = %q; want both changes", p.Write, p.OAuth.RefreshToken)
	}
}
