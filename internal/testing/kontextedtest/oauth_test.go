package kontextedtest

import (
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

const (
	callback = "http://localhost:8788/callback"
	verifier = "a-verifier-that-is-at-least-forty-three-characters-long"
)

type response struct {
	status int
	header http.Header
	body   string
}

func (r response) field(name string) string {
	text, _ := member[object]([]byte(r.body))[name].(string)
	return text
}

func (r response) want(t *testing.T, status int, text string) response {
	t.Helper()
	if r.status != status || !strings.Contains(r.body, text) {
		t.Fatalf("got %d %s; want %d with %q", r.status, r.body, status, text)
	}
	return r
}

// send makes one request, and follows no redirect. Headers come in pairs.
func send(t *testing.T, method, address, body string, headers ...string) response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	answer, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return response{body: err.Error()}
	}
	defer answer.Body.Close()
	text, _ := io.ReadAll(answer.Body)
	return response{answer.StatusCode, answer.Header, string(text)}
}

// An app is a registered client.
type app struct {
	t  *testing.T
	s  *Server
	id string
}

func register(t *testing.T, s *Server, scope string) app {
	t.Helper()
	body := encode(object{"client_name": "test", "redirect_uris": []string{callback}, "token_endpoint_auth_method": "none", "scope": scope})
	return app{t, s, send(t, "POST", s.Origin+s.oauthPath("register"), string(body)).field("client_id")}
}

func form(pairs ...string) string {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
	}
	return values.Encode()
}

// authorize returns the query of the address that the browser is sent to.
func (a app) authorize(pairs ...string) url.Values {
	proof := sha256.Sum256([]byte(verifier))
	query := form(append([]string{
		"client_id", a.id, "redirect_uri", callback, "response_type", "code", "state", "s",
		"code_challenge_method", "S256", "code_challenge", base64.RawURLEncoding.EncodeToString(proof[:]),
	}, pairs...)...)
	location, _ := url.Parse(send(a.t, "GET", a.s.Origin+a.s.oauthPath("authorize")+"?"+query, "").header.Get("Location"))
	return location.Query()
}

func (a app) post(endpoint string, pairs ...string) response {
	body := form(append([]string{"client_id", a.id}, pairs...)...)
	return send(a.t, "POST", a.s.Origin+a.s.oauthPath(endpoint), body, "Content-Type", "application/x-www-form-urlencoded")
}

func (a app) exchange(pairs ...string) response {
	usual := []string{"grant_type", "authorization_code", "code", a.authorize().Get("code"), "redirect_uri", callback, "code_verifier", verifier}
	return a.post("token", append(usual, pairs...)...)
}

func (a app) login() response { return a.exchange("resource", a.s.URL).want(a.t, 200, "access_token") }

func (a app) refresh(tokens response) response {
	return a.post("token", "grant_type", "refresh_token", "refresh_token", tokens.field("refresh_token"), "resource", a.s.URL)
}

func (a app) ping(tokens response) response {
	return post(a.t, a.s, tokens.field("access_token"), `{"jsonrpc":"2.0","id":1,"method":"ping"}`)
}

func TestDiscovery(t *testing.T) {
	s := New(t, Options{Proxied: true})
	challenge := send(t, "POST", s.URL, "").want(t, 401, "missing authorization header").header.Get("WWW-Authenticate")
	if strings.Count(challenge, "Bearer ") != 3 || !strings.HasSuffix(challenge, s.Origin+resourceDocument+`/mcp"`) {
		t.Errorf("challenge = %s", challenge)
	}
	send(t, "GET", s.Origin+issuerDocument+authPath, "").want(t, 200, `"issuer":"`+s.Origin+`/api/auth"`)
	send(t, "GET", s.Origin+authPath+openIDDocument, "").want(t, 404, "")
	send(t, "GET", s.Origin+"/mcp/", "").want(t, 200, "<!doctype html>")
	send(t, "POST", s.Origin+"/api/mcp", "").want(t, 404, "")

	resource := send(t, "GET", s.Origin+resourceDocument+"/mcp", "").want(t, 200, `["openid","profile","email"]`).field("resource")
	if resource == s.URL || send(t, "GET", resource, "").status != 0 || s.InternalContacts() != 1 {
		t.Errorf("behind a proxy the resource is %s, contacted %d times; want a dead address", resource, s.InternalContacts())
	}
}

func TestRegistrationAndAuthorization(t *testing.T) {
	s := New(t, Options{})
	endpoint := s.Origin + s.oauthPath("register")
	send(t, "POST", endpoint, `{"redirect_uris":["x"],"token_endpoint_auth_method":"none"}`).want(t, 500, "")
	send(t, "POST", endpoint, `{"redirect_uris":["x"],"client_name":"n"}`).want(t, 401, "")

	a := register(t, s, "openid profile email")
	for want, pairs := range map[string][]string{
		"":                 nil,
		"invalid_scope":    {"scope", offlineAccess},
		"invalid_request":  {"code_challenge", ""},
		"invalid_redirect": {"redirect_uri", "http://localhost:8789/callback"},
		"invalid_client":   {"client_id", "unknown"},
	} {
		if got := a.authorize(pairs...); got.Get("error") != want || got.Has("iss") {
			t.Errorf("authorize with %v = %v; want the error %q and no iss", pairs, got, want)
		}
	}
	s.SetDeny(true)
	if got := a.authorize(); got.Get("error") != "access_denied" || got.Get("state") != "s" {
		t.Errorf("a denial = %v", got)
	}
}

