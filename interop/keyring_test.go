//go:build interop && linux

package interop_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/keyringtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
)

// onBus puts user on a private D-Bus, and leaves the choice of store to login.
func onBus(user *clitest.User, env []string) *clitest.User {
	user.Unsetenv("KONTEXTED_STORE")
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		user.Setenv(name, value)
	}
	return user
}

// filesWithTokens lists the files in user's home that hold a token of server's.
func filesWithTokens(t *testing.T, user *clitest.User, server *kontextedtest.Server) (paths []string) {
	t.Helper()
	err := filepath.WalkDir(user.Home, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		for _, token := range server.Tokens() {
			if strings.Contains(string(text), token) {
				paths = append(paths, path)
				break
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

func TestKeyringRefreshesAreShared(t *testing.T) {
	t.Parallel()
	sharesRefreshes(t, onBus(clitest.NewUser(t), keyringtest.Start(t)), "keyring")
}

func TestKeyringKeepsLargeTokensOffTheDisk(t *testing.T) {
	t.Parallel()
	server := kontextedtest.New(t, kontextedtest.Options{TokenSize: 12_000})
	user := onBus(clitest.NewUser(t), keyringtest.Start(t))
	user.Login(server)
	for range 2 { // the second process needs what the first one saved
		server.RevokeAccessTokens()
		client := user.Connect("--alias", "alpha")
		readsAlpha(t, client)
		client.CloseStdin() // or its stream, still opening, could refresh in the next one's place
		client.Wait()
	}
	if server.Refreshes() != 2 || server.Reuses() != 0 {
		t.Errorf("%d refreshes and %d reuses; want 2 and 0", server.Refreshes(), server.Reuses())
	}
	if paths := filesWithTokens(t, user, server); len(paths) > 0 {
		t.Errorf("tokens are on the disk, in %v", paths)
	}
	user.MustRun("logout")
	if live := server.LiveRefreshTokens(); live != 0 {
		t.Errorf("%d refresh tokens outlive logout", live)
	}
}

func TestKeyringAbsentAtLoginMeansAFile(t *testing.T) {
	t.Parallel()
	for name, bus := range map[string]func(testing.TB) []string{"no bus": keyringtest.NoBus, "no service": keyringtest.NoService} {
		t.Run(name, func(t *testing.T) {
			server, user := kontextedtest.New(t, kontextedtest.Options{}), onBus(clitest.NewUser(t), bus(t))
			result := user.Login(server)
			wantText(t, "login's report", result.Stdout+result.Stderr, "keyring", "file")
			paths := filesWithTokens(t, user, server)
			if len(paths) != 1 {
				t.Fatalf("tokens are in %v; want one file", paths)
			}
			if info, err := os.Stat(paths[0]); err != nil || info.Mode() != 0o600 {
				t.Errorf("the file is %v (%v); want the mode 0600", info, err)
			}
			readsAlpha(t, user.Connect("--alias", "alpha"))
		})
	}
}

func TestKeyringLockedAtLoginStoresNothing(t *testing.T) {
	t.Parallel()
	server, user := kontextedtest.New(t, kontextedtest.Options{}), onBus(clitest.NewUser(t), keyringtest.StartLocked(t))
	result := user.Run(loginArgs(server.URL)...)
	wantText(t, "the error", result.Stderr, "keyring is locked")
	if stored := shownProfiles(t, user); result.Code != 1 || len(stored) > 0 {
		t.Errorf("exit code %d, profiles %v; want 1 and none", result.Code, stored)
	}
}

func TestKeyringThatCannotBeUsedIsNotAMissingProfile(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		name  string
		spoil func(t testing.TB, keyring []string) (env []string)
		want  string
	}{
		{"locked", func(t testing.TB, keyring []string) []string { keyringtest.Lock(t, keyring); return keyring }, "keyring is locked"},
		{"no bus", func(t testing.TB, _ []string) []string { return keyringtest.NoBus(t) }, "DBUS_SESSION_BUS_ADDRESS"},
		{"no service", func(t testing.TB, _ []string) []string { return keyringtest.NoService(t) }, "keyring is out of reach"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			server, keyring := kontextedtest.New(t, kontextedtest.Options{}), keyringtest.Start(t)
			user := onBus(clitest.NewUser(t), keyring)
			user.Login(server)
			onBus(user, tt.spoil(t, keyring))

			// The handshake may come from the cache, but then the call must tell.
			proxy := user.Start("--alias", "alpha")
			answer := proxy.Initialize()
			if !answer.Failed() {
				answer = proxy.Call("getWorkspaceTree", nil)
			}
			wantText(t, "the proxy's answer", answer.Text, tt.want)

			for _, args := range [][]string{
				{"call", "--alias", "alpha", "getWorkspaceTree"},
				{"login", "--alias", "alpha"},
				{"login", "--url", server.URL, "--workspace", "alpha", "--callback-port", "0"},
				{"logout", "--alias", "alpha"},
			} {
				result := user.Run(args...)
				if result.Code != 1 || !strings.Contains(result.Stderr, tt.want) || strings.Contains(result.Stderr, "not found") {
					t.Errorf("%v: exit code %d; want 1 and %q, in:\n%s", args, result.Code, tt.want, result.Stderr)
				}
			}
			if paths := filesWithTokens(t, user, server); len(paths) > 0 {
				t.Errorf("the profile has moved to %v", paths)
			}
			if tt.name != "locked" {
				readsAlpha(t, onBus(user, keyring).Connect("--alias", "alpha"))
			}
		})
	}
}
