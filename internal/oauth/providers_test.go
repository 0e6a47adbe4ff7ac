package oauth_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/ptytest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// These tests give a site the shape that each provider has, or is reported to have.

const noPKCE = "code_challenge_methods_supported"

// suggested returns the arguments of the command that a failure or a warning ends with.
func suggested(t *testing.T, stderr string) []string {
	t.Helper()
	match := regexp.MustCompile(`: kontexted-mcp (login .*)`).FindStringSubmatch(stderr)
	if match == nil {
		t.Fatalf("no command in:\n%s", stderr)
	}
	var args []string
	for _, word := range regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`).FindAllString(match[1], -1) {
		args = append(args, strings.Trim(word, `'"`))
	}
	return args
}

// staysSignedIn checks a call, a refresh, and a later login with no flags.
func staysSignedIn(s *site, user *clitest.User) {
	works(user)
	s.revokeAccessTokens()
	works(user)
	user.MustRun("login", "--alias", "site")
	works(user)
}

// withIssuer returns a site whose tokens come from an issuer on another origin, which it does not list yet.
func withIssuer(t *testing.T) (s, issuer *site) {
	s, issuer = newSite(t), newSite(t)
	s.access, s.mu = issuer.access, issuer.mu
	delete(s.documents, issuerPath)
	return s, issuer
}

func (s *site) list(issuers ...string) { s.resource()["authorization_servers"] = issuers }

func TestRefusalsThatAFlagMends(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		shape func(s, issuer *site)
		flags string // I is the issuer's origin
	}{
		"Cognito": {func(s, i *site) { s.list(i.URL); delete(i.issuer(), noPKCE) }, "--assume-pkce"},
		"Atlassian without resource metadata": {func(s, i *site) {
			s.documents = map[string]object{issuerPath: i.issuer()}
		}, "--issuer I"},
		"Atlassian with a tenant": {func(s, i *site) { s.list(i.URL + "/tenant"); i.documents[issuerPath+"/tenant"] = i.issuer() }, "--issuer I"},
		"Slack":                   {func(s, i *site) { s.documents[issuerPath] = i.issuer() }, "--issuer I"},
		"Entra ID with many tenants": {func(s, i *site) {
			s.list(i.URL + "/organizations/v2.0")
			i.documents["/organizations/v2.0/.well-known/openid-configuration"] = i.issuer()
			i.issuer()["issuer"] = i.URL + "/{tenantid}/v2.0"
			delete(i.issuer(), noPKCE)
		}, "--issuer I/{tenantid}/v2.0 --assume-pkce"},
		"Entra ID's resource": {func(s, i *site) { s.list(i.URL); s.resource()["resource"] = "api://0a1b-2c3d" }, "--resource api://0a1b-2c3d"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, issuer := withIssuer(t)
			tt.shape(s, issuer)
			user := clitest.NewUser(t)
			refused := user.Run(s.login("--write", "--deny-tool", "w*")...)
			want.Equal(t, "exit code and sign-ins", []int{refused.Code, len(user.BrowserOpens())}, []int{1, 0})
			command := suggested(t, refused.Stderr)
			want.Contains(t, strings.Join(command, " "), "--write", "--deny-tool w*", strings.Replace(tt.flags, " I", " "+issuer.URL, 1))
			user.MustRun(command...)
			staysSignedIn(s, user)
			want.Equal(t, "PKCE", issuer.seen("/authorize")[0].Form.Get("code_challenge_method"), "S256")
		})
	}
}

func TestFlagsLoosenNothingElse(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		shape func(s, issuer *site, choice *profiles.SignIn)
		want  string
	}{
		"another issuer than the trusted one": {func(s, i *site, c *profiles.SignIn) { s.documents[issuerPath], c.Issuer = i.issuer(), i.URL+"/other" }, "names another issuer"},
		"a slash after a path": {func(s, i *site, _ *profiles.SignIn) {
			s.list(i.URL + "/t/")
			i.documents[issuerPath+"/t"], i.issuer()["issuer"] = i.issuer(), i.URL+"/t"
		}, "names another issuer"},
		"a trusted issuer without PKCE": {func(s, i *site, c *profiles.SignIn) { s.list(i.URL); c.Issuer = i.URL; delete(i.issuer(), noPKCE) }, "PKCE"},
		"a list that lacks S256": {func(s, i *site, c *profiles.SignIn) {
			s.list(i.URL)
			c.AssumePKCE, i.issuer()[noPKCE] = true, []string{"plain"}
		}, "PKCE"},
		"an empty list": {func(s, i *site, c *profiles.SignIn) {
			s.list(i.URL)
			c.AssumePKCE, i.issuer()[noPKCE] = true, []string{}
		}, "PKCE"},
		"a trusted issuer, another resource": {func(s, i *site, c *profiles.SignIn) {
			s.list(i.URL)
			s.resource()["resource"], c.Issuer, c.Resource = "api://theirs", i.URL, "api://mine"
		}, "resource metadata describes"},
	} {
		t.Run(name, func(t *testing.T) {
			s, issuer := withIssuer(t)
			p := newProfile(s.endpoint)
			tt.shape(s, issuer, &p.SignIn)
			prompt, out := consenting()
			wantError(t, trySignIn(t, p, prompt), tt.want)
			want.Equal(t, "sign-ins", out.signIns(), 0)
		})
	}
}