func TestWhichTokensWork(t *testing.T) {
	s := New(t, Options{TokenSize: 5000})
	a, narrow := register(t, s, ""), register(t, s, "openid")
	tokens := a.login()
	a.ping(tokens).want(t, 200, `"result":{}`)
	if size := len(tokens.field("access_token")); size != 5000 {
		t.Errorf("the token has %d bytes; want 5000", size)
	}
	a.ping(a.exchange()).want(t, 401, "no token payload")
	a.exchange("resource", s.URL+"/").want(t, 400, "requested resource invalid")
	a.exchange("code_verifier", "wrong").want(t, 401, "code verification failed")
	post(t, s, New(t, Options{}).Mint(), "{}").want(t, 500, "JWKSNoMatchingKey")

	tokens = narrow.login()
	narrow.ping(tokens).want(t, 403, "invalid scope profile")
	if tokens.field("refresh_token") != "" {
		t.Error("a refresh token was issued without offline_access")
	}
	brief := register(t, New(t, Options{TokenLifetime: time.Nanosecond}), "")
	brief.ping(brief.login()).want(t, 401, "token expired")
}

func TestReusingARefreshTokenKillsItsFamily(t *testing.T) {
	s := New(t, Options{})
	a, other := register(t, s, ""), register(t, s, "")
	first, others := a.login(), other.login()
	s.SetTokenEndpointDown(true)
	a.refresh(first).want(t, 503, "")
	s.SetTokenEndpointDown(false)

	second := a.refresh(first).want(t, 200, "refresh_token")
	a.refresh(first).want(t, 400, `"invalid_request","error_description":"invalid refresh token"`)
	a.refresh(second).want(t, 400, "session not found")
	others = other.refresh(others).want(t, 200, "")
	if s.Refreshes() != 2 || s.Reuses() != 1 || s.LiveRefreshTokens() != 1 || len(s.Tokens()) != 8 {
		t.Errorf("%d refreshes, %d reuses, %d live, %d issued; want 2, 1, 1, 8", s.Refreshes(), s.Reuses(), s.LiveRefreshTokens(), len(s.Tokens()))
	}

	other.post("revoke", "token", others.field("refresh_token")).want(t, 200, "")
	other.post("revoke", "token", others.field("refresh_token")).want(t, 400, "")
	other.refresh(others).want(t, 400, "invalid refresh token")
}

func TestDeadForms(t *testing.T) {
	for _, tt := range []struct {
		form    DeadForm
		status  int
		refresh string
	}{{Revoked, 401, "invalid refresh token"}, {Deleted, 401, "session not found"}, {DatabaseReplaced, 500, "session not found"}} {
		a := register(t, New(t, Options{}), "")
		tokens := a.login()
		a.s.RevokeLogins(tt.form)
		a.ping(tokens).want(t, tt.status, "")
		a.refresh(tokens).want(t, 400, tt.refresh)
	}
}

func TestLegacyServer(t *testing.T) {
	s := New(t, Options{Legacy: true})
	send(t, "POST", s.Origin+"/api/mcp", "").want(t, 401, "-32000")
	send(t, "GET", s.Origin+authPath+resourceDocument, "").want(t, 200, `"resource":"`+s.Origin+`"`)
	a := register(t, s, "")
	tokens := a.exchange()
	a.ping(tokens).want(t, 200, "")
	a.refresh(tokens).want(t, 200, `"bearer"`)
	a.refresh(tokens).want(t, 200, "")
	s.RevokeLogins(Revoked)
	a.refresh(tokens).want(t, 401, "invalid_grant")
	if got := a.authorize("scope", "unknown"); got.Has("state") || len(s.Tools()) != 5 {
		t.Errorf("an error = %v, with %d tools; want no state, and 5", got, len(s.Tools()))
	}
}

func TestBrowserStaysOnLoopback(t *testing.T) {
	if page, err := Browse(New(t, Options{}).Origin); err != nil || !strings.Contains(page, "Kontexted") {
		t.Errorf("Browse = %q, %v", page, err)
	}
	for host, allowed := range map[string]bool{"localhost:1": true, "[::1]:1": true, "192.0.2.1": false, "localhost.example": false} {
		if _, err := refuseBeyondLoopback(&http.Request{URL: &url.URL{Host: host}}); (err == nil) != allowed {
			t.Errorf("%s: %v; want allowed = %v", host, err, allowed)
		}
	}
}
