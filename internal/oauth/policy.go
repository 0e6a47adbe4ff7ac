package oauth

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/profiles"
)

const (
	maxDocument    = 1 << 20
	requestTimeout = 30 * time.Second
)

// client returns the client for metadata and for the issuer's endpoints.
func (n *access) client(timeout time.Duration) *http.Client {
	return &http.Client{
		Transport: n,
		Timeout:   timeout,
		CheckRedirect: func(req *http.Request, via []*http.Request) error {
			if via[0].Method == http.MethodGet && len(via) < 5 {
				return nil // a request for metadata holds no credentials
			}
			return network.SameOrigin(req, via)
		},
	}
}

// RoundTrip sends a request to an address that a server chose, if admit allows it.
func (n *access) RoundTrip(req *http.Request) (*http.Response, error) {
	// A refresh cannot be sent twice, so it never risks a connection that has lain idle.
	transport := n.base.Clone()
	transport.DisableKeepAlives = true
	transport.HTTP2 = nil // an overdue ping would drop the answer that arrived while the process was suspended

	publicOnly, err := n.admit(req.Context(), req.URL)
	if err != nil {
		closeBody(req)
		return nil, err
	}
	if proxy, _ := transport.Proxy(req); publicOnly && proxy == nil {
		transport.DialContext = n.dialPublic
	}
	if n.isServer(req.URL) {
		req = n.withHeaders(req, "")
	}
	resp, err := transport.RoundTrip(req)
	if errors.As(err, new(x509.UnknownAuthorityError)) {
		err = WithFlags(err, "if the certificate comes from a private authority", "--ca-file", "FILE")
	}
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxDocument+1))
	if err != nil {
		return nil, err
	}
	if len(body) > maxDocument {
		return nil, fmt.Errorf("the answer is over the limit of %d MiB", maxDocument>>20)
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

// NeedsOtherAuthority reports whether the certificate at address, which is one of p's, comes
// from none of the given authorities.
func NeedsOtherAuthority(ctx context.Context, p *profiles.Profile, address string, authorities *x509.CertPool) bool {
	n, err := newNetwork(p)
	if err != nil {
		return false
	}
	n.base.TLSClientConfig.RootCAs = authorities
	req, err := http.NewRequestWithContext(ctx, http.MethodHead, address, nil)
	if err == nil {
		_, err = n.do("checking the certificate", req, 5*time.Second, nil)
	}
	return errors.As(err, new(x509.UnknownAuthorityError))
}

// check is admit for an address that is still text.
func (n *access) check(ctx context.Context, what, address string) error {
	u, err := url.Parse(address)
	if err != nil {
		return fmt.Errorf("refused the %s %s: it is not a URL", what, quote(address))
	}
	if _, err := n.admit(ctx, u); err != nil {
		return fmt.Errorf("refused the %s: %w", what, err)
	}
	return nil
}

// admit judges an address that a server chose. A server on the user's own network
// may name any host. A public one may name only public hosts, and then publicOnly is true.
func (n *access) admit(ctx context.Context, u *url.URL) (publicOnly bool, err error) {
	if !isWebURL(u) || u.User != nil {
		return false, fmt.Errorf("%s is not a plain http or https address", quote(u.Redacted()))
	}
	if n.isServer(u) {
		return false, nil
	}
	own := n.addresses(ctx, n.server.Hostname())
	publicOnly = len(own) == 0 || slices.ContainsFunc(own, isPublic)
	if publicOnly && slices.ContainsFunc(n.addresses(ctx, u.Hostname()), func(a netip.Addr) bool { return !isPublic(a) }) {
		return false, privateAddressError(u.Host)
	}
	local := network.IsLoopback(u.Hostname()) && network.IsLoopback(n.server.Hostname())
	if u.Scheme == "http" && !local && !n.allowHTTP {
		return false, plainHTTPError(u)
	}
	return publicOnly, nil
}

// addresses returns what host stands for: nothing, if only a proxy can resolve it.
func (n *access) addresses(ctx context.Context, host string) []netip.Addr {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}
	}
	// Browsers and proxies read a host such as 0x7f.1 as an address. No public name ends in a number.
	name := strings.TrimSuffix(host, ".")
	last := name[strings.LastIndex(name, ".")+1:]
	if network.IsLoopback(host) || last == "" || '0' <= last[0] && last[0] <= '9' {
		return []netip.Addr{netip.IPv6Loopback()}
	}
	addrs, _ := n.lookup(ctx, "ip", host)
	return addrs
}

// dialPublic judges the address again once connected and before a byte is sent,
// because a name can resolve differently each time.
func (n *access) dialPublic(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := n.base.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if peer, err := netip.ParseAddrPort(conn.RemoteAddr().String()); err != nil || !isPublic(peer.Addr()) {
		conn.Close()
		return nil, privateAddressError(address)
	}
	return conn, nil
}

func isPublic(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	if netip.MustParsePrefix("64:ff9b::/96").Contains(addr) { // NAT64 leads to the IPv4 address in its last bytes
		addr, _ = netip.AddrFromSlice(addr.AsSlice()[12:])
	}
	for _, reserved := range []string{"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4", "::/96", "64:ff9b:1::/48", "fec0::/10"} {
		if netip.MustParsePrefix(reserved).Contains(addr) {
			return false
		}
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate()
}

func privateAddressError(host string) error {
	return fmt.Errorf("%s is a private address, which a public server may not send us to", quote(host))
}

// quote makes a server's text fit for a message.
func quote(text string) string { return fmt.Sprintf("%q", sanitize.OneLine(text, 200)) }

func closeBody(req *http.Request) {
	if req.Body != nil {
		req.Body.Close()
	}
}
