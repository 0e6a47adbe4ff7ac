package oauth_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

// These tests are about the commands and addresses that a user is told to run or open.

func TestASuggestedCommandHoldsNoSecretAndNoShellSyntax(t *testing.T) {
	t.Parallel()
	s, user := newSite(t), clitest.NewUser(t)
	delete(s.issuer(), noPKCE)
	stderr := user.Run("login", "--url", s.endpoint+"?key=hunter2", "--alias", "site", "--header", "X-Key: hunter3", "--interactive=false", "--timeout", "5m",
		"--authorize-param", "id_token_hint=hunter4", "--authorize-param", " prompt = consent").Stderr
	want.Contains(t, stderr, want.Shell("/mcp?QUERY'"), want.Shell("--header 'X-Key: VALUE'"), "--interactive=false", "--timeout 5m0s", "id_token_hint=VALUE", " prompt=consent ", "--assume-pkce\n")
	want.Lacks(t, stderr+user.Run("login", "--url", s.endpoint+"#key=hunter5", "--alias", "site").Stderr, "hunter")

	s.issuer()["issuer"] = s.URL + "/a&calc"
	stderr = user.Run(s.login()...).Stderr
	want.Contains(t, stderr, "names another issuer")
	want.Lacks(t, stderr, "--issuer")
}

func TestAStepUpNeedsNoScopeInTheCommand(t *testing.T) {
	t.Parallel()
	const scope = "a';calc;'"
	s, user := newSite(t), clitest.NewUser(t)
	s.overrides["/mcp"] = func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Name") == "write" {
			w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="`+scope+`"`)
			w.WriteHeader(http.StatusForbidden)
			return
		}
		s.serveTools(w, r)
	}
	user.MustRun(s.login()...)
	command := suggested(t, user.Connect("--alias", "site").Call("write", nil).Text)
	want.Equal(t, "the command", command, []string{"login", "--alias", "site"})
	user.MustRun(command...)
	want.Equal(t, "scopes", s.askedScopes(), []string{"read", "read " + scope})
}

func TestASuggestedParameterKeepsTheStoredOnes(t *testing.T) {
	t.Parallel()
	s, user := newSite(t), clitest.NewUser(t)
	user.MustRun(s.login("--authorize-param", "access_type=offline")...)
	s.editTokens(func(_ url.Values, tokens object) {
		if !s.lastAsked().Has("audience") {
			tokens["access_token"] = "opaque"
		}
	})
	user.MustRun(suggested(t, user.Run("login", "--alias", "site").Stderr)...)
	want.Equal(t, "access_type", s.lastAsked().Get("access_type"), "offline")
}

func TestASuggestedClientReplacesTheDocument(t *testing.T) {
	t.Parallel()
	s, user := newSite(t), clitest.NewUser(t)
	delete(s.issuer(), "registration_endpoint")
	user.MustRun(suggested(t, user.Run(s.login("--client-metadata-url", "https://app.invalid/client.json")...).Stderr)...)
}

func TestPlainHTTPIsRefusedWithTheWholeCommand(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"login --url http://mcp.invalid/mcp --alias a", "serve mcp --url http://mcp.invalid/mcp"} {
		result := clitest.NewUser(t).Run(strings.Fields(command)...)
		want.Equal(t, "exit code", result.Code, 2)
		want.Contains(t, result.Stderr, "run: kontexted-mcp "+command+" --allow-http\n")
	}
}

func TestAdviceForATeamFileSaysWhatToAddToIt(t *testing.T) {
	t.Parallel()
	s, issuer := withIssuer(t)
	s.documents[issuerPath] = issuer.issuer()
	delete(issuer.issuer(), noPKCE)
	user := clitest.NewUser(t)
	teamFile := func(members string) string {
		return saveFile(t, `{"version": 1, "profiles": {"site": {"kind": "mcp", "serverUrl": "`+s.endpoint+`"`+members+`}}}`)
	}
	file := teamFile("")
	stderr := user.Run("login", "--from", file, "--yes", "--callback-port", "0").Stderr
	want.Equal(t, stderr, suggested(t, stderr), []string{"login", "--callback-port", "0", "--from", file, "--yes"})
	members := regexp.MustCompile(`add (.*) to the profile in the file`).FindStringSubmatch(stderr)[1]
	user.MustRun("login", "--from", teamFile(", "+members), "--yes", "--callback-port", "0")
}

func TestTheEndpointsOwnQueryRepeatsNoParameter(t *testing.T) {
	t.Parallel()
	s, user := newSite(t), clitest.NewUser(t)
	s.issuer()["authorization_endpoint"] = s.URL + "/authorize?p=b2c&prompt=login&%73tate=fixed&code_challenge_method=plain"
	user.MustRun(s.login("--authorize-param", "prompt=consent", "--timeout", "20s")...)
	asked := s.lastAsked()
	want.Equal(t, "parameters", [][]string{asked["p"], asked["prompt"], asked["code_challenge_method"]}, [][]string{{"b2c"}, {"consent"}, {"S256"}})
	want.Equal(t, "states", len(asked["state"]), 1)
}

func TestAnOpenerGetsNoShellSyntaxFromTheIssuer(t *testing.T) {
	t.Parallel()
	const text = "$(a) `b` \"c\" 'd' \u201ce\u201d|f"
	for grant, path := range map[string]string{"authorization-code": "/authorize", "device": "/verify"} {
		s, user := newSite(t), clitest.NewUser(t)
		s.issuer()["authorization_endpoint"] = s.URL + "/authorize?q=" + text
		s.codes["device"] = url.Values{}
		s.overrides["/device"] = always(http.StatusOK, object{"device_code": "device", "user_code": "A", "verification_uri": s.URL + "/verify?q=" + text, "interval": 1})
		user.MustRun(s.login("--grant", grant, "--timeout", "20s")...)
		want.Lacks(t, user.BrowserOpens()[0], "$", "(", "`", `"`, "'", " ", "\u201c", "|")
		want.Equal(t, "what the issuer reads", s.seen(path)[0].Form.Get("q"), text)
	}
}
