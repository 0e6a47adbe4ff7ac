package oauth

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/kontexted/kontexted-mcp/profiles"
)

const (
	longestMargin = time.Minute     // how long before its expiry a token is due
	earlyPause    = 5 * time.Second // between tries to renew a token that still works
	keptSecrets   = 24              // a slow reply may echo a token from several refreshes ago
)

// credentials are a profile's tokens at one moment. New tokens make new
// credentials, so a pointer says which ones a request was sent with.
type credentials struct {
	profile       *profiles.Profile // never changed
	authorization string            // the header's value; empty before the first sign-in
	secrets       []string          // these credentials' and their predecessors'
	transit       time.Duration     // how long the issuer took to deliver them, if this process asked
	due           atomic.Int64      // when to try renewing, in Unix nanoseconds; 0 for never
}

func newCredentials(p *profiles.Profile, earlier []string) *credentials {
	c := &credentials{profile: p}
	secrets := []string{p.Connection.Token, p.SignIn.ClientSecret}
	if p.Connection.Token != "" {
		c.authorization = "Bearer " + p.Connection.Token
	} else if o := p.OAuth; o != nil {
		if o.AccessToken != "" {
			c.authorization = "Bearer " + o.AccessToken
		}
		if c.renewable() && !o.Expiry.IsZero() {
			c.due.Store(o.Expiry.Add(-min(o.Expiry.Sub(o.IssuedAt)/4, longestMargin)).UnixNano())
		}
		secrets = append(secrets, o.AccessToken, o.RefreshToken, o.ClientSecret)
	}
	for _, secret := range append(secrets, earlier...) {
		if secret != "" && len(c.secrets) < keptSecrets && !slices.Contains(c.secrets, secret) {
			c.secrets = append(c.secrets, secret)
		}
	}
	return c
}

func (c *credentials) renewable() bool {
	p := c.profile
	return p.Connection.Token == "" && p.OAuth != nil && (p.OAuth.RefreshToken != "" || p.SignIn.Grant == profiles.GrantClientCredentials)
}

// expired goes by the wall clock, which keeps running during sleep. A token that
// cannot be renewed never counts as expired: the server is the better judge.
func (c *credentials) expired() bool {
	return c.due.Load() != 0 && time.Now().UnixNano() >= c.profile.OAuth.Expiry.UnixNano()
}

// mayHaveExpired reports whether age can explain a server's refusal. A token's life
// may have begun when it was asked for, and servers count it in whole seconds.
func (c *credentials) mayHaveExpired() bool {
	return c.due.Load() != 0 && time.Until(c.profile.OAuth.Expiry) < c.transit+time.Second
}

// claimEarlyRenewal reports whether the token is due, to one caller in each earlyPause.
func (c *credentials) claimEarlyRenewal() bool {
	due, now := c.due.Load(), time.Now().UnixNano()
	return due != 0 && now >= due && c.due.CompareAndSwap(due, now+int64(earlyPause))
}

// clone returns a profile whose tokens may be changed.
func (c *credentials) clone() *profiles.Profile { return cloneProfile(c.profile) }

func cloneProfile(p *profiles.Profile) *profiles.Profile {
	clone := *p
	if p.OAuth != nil {
		clone.OAuth = new(*p.OAuth)
	}
	return &clone
}

// A version tells one state of a profile's credentials from another.
type version struct {
	login string
	tokens
}

type tokens struct {
	ready, access, refresh string
	issued                 int64 // an issuer may hand out the same token again
}

func versionOf(p *profiles.Profile) version {
	v := version{login: p.Login, tokens: tokens{ready: p.Connection.Token}}
	if o := p.OAuth; o != nil {
		v.access, v.refresh, v.issued = o.AccessToken, o.RefreshToken, o.IssuedAt.Unix()
	}
	return v
}
