package profiles

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestProfileLifeAtAnySize(t *testing.T) {
	inBothStores(t, func(t *testing.T, where Location) {
		s, k := newStore(t)
		for _, size := range []int{0, 2300, 2400, 2560, 3840, 100_000, 10} {
			p := save(t, s, sample("prod", where, size))
			wantStored(t, s, p)
			p.OAuth.RefreshToken = "rotated"
			must(t, s.Update(t.Context(), "prod", setRefreshToken("rotated")))
			wantStored(t, s, p)
		}
		if n := len(k.entries) + len(files(s)) - 2; n != 1 {
			t.Errorf("a small profile takes %d records, want 1", n)
		}
		want := load(t, s, "prod")
		if removed, err := s.Remove(t.Context(), "prod"); err != nil || !cmp.Equal(removed, want) {
			t.Errorf("Remove = %v, %v; want the profile", removed, err)
		}
		wantNoRecords(t, s, k)

		_, loadErr := s.Load(t.Context(), "prod")
		_, removeErr := s.Remove(t.Context(), "prod")
		for _, err := range []error{loadErr, removeErr, s.Update(t.Context(), "prod", setRefreshToken("back"))} {
			if !errors.Is(err, ErrNotFound) {
				t.Errorf("after Remove: %v, want ErrNotFound", err)
			}
		}
		wantNoRecords(t, s, k)
	})
}

func TestReadingCreatesNothing(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	s, err := Open()
	must(t, err)
	if want := filepath.Join(home, ".kontexted", "mcp"); s.Dir() != want {
		t.Errorf("Dir = %s, want %s", s.Dir(), want)
	}
	_, err = s.Load(t.Context(), "prod")
	wantError(t, err, `Profile not found: "prod" (there are none yet)`)
	if made, _ := os.ReadDir(home); len(made) > 0 {
		t.Errorf("reading made %v", made)
	}
}

func TestFilesArePrivateAndTheParentIsLeftAlone(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	s, _ := newStore(t)
	parent := filepath.Dir(s.dir)
	must(t, os.MkdirAll(s.dir, 0o755))
	must(t, os.Chmod(parent, 0o755))
	p := save(t, s, sample("prod", InFile, 10))
	must(t, os.Chmod(filepath.Join(s.dir, "profiles", p.Login+".prod.json"), 0o644))
	must(t, s.Update(t.Context(), "prod", setRefreshToken("rotated")))

	must(t, filepath.Walk(parent, func(path string, info fs.FileInfo, err error) error {
		must(t, err)
		want := fs.FileMode(0o600)
		switch {
		case path == parent:
			want = 0o755
		case !strings.HasPrefix(path, s.dir):
			t.Errorf("%s is outside the store", path)
		case info.IsDir():
			want = 0o700
		}
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %o, want %o", path, info.Mode().Perm(), want)
		}
		return nil
	}))
}

func TestSaveMovesAProfileBetweenStores(t *testing.T) {
	s, k := newStore(t)
	first := save(t, s, sample("prod", InKeyring, 9000))
	second := save(t, s, sample("prod", InFile, 10))
	wantStored(t, s, second)
	if len(k.entries) > 0 || first.Login == second.Login {
		t.Errorf("%d entries stay in the keyring; logins %s and %s", len(k.entries), first.Login, second.Login)
	}
	wantStored(t, s, save(t, s, sample("prod", InKeyring, 10)))
	for path, content := range files(s) {
		if strings.Contains(content, "secret-") {
			t.Errorf("%s still holds a secret", path)
		}
	}
}

func TestFailedSaveLeavesTheOldProfile(t *testing.T) {
	inBothStores(t, func(t *testing.T, where Location) {
		s, k := newStore(t)
		old := save(t, s, sample("prod", where, 6000))
		entries := maps.Clone(k.entries)

		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		wantError(t, s.Save(cancelled, sample("prod", where, 10)), "canceled")
		wantError(t, s.Save(t.Context(), sample("prod", "", 10)), `"keyring" or "file"`)
		wantError(t, s.Save(t.Context(), sample("../prod", where, 10)), "cannot be an alias")
		// A folder that is not empty stands where the new index would be written.
		putFiles(t, s, map[string]string{indexFile + tempSuffix + "/obstacle": ""})
		before := files(s)
		wantError(t, s.Save(t.Context(), sample("prod", where, 9000)), "writing the list of profiles")

		wantStored(t, s, old)
		if !maps.Equal(before, files(s)) || !maps.Equal(entries, k.entries) {
			t.Error("the failed login left something behind")
		}
	})
}

func TestUpdateWritesOnlyAChangeThatSucceeded(t *testing.T) {
	s, k := newStore(t)
	p := save(t, s, sample("prod", InKeyring, 10))
	k.changed = func() { t.Error("the keyring was written to") }
	must(t, s.Update(t.Context(), "prod", func(p *Profile) error { p.Login = "another"; return nil }))
	refused := errors.New("refused")
	if err := s.Update(t.Context(), "prod", func(p *Profile) error { p.Write = true; return refused }); !errors.Is(err, refused) {
		t.Errorf("Update = %v, want the error of change", err)
	}
	wantStored(t, s, p)
}

