package oauth_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/profiles"
)

func TestSignInToKontexted(t *testing.T) {
	for name, options := range map[string]kontextedtest.Options{"current": {}, "legacy": {Legacy: true}, "proxied": {Proxied: true}} {
		for _, host := range []string{"localhost", "127.0.0.1"} {
			t.Run(name+" typed as "+host, func(t *testing.T) {
				server := kontextedtest.New(t, options)
				p := signIn(t, newProfile(strings.Replace(server.URL, "localhost", host, 1)))
				if p.ServerURL != server.URL || p.OAuth.Issuer != server.Issuer() {
					t.Errorf("endpoint %s and issuer %s, want %s and %s", p.ServerURL, p.OAuth.Issuer, server.URL, server.Issuer())
				}
				transport := newTransport(t, p, oauth.Options{})
				must(t, ping(t.Context(), transport, p.ServerURL))
				must(t, transport.Refresh(t.Context()))
				must(t, ping(t.Context(), transport, p.ServerURL))
				if server.Refreshes() != 1 || server.InternalContacts() != 0 {
					t.Errorf("%d refreshes and %d contacts with the internal address, want 1 and 0", server.Refreshes(), server.InternalContacts())
				}
				p.OAuth = transport.OAuth()
				must(t, oauth.Revoke(t.Context(), p))
				if live := server.LiveRefreshTokens(); live != 0 && !options.Legacy {
					t.Errorf("%d refresh tokens outlived the revocation", live)
				}
			})
		}
	}
}

func TestDiscovery(t *testing.T) {
	move := func(s *site, from, to string) { s.documents[to], s.documents[from] = s.documents[from], nil }
	tenant := func(s *site, path string) {
		s.issuer()["issuer"], s.resource()["authorization_servers"] = s.URL+"/t", []string{s.URL + "/t"}
		move(s, issuerPath, path)
	}
	noResource := func(s *site) { delete(s.documents, resourcePath+"/mcp") }
	for _, tt := range []struct {
		name   string
		change func(s, other *site)
		want   string // the error
	}{
		{"resource metadata at the root", func(s, _ *site) { s.resource()["resource"] = s.URL + "/"; move(s, resourcePath+"/mcp", resourcePath) }, ""},
		{"OpenID metadata", func(s, _ *site) { move(s, issuerPath, "/.well-known/openid-configuration") }, ""},
		{"an issuer with a path", func(s, _ *site) { tenant(s, issuerPath+"/t") }, ""},
		{"OpenID metadata after the path", func(s, _ *site) { tenant(s, "/t/.well-known/openid-configuration") }, ""},
		{"no resource metadata", func(s, _ *site) { noResource(s); s.issuer()["issuer"] = s.URL + "/oauth" }, ""},
		{"no metadata at all", func(s, _ *site) { clear(s.documents) }, ""},
		{"a web page for metadata", func(s, _ *site) {
			s.overrides[resourcePath+"/mcp"] = func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") }
		}, ""},

		{"a resource beside the endpoint", func(s, _ *site) { s.resource()["resource"] = s.URL + "/mc" }, "resource metadata describes"},
		{"a resource on another origin", func(s, other *site) { s.documents[resourcePath+"/mcp"] = other.resource() }, "resource metadata describes"},
		{"that, and another issuer at Kontexted's address", func(s, other *site) {
			s.documents[resourcePath+"/mcp"], s.documents[issuerPath+"/api/auth"] = other.resource(), other.issuer()
			other.issuer()["issuer"] = other.URL + "/api/auth"
		}, "resource metadata describes"},
		{"an issuer that names another", func(s, other *site) { s.documents[issuerPath] = other.issuer() }, "names another issuer"},
		{"an issuer that differs by a path", func(s, _ *site) { s.issuer()["issuer"] = s.URL + "/oauth" }, "names another issuer"},
		{"no resource metadata and a foreign issuer", func(s, other *site) { noResource(s); s.documents[issuerPath] = other.issuer() }, "another origin"},
		{"an issuer without metadata", func(s, _ *site) { delete(s.documents, issuerPath) }, "publishes no OAuth metadata"},
		{"metadata that is out of order", func(s, _ *site) { s.overrides[resourcePath+"/mcp"] = always(503, nil) }, "HTTP 503"},
		{"metadata past the limit", func(s, _ *site) { s.issuer()["padding"] = strings.Repeat("x", 1<<20) }, "limit of 1 MiB"},
		{"no OAuth at all", func(s, _ *site) { clear(s.documents); s.overrides["/register"] = http.NotFound }, "valid API key"},
		{"no PKCE", func(s, _ *site) { delete(s.issuer(), "code_challenge_methods_supported") }, "PKCE"},
		{"no registration", func(s, _ *site) { delete(s.issuer(), "registration_endpoint") }, "--client-id"},
		{"a script for a sign-in page", func(s, _ *site) { s.issuer()["authorization_endpoint"] = "javascript:alert(1)" }, "not a plain http"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s, other := newSite(t), newSite(t)
			tt.change(s, other)
			p := newProfile(s.endpoint)
			prompt, out := consenting()
			wantError(t, trySignIn(t, p, prompt), tt.want)
			if tt.want == "" {
				must(t, ping(t.Context(), newTransport(t, p, oauth.Options{}), s.endpoint))
			} else if out.signIns() > 0 || p.OAuth != nil {
				t.Errorf("the sign-in went ahead: %s", out)
			}
			if contacts := len(other.seen("")); contacts > 0 {
				t.Errorf("the other origin got %d requests", contacts)
			}
		})
	}
}

