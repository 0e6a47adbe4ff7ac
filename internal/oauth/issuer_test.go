package oauth_test

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"
)

type object = map[string]any

const (
	resourcePath = "/.well-known/oauth-protected-resource"
	issuerPath   = "/.well-known/oauth-authorization-server"
	clientSecret = "s3cret/with+signs:&="
)

// A site is an MCP server that follows the specification, and is its own issuer.
// Its tool "write" needs the scope "write". Set its fields before the first request.
type site struct {
	*httptest.Server
	endpoint  string
	documents map[string]object           // by path
	overrides map[string]http.HandlerFunc // by path
	method    string                      // how clients must authenticate
	key       crypto.PublicKey            // for private_key_jwt
	audience  string                      // of a client assertion, if not the issuer
	challenge string                      // the parameters of a 401
	apiKey    string                      // if set, the X-Api-Key that stands in for a token

	mu       *sync.Mutex // two sites that share their tokens share this too
	tools    http.Handler
	clients  int
	requests []*http.Request
	codes    map[string]url.Values
	access   map[string]string // the scopes of each token
	refresh  map[string]string
	spent    map[string]bool // the ids of assertions
}

func newSite(t *testing.T) *site { return newSiteWithTLS(t, nil) }

func newSiteWithTLS(t *testing.T, config *tls.Config) *site {
	s := &site{
		mu: new(sync.Mutex), method: "none", overrides: map[string]http.HandlerFunc{},
		codes: map[string]url.Values{}, access: map[string]string{}, refresh: map[string]string{}, spent: map[string]bool{},
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "site", Version: "1"}, nil)
	for _, name := range []string{"read", "write"} {
		tool := &mcp.Tool{Name: name, InputSchema: object{"type": "object"}, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
		server.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil
		})
	}
	s.tools = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	if s.TLS, s.EnableHTTP2 = config, true; config != nil {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	s.endpoint = s.URL + "/mcp"
	s.documents = map[string]object{
		resourcePath + "/mcp": {"resource": s.endpoint, "authorization_servers": []string{s.URL}, "scopes_supported": []string{"read"}},
		issuerPath: {
			"issuer": s.URL, "authorization_endpoint": s.URL + "/authorize", "token_endpoint": s.URL + "/token",
			"registration_endpoint": s.URL + "/register", "revocation_endpoint": s.URL + "/revoke",
			"device_authorization_endpoint": s.URL + "/device", "code_challenge_methods_supported": []string{"S256"},
		},
	}
	return s
}

func (s *site) resource() object { return s.documents[resourcePath+"/mcp"] }
func (s *site) issuer() object   { return s.documents[issuerPath] }

func (s *site) require(method string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.method, s.issuer()["token_endpoint_auth_methods_supported"] = method, []string{method}
}

// seen returns the requests to path so far, or all of them, with their forms parsed.
func (s *site) seen(path string) []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r *http.Request) bool { return path != "" && r.URL.Path != path })
}

// askedScopes returns the scope parameter of each authorization request.
func (s *site) askedScopes() (scopes []string) {
	for _, r := range s.seen("/authorize") {
		scopes = append(scopes, r.Form.Get("scope"))
	}
	return scopes
}

func (s *site) revokeAccessTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.access)
}

func (s *site) acceptKey(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apiKey = key
}

func answer(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func always(status int, body object) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { answer(w, status, body) }
}

func (s *site) serve(w http.ResponseWriter, r *http.Request) {
	_ = r.ParseForm()
	s.mu.Lock()
	s.requests = append(s.requests, r.Clone(r.Context()))
	s.mu.Unlock()
	switch path := r.URL.Path; {
	case s.overrides[path] != nil:
		s.overrides[path](w, r)
	case s.documents[path] != nil:
		answer(w, http.StatusOK, s.documents[path])
	case path != "/mcp":
		s.serveOAuth(w, r)
	default:
		s.serveTools(w, r)
	}
}

