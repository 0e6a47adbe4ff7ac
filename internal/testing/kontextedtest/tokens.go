package kontextedtest

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// An answer is what an OAuth endpoint will send.
type answer struct {
	status int
	body   object
}

func (a answer) write(w http.ResponseWriter) { writeJSON(w, a.status, a.body) }

func oauthError(status int, code, description string) answer {
	return answer{status, object{"error": code, "error_description": description}}
}

func (s *Server) token(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	down, onRefresh := s.logins.endpointDown, s.logins.onRefresh
	s.mu.Unlock()
	if down {
		http.Error(w, "Service Unavailable", http.StatusServiceUnavailable)
		return
	}
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") || r.ParseForm() != nil {
		http.Error(w, "Unsupported Media Type", http.StatusUnsupportedMediaType)
		return
	}
	// A wrong resource, like Basic authentication, uses up neither a code nor a token.
	form := r.PostForm
	audiences := []string{s.Origin, s.Origin + "/", s.URL}
	switch grant := form.Get("grant_type"); {
	case r.Header.Get("Authorization") != "" || form.Get("client_id") == "":
		oauthError(http.StatusBadRequest, "invalid_client", "client_id is required in the body").write(w)
	case !s.options.Legacy && form.Has("resource") && !slices.Contains(audiences, form.Get("resource")):
		oauthError(http.StatusBadRequest, "invalid_request", "requested resource invalid").write(w)
	case grant == "authorization_code":
		s.exchange(form).write(w)
	case grant == "refresh_token":
		answer := s.refresh(form)
		if answer.status == http.StatusOK && onRefresh != nil {
			onRefresh()
		}
		answer.write(w)
	default:
		oauthError(http.StatusBadRequest, "unsupported_grant_type", "unsupported grant_type "+grant).write(w)
	}
}

func (s *Server) exchange(form url.Values) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	code, known := s.logins.codes[form.Get("code")]
	delete(s.logins.codes, form.Get("code"))
	proof := sha256.Sum256([]byte(form.Get("code_verifier")))
	switch {
	case !known:
		return oauthError(http.StatusUnauthorized, "invalid_verification", "Invalid code")
	case code.clientID != form.Get("client_id"):
		return oauthError(http.StatusUnauthorized, "invalid_client", "invalid client_id")
	case code.redirect != form.Get("redirect_uri"):
		return oauthError(http.StatusBadRequest, "invalid_request", "missing verification redirect_uri")
	case code.challenge != base64.RawURLEncoding.EncodeToString(proof[:]):
		return oauthError(http.StatusUnauthorized, "invalid_request", "code verification failed")
	}
	return s.issue(code.consent, form.Has("resource"))
}

func (s *Server) refresh(form url.Values) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	token, known := s.logins.refreshTokens[form.Get("refresh_token")]
	switch {
	case s.options.Legacy && (!known || token.revoked):
		return oauthError(http.StatusUnauthorized, "invalid_grant", "invalid refresh token")
	case !known:
		return oauthError(http.StatusBadRequest, "invalid_request", "session not found")
	case token.clientID != form.Get("client_id"):
		return oauthError(http.StatusBadRequest, "invalid_client", "invalid client_id")
	case token.replaced || token.revoked:
		if token.replaced {
			s.logins.reuses++
		}
		// There is no grace period: the client's newest token goes too.
		maps.DeleteFunc(s.logins.refreshTokens, func(_ string, other *refreshToken) bool {
			return other.clientID == token.clientID && !other.replaced
		})
		return oauthError(http.StatusBadRequest, "invalid_request", "invalid refresh token")
	}
	s.logins.refreshes++
	answer := s.issue(token.consent, form.Has("resource"))
	if s.options.Legacy {
		answer.body["token_type"] = "bearer"
	} else {
		token.replaced = true
	}
	return answer
}

// issue makes a token answer. The caller holds s.mu.
func (s *Server) issue(granted consent, hasResource bool) answer {
	lifetime := s.options.TokenLifetime
	access := random(32) // without a resource: a token that the endpoint has never heard of
	if hasResource || s.options.Legacy {
		access = s.newAccessToken(granted.scopes, lifetime)
	} else {
		s.logins.issued = append(s.logins.issued, access)
	}
	body := object{"access_token": access, "token_type": "Bearer", "scope": strings.Join(granted.scopes, " ")}
	if lifetime != Forever {
		body["expires_in"] = math.Ceil(lifetime.Seconds())
		body["expires_at"] = time.Now().Add(lifetime).Unix()
	}
	if slices.Contains(granted.scopes, offlineAccess) && !s.options.NoRefreshToken {
		refresh := random(32)
		s.logins.refreshTokens[refresh] = &refreshToken{consent: granted}
		s.logins.issued = append(s.logins.issued, refresh)
		body["refresh_token"] = refresh
	}
	return answer{http.StatusOK, body}
}

// newAccessToken makes a token that the endpoint accepts. On the current server
// it has the size and outline of a JWT, but no claims. The caller holds s.mu.
func (s *Server) newAccessToken(scopes []string, lifetime time.Duration) string {
	value := random(max(32, s.options.TokenSize))
	if !s.options.Legacy {
		const header, signatureSize, usualSize = "eyJhbGciOiJFZERTQSJ9", 86, 600
		claimsSize := max(usualSize, s.options.TokenSize) - len(header) - signatureSize - 2
		value = header + "." + random(claimsSize) + "." + random(signatureSize)
	}
	token := &accessToken{scopes: scopes}
	if lifetime != Forever {
		token.expiry = time.Now().Add(lifetime)
	}
	s.logins.accessTokens[value] = token
	s.logins.issued = append(s.logins.issued, value)
	return value
}

// revoke ends a refresh token. Revoking an access token succeeds and changes nothing.
func (s *Server) revoke(w http.ResponseWriter, r *http.Request) {
	value := r.PostFormValue("token")
	s.mu.Lock()
	defer s.mu.Unlock()
	if token := s.logins.refreshTokens[value]; token != nil && token.live() && token.clientID == r.PostFormValue("client_id") {
		token.revoked = true
	} else if s.logins.accessTokens[value] == nil {
		oauthError(http.StatusBadRequest, "invalid_request", "token not found").write(w)
		return
	}
	w.Header().Set("Content-Type", "application/json")
}

// authenticate reports whether the request's token is good, and answers it if not.
func (s *Server) authenticate(w http.ResponseWriter, r *http.Request) bool {
	value := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	var token accessToken
	s.mu.Lock()
	stored, known := s.logins.accessTokens[value]
	if known {
		token = *stored
	}
	s.mu.Unlock()

	missing, lacksScope := firstMissing(requiredScopes, token.scopes)
	switch {
	case value == "":
		s.challenge(w, "missing authorization header")
	case !known && !s.options.Legacy && strings.Count(value, ".") == 2:
		writeJSON(w, http.StatusInternalServerError, object{
			"error":   "Internal Server Error",
			"message": "JWKSNoMatchingKey: no applicable key found in the JSON Web Key Set",
		})
	case !known:
		s.challenge(w, "no token payload")
	case !token.expiry.IsZero() && !time.Now().Before(token.expiry):
		s.challenge(w, "token expired")
	case lacksScope && !s.options.Legacy:
		http.Error(w, "invalid scope "+missing, http.StatusForbidden)
	default:
		return true
	}
	return false
}
