// Package network makes the HTTP connections, and compares the addresses they lead to.
package network

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// Origin returns u's scheme, host and port in one spelling.
func Origin(u *url.URL) string {
	host := strings.ToLower(u.Host)
	host = strings.TrimSuffix(host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	return u.Scheme + "://" + host
}

// IsLoopback reports whether host, without a port, can only name this machine.
func IsLoopback(host string) bool {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || err == nil && addr.IsLoopback()
}

// SameOrigin is a redirect policy under which credentials never leave the origin
// that they were meant for, and a request never changes its method.
func SameOrigin(req *http.Request, via []*http.Request) error {
	switch {
	case Origin(req.URL) != Origin(via[0].URL):
		return fmt.Errorf("refused a redirect to another origin, %s; use that address if you trust it", Origin(req.URL))
	case req.Method != via[0].Method:
		return http.ErrUseLastResponse
	case len(via) >= 5:
		return errors.New("too many redirects")
	}
	return nil
}

// BaseURL checks a service's address as a user typed it, and returns it without
// a trailing slash. Its error never quotes the address, which may hold a password.
func BaseURL(typed string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(typed))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", errors.New("must be an address that starts with http:// or https://")
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return "", errors.New("must have no credentials, query or fragment")
	}
	return strings.TrimRight(u.Scheme+"://"+u.Host+u.EscapedPath(), "/"), nil
}
