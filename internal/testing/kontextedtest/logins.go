package kontextedtest

import (
	"slices"
	"time"
)

// logins is the authorization server's state, guarded by Server.mu.
type logins struct {
	clients       map[string]client
	codes         map[string]code
	accessTokens  map[string]*accessToken
	refreshTokens map[string]*refreshToken

	deny         bool
	endpointDown bool
	onRefresh    func()

	issued    []string
	refreshes int
	reuses    int
}

type accessToken struct {
	scopes []string
	expiry time.Time // zero for never
}

type refreshToken struct {
	consent
	replaced bool
	revoked  bool
}

func (t *refreshToken) live() bool { return !t.replaced && !t.revoked }

func newLogins(deny bool) logins {
	return logins{
		clients:       map[string]client{},
		codes:         map[string]code{},
		accessTokens:  map[string]*accessToken{},
		refreshTokens: map[string]*refreshToken{},
		deny:          deny,
	}
}

// A DeadForm is one of the ways in which a login ends. On a Legacy server each
// makes a refresh fail with 401 invalid_grant.
type DeadForm string

const (
	// Revoked makes a refresh fail with 400 invalid_request, "invalid refresh token".
	Revoked DeadForm = "revoked"
	// Deleted makes a refresh fail with 400 invalid_request, "session not found".
	Deleted DeadForm = "deleted"
	// DatabaseReplaced is Deleted, and besides, access tokens get a 500 and clients are unknown.
	DatabaseReplaced DeadForm = "database replaced"
)

// DeadForms lists every DeadForm.
var DeadForms = []DeadForm{Revoked, Deleted, DatabaseReplaced}

// RevokeLogins ends every login so far, its access tokens included. Later logins work.
func (s *Server) RevokeLogins(form DeadForm) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logins.expireAccessTokens()
	switch form {
	case Revoked:
		for _, token := range s.logins.refreshTokens {
			token.revoked = true
		}
	case Deleted:
		clear(s.logins.refreshTokens)
	case DatabaseReplaced:
		clear(s.logins.refreshTokens)
		clear(s.logins.accessTokens)
		clear(s.logins.clients)
	}
}

// RevokeAccessTokens makes every access token so far get a 401. A refresh mends that.
func (s *Server) RevokeAccessTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logins.expireAccessTokens()
}

func (l *logins) expireAccessTokens() {
	for _, token := range l.accessTokens {
		token.expiry = time.Now()
	}
}

// SetTokenEndpointDown says whether the token endpoint answers 503.
func (s *Server) SetTokenEndpointDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logins.endpointDown = down
}

// OnRefresh sets a hook, or with nil clears it, that runs when a refresh token has
// been replaced and the answer is not yet sent. The hook may block, and may use s.
func (s *Server) OnRefresh(hook func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logins.onRefresh = hook
}

// Mint returns an access token that has no login behind it and never expires by itself.
func (s *Server) Mint() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newAccessToken(requiredScopes, Forever)
}

// Tokens returns every access and refresh token ever issued, to look for in output.
func (s *Server) Tokens() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.logins.issued)
}

// Refreshes counts the refreshes that succeeded.
func (s *Server) Refreshes() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logins.refreshes
}

// Reuses counts the refreshes tried with a replaced token. Each one costs a login.
func (s *Server) Reuses() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logins.reuses
}

// LiveRefreshTokens counts the refresh tokens that would still work.
func (s *Server) LiveRefreshTokens() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := 0
	for _, token := range s.logins.refreshTokens {
		if token.live() {
			count++
		}
	}
	return count
}
