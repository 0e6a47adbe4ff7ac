//go:build interop

package interop_test

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/peers"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

// startPythonServer starts testdata/oauth/server.py, whose tokens last four seconds.
func startPythonServer(t *testing.T, args ...string) (endpoint string) {
	t.Helper()
	bin, err := peers.Conda(t.Context(), "python=3.12", "mcp=1.28.1", "fastmcp=3.1.0")
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(bin, "python"), append([]string{"testdata/oauth/server.py"}, args...)...)
	cmd.Env = append(clitest.NewUser(t).Environ(), "FASTMCP_CHECK_FOR_UPDATES=off")
	var log bytes.Buffer
	cmd.Stderr = &log
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() { // the test's context has killed it
			t.Logf("the server's log:\n%s", &log)
		}
	})
	if endpoint, err = bufio.NewReader(stdout).ReadString('\n'); err != nil {
		t.Fatal("the server did not start")
	}
	return strings.TrimSpace(endpoint)
}

func startOIDCProvider(t *testing.T, args ...string) (issuer *nodeServer, endpoint string) {
	t.Helper()
	issuer = startNodeServer(t, append([]string{"testdata/oauth/issuer.mjs", npmModules(t, "oidc-provider@9.16.1")}, args...)...)
	return issuer, startPythonServer(t, "remote", issuer.url)
}

var (
	formAction = regexp.MustCompile(`(?s)<form[^>]* action="([^"]*)".*?</form>`)
	formField  = regexp.MustCompile(`<input[^>]* name="([^"]*)"(?:[^>]* value="([^"]*)")?`)
)

// consent plays a user who opens address, and submits the first form of each page until there is none.
func consent(t *testing.T, address string) {
	t.Helper()
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar, Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := browser.Get(address)
	for range 10 {
		if err != nil {
			t.Fatal(err)
		}
		page, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		form := formAction.FindStringSubmatch(string(page))
		if form == nil {
			return
		}
		values := url.Values{}
		for _, field := range formField.FindAllStringSubmatch(form[0], -1) {
			values.Set(field[1], cmp.Or(html.UnescapeString(field[2]), "anything"))
		}
		action, _ := resp.Request.URL.Parse(html.UnescapeString(form[1]))
		resp, err = browser.PostForm(action.String(), values)
	}
	t.Fatal("the forms never end")
}

// signInTo runs login, consents if asked to, and returns the exit code and what was printed.
func signInTo(t *testing.T, user *clitest.User, endpoint string, flags ...string) (int, string) {
	t.Helper()
	login := user.Spawn(append([]string{"login", "--url", endpoint, "--alias", "peer", "--callback-port", "0", "--no-browser"}, flags...)...)
	clitest.Eventually(t, "login to speak", func() bool { return login.Stderr() != "" })
	if strings.Contains(login.Stderr(), "To sign in") {
		consent(t, login.AwaitURL())
	}
	return login.Wait(), login.Stderr()
}

// liveThrough signs in, calls before and after the token expires, and logs out. It
// returns what logout printed, and a user who still has a copy of the login.
func liveThrough(t *testing.T, user *clitest.User, endpoint string, flags ...string) (logout string, holdout *clitest.User) {
	t.Helper()
	code, printed := signInTo(t, user, endpoint, flags...)
	if code != 0 || strings.Contains(printed, "Warning") {
		t.Fatal(printed)
	}
	proxy := user.Connect("--alias", "peer")
	wantText(t, "the first call", proxy.MustCall("greet", nil).Text, "hello from Python")
	awaitExpiry(t, user)
	wantText(t, "a call after the expiry", proxy.MustCall("greet", nil).Text, "hello from Python")
	proxy.CloseStdin()
	proxy.Wait()

	holdout = clitest.NewUser(t)
	if err := os.CopyFS(holdout.Home, os.DirFS(user.Home)); err != nil {
		t.Fatal(err)
	}
	return user.MustRun("logout", "--alias", "peer").Stderr, holdout
}

func awaitExpiry(t *testing.T, user *clitest.User) {
	t.Helper()
	var shown struct {
		Profiles map[string]struct{ OAuth struct{ Expiry time.Time } }
	}
	err := json.Unmarshal([]byte(user.MustRun("show-config").Stdout), &shown)
	expiry := shown.Profiles["peer"].OAuth.Expiry
	if err != nil || expiry.IsZero() {
		t.Fatalf("the token has no expiry (%v)", err)
	}
	clitest.Eventually(t, "the token to expire", func() bool { return time.Since(expiry) > time.Second })
}

// wantRevoked checks that a copy of a login is of no use after its logout.
func wantRevoked(t *testing.T, logout string, holdout *clitest.User) {
	t.Helper()
	want.Lacks(t, logout, "Warning")
	awaitExpiry(t, holdout)
	result := holdout.Run("call", "--alias", "peer", "greet")
	want.Equal(t, "exit code of "+result.Stderr, result.Code, 4)
}

func TestPythonOAuthServers(t *testing.T) {
	t.Parallel()
	for _, server := range []string{"sdk", "fastmcp"} {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			logout, holdout := liveThrough(t, clitest.NewUser(t), startPythonServer(t, server))
			wantRevoked(t, logout, holdout)
		})
	}
}

func TestOIDCProvider(t *testing.T) {
	t.Parallel()
	issuer, endpoint := startOIDCProvider(t)
	t.Run("code", func(t *testing.T) {
		t.Parallel()
		user := clitest.NewUser(t)
		_, printed := signInTo(t, user, endpoint)
		wantText(t, "a plain login", printed, "no refresh token", "login --alias peer --authorize-param prompt=consent")
		logout, holdout := liveThrough(t, user, endpoint, "--authorize-param", "prompt=consent")
		wantRevoked(t, logout, holdout)
	})
	t.Run("device", func(t *testing.T) {
		t.Parallel()
		logout, holdout := liveThrough(t, clitest.NewUser(t), endpoint, "--grant", "device")
		wantRevoked(t, logout, holdout)
	})
	t.Run("client credentials", func(t *testing.T) {
		t.Parallel()
		user := clitest.NewUser(t)
		user.Setenv("KONTEXTED_CLIENT_SECRET", "machine-secret")
		logout, _ := liveThrough(t, user, endpoint, "--grant", "client-credentials", "--client-id", "machine")
		wantText(t, "logout, as a JWT cannot be revoked", logout, "Removed peer", "until it expires")
		if grants := strings.Count(issuer.log(), "granted client_credentials"); grants < 2 {
			t.Errorf("%d grants, want one more after the expiry", grants)
		}
	})
}

func TestOIDCProviderThatDemandsDPoP(t *testing.T) {
	t.Parallel()
	_, endpoint := startOIDCProvider(t, "dpop")
	for _, flags := range [][]string{nil, {"--client-id", "known"}} {
		code, printed := signInTo(t, clitest.NewUser(t), endpoint, flags...)
		want.Equal(t, "exit code", code, 1)
		wantText(t, "the refusal", printed, "DPoP")
	}
}
