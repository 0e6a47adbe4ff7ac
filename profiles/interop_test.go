//go:build interop && linux

package profiles

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/keyringtest"
)

func init() {
	roles["life"] = func(t *testing.T, s *Store, _ Location) {
		if where, err := s.Locate(t.Context(), ""); where != InKeyring || err != nil {
			t.Fatalf("Locate = %q, %v; want the keyring", where, err)
		}
		for _, size := range []int{10, 20_000, 6000} {
			wantStored(t, s, save(t, s, sample("prod", InKeyring, size)))
		}
		for path, content := range files(s) {
			if strings.Contains(content, "secret-") {
				t.Errorf("%s holds a secret", path)
			}
		}
		_, err := s.Remove(t.Context(), "prod")
		must(t, err)
		if left, err := s.keyring.names(); len(left) > 0 || err != nil {
			t.Errorf("left in the keyring: %v, %v", left, err)
		}
	}
	// A writer deletes entries that a reader may just have found.
	roles["read beside a writer"] = func(t *testing.T, s *Store, _ Location) {
		for i := range 100 {
			name := strconv.Itoa(i)
			must(t, s.keyring.set(name, "value"))
			var reader sync.WaitGroup
			reader.Go(func() {
				if _, err := s.keyring.get(name); err != nil && !errors.Is(err, errMissing) {
					t.Errorf("reading an entry that is being deleted: %v", err)
				}
			})
			err := s.keyring.delete(name)
			reader.Wait()
			must(t, err)
		}
	}
	roles["locked"] = func(t *testing.T, s *Store, _ Location) { wantUnusableKeyring(t, s, false, "is locked") }
	roles["no service"] = func(t *testing.T, s *Store, _ Location) { wantUnusableKeyring(t, s, true, "no secret service") }
	roles["no bus"] = func(t *testing.T, s *Store, _ Location) { wantUnusableKeyring(t, s, true, "no D-Bus session bus") }
}

func TestRealKeyring(t *testing.T) {
	u := user{t.TempDir(), InKeyring, keyringtest.Start(t)}
	u.run(t, "life")
	u.run(t, "read beside a writer")
	shareAStore(t, u)
}

func TestRealKeyringFailures(t *testing.T) {
	u := user{t.TempDir(), InKeyring, keyringtest.Start(t)}
	u.run(t, "login")
	user{u.home, InKeyring, keyringtest.NoService(t)}.run(t, "no service")
	user{u.home, InKeyring, keyringtest.NoBus(t)}.run(t, "no bus")
	u.run(t, "count") // the profile has come to no harm
	keyringtest.Lock(t, u.env)
	u.run(t, "locked")
}

func TestNoBusIsLaunched(t *testing.T) {
	if isUsualBus("", filepath.Join("/run/user", strconv.Itoa(os.Getuid()))) {
		t.Skip("a child with no bus address would find the user's own keyring")
	}
	u := user{t.TempDir(), InKeyring, keyringtest.Start(t)}
	u.run(t, "login")
	bin := t.TempDir()
	must(t, os.WriteFile(filepath.Join(bin, "dbus-launch"), []byte("#!/bin/sh\n: >\"$HOME/launched\"\n"), 0o700))
	for _, address := range []string{"", "autolaunch:"} {
		u.env = []string{"PATH=" + bin, busVariable + "=" + address}
		u.run(t, "no bus")
	}
	if _, err := os.Stat(filepath.Join(u.home, "launched")); err == nil {
		t.Error("dbus-launch was run")
	}
}
