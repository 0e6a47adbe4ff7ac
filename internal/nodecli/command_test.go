package nodecli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/profiles"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// nodeUser returns a user whose only login, prod, is in the named file of a Node
// program, with an access token that has expired.
func nodeUser(t *testing.T, server *kontextedtest.Server, name, serverURL string) (user *clitest.User, file string) {
	t.Helper()
	donor := clitest.NewUser(t)
	donor.Login(server)
	t.Setenv("HOME", donor.Home)
	t.Setenv("USERPROFILE", donor.Home)
	store, err := profiles.Open()
	if err != nil {
		t.Fatal(err)
	}
	p, err := store.Load(t.Context(), "alpha")
	if err != nil {
		t.Fatal(err)
	}
	server.RevokeAccessTokens()

	type object = map[string]any
	content, _ := json.Marshal(object{"profiles": object{"prod": object{
		"serverUrl": serverURL, "workspace": "alpha", "write": false,
		"oauth": object{
			"clientInformation": object{"client_id": p.OAuth.ClientID},
			"tokens":            object{"access_token": p.OAuth.AccessToken, "refresh_token": p.OAuth.RefreshToken},
		},
	}}})
	user = clitest.NewUser(t)
	return user, writeNodeFile(t, user, name, content)
}

func writeNodeFile(t *testing.T, user *clitest.User, name string, content []byte) string {
	t.Helper()
	file := filepath.Join(user.Home, ".kontexted", name)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func wantSaid(t *testing.T, result clitest.Result, code int, phrase string) {
	t.Helper()
	if result.Code != code || !strings.Contains(result.Stdout+result.Stderr, phrase) {
		t.Errorf("got %+v; want exit code %d and %q", result, code, phrase)
	}
}

func TestSwappingTheProgramJustWorks(t *testing.T) {
	for name, options := range map[string]kontextedtest.Options{"current": {}, "legacy": {Legacy: true}, "proxied": {Proxied: true}} {
		t.Run(name, func(t *testing.T) {
			server := kontextedtest.New(t, options)
			user, file := nodeUser(t, server, "mcp.json", server.URL)
			for run := range 2 {
				client := user.Connect("--alias", "prod")
				client.MustCall("getWorkspaceTree", clitest.Args{})
				client.CloseStdin() // or its stream, still opening, could meet the revocation and refresh
				client.Wait()
				if told := strings.Contains(client.Stderr(), "can be deleted"); told != (run == 0) {
					t.Errorf("stderr of run %d: %s", run, client.Stderr())
				}
				server.RevokeAccessTokens()
			}
			user.MustRun("logout", "--alias", "prod")
			wantSaid(t, user.Run("tools", "--alias", "prod"), 4, "Profile not found")
			wantSaid(t, user.Run("import", file), 0, "imported before")
			wantSaid(t, user.Run("tools", "--alias", "prod"), 4, "kontexted-mcp login --alias prod")
			if server.Refreshes() != 2 || server.Reuses() != 0 {
				t.Errorf("%d refreshes and %d with a spent token; want 2 and 0", server.Refreshes(), server.Reuses())
			}
		})
	}
}

func TestImportedSettingsNeedOnlyALogin(t *testing.T) {
	server := kontextedtest.New(t, kontextedtest.Options{})
	user, file := nodeUser(t, server, "profile.json", server.Origin)
	wantSaid(t, user.Run("import", file), 0, "kontexted-mcp login --alias prod")
	user.MustRun("login", "--alias", "prod", "--callback-port", "0")
	user.MustRun("call", "--alias", "prod", "getWorkspaceTree")
	if server.Refreshes() != 0 || server.LiveRefreshTokens() != 2 {
		t.Errorf("%d refreshes, %d logins; want 0, and one for each program", server.Refreshes(), server.LiveRefreshTokens())
	}
}

func TestLogoutOfOurProfileDoesNotUncoverTheOldOne(t *testing.T) {
	server := kontextedtest.New(t, kontextedtest.Options{})
	user, _ := nodeUser(t, server, "mcp.json", server.URL)
	user.Login(server, "--alias", "prod")
	user.MustRun("logout")
	wantSaid(t, user.Run("tools", "--alias", "prod"), 4, "Profile not found")
}

func TestBrokenFileIsOnlyAWarning(t *testing.T) {
	server := kontextedtest.New(t, kontextedtest.Options{})
	user := clitest.NewUser(t)
	user.Login(server)
	file := writeNodeFile(t, user, "mcp.json", []byte(`{"profiles":`))
	wantSaid(t, user.Run("tools", "--alias", "alpha"), 0, "not valid JSON")
	wantSaid(t, user.Run("import", file), 1, "not valid JSON")
}
