package login

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// strippedVariables warns of each variable that p's connections went by. An assistant may
// start the proxy with little more than HOME and PATH. The values are not stored unasked:
// a proxy is often right on one network only, and a bundle's path may not last.
func strippedVariables(p *profiles.Profile) (warnings []error) {
	warn := func(variable, flag string) {
		warnings = append(warnings, hint.With(fmt.Errorf("this login went by %s, which many assistants do not pass on", variable),
			"if it cannot do without, store it: kontexted-mcp login --alias %s %s", p.Alias, flag))
	}
	addresses := []string{p.ServerURL}
	if p.OAuth != nil {
		addresses = append(addresses, p.OAuth.TokenURL)
	}
	var encrypted bool
	var proxyVariable string
	for _, address := range addresses {
		u, err := url.Parse(address)
		if err != nil {
			continue
		}
		encrypted = encrypted || u.Scheme == "https"
		if through, _ := http.ProxyFromEnvironment(&http.Request{URL: u}); through != nil && !network.IsLoopback(u.Hostname()) {
			proxyVariable = firstSet(strings.ToUpper(u.Scheme)+"_PROXY", u.Scheme+"_proxy")
		}
	}
	if proxyVariable != "" && p.Connection.HTTPProxy == "" {
		warn(proxyVariable, "--http-proxy "+reference(proxyVariable))
	}
	// macOS and Windows have their own stores of authorities, and Go reads neither variable there.
	if encrypted && p.Connection.CAFile == "" && runtime.GOOS != "darwin" && runtime.GOOS != "windows" {
		switch variable := firstSet("SSL_CERT_FILE", "SSL_CERT_DIR"); variable {
		case "SSL_CERT_FILE":
			warn(variable, "--ca-file "+reference(variable))
		case "SSL_CERT_DIR":
			warn(variable, "--ca-file FILE")
		}
	}
	return warnings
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
