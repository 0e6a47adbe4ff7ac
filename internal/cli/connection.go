package cli

import (
	"errors"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/login"
	"github.com/kontexted/kontexted-mcp/profiles"
)

func connectionFlags() []cli.Flag {
	return []cli.Flag{
		switchFlag("allow-http", "allow plain http beyond loopback"),
		listFlag("header", "send `'Name: value'` with every request"),
		listFlag("header-env", "the same with the value from a variable: `Name=VAR`"),
		fileFlag("ca-file", "also trust the certificates in the PEM `FILE`"),
		fileFlag("client-cert", "present the certificate in the PEM `FILE`"),
		fileFlag("client-key", "the PEM `FILE` with that certificate's key"),
		textFlag("http-proxy", "go through the proxy at `URL`"),
	}
}

// applyConnection puts the connectionFlags that were given into p.
func applyConnection(c *cli.Context, p *profiles.Profile) error {
	to := &p.Connection
	if c.IsSet("allow-http") {
		to.AllowHTTP = c.Bool("allow-http")
	}
	if err := errors.Join(setPath(c, "ca-file", &to.CAFile), setPath(c, "client-cert", &to.ClientCert), setPath(c, "client-key", &to.ClientKey)); err != nil {
		return err
	}
	if (to.ClientCert == "") != (to.ClientKey == "") {
		return usagef("--client-cert and --client-key go together")
	}
	if c.IsSet("http-proxy") {
		if to.HTTPProxy = text(c, "http-proxy"); to.HTTPProxy != "" && !strings.Contains(to.HTTPProxy, "://") {
			to.HTTPProxy = "http://" + to.HTTPProxy
		}
		if u, err := url.Parse(to.HTTPProxy); to.HTTPProxy != "" && (err != nil || u.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme)) {
			return usagef("--http-proxy takes an http, https or socks5 address, such as http://proxy.example.com:3128")
		}
	}
	if givesHeaders(c) {
		to.Headers = map[string]string{}
	}
	for _, header := range list(c, "header") {
		name, value, _ := strings.Cut(header, ":")
		if err := login.AddHeader(to.Headers, name, pasted(value)); err != nil {
			return usagef("--header takes 'Name: value': %w", err)
		}
	}
	for _, header := range list(c, "header-env") {
		name, variable, _ := strings.Cut(header, "=")
		if err := login.AddHeader(to.Headers, name, pasted(os.Getenv(strings.TrimSpace(variable)))); err != nil {
			return usagef("--header-env takes Name=VAR, where VAR is a variable that is set: %w", err)
		}
	}
	return nil
}

func givesHeaders(c *cli.Context) bool { return c.IsSet("header") || c.IsSet("header-env") }

// pasted returns a secret without what the file that it came from put around it.
func pasted(secret string) string { return strings.TrimSpace(strings.TrimPrefix(secret, "\ufeff")) }

// bareToken accepts a token that was copied along with its scheme, or with the
// quotes that docker's --env-file keeps.
func bareToken(typed string) string {
	typed = pasted(typed)
	if last := len(typed) - 1; last > 1 && typed[0] == typed[last] && (typed[0] == '"' || typed[0] == '\'') {
		typed = typed[1:last]
	}
	if scheme, token, _ := strings.Cut(typed, " "); strings.EqualFold(scheme, "Bearer") {
		typed = token
	}
	return strings.TrimSpace(typed)
}