func TestResourceParameter(t *testing.T) {
	for name, tt := range map[string]struct {
		choice profiles.SignIn
		want   func(*site) []string
	}{
		"as published": {profiles.SignIn{}, func(s *site) []string { return []string{s.URL + "/"} }},
		"as chosen":    {profiles.SignIn{Resource: "api://mine"}, func(*site) []string { return []string{"api://mine"} }},
		"left out":     {profiles.SignIn{NoResource: true}, func(*site) []string { return nil }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.resource()["resource"] = s.URL + "/"
			p := newProfile(s.endpoint)
			p.SignIn.Resource, p.SignIn.NoResource = tt.choice.Resource, tt.choice.NoResource
			must(t, newTransport(t, signIn(t, p), oauth.Options{}).Refresh(t.Context()))
			requests := append(s.seen("/authorize"), s.seen("/token")...)
			if len(requests) != 3 {
				t.Fatalf("%d requests, want an authorization, an exchange and a refresh", len(requests))
			}
			for _, r := range requests {
				if got := r.Form["resource"]; !slices.Equal(got, tt.want(s)) {
					t.Errorf("%s %s has the resource %q, want %q", r.URL.Path, r.Form.Get("grant_type"), got, tt.want(s))
				}
			}
		})
	}
}

func TestScopes(t *testing.T) {
	stepUp := oauth.Challenge{Error: "insufficient_scope", Scopes: []string{"write"}}
	for _, tt := range []struct {
		name                             string
		challenge                        oauth.Challenge
		published, offered, chosen, held string
		heldElsewhere                    bool
		want                             string
	}{
		{name: "the challenge comes first", challenge: oauth.Challenge{Scopes: []string{"c"}}, published: "p", want: "c"},
		{name: "then the resource metadata", published: "p q", offered: "p q r", want: "p q"},
		{name: "offline_access where offered", published: "p", offered: "offline_access", want: "p offline_access"},
		{name: "never offline_access alone", offered: "p offline_access", want: ""},
		{name: "the user's choice overrides", published: "p", offered: "offline_access", chosen: "x", held: "h", want: "x"},
		{name: "a step-up adds", challenge: stepUp, published: "p", held: "h", want: "h write"},
		{name: "a step-up adds to the user's choice", challenge: stepUp, chosen: "x", held: "x", want: "x write"},
		{name: "a plain login keeps what was gained", published: "p", held: "p write", want: "p write"},
		{name: "but not from another issuer", published: "p", held: "write", heldElsewhere: true, want: "p"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := newSite(t)
			s.resource()["scopes_supported"], s.issuer()["scopes_supported"] = strings.Fields(tt.published), strings.Fields(tt.offered)
			p := newProfile(s.endpoint)
			p.SignIn.Scopes, p.OAuth = strings.Fields(tt.chosen), &profiles.OAuth{Issuer: s.URL, Scopes: strings.Fields(tt.held)}
			if tt.heldElsewhere {
				p.OAuth.Issuer += "/old"
			}
			d, err := oauth.Discover(t.Context(), p, tt.challenge)
			must(t, err)
			prompt, _ := consenting()
			must(t, oauth.SignIn(t.Context(), p, d, prompt))
			prompt.Succeeded("done")
			if got := s.askedScopes(); !slices.Equal(got, []string{tt.want}) || strings.Join(p.OAuth.Scopes, " ") != tt.want {
				t.Errorf("asked for %q and holds %q, want %q", got, p.OAuth.Scopes, tt.want)
			}
		})
	}
}

func TestClientCredentialsStayWithTheirIssuer(t *testing.T) {
	s, successor := newSite(t), newSite(t)
	s.require("client_secret_post")
	p := newProfile(s.endpoint)
	p.SignIn.ClientID, p.SignIn.ClientSecret = "mine", clientSecret
	signIn(t, p)

	s.resource()["authorization_servers"] = []string{successor.URL, s.URL}
	signIn(t, p)
	s.resource()["authorization_servers"] = []string{successor.URL}
	prompt, _ := consenting()
	wantError(t, trySignIn(t, p, prompt), "belongs to the issuer")
	if requests := successor.seen(""); len(requests) != 1 || requests[0].URL.Path != issuerPath {
		t.Errorf("the new issuer got %d requests, want only one for its metadata", len(requests))
	}
}

func TestCredentialsStayOnTheirOrigin(t *testing.T) {
	s, issuer, elsewhere := newSite(t), newSite(t), newSite(t)
	s.resource()["authorization_servers"] = []string{issuer.URL}
	issuer.overrides["/revoke"] = http.RedirectHandler(elsewhere.URL+"/revoke", http.StatusTemporaryRedirect).ServeHTTP
	p := newProfile(s.endpoint)
	p.Connection.Headers = map[string]string{"x-api-key": "for the server"}
	transport := newTransport(t, signIn(t, p), oauth.Options{})

	wantError(t, oauth.Revoke(t.Context(), p), "another origin")
	wantError(t, ping(t.Context(), transport, elsewhere.endpoint), "401")
	if requests := elsewhere.seen(""); len(requests) != 1 {
		t.Errorf("the third origin got %d requests, want only the ping", len(requests))
	}
	for _, r := range append(issuer.seen(""), elsewhere.seen("")...) {
		if r.Header.Get("X-Api-Key") != "" || r.Header.Get("Authorization") != "" {
			t.Errorf("%s on another origin got the headers %v", r.URL.Path, r.Header)
		}
	}
	for _, r := range s.seen("") {
		if r.Header.Get("X-Api-Key") == "" {
			t.Errorf("%s on the server's origin lacks the profile's header", r.URL.Path)
		}
	}
}
