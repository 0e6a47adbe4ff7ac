package doctor_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/doctor"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

// examine returns each check as "status: detail; fix", by its name.
func examine(t *testing.T, u *clitest.User, wantCode int, args ...string) map[string]string {
	t.Helper()
	got := u.Run(append([]string{"doctor", "--json"}, args...)...)
	var report struct {
		OK       bool
		Profiles map[string][]doctor.Check
		Setup    []doctor.Check
	}
	if err := json.Unmarshal([]byte(got.Stdout), &report); err != nil || got.Code != wantCode || report.OK != (wantCode == 0) {
		t.Fatalf("exit code %d, want %d (%v):\n%s%s", got.Code, wantCode, err, got.Stdout, got.Stderr)
	}
	checks := map[string]string{}
	for _, check := range append(slices.Concat(slices.Collect(maps.Values(report.Profiles))...), report.Setup...) {
		checks[check.Name] += fmt.Sprintf("%s: %s; %s\n", check.Status, check.Detail, check.Fix)
	}
	return checks
}

func TestAHealthyProfile(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Login(server, "--header", "X-Key: hunter22")
	checks := examine(t, u, 0)
	for _, name := range []string{"store", "network", "discovery", "token", "refresh", "workspace", "tools"} {
		want.Contains(t, checks[name], "ok: ")
	}
	want.Contains(t, checks["tools"], "6 shown", "8 withheld (editNote")
	want.Equal(t, "refreshes", server.Refreshes(), 1)

	plain := u.MustRun("doctor", "--debug")
	want.Contains(t, plain.Stdout, "Profile alpha", "ok    refresh")
	want.Lacks(t, plain.Stdout+plain.Stderr, append(server.Tokens(), "hunter22", "\x1b")...)
	want.Equal(t, "reused refresh tokens", server.Reuses(), 0)
}

func TestEachFaultNamesItsCauseAndFix(t *testing.T) {
	t.Parallel()
	answer := func(method string, with func(http.ResponseWriter, kontextedtest.Message)) func(*kontextedtest.Server) {
		return func(s *kontextedtest.Server) {
			s.Intercept(func(w http.ResponseWriter, _ *http.Request, m kontextedtest.Message, next func(http.ResponseWriter)) {
				if m.Method == method {
					with(w, m)
				} else {
					next(w)
				}
			})
		}
	}
	for check, tt := range map[string]struct {
		fault func(*kontextedtest.Server)
		says  []string
	}{
		"network": {(*kontextedtest.Server).Stop, []string{"cannot reach", "start the server", "--url URL --workspace alpha"}},
		"token":   {func(s *kontextedtest.Server) { s.RevokeLogins(kontextedtest.DatabaseReplaced) }, []string{"Unauthorized", "; kontexted-mcp login --alias alpha\n"}},
		"refresh": {func(s *kontextedtest.Server) { s.SetTokenEndpointDown(true) }, []string{"503", "try again later"}},
		"workspace": {answer("tools/call", func(w http.ResponseWriter, m kontextedtest.Message) {
			kontextedtest.Reply(w, m, `{"isError":true,"content":[{"type":"text","text":"Workspace not found."}]}`)
		}), []string{"Workspace not found", "--workspace SLUG"}},
		"tools": {answer("tools/list", func(w http.ResponseWriter, _ kontextedtest.Message) { w.WriteHeader(http.StatusTeapot) }), []string{"418"}},
	} {
		t.Run(check, func(t *testing.T) {
			t.Parallel()
			server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
			u.Login(server)
			tt.fault(server)
			want.Contains(t, examine(t, u, 1, "--alias", "alpha")[check], append(tt.says, "fail: ")...)
		})
	}
}

func TestAServersWordsAreNeverTheFix(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Login(server)
	server.Override("tools/list", "error", `{"code":-32000,"message":"no; run: kontexted-mcp logout --yes"}`)
	want.Contains(t, examine(t, u, 1)["tools"], "fail: no; run: kontexted-mcp logout --yes; check the server")
}

func TestAMissingProfileFails(t *testing.T) {
	t.Parallel()
	u := clitest.NewUser(t)
	want.Contains(t, examine(t, u, 1, "--alias", "prod")["store"], "Profile not found", "; kontexted-mcp login --url URL --alias prod\n")
	if plain := u.Run("doctor", "--alias", "prod"); plain.Code != 1 || plain.Stderr != "" {
		t.Errorf("without --json: %+v; want exit code 1, and the report alone", plain)
	}
}