func TestATerminalAsksBeforeLiftingACheck(t *testing.T) {
	t.Parallel()
	s, issuer := withIssuer(t)
	s.documents[issuerPath] = issuer.issuer()
	delete(issuer.issuer(), noPKCE)
	user := clitest.NewUser(t)
	for _, answers := range [][]string{{""}, {"y", "no"}} {
		terminal := ptytest.Start(t, user.Command(s.login()...))
		for _, answer := range answers {
			terminal.Await("[y/N]")
			terminal.Type(answer)
		}
		code, shown := terminal.Wait()
		want.Equal(t, "exit code and sign-ins", []int{code, len(user.BrowserOpens())}, []int{1, 0})
		want.Contains(t, shown, "run: kontexted-mcp login")
	}

	terminal := ptytest.Start(t, user.Command(s.login()...))
	want.Contains(t, terminal.Await("[y/N]"), `"`+s.URL+`"`, `"`+issuer.URL+`"`, issuer.URL+"/token")
	terminal.Type("y")
	want.Contains(t, terminal.Await("[y/N]"), noPKCE)
	terminal.Type(" Yes ")
	if code, shown := terminal.Wait(); code != 0 {
		t.Fatal(shown)
	}
	staysSignedIn(s, user)
}

func TestShapesThatNeedNoFlag(t *testing.T) {
	t.Parallel()
	unknownPaths := func(handler http.HandlerFunc) func(*site) {
		return func(s *site) {
			s.documents["/.well-known/openid-configuration"] = s.issuer()
			s.overrides[resourcePath+"/mcp"], s.overrides[resourcePath], s.overrides[issuerPath] = handler, handler, handler
		}
	}
	for name, shape := range map[string]func(*site){
		"a slash in the list":     func(s *site) { s.list(s.URL + "/") },
		"a slash in the metadata": func(s *site) { s.issuer()["issuer"] = s.URL + "/" },
		`"ok" for any path`:       unknownPaths(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `"ok"`) }),
		"501 for any path":        unknownPaths(always(http.StatusNotImplemented, nil)),
		"the Python SDK": func(s *site) {
			s.method, s.issuer()["token_endpoint_auth_methods_supported"] = "client_secret_post", []string{"client_secret_basic", "client_secret_post"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, user := newSite(t), clitest.NewUser(t)
			shape(s)
			user.MustRun(s.login()...)
			staysSignedIn(s, user)
		})
	}
}

func TestIssMustSpellTheIssuerAsItsMetadataDoes(t *testing.T) {
	s := newSite(t)
	s.list(s.URL + "/")
	for iss, refusal := range map[string]string{s.URL: "", s.URL + "/": "its iss is"} {
		w := startSignIn(t.Context(), t, newProfile(s.endpoint), &oauth.Prompt{NoBrowser: true})
		browse(t, redirectFrom(t, w.page)+"&iss="+url.QueryEscape(iss))
		wantError(t, <-w.done, refusal)
	}
}

func TestIssuerIsWhereToLookIfTheServerPublishesNothing(t *testing.T) {
	t.Parallel()
	for name, listsItself := range map[string]bool{"at all": false, "for the issuer that it lists": true} {
		t.Run(name, func(t *testing.T) {
			s, issuer := withIssuer(t)
			if !listsItself {
				clear(s.documents)
			}
			s.overrides["/register"] = http.NotFound
			user := clitest.NewUser(t)
			wantFailure(t, user.Run(s.login()...), "--issuer")
			user.MustRun(s.login("--issuer", issuer.URL+"/")...)
			staysSignedIn(s, user)
		})
	}
}

