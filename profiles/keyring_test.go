package profiles

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kontexted/kontexted-mcp/internal/testing/need"
)

// TestCrashAtAnyPoint copies all that is stored before and after each write to
// the keyring, and then starts afresh from each copy.
func TestCrashAtAnyPoint(t *testing.T) {
	type state struct{ entries, files map[string]string }
	for _, tt := range []struct {
		name     string
		from, to int
	}{{"small to small", 10, 20}, {"small to parts", 10, 5000}, {"parts to small", 5000, 10}, {"parts to parts", 7000, 5000}} {
		for _, operation := range []string{"Save", "Update"} {
			t.Run(operation+" "+tt.name, func(t *testing.T) {
				s, k := newStore(t)
				old, next := save(t, s, sample("prod", InKeyring, tt.from)), sample("prod", InKeyring, tt.to)
				var crashes []state
				k.changed = func() { crashes = append(crashes, state{maps.Clone(k.entries), files(s)}) }
				if operation == "Save" {
					save(t, s, next)
				} else {
					next.Login = old.Login
					must(t, s.Update(t.Context(), "prod", func(p *Profile) error { *p = *next; return nil }))
				}
				k.changed = nil
				wantEntries := len(k.entries)

				var sawOld, sawNew bool
				for i, crash := range crashes {
					k.entries = crash.entries
					putFiles(t, s, crash.files)
					got := load(t, s, "prod")
					if cmp.Equal(got, old) && !sawNew {
						sawOld = true
					} else if sawNew = cmp.Equal(got, next); !sawNew {
						t.Fatalf("crash %d leaves a mixed or an outdated profile", i)
					}
					save(t, s, sample("prod", InKeyring, tt.to))
					if len(k.entries) != wantEntries {
						t.Errorf("after crash %d and a login there are %d entries, want %d", i, len(k.entries), wantEntries)
					}
				}
				if !sawOld || !sawNew {
					t.Errorf("saw the old profile: %v, the new one: %v; want both", sawOld, sawNew)
				}
			})
		}
	}
}

func TestRefreshAndLogoutClearOrphans(t *testing.T) {
	s, k := newStore(t)
	p := save(t, s, sample("prod", InKeyring, 5000))
	whole := len(k.entries)
	orphanParts := func() {
		k.intercept(func(call, name string) error {
			if call == "set" && strings.HasSuffix(name, "/2") {
				return errLocked
			}
			return nil
		})
		wantKeyringError(t, s.Update(t.Context(), "prod", setRefreshToken("lost")), "storing profile", "locked")
		k.intercept(nil)
	}
	orphanParts()
	wantStored(t, s, p)
	must(t, s.Update(t.Context(), "prod", setRefreshToken("rotated")))
	if len(k.entries) != whole {
		t.Errorf("%d entries after a refresh, want %d", len(k.entries), whole)
	}
	orphanParts()
	putFiles(t, s, map[string]string{"profiles/" + newID() + ".prod.json~": "half a file"})
	_, err := s.Remove(t.Context(), "prod")
	must(t, err)
	wantNoRecords(t, s, k)
}

func TestKeyringFailures(t *testing.T) {
	for _, tt := range []struct {
		cause  error
		absent bool
		says   string
	}{
		{errNoBus, true, "DBUS_SESSION_BUS_ADDRESS"},
		{errNoService, true, "no secret service"},
		{errLocked, false, "locked"},
		{errors.New("it crashed"), false, "out of reach: it crashed"},
	} {
		t.Run(tt.says, func(t *testing.T) {
			s, k := newStore(t)
			p := save(t, s, sample("prod", InKeyring, 10))
			k.fail(tt.cause)
			wantUnusableKeyring(t, s, tt.absent, tt.says)
			k.fail(nil)
			wantStored(t, s, p)
		})
	}
}

