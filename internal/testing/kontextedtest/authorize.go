package kontextedtest

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// A client is a registered OAuth client.
type client struct {
	redirects []string
	scopes    []string // the most that it may ask for
}

// A consent is what the user allowed one client to do.
type consent struct {
	clientID string
	scopes   []string
}

// A code is an authorization code that has not been used.
type code struct {
	consent
	redirect  string
	challenge string
}

// SetDeny says whether the user refuses consent from now on.
func (s *Server) SetDeny(deny bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logins.deny = deny
}

func (s *Server) register(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		Name       string   `json:"client_name"`
		Redirects  []string `json:"redirect_uris"`
		AuthMethod string   `json:"token_endpoint_auth_method"`
		Grants     []string `json:"grant_types"`
		Responses  []string `json:"response_types"`
		Scope      string   `json:"scope"`
	}
	err := json.NewDecoder(r.Body).Decode(&asked)
	scopes, allowed := scopesWithin(asked.Scope, allScopes)
	switch {
	case err != nil || len(asked.Redirects) == 0:
		oauthError(http.StatusBadRequest, "invalid_redirect_uri", "redirect_uris is required").write(w)
		return
	case asked.AuthMethod != "none":
		oauthError(http.StatusUnauthorized, "invalid_request", "authentication is required to register a confidential client").write(w)
		return
	case !allowed:
		oauthError(http.StatusBadRequest, "invalid_scope", "cannot request that scope").write(w)
		return
	case asked.Name == "":
		w.WriteHeader(http.StatusInternalServerError)
		return
	}

	id := random(32)
	s.mu.Lock()
	s.logins.clients[id] = client{asked.Redirects, scopes}
	s.mu.Unlock()
	status := http.StatusOK
	if s.options.Legacy {
		status = http.StatusCreated
	}
	writeJSON(w, status, object{
		"client_id": id, "client_id_issued_at": time.Now().Unix(), "client_name": asked.Name,
		"redirect_uris": asked.Redirects, "token_endpoint_auth_method": "none",
		"grant_types": asked.Grants, "response_types": asked.Responses,
		"scope": strings.Join(scopes, " "), "public": true, "disabled": false,
	})
}

// authorize plays a user who is signed in and decides at once. It sends no iss.
func (s *Server) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	clientID, redirect := query.Get("client_id"), query.Get("redirect_uri")
	s.mu.Lock()
	defer s.mu.Unlock()

	client, known := s.logins.clients[clientID]
	callback, err := url.Parse(redirect)
	switch {
	case !known:
		http.Redirect(w, r, authPath+"/error?error=invalid_client", http.StatusFound)
		return
	case err != nil || !slices.Contains(client.redirects, redirect): // even a loopback port must match
		http.Redirect(w, r, authPath+"/error?error=invalid_redirect", http.StatusFound)
		return
	}

	answer := callback.Query()
	fail := func(code, description string) {
		answer.Set("error", code)
		answer.Set("error_description", description)
	}
	scopes, allowed := scopesWithin(query.Get("scope"), client.scopes)
	switch {
	case query.Get("response_type") != "code":
		fail("unsupported_response_type", "only code is supported")
	case !allowed:
		fail("invalid_scope", "the client may not ask for these scopes")
	case query.Get("code_challenge") == "" || query.Get("code_challenge_method") != "S256":
		fail("invalid_request", "pkce is required")
	case s.options.Legacy && query.Get("prompt") == "consent":
		fail("server_error", "there is no consent page")
	case s.logins.deny:
		fail("access_denied", "User denied access")
	default:
		answer.Set("code", random(32))
		s.logins.codes[answer.Get("code")] = code{consent{clientID, scopes}, redirect, query.Get("code_challenge")}
	}
	// The legacy server's errors carry no state.
	if query.Has("state") && (answer.Has("code") || !s.options.Legacy) {
		answer.Set("state", query.Get("state"))
	}
	callback.RawQuery = answer.Encode()
	http.Redirect(w, r, callback.String(), http.StatusFound)
}

// scopesWithin parses scope, of which an empty one asks for the whole ceiling.
func scopesWithin(scope string, ceiling []string) (scopes []string, allowed bool) {
	if scopes = strings.Fields(scope); len(scopes) == 0 {
		return ceiling, true
	}
	_, exceeds := firstMissing(scopes, ceiling)
	return scopes, !exceeds
}

func firstMissing(wanted, held []string) (string, bool) {
	for _, scope := range wanted {
		if !slices.Contains(held, scope) {
			return scope, true
		}
	}
	return "", false
}

func random(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()[:size]
}
