package oauth

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/profiles"
)

// offlineNetwork has a resolver of its own and cannot dial.
func offlineNetwork(t *testing.T, server string, allowHTTP bool) *access {
	t.Helper()
	n, err := newNetwork(&profiles.Profile{ServerURL: server, Connection: profiles.Connection{AllowHTTP: allowHTTP}})
	if err != nil {
		t.Fatal(err)
	}
	hosts := map[string]string{
		"mcp.example": "203.0.113.1", "id.example": "203.0.113.2 2001:db8::2",
		"mcp.corp": "10.0.0.1", "id.corp": "10.0.0.2", "mixed.example": "203.0.113.3 192.168.0.3",
	}
	n.lookup = func(_ context.Context, _, host string) (addrs []netip.Addr, _ error) {
		for addr := range strings.FieldsSeq(hosts[host]) {
			addrs = append(addrs, netip.MustParseAddr(addr))
		}
		return addrs, nil
	}
	n.base.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	n.base.DialContext = func(_ context.Context, _, address string) (net.Conn, error) {
		t.Errorf("dialled %s", address)
		return nil, errors.ErrUnsupported
	}
	return n
}

func TestWhereAServerMaySendUs(t *testing.T) {
	const public, private, local = "https://mcp.example/mcp", "https://mcp.corp/mcp", "http://localhost:4242/mcp"
	for _, tt := range []struct {
		server, target string
		allowHTTP      bool
		refusal        string
	}{
		{public, "https://id.example/token", false, ""},
		{public, "https://known-only-to-a-proxy.example/token", false, ""},
		{public, "https://id.corp/token", true, "private address"},
		{public, "https://mixed.example/token", false, "private address"},
		{public, "https://localhost/token", false, "private address"},
		{public, "https://a.LOCALHOST./token", false, "private address"},
		{public, "https://169.254.1.1/token", false, "private address"},
		{public, "https://100.64.0.1/token", false, "private address"},
		{public, "https://0.0.0.0/token", false, "private address"},
		{public, "https://0x7f.1/token", false, "private address"},
		{public, "https://2130706433/token", false, "private address"},
		{public, "https://[::ffff:10.0.0.1]/token", false, "private address"},
		{public, "https://[64:ff9b::a00:1]/token", false, "private address"},
		{public, "https://[fd00::1]/token", false, "private address"},
		{public, "https://[fe80::1%25eth0]/token", false, "private address"},
		{"https://mixed.example/mcp", "https://id.corp/token", false, "private address"},
		{"https://unresolved.example/mcp", "https://id.corp/token", false, "private address"},
		{public, "http://id.example/token", false, "--allow-http"},
		{public, "http://mcp.example/token", false, "--allow-http"},
		{public, "http://id.example/token", true, ""},
		{public, "javascript:alert(1)", true, "not a plain http"},
		{public, "file://id.example/etc/passwd", true, "not a plain http"},
		{public, "https://id.example@mcp.example/", true, "not a plain http"},
		{private, "https://id.corp/token", false, ""},
		{private, "https://id.example/token", false, ""},
		{private, "http://localhost:9/token", false, "--allow-http"},
		{local, "http://127.0.0.1:9/token", false, ""},
		{local, "http://id.localhost/token", false, ""},
		{local, "http://id.corp/token", false, "--allow-http"},
	} {
		err := offlineNetwork(t, tt.server, tt.allowHTTP).check(t.Context(), "address", tt.target)
		if (err == nil) != (tt.refusal == "") || err != nil && !strings.Contains(err.Error(), tt.refusal) {
			t.Errorf("%s naming %s (allow http: %t): got %v, want %q", tt.server, tt.target, tt.allowHTTP, err, tt.refusal)
		}
	}
}

func TestPrivateAddressIsNeverDialled(t *testing.T) {
	err := offlineNetwork(t, "https://mcp.example/mcp", false).getDocument(t.Context(), "https://id.corp/metadata", new(struct{}))
	if err == nil || !strings.Contains(err.Error(), "private address") {
		t.Errorf("got %v, want a refusal", err)
	}
}

type connTo struct {
	net.Conn
	peer string
}

func (c connTo) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.peer))
}

func TestNameThatTurnsPrivateGetsNoBytes(t *testing.T) {
	n := offlineNetwork(t, "https://mcp.example/mcp", false)
	ours, theirs := net.Pipe()
	n.base.DialContext = func(context.Context, string, string) (net.Conn, error) { return connTo{ours, "10.0.0.9:443"}, nil }
	err := n.getDocument(t.Context(), "https://id.example/metadata", new(struct{}))
	if err == nil || !strings.Contains(err.Error(), "private address") {
		t.Fatalf("got %v, want a refusal", err)
	}
	if sent, _ := io.ReadAll(theirs); len(sent) > 0 {
		t.Errorf("sent %d bytes", len(sent))
	}
}

func TestSameOrigin(t *testing.T) {
	for _, tt := range []struct {
		a, b string
		want bool
	}{
		{"http://localhost:1/a", "http://127.0.0.1:1/b", true},
		{"http://[::1]:1", "http://LOCALHOST:1", true},
		{"http://127.0.0.1", "http://localhost:80", true},
		{"https://h.example", "https://H.example:443", true},
		{"http://localhost:1", "http://127.0.0.1:2", false},
		{"http://localhost:1", "https://localhost:1", false},
		{"http://a.localhost:1", "http://localhost:1", false},
	} {
		a, _ := url.Parse(tt.a)
		b, _ := url.Parse(tt.b)
		if got := Origin(a) == Origin(b); got != tt.want {
			t.Errorf("%s and %s have one origin: %t", a, b, got)
		}
	}
}