// wantUnusableKeyring expects the profile "prod" to be in a keyring that fails.
func wantUnusableKeyring(t *testing.T, s *Store, absent bool, says string) {
	t.Helper()
	if where, err := s.Locate(t.Context(), ""); !absent {
		wantKeyringError(t, err, says, "--store file")
	} else if where != InFile || err != nil {
		t.Errorf("Locate = %q, %v; want a file", where, err)
	}
	_, locateErr := s.Locate(t.Context(), InKeyring)
	_, loadErr := s.Load(t.Context(), "prod")
	_, removeErr := s.Remove(t.Context(), "prod")
	updateErr := s.Update(t.Context(), "prod", setRefreshToken("lost"))
	for _, err := range []error{locateErr, loadErr, removeErr, updateErr, s.Save(t.Context(), sample("prod", InKeyring, 10))} {
		wantKeyringError(t, err, says)
	}
	if e, err := s.Choose("prod", ""); err != nil || e.Store != InKeyring {
		t.Errorf("the profile is now %v, %v", e, err)
	}
}

func TestFileProfilesNeverAskTheKeyring(t *testing.T) {
	s, k := newStore(t)
	k.intercept(func(call, _ string) error { t.Errorf("keyring call: %s", call); return nil })
	if where, err := s.Locate(t.Context(), InFile); where != InFile || err != nil {
		t.Errorf("Locate = %q, %v", where, err)
	}
	_, err := s.Locate(t.Context(), "vault")
	wantError(t, err, `not in "vault"`)
	save(t, s, sample("prod", InFile, 10))
	save(t, s, sample("prod", InFile, 10))
	must(t, s.Update(t.Context(), "prod", setRefreshToken("rotated")))
	_, err = s.Remove(t.Context(), "prod")
	must(t, err)
}

func TestSilentKeyringTimesOut(t *testing.T) {
	s, k := newStore(t)
	save(t, s, sample("prod", InKeyring, 10))
	s.patience = 10 * time.Millisecond
	k.intercept(func(string, string) error { <-t.Context().Done(); return errLocked })
	wantUnusableKeyring(t, s, false, "timed out")
	wantStored(t, s, save(t, s, sample("prod", InFile, 10))) // the way out
}

func TestLateWriteCannotUndoTheNextOne(t *testing.T) {
	s, k := newStore(t)
	save(t, s, sample("prod", InKeyring, 10))
	resume := make(chan struct{})
	a, err := s.hold(t.Context(), "prod")
	must(t, err)
	p := load(t, s, "prod")
	p.OAuth.RefreshToken = "late"
	a.keyring.patience = 10 * time.Millisecond
	k.intercept(func(call, _ string) error {
		if call == "set" {
			<-resume
		}
		return nil
	})
	wantKeyringError(t, a.write(entryOf(p), p), "timed out")
	a.release()

	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	wantError(t, s.Update(brief, "prod", func(*Profile) error { return nil }), "busy")
	close(resume)
	must(t, s.Update(t.Context(), "prod", func(p *Profile) error { p.OAuth.RefreshToken += ", next"; return nil }))
	if got := load(t, s, "prod").OAuth.RefreshToken; got != "late, next" {
		t.Errorf("refresh token = %q, want both writes in order", got)
	}
}

func TestHomesThatShareAKeyring(t *testing.T) {
	s, k := newStore(t)
	p := save(t, s, sample("prod", InKeyring, 6000))

	copied, _ := newStore(t)
	copied.keyring = k
	putFiles(t, copied, files(s))
	wantError(t, copied.Update(t.Context(), "prod", setRefreshToken("shared")), "missing", "kontexted-mcp login")
	wantStored(t, copied, save(t, copied, sample("prod", InKeyring, 4000)))
	_, err := copied.Remove(t.Context(), "prod")
	must(t, err)
	wantStored(t, s, p)

	link := filepath.Join(t.TempDir(), "link")
	need.Symlink(t, s.dir, link)
	wantStored(t, &Store{dir: link, keyring: k, patience: s.patience}, p)
}