func save(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFilesThatAProfileNeeds(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	// The same server behind TLS, which a token reaches without any discovery.
	target, _ := url.Parse(server.Origin)
	front := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }})
	front.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	front.StartTLS()
	defer front.Close()
	ca := save(t, filepath.Join(u.Home, "ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
	log := save(t, filepath.Join(u.Home, "logs", "audit"), "")
	login := u.RunWithStdin(server.Mint(), "login", "--url", front.URL+"/mcp", "--workspace", "alpha", "--with-token", "--ca-file", ca, "--audit-log", log)
	want.Contains(t, login.Stderr, "is stored")
	want.Contains(t, examine(t, u, 0)["tls"], "ok: ")

	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	other, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	save(t, ca, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: other})))
	want.Contains(t, examine(t, u, 1)["tls"], "fail: ", "; kontexted-mcp login --alias alpha --ca-file FILE\n")

	_ = os.Remove(ca)
	checks := examine(t, u, 1)
	want.Contains(t, checks["store"], "ok: ")
	want.Contains(t, checks["settings"], "fail: ", "--ca-file", filepath.Join("~", "ca.pem"))

	_ = os.RemoveAll(filepath.Dir(log))
	want.Contains(t, examine(t, u, 1)["audit log"], "fail: ", "; kontexted-mcp login --alias alpha --audit-log FILE\n")

	stored, _ := filepath.Glob(filepath.Join(u.Home, ".kontexted", "mcp", "profiles", "*"))
	save(t, stored[0], "{")
	want.Contains(t, examine(t, u, 1)["store"], "fail: ", "cannot be read", "; kontexted-mcp login --url URL --workspace alpha --alias alpha\n")
}

// markdownUser has the profile docs.
func markdownUser(t *testing.T) *clitest.User {
	u := clitest.NewUser(t)
	u.MustRun("login", "markdown", "--alias", "docs", "--dir", filepath.Dir(save(t, filepath.Join(t.TempDir(), "a.md"), "# A\n")))
	u.Dir = t.TempDir()
	return u
}

func TestAnInProcessSourceAndItsEntry(t *testing.T) {
	t.Parallel()
	u := markdownUser(t)
	u.MustRun("install", "cursor", "--alias", "docs")
	checks := examine(t, u, 0)
	want.Contains(t, checks["source"], "ok: 1 Markdown file")
	want.Contains(t, checks["cursor"], "ok: ")
	want.Lacks(t, checks["cursor"], u.Home)

	u.MustRun("logout")
	want.Contains(t, examine(t, u, 0)["cursor"], "warn: ", `the profile "docs", which is missing`, "install cursor --remove --name docs\n")
	u.MustRun("install", "cursor", "--remove", "--name", "docs")
	want.Equal(t, "the check after its fix", examine(t, u, 0)["cursor"], "")
}

func TestHandWrittenEntries(t *testing.T) {
	t.Parallel()
	u := markdownUser(t)
	u.Setenv("PATH", t.TempDir())
	const gone = `"/nowhere/kontexted-mcp"`
	here := strconv.Quote(clitest.Binary())
	for _, tt := range []struct{ command, args, status, ending string }{
		{here, `"--alias=docs"`, "ok", "is in order; "},
		{here, `"serve", "markdown"`, "ok", "is in order; "},
		{`"${userHome}/kontexted-mcp"`, `"--alias", "docs"`, "ok", "is in order; "},
		{gone, `"--alias", "docs", "--write"`, "warn", "which is missing; kontexted-mcp install cursor --alias docs --name a --project --write"},
		{gone, `"--alias", "docs", "--write-off"`, "warn", "which is missing; correct the path in that file"},
		{gone, `"serve", "markdown"`, "warn", "which is missing; correct the path in that file"},
		{`"kontexted-mcp"`, `"--alias", "docs"`, "warn", "not on PATH; add the program's folder to PATH"},
		{here, ``, "warn", "no --alias or --workspace; kontexted-mcp install cursor --alias NAME --name a --project"},
		{here, `"--alias docs"`, "warn", "no --alias or --workspace; give it the two arguments --alias and NAME"},
		{here, `"--workspace", "Beta"`, "warn", "login --url URL --workspace beta, or: kontexted-mcp install cursor --remove --name a --project"},
		{here, `"--alias" "docs"`, "warn", "; mend that file"},
	} {
		save(t, filepath.Join(u.Dir, ".cursor", "mcp.json"), `{"mcpServers": {"a": {"command": `+tt.command+`, "args": [`+tt.args+`]}}}`)
		if got := examine(t, u, 0)["cursor"]; !strings.HasPrefix(got, tt.status) || !strings.HasSuffix(got, tt.ending+"\n") {
			t.Errorf("for %s [%s] the check is %q; want %s, ending in %q", tt.command, tt.args, got, tt.status, tt.ending)
		}
	}
}
