package network

import (
	"context"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"sync"
)

// What one jar holds at most: the least that RFC 6265 section 6.1 asks for a domain.
const (
	maxCookies    = 50
	maxCookieSize = 4096
)

// A Jar keeps cookies in memory, such as the one by which a load balancer finds a
// session's machine. Unlike a browser, it returns a cookie only to the origin that
// set it, port included. Its zero value is empty and ready.
type Jar struct {
	mu       sync.Mutex
	byOrigin map[string]*cookiejar.Jar
	held     map[cookieKey]bool
}

type cookieKey struct{ origin, name, domain, path string }

// SetCookies implements http.CookieJar.
func (j *Jar) SetCookies(u *url.URL, cookies []*http.Cookie) {
	j.mu.Lock()
	defer j.mu.Unlock()
	origin := Origin(u)
	for _, cookie := range cookies {
		key := cookieKey{origin, cookie.Name, cookie.Domain, cookie.Path}
		if len(cookie.Raw) > maxCookieSize {
			continue
		}
		// A full jar starts afresh, as a balancer's newest cookie is the one that matters.
		if j.held == nil || len(j.held) == maxCookies && !j.held[key] {
			j.byOrigin, j.held = map[string]*cookiejar.Jar{}, map[cookieKey]bool{}
		}
		if j.byOrigin[origin] == nil {
			j.byOrigin[origin], _ = cookiejar.New(nil) // it never fails
		}
		j.held[key] = true
		j.byOrigin[origin].SetCookies(u, []*http.Cookie{cookie})
	}
}

// Cookies implements http.CookieJar.
func (j *Jar) Cookies(u *url.URL) []*http.Cookie {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.held == nil || j.byOrigin[Origin(u)] == nil {
		return nil
	}
	return j.byOrigin[Origin(u)].Cookies(u)
}

type jarKey struct{}

// WithCookies returns a context with an empty Jar, for work whose cookies must not
// mix with anyone else's.
func WithCookies(ctx context.Context) context.Context {
	return context.WithValue(ctx, jarKey{}, new(Jar))
}

// JarOf returns the Jar of WithCookies, or nil.
func JarOf(ctx context.Context) *Jar {
	jar, _ := ctx.Value(jarKey{}).(*Jar)
	return jar
}