// edit lets a test change each request to path, before the site answers it.
func (s *site) edit(path string, change func(w http.ResponseWriter, r *http.Request) (answered bool)) {
	s.overrides[path] = func(w http.ResponseWriter, r *http.Request) {
		if !change(w, r) {
			s.serveOAuth(w, r)
		}
	}
}

// editTokens lets a test change the issuer's token answers.
func (s *site) editTokens(change func(form url.Values, tokens object)) {
	s.overrides["/token"] = func(w http.ResponseWriter, r *http.Request) {
		usual, tokens := httptest.NewRecorder(), object{}
		s.serveOAuth(usual, r)
		_ = json.Unmarshal(usual.Body.Bytes(), &tokens)
		change(r.Form, tokens)
		answer(w, usual.Code, tokens)
	}
}

func (s *site) lastAsked() url.Values {
	requests := s.seen("/authorize")
	return requests[len(requests)-1].Form
}

func TestAKnownClientAtThePythonSDK(t *testing.T) {
	t.Parallel()
	s, user := newSite(t), clitest.NewUser(t)
	s.require("client_secret_basic")
	for _, path := range []string{"/token", "/revoke"} {
		s.edit(path, func(w http.ResponseWriter, r *http.Request) bool {
			if r.Form.Del("client_secret"); !r.Form.Has("client_id") {
				answer(w, http.StatusUnauthorized, object{"error": "unauthorized_client", "error_description": "Missing client_id"})
			}
			return !r.Form.Has("client_id")
		})
	}
	user.Setenv("KONTEXTED_CLIENT_SECRET", clientSecret)
	user.MustRun(s.login("--client-id", "mine")...)
	staysSignedIn(s, user)
	want.Lacks(t, user.MustRun("logout").Stderr, "Warning")
}

func TestAClientThatWasRegisteredForBasicStaysWithIt(t *testing.T) {
	t.Parallel()
	s, user := newSite(t), clitest.NewUser(t)
	s.require("client_secret_basic")
	user.MustRun(s.login()...)
	s.issuer()["token_endpoint_auth_methods_supported"] = []string{"client_secret_basic", "client_secret_post"}
	s.revokeAccessTokens()
	works(user)
	want.Lacks(t, user.MustRun("logout").Stderr, "Warning")
}

func TestADeviceAnswerIsReadAsGenerouslyAsATokenAnswer(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.codes["device"] = url.Values{}
	s.overrides["/device"] = always(http.StatusOK, object{
		"device_code": "device", "user_code": 123456, "verification_url": s.URL + "/verify", "interval": "1", "expires_in": "600",
	})
	want.Contains(t, clitest.NewUser(t).MustRun(s.login("--grant", "device")...).Stderr, "The code is 123456")
}

func TestRefreshTokensThatNeedAParameter(t *testing.T) {
	t.Parallel()
	for provider, param := range map[string]string{"Google": "access_type=offline", "oidc-provider": "prompt=consent"} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			s, user := newSite(t), clitest.NewUser(t)
			name, value, _ := strings.Cut(param, "=")
			s.editTokens(func(_ url.Values, tokens object) {
				if s.lastAsked().Get(name) != value {
					delete(tokens, "refresh_token")
				}
			})
			want.Contains(t, user.MustRun(s.login()...).Stderr, "no refresh token, so the login ends at ", "--authorize-param "+param)
			want.Contains(t, user.MustRun("doctor", "--alias", "site").Stdout, "the login ends at ", "--authorize-param "+param)
			want.Equal(t, "the parameter, unasked", s.lastAsked().Has(name), false)
			want.Lacks(t, user.MustRun("login", "--alias", "site", "--authorize-param", param).Stderr, "Warning")
			staysSignedIn(s, user)
			want.Equal(t, "the parameter at a later login", s.lastAsked().Get(name), value)
		})
	}
}

func TestAdviceForALoginWithoutARefreshToken(t *testing.T) {
	for _, tt := range []struct {
		issuer string
		choice profiles.SignIn
		flags  string
	}{
		{"https://id.invalid", profiles.SignIn{}, "--authorize-param prompt=consent"},
		{"https://accounts.google.com", profiles.SignIn{Scopes: []string{"a"}}, "--authorize-param access_type=offline --authorize-param prompt=consent"},
		{"https://id.invalid", profiles.SignIn{Scopes: []string{"a"}, AuthorizeParams: map[string]string{"hd": "x"}},
			want.Shell("--scope 'a offline_access' --authorize-param hd=VALUE --authorize-param prompt=consent")},
		{"https://id.invalid", profiles.SignIn{Scopes: []string{"a", "b';calc;'"}}, "--authorize-param prompt=consent"},
	} {
		p := &profiles.Profile{Alias: "a", SignIn: tt.choice, OAuth: &profiles.OAuth{Issuer: tt.issuer, Expiry: time.Now().Add(time.Hour)}}
		_, advice := hint.Split(oauth.ShortLived(p))
		_, flags, _ := strings.Cut(advice, "login --alias a ")
		want.Equal(t, advice, flags, tt.flags)
		p.OAuth.RefreshToken = "r"
		must(t, oauth.ShortLived(p))
	}
}