func (s *site) serveTools(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	scopes, known := s.access[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
	hasKey := s.apiKey != "" && r.Header.Get("X-Api-Key") == s.apiKey
	s.mu.Unlock()
	switch {
	case !known && !hasKey:
		w.Header().Set("WWW-Authenticate", "Bearer "+s.challenge)
		w.WriteHeader(http.StatusUnauthorized)
	case r.Header.Get("Mcp-Name") == "write" && !slices.Contains(strings.Fields(scopes), "write"):
		w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="write"`)
		w.WriteHeader(http.StatusForbidden)
	default:
		s.tools.ServeHTTP(w, r)
	}
}

func (s *site) serveOAuth(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch path := r.URL.Path; {
	case path == "/register":
		var client object
		if json.NewDecoder(r.Body).Decode(&client) != nil || client["application_type"] != "native" || client["token_endpoint_auth_method"] != s.method {
			answer(w, http.StatusBadRequest, object{"error": "invalid_client_metadata"})
			return
		}
		if s.clients++; s.method != "none" {
			client["client_secret"] = clientSecret
		}
		client["client_id"] = fmt.Sprint("registered-", s.clients)
		answer(w, http.StatusCreated, client)
	case path == "/authorize":
		code := rand.Text()
		s.codes[code] = maps.Clone(r.Form)
		back := url.Values{"code": {code}, "state": r.Form["state"]}
		http.Redirect(w, r, r.Form.Get("redirect_uri")+"?"+back.Encode(), http.StatusFound)
	case path == "/verify":
		s.codes["device"].Set("approved", "yes")
	case path != "/device" && path != "/token" && path != "/revoke":
		http.NotFound(w, r)
	case !s.authenticates(r):
		answer(w, http.StatusUnauthorized, object{"error": "invalid_client"})
	case path == "/device":
		s.codes["device"] = maps.Clone(r.Form)
		answer(w, http.StatusOK, object{"device_code": "device", "user_code": "ABCD-1234", "verification_uri": s.URL + "/verify", "interval": 1, "expires_in": 600})
	case path == "/revoke":
		delete(s.refresh, r.Form.Get("token"))
	default:
		s.serveToken(w, r.Form)
	}
}

func (s *site) authenticates(r *http.Request) bool {
	_, password, basic := r.BasicAuth()
	password, _ = url.QueryUnescape(password)
	switch s.method {
	case "client_secret_basic":
		return password == clientSecret && !r.Form.Has("client_secret")
	case "client_secret_post":
		return !basic && r.Form.Get("client_secret") == clientSecret
	case "private_key_jwt":
		var claims jwt.Claims
		token, err := jwt.ParseSigned(r.Form.Get("client_assertion"), []jose.SignatureAlgorithm{jose.RS256, jose.ES256, jose.ES384, jose.EdDSA})
		if err != nil || token.Claims(s.key, &claims) != nil || s.spent[claims.ID] {
			return false
		}
		s.spent[claims.ID] = true
		id := r.Form.Get("client_id")
		return claims.Validate(jwt.Expected{Issuer: id, Subject: id, AnyAudience: []string{cmp.Or(s.audience, s.URL)}}) == nil
	}
	return !basic && r.Form.Get("client_id") != "" && !r.Form.Has("client_secret")
}

func (s *site) serveToken(w http.ResponseWriter, form url.Values) {
	scopes, valid := form.Get("scope"), true
	tokens := object{"access_token": rand.Text(), "refresh_token": rand.Text(), "token_type": "Bearer", "expires_in": 3600}
	switch form.Get("grant_type") {
	case "authorization_code":
		asked := s.codes[form.Get("code")]
		delete(s.codes, form.Get("code"))
		scopes = asked.Get("scope")
		valid = asked.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(form.Get("code_verifier")) && asked.Get("redirect_uri") == form.Get("redirect_uri")
	case "refresh_token":
		scopes, valid = s.refresh[form.Get("refresh_token")]
		delete(s.refresh, form.Get("refresh_token"))
	case "urn:ietf:params:oauth:grant-type:device_code":
		asked := s.codes[form.Get("device_code")]
		if scopes = asked.Get("scope"); !asked.Has("approved") {
			answer(w, http.StatusBadRequest, object{"error": "authorization_pending"})
			return
		}
	case "client_credentials":
		delete(tokens, "refresh_token")
	}
	if !valid {
		answer(w, http.StatusBadRequest, object{"error": "invalid_grant"})
		return
	}
	s.access[fmt.Sprint(tokens["access_token"])], s.refresh[fmt.Sprint(tokens["refresh_token"])] = scopes, scopes
	answer(w, http.StatusOK, tokens)
}
