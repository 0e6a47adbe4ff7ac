package oauth_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func (s *site) lastAuthorization(path string) string {
	requests := s.seen(path)
	return requests[len(requests)-1].Header.Get("Authorization")
}

func TestImpossibleChoicesAreUsageErrors(t *testing.T) {
	t.Parallel()
	s, user := newSite(t), clitest.NewUser(t)
	for flags, text := range map[string]string{
		`--scope "read"`: "is not a scope",
		"--redirect-url https://app.invalid/back":                   "on this machine",
		"--client-metadata-url client.json":                         "https address",
		"--client-id a --client-metadata-url https://app.invalid/a": "give one",
		"--header Authorization:abc --client-id mine":               "takes the place of a sign-in",
		"--header Authorization:abc --with-token":                   "takes the place of a sign-in",
	} {
		result := user.Run(s.login(strings.Fields(flags)...)...)
		want.Equal(t, flags, result.Code, 2)
		want.Contains(t, result.Stderr, text)
	}
	want.Equal(t, "requests", len(s.seen("")), 0)
}

func TestACredentialReplacesTheStoredOne(t *testing.T) {
	t.Parallel()
	s, user := newSite(t), clitest.NewUser(t)
	s.access["from-header"], s.access["from-stdin"] = "read", "read"
	user.MustRun(s.login()...)
	header := []string{"--header", "authorization: Bearer from-header"}
	for _, step := range []struct {
		flags []string
		sent  string // empty for a token of the issuer's
	}{
		{header, "from-header"},
		{nil, "from-header"},
		{[]string{"--with-token"}, "from-stdin"},
		{header, "from-header"},
		{[]string{"--scope", "read"}, ""},
	} {
		login := user.RunWithStdin("from-stdin", append([]string{"login", "--alias", "site"}, step.flags...)...)
		want.Equal(t, login.Stderr, login.Code, 0)
		works(user)
		sent := strings.TrimPrefix(s.lastAuthorization("/mcp"), "Bearer ")
		if !strings.HasPrefix(sent, "from-") {
			sent = ""
		}
		want.Equal(t, "the token after "+strings.Join(step.flags, " "), sent, step.sent)
	}
}

func TestAClientReplacesTheStoredOne(t *testing.T) {
	t.Parallel()
	const document = "https://app.invalid/client.json"
	s, user := newSite(t), clitest.NewUser(t)
	s.issuer()["client_id_metadata_document_supported"] = true
	user.MustRun(s.login("--client-id", "first")...)
	user.MustRun("login", "--alias", "site", "--client-metadata-url", document)
	user.MustRun("login", "--alias", "site", "--client-id", "second")
	var clients []string
	for _, r := range s.seen("/authorize") {
		clients = append(clients, r.Form.Get("client_id"))
	}
	want.Equal(t, "clients", clients, []string{"first", document, "second"})
}

func TestWhichClientGetsTheSecretVariable(t *testing.T) {
	t.Parallel()
	public, confidential, user := newSite(t), newSite(t), clitest.NewUser(t)
	user.MustRun(public.login("--client-id", "mine")...)
	user.Setenv("KONTEXTED_CLIENT_SECRET", "\ufeff"+clientSecret+"\r\n")
	user.MustRun("login", "--alias", "site")
	want.Equal(t, "the public client's credentials", public.lastAuthorization("/token"), "")

	confidential.require("client_secret_basic")
	user.MustRun(confidential.login("--client-id", "mine")...)
	user.Setenv("KONTEXTED_CLIENT_SECRET", "rotated")
	wantFailure(t, user.Run("login", "--alias", "site"), "invalid_client")
}

func TestAKeyInTheAddressIsHidden(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.overrides["/mcp"] = func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "no key "+r.Form.Get("key")+" in "+r.Form.Get("region"), http.StatusForbidden)
	}
	result := clitest.NewUser(t).Run("login", "--alias", "site", "--url", s.endpoint+"?region=europe&key=0123456789abcdef")
	wantFailure(t, result, "no key [redacted] in europe")
}

func TestServeWithNothingStored(t *testing.T) {
	t.Parallel()
	s, user := newSite(t), clitest.NewUser(t)
	s.access["ready-token"] = "read"
	user.Unsetenv("HOME")
	user.Unsetenv("USERPROFILE")
	serve := []string{"serve", "mcp", "--url", s.endpoint}
	for _, token := range []string{"\ufeffready-token\r\n", `"ready-token"`, "'bearer ready-token'"} {
		user.Setenv("KONTEXTED_TOKEN", token)
		user.Connect(serve...).MustCall("read", nil)
	}
	wantFailure(t, user.Run(append(serve, "--header", "Authorization: other")...), "give one")
	user.Setenv("KONTEXTED_TOKEN", "ready-\ntoken")
	wantFailure(t, user.Run(serve...), "line break")
}

func TestServeFindsOutWhetherATypedSlashBelongs(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"/mcp", "/mcp/"} {
		s, user := newSite(t), clitest.NewUser(t)
		s.access["ready-token"] = "read"
		user.Setenv("KONTEXTED_TOKEN", "ready-token")
		strict := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != path {
				http.NotFound(w, r)
				return
			}
			r.URL.Path = "/mcp"
			s.Config.Handler.ServeHTTP(w, r)
		}))
		t.Cleanup(strict.Close)
		user.Connect("serve", "mcp", "--url", strict.URL+"/mcp/").MustCall("read", nil)
	}
}

// The name is one that only the test's proxy knows, since loopback is never proxied.
func TestProxyVariables(t *testing.T) {
	t.Parallel()
	const origin = "http://mcp.invalid"
	s, user := newSite(t), clitest.NewUser(t)
	s.require("client_secret_post")
	s.resource()["resource"], s.resource()["authorization_servers"] = origin+"/mcp", []string{origin}
	s.issuer()["issuer"], s.issuer()["token_endpoint"] = origin, origin+"/token"
	target, err := url.Parse(s.URL)
	must(t, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }})
	t.Cleanup(proxy.Close)

	user.Setenv("HTTP_PROXY", proxy.URL)
	user.Setenv("KONTEXTED_CLIENT_SECRET", clientSecret)
	login := user.MustRun("login", "--url", origin+"/mcp", "--alias", "site", "--allow-http", "--grant", "client-credentials", "--client-id", "mine")
	want.Contains(t, login.Stderr, "went by HTTP_PROXY", "login --alias site --http-proxy ")
	s.revokeAccessTokens()
	works(user)
	want.Equal(t, "token requests", len(s.seen("/token")), 2)
}