func TestUpdateSavesThoughCancelledAndDoesNotBlockLoad(t *testing.T) {
	inBothStores(t, func(t *testing.T, where Location) {
		s, _ := newStore(t)
		p := save(t, s, sample("prod", where, 6000))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		must(t, s.Update(ctx, "prod", func(fresh *Profile) error {
			wantStored(t, s, p)
			brief, stop := context.WithTimeout(ctx, 30*time.Millisecond)
			defer stop()
			wantError(t, s.Update(brief, "prod", setRefreshToken("second")), `busy with profile "prod"`)
			cancel()
			return setRefreshToken("rotated")(fresh)
		}))
		p.OAuth.RefreshToken = "rotated"
		wantStored(t, s, p)
	})
}

func TestLoadRetriesWhenAWriterGetsBetweenItsReads(t *testing.T) {
	s, k := newStore(t)
	p := save(t, s, sample("prod", InKeyring, 6000))
	var unlock func()
	k.intercept(func(_, name string) error {
		if !strings.HasSuffix(name, "/1") {
			return nil
		}
		k.intercept(nil)
		err := s.Update(t.Context(), "prod", setRefreshToken("rotated"))
		if err == nil { // and the next refresh has begun
			unlock, err = s.lock(t.Context(), "profile prod", "")
		}
		return err
	})
	p.OAuth.RefreshToken = "rotated"
	wantStored(t, s, p)
	unlock()
}

func TestDamagedProfileCanBeReplacedOrRemoved(t *testing.T) {
	inBothStores(t, func(t *testing.T, where Location) {
		for _, content := range []string{"", `{"version":1,"profile":{"login":"secret-`, `{"version":1}`, `{"version":1,"set":"gone","parts":2}`} {
			s, k := newStore(t)
			overwrite(t, s, k, save(t, s, sample("prod", where, 10)), content)
			_, err := s.Load(t.Context(), "prod")
			wantError(t, err, "cannot be read", "kontexted-mcp login --url URL --workspace docs --alias prod")
			if errors.Is(err, ErrNotFound) {
				t.Error("a damaged profile counts as absent")
			}
			again := save(t, s, sample("prod", where, 10))
			wantStored(t, s, again)

			overwrite(t, s, k, again, content)
			if p, err := s.Remove(t.Context(), "prod"); p != nil || err != nil {
				t.Errorf("Remove = %v, %v; want nil, nil", p, err)
			}
			wantNoRecords(t, s, k)
		}
	})
}

func TestNamedLock(t *testing.T) {
	s, _ := newStore(t)
	unlock, err := s.Lock(t.Context(), "profile prod")
	must(t, err)
	save(t, s, sample("prod", InFile, 10)) // the store's own locks are apart

	brief, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	if _, err := s.Lock(brief, "profile prod"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("second Lock = %v, want a time-out", err)
	}
	unlock()
	unlock, err = s.Lock(t.Context(), "profile prod")
	must(t, err)
	unlock()
}

func TestAdopt(t *testing.T) {
	s, _ := newStore(t)
	adopt := func(origin string, p *Profile, want bool) {
		t.Helper()
		if got, err := s.Adopt(t.Context(), origin, p); got != want || err != nil {
			t.Fatalf("Adopt(%q, %s) = %v, %v; want %v", origin, p.Alias, got, err, want)
		}
	}
	mine := save(t, s, sample("mine", InFile, 50))
	adopt("old", sample("mine", InFile, 10), false)
	wantStored(t, s, mine)
	adopt("old", sample("prod", InFile, 10), true)
	if load(t, s, "prod").OAuth == nil {
		t.Error("the login was not adopted")
	}
	for _, alias := range []string{"mine", "prod"} {
		_, err := s.Remove(t.Context(), alias)
		must(t, err)
		adopt("old", sample(alias, InFile, 10), false)
	}
	adopt("", sample("prod", InFile, 10), true)
	if load(t, s, "prod").OAuth != nil {
		t.Error("a refresh token was adopted twice")
	}
	if index := files(s)[indexFile]; strings.Contains(index, "secret-") {
		t.Errorf("the index holds a secret:\n%s", index)
	}
}

func TestCheckWritable(t *testing.T) {
	s, k := newStore(t)
	p := save(t, s, sample("prod", InKeyring, 10))
	must(t, s.CheckWritable(t.Context(), "prod"))
	k.intercept(func(call, _ string) error { return map[string]error{"set": errors.New("disk full")}[call] })
	wantError(t, s.CheckWritable(t.Context(), "prod"), "disk full")
	wantStored(t, s, p)
}