func TestAuth0WantsAnAudience(t *testing.T) {
	t.Parallel()
	for _, grant := range []string{"authorization-code", "device", "client-credentials"} {
		t.Run(grant, func(t *testing.T) {
			t.Parallel()
			s, user := newSite(t), clitest.NewUser(t)
			s.require("client_secret_post")
			s.editTokens(func(_ url.Values, tokens object) {
				if tokens["access_token"] != nil && !slices.ContainsFunc(s.seen(""), func(r *http.Request) bool { return r.Form.Get("audience") == s.endpoint }) {
					tokens["access_token"] = "opaque"
				}
			})
			user.Setenv("KONTEXTED_CLIENT_SECRET", clientSecret)
			user.MustRun(suggested(t, user.Run(s.login("--grant", grant, "--client-id", "mine")...).Stderr)...)
			works(user)
		})
	}
}

func TestOktaWantsTheTokenEndpointAsAudience(t *testing.T) {
	t.Parallel()
	s, user, key := newSite(t), clitest.NewUser(t), newKey()
	s.require("private_key_jwt")
	s.key, s.audience = key.Public(), s.URL+"/token"
	refused := user.Run(s.login("--grant", "client-credentials", "--client-id", "mine", "--private-key-file", saveFile(t, pkcs8(key)))...)
	wantFailure(t, refused, "--assertion-audience "+s.audience)
	user.MustRun(suggested(t, refused.Stderr)...)
	staysSignedIn(s, user)
}

func TestAnIssuerThatRegistersOnlyListedNames(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.overrides["/register"] = always(http.StatusForbidden, nil)
	wantFailure(t, clitest.NewUser(t).Run(s.login()...), "--client-id")
	want.Equal(t, "registrations", len(s.seen("/register")), 1)
}

func TestAuthorizeParamCannotOverrideTheFlow(t *testing.T) {
	t.Parallel()
	s, user := newSite(t), clitest.NewUser(t)
	for name := range strings.FieldsSeq("state code_challenge code_challenge_method redirect_uri client_id response_type response_mode " +
		"request request_uri scope resource grant_type State state[] client.id a&state") {
		want.Equal(t, name, user.Run(s.login("--authorize-param", name+"=x")...).Code, 2)
	}
	want.Equal(t, "requests", len(s.seen("")), 0)

	user.MustRun(s.login("--authorize-param", " hd = a&state=b ")...)
	want.Equal(t, "a value stays text", s.lastAsked()["hd"], []string{"a&state=b"})
	user.MustRun("login", "--alias", "site", "--authorize-param", "")
	want.Equal(t, "after clearing", s.lastAsked().Has("hd"), false)
}

func TestDPoPIsNamed(t *testing.T) {
	t.Parallel()
	for name, shape := range map[string]func(*site){
		"by the resource": func(s *site) { s.resource()["dpop_bound_access_tokens_required"] = true },
		"by the registration": func(s *site) {
			s.overrides["/register"] = always(201, object{"client_id": "c", "dpop_bound_access_tokens": true})
		},
		"by an error code":    func(s *site) { s.overrides["/token"] = always(400, object{"error": "invalid_dpop_proof"}) },
		"by the token's type": func(s *site) { s.editTokens(func(_ url.Values, tokens object) { tokens["token_type"] = "DPoP" }) },
		"by the challenge": func(s *site) {
			s.overrides["/mcp"] = func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("WWW-Authenticate", `DPoP algs="ES256"`)
				w.WriteHeader(http.StatusUnauthorized)
			}
		},
		"only by its metadata": func(s *site) {
			s.issuer()["dpop_signing_alg_values_supported"], s.overrides["/token"] = []string{"ES256"}, always(400, object{"error": "invalid_grant"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			shape(s)
			wantFailure(t, clitest.NewUser(t).Run(s.login()...), "DPoP")
		})
	}
}
