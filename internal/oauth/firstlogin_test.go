package oauth_test

import (
	"crypto/tls"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/ptytest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestThePageReportsTheRealOutcome(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		workspace string
		deny      bool
		code      int
		page      []string
	}{
		"success":         {"alpha", false, 0, []string{"<h1>Signed in", "kontexted-mcp install CLIENT --alias alpha"}},
		"a mistyped slug": {"alhpa", false, 1, []string{"<h1>Not signed in", "alhpa", "Workspace not found", "kontexted-mcp login"}},
		"a denial":        {"alpha", true, 1, []string{"<h1>Not signed in", "kontexted-mcp was denied access", "kontexted-mcp login"}},
	} {
		t.Run(name, func(t *testing.T) {
			server := kontextedtest.New(t, kontextedtest.Options{Deny: tt.deny})
			login := clitest.NewUser(t).Spawn("login", "--url", server.URL, "--workspace", tt.workspace, "--callback-port", "0", "--no-browser")
			want.Contains(t, browse(t, login.AwaitURL()), tt.page...)
			want.Equal(t, "exit code", login.Wait(), tt.code)
		})
	}
}

func TestATerminalAsksAgainForAWrongSlug(t *testing.T) {
	t.Parallel()
	const question = "(Enter gives up):"
	for name, tt := range map[string]struct {
		flags, answers []string
		alias          string // empty if nothing is stored
	}{
		"as a slug, at the second try": {nil, []string{"My Project", " Beta "}, "beta"},
		"as a web address":             {[]string{"--alias", "prod"}, []string{"http://localhost:4242/workspaces/beta/notes/betaplan?tab=1"}, "prod"},
		"giving up":                    {nil, []string{""}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, user := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
			args := []string{"login", "--url", server.URL, "--workspace", "bta", "--callback-port", "0", "--no-browser"}
			terminal := ptytest.Start(t, user.Command(append(args, tt.flags...)...))
			page := browse(t, signInAddress.FindStringSubmatch(terminal.Await("address here."))[1])
			want.Contains(t, page, "kontexted-mcp", "Go back to the terminal")
			want.Lacks(t, page, "Signed in")
			for _, answer := range tt.answers {
				terminal.Await(question)
				terminal.Type(answer)
			}
			code, shown := terminal.Wait()
			want.Equal(t, "sign-ins", strings.Count(shown, "To sign in"), 1)
			if tt.alias == "" {
				want.Equal(t, "exit code and logins", []int{code, server.LiveRefreshTokens()}, []int{1, 0})
				return
			}
			want.Contains(t, user.MustRun("call", "--alias", tt.alias, tree).Stdout, "betaplan")
			want.Lacks(t, user.MustRun("show-config").Stdout, "bta")
		})
	}
}

func TestALoginThatWorksAsksNothing(t *testing.T) {
	t.Parallel()
	server := kontextedtest.New(t, kontextedtest.Options{})
	login := clitest.NewUser(t).Command("login", "--url", server.URL, "--workspace", server.Origin+"/workspaces/alpha", "--callback-port", "0")
	code, shown := ptytest.Start(t, login).Wait()
	want.Equal(t, shown, code, 0)
	want.Contains(t, shown, `Profile "alpha"`)
}

func TestARedirectToTheSlashIsStored(t *testing.T) {
	t.Parallel()
	s, elsewhere, user := newSite(t), newSite(t), clitest.NewUser(t)
	s.access["ready-token"] = "read"
	s.overrides["/old"] = http.RedirectHandler("/old/", http.StatusMovedPermanently).ServeHTTP
	s.overrides["/old/"] = func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = "/mcp"
		s.Config.Handler.ServeHTTP(w, r)
	}
	s.overrides["/away"] = http.RedirectHandler(elsewhere.URL+"/away/", http.StatusMovedPermanently).ServeHTTP
	s.overrides["/loop"] = http.RedirectHandler("/loop/", http.StatusMovedPermanently).ServeHTTP
	s.overrides["/loop/"] = http.RedirectHandler("/loop", http.StatusMovedPermanently).ServeHTTP
	login := func(path string) clitest.Result {
		return user.RunWithStdin("ready-token", "login", "--url", s.URL+path, "--alias", "site", "--with-token")
	}
	want.Contains(t, login("/old").Stderr, "Connected to "+s.URL+"/old/\n")
	redirected := len(s.seen("/old"))
	works(user)
	want.Equal(t, "requests to the old address", len(s.seen("/old")), redirected)

	wantFailure(t, login("/loop"), "no MCP server answers")
	wantFailure(t, login("/away"), "another origin")
	want.Equal(t, "requests to another origin", len(elsewhere.seen("")), 0)
}

func TestALoginThatWentBySSLCertFileNamesTheFlag(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("other systems do not read the variable")
	}
	s, user := newSiteWithTLS(t, new(tls.Config)), clitest.NewUser(t)
	s.apiKey = "key-for-this-test"
	login, authority := s.login("--header", "X-Api-Key: "+s.apiKey), saveFile(t, toPEM("CERTIFICATE", s.Certificate().Raw))
	wantFailure(t, user.Run(login...), want.Shell("--header 'X-Api-Key: VALUE' --ca-file FILE\n"))
	user.Setenv("SSL_CERT_FILE", authority)
	want.Contains(t, user.MustRun(login...).Stderr, `kontexted-mcp login --alias site --ca-file "$SSL_CERT_FILE"`)
	want.Lacks(t, user.MustRun("login", "--alias", "site", "--ca-file", authority).Stderr, "Warning")

	user.Setenv("HTTP_PROXY", "http://unused.invalid")
	want.Lacks(t, user.Login(kontextedtest.New(t, kontextedtest.Options{})).Stderr, "Warning") // plain http on loopback goes by neither
	user.Unsetenv("SSL_CERT_FILE")
	works(user)
}

func TestWSLOpensTheBrowserWithWslview(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("WSL is Linux")
	}
	s, user, bin := newSite(t), clitest.NewUser(t), t.TempDir()
	browser := filepath.Join(filepath.Dir(clitest.Binary()), "fake-browser")
	must(t, os.WriteFile(filepath.Join(bin, "wslview"), []byte("#!/bin/sh\nexec '"+browser+"' \"$@\"\n"), 0o700))
	user.Unsetenv("BROWSER")
	user.Setenv("PATH", bin) // with no other opener
	user.Setenv("WSL_DISTRO_NAME", "Debian")
	user.MustRun(s.login("--timeout", "20s")...)
	want.Equal(t, "sign-ins", len(user.BrowserOpens()), 1)
}
