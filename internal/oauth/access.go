package oauth

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// An access is how one profile reaches its server and that server's issuer.
type access struct {
	server    *url.URL
	allowHTTP bool
	header    http.Header // for the server's origin only
	secrets   []string
	base      *http.Transport
	lookup    func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// newNetwork reads the files that p names, and contacts nobody.
func newNetwork(p *profiles.Profile) (*access, error) {
	server, err := url.Parse(p.ServerURL)
	if err != nil || !isWebURL(server) {
		return nil, errors.New("the server's address must start with http:// or https://")
	}
	n := &access{
		server:    server,
		allowHTTP: p.Connection.AllowHTTP,
		header:    make(http.Header),
		base:      network.NewTransport(),
		lookup:    net.DefaultResolver.LookupNetIP,
	}
	if server.Scheme == "http" && !n.allowHTTP && !network.IsLoopback(server.Hostname()) {
		return nil, plainHTTPError(server)
	}
	for name, value := range p.Connection.Headers {
		n.header.Set(name, value)
		if len(value) > 3 { // hiding a value such as "1" would only garble messages
			n.secrets = append(n.secrets, value)
		}
	}
	for _, values := range server.Query() { // a long one is likely to be a key
		n.secrets = append(n.secrets, slices.DeleteFunc(values, func(value string) bool { return len(value) < 12 })...)
	}
	if n.base.TLSClientConfig, err = tlsConfig(p.Connection); err != nil {
		return nil, err
	}
	if err := n.useProxy(p.Connection.HTTPProxy); err != nil {
		return nil, err
	}
	return n, nil
}

func (n *access) useProxy(address string) error {
	if address == "" {
		n.base.Proxy = func(req *http.Request) (*url.URL, error) {
			if network.IsLoopback(req.URL.Hostname()) {
				return nil, nil
			}
			return http.ProxyFromEnvironment(req)
		}
		return nil
	}
	proxy, err := url.Parse(address)
	if err != nil { // which would quote the password
		return hint.With(errors.New("the profile's proxy is not a URL"), "log in again with --http-proxy")
	}
	if password, ok := proxy.User.Password(); ok {
		n.secrets = append(n.secrets, password, basicCredentials(proxy.User.Username(), password))
	}
	n.base.Proxy = http.ProxyURL(proxy)
	return nil
}

func tlsConfig(c profiles.Connection) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CAFile != "" {
		authorities, err := readText("--ca-file", c.CAFile)
		if err != nil {
			return nil, err
		}
		// The issuer may well have a public certificate although the server has not.
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			config.RootCAs = x509.NewCertPool()
		}
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("--ca-file %s holds no PEM certificate", c.CAFile)
		}
	}
	if c.ClientCert != "" {
		cert, err := readText("--client-cert", c.ClientCert)
		if err != nil {
			return nil, err
		}
		key, err := readText("--client-key", c.ClientKey)
		if err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("--client-cert and --client-key must be a PEM certificate and its unencrypted key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// readText reads the file that flag names, however an editor or a paste left it.
func readText(flag, path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", flag, err)
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return nil, fmt.Errorf("reading %s: %w", flag, err)
	}
	var text []byte
	for line := range strings.FieldsFuncSeq(string(data), func(r rune) bool { return r == '\r' || r == '\n' }) {
		text = append(append(text, strings.TrimSpace(line)...), '\n')
	}
	return text, nil
}

// withHeaders returns a copy of req, which is bound for the server's origin, with
// the profile's headers and then authorization, unless that is empty.
func (n *access) withHeaders(req *http.Request, authorization string) *http.Request {
	out := *req
	out.Header = make(http.Header, len(req.Header)+len(n.header)+1)
	maps.Copy(out.Header, n.header)
	maps.Copy(out.Header, req.Header)
	if own, kept := n.header.Get("Cookie"), req.Header.Get("Cookie"); own != "" && kept != "" {
		out.Header.Set("Cookie", own+"; "+kept) // the profile's, and a load balancer's
	}
	if authorization != "" {
		out.Header["Authorization"] = []string{authorization}
	}
	return &out
}

func (n *access) isServer(u *url.URL) bool {
	return u.Scheme == n.server.Scheme && u.Host == n.server.Host || Origin(u) == Origin(n.server)
}

// Origin is network.Origin with the spellings of loopback counted as one host.
// Names under .localhost stay apart, since one port may serve several of them.
func Origin(u *url.URL) string {
	if host := u.Hostname(); host == "127.0.0.1" || host == "::1" {
		u = &url.URL{Scheme: u.Scheme, Host: strings.TrimSuffix("localhost:"+u.Port(), ":")}
	}
	return network.Origin(u)
}

func isWebURL(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

func plainHTTPError(u *url.URL) error {
	return WithFlags(fmt.Errorf("%s is plain http, which anyone on the network can read", network.Origin(u)), "to accept that", "--allow-http")
}
