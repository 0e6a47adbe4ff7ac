package login

import (
	"context"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// strippedVariables warns of each variable that p's connections relied on. An assistant may
// start the proxy with little more than HOME and PATH. The values are not stored unasked:
// a proxy is often right on one network only, and a bundle's path may not last.
func strippedVariables(ctx context.Context, p *profiles.Profile) (warnings []error) {
	warn := func(variable, flag string) {
		warnings = append(warnings, hint.With(fmt.Errorf("this login went by %s, which many assistants do not pass on", variable),
			"if it cannot do without, store it: kontexted-mcp login --alias %s %s", p.Alias, flag))
	}
	addresses := []string{p.ServerURL}
	if p.OAuth != nil {
		addresses = append(addresses, p.OAuth.TokenURL)
	}
	var proxyVariable string
	for _, address := range addresses {
		u, err := url.Parse(address)
		if err != nil {
			continue
		}
		if through, _ := http.ProxyFromEnvironment(&http.Request{URL: u}); through != nil && !network.IsLoopback(u.Hostname()) {
			proxyVariable = firstSet(strings.ToUpper(u.Scheme)+"_PROXY", u.Scheme+"_proxy")
		}
	}
	if proxyVariable != "" && p.Connection.HTTPProxy == "" {
		warn(proxyVariable, "--http-proxy "+reference(proxyVariable))
	}
	// macOS and Windows have their own stores of authorities, and Go reads neither variable there.
	variable := firstSet("SSL_CERT_FILE", "SSL_CERT_DIR")
	if variable == "" || p.Connection.CAFile != "" || runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		return warnings
	}
	// Conda and Nix set the variables for everyone, so that alone says nothing.
	authorities := systemAuthorities()
	if slices.ContainsFunc(addresses, func(address string) bool {
		return strings.HasPrefix(address, "https:") && oauth.NeedsOtherAuthority(ctx, p, address, authorities)
	}) {
		warn(variable, "--ca-file "+map[string]string{"SSL_CERT_FILE": reference(variable), "SSL_CERT_DIR": "FILE"}[variable])
	}
	return warnings
}

// systemBundles are where Go looks for authorities on Linux when no variable says otherwise.
var systemBundles = []string{"/etc/ssl/certs/*", "/etc/pki/tls/certs/*", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// systemAuthorities is x509.SystemCertPool as a process without the variables would have it.
func systemAuthorities() *x509.CertPool {
	pool := x509.NewCertPool()
	for _, pattern := range systemBundles {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			bundle, _ := os.ReadFile(path)
			pool.AppendCertsFromPEM(bundle)
		}
	}
	return pool
}

func firstSet(variables ...string) string {
	for _, variable := range variables {
		if os.Getenv(variable) != "" {
			return variable
		}
	}
	return ""
}

// reference names a variable in a command, since its value may hold a password.
func reference(variable string) string {
	if runtime.GOOS == "windows" {
		return "$env:" + variable
	}
	return `"$` + variable + `"`
}
