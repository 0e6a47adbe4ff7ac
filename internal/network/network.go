// Package network makes the HTTP connections, and compares the addresses they lead to.
package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

// NewTransport returns a transport that honours the proxy variables, keeps a
// connection for each concurrent call, and notices one that died during sleep.
func NewTransport() *http.Transport {
	dialer := &net.Dialer{
		Timeout:         10 * time.Second,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 5 * time.Second, Count: 3},
	}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			return dialer.DialContext(ctx, network, dialAddress(address))
		},
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second, PingTimeout: 10 * time.Second},
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     90 * time.Second,
		TLSHandshakeTimeout: 10 * time.Second,
	}
}

// dialAddress keeps the names of this machine from DNS: they may use plain http,
// so it has no say in where they lead (RFC 6761 section 6.3).
func dialAddress(address string) string {
	if host, port, _ := net.SplitHostPort(address); IsLoopback(host) && net.ParseIP(host) == nil {
		return "localhost:" + port
	}
	return address
}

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
