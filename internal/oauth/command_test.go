package oauth_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/text/encoding/unicode"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
)

func (s *site) login(flags ...string) []string {
	return append([]string{"login", "--url", s.endpoint, "--alias", "site", "--callback-port", "0"}, flags...)
}

// works checks that a new process can call a tool, and returns all that it printed.
func works(user *clitest.User) string {
	result := user.MustRun("call", "--alias", "site", "read")
	return result.Stdout + result.Stderr
}

func wantFailure(t *testing.T, result clitest.Result, text string) {
	t.Helper()
	if result.Code == 0 || !strings.Contains(result.Stderr, text) {
		t.Errorf("exit code %d, want a failure with %q:\n%s", result.Code, text, result.Stderr)
	}
}

func saveFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func toPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func pkcs8(key crypto.Signer) string {
	der, _ := x509.MarshalPKCS8PrivateKey(key)
	return toPEM("PRIVATE KEY", der)
}

func newKey() *ecdsa.PrivateKey {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return key
}

func TestEachGrantAndClient(t *testing.T) {
	t.Parallel()
	key := newKey()
	keyFile := saveFile(t, pkcs8(key))
	const document = "https://app.invalid/client.json"
	for _, tt := range []struct {
		name, method, flags, client string
	}{
		{"registered, public", "none", "", "registered-2"},
		{"registered, basic", "client_secret_basic", "", "registered-2"},
		{"registered, post", "client_secret_post", "", "registered-2"},
		{"known, public", "none", "--client-id mine --redirect-url http://127.0.0.1/back", "mine"},
		{"known, basic", "client_secret_basic", "--client-id mine", "mine"},
		{"known, post", "client_secret_post", "--client-id mine", "mine"},
		{"known, key", "private_key_jwt", "--client-id mine", "mine"},
		{"metadata document", "none", "--client-metadata-url " + document, document},
		{"device", "none", "--grant device", "registered-2"},
		{"client credentials, basic", "client_secret_basic", "--grant client-credentials --client-id mine", "mine"},
		{"client credentials, key", "private_key_jwt", "--grant client-credentials --client-id mine", "mine"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			s, user, flags := newSite(t), clitest.NewUser(t), strings.Fields(tt.flags)
			s.require(tt.method)
			s.key, s.issuer()["client_id_metadata_document_supported"] = key.Public(), true
			if tt.method == "private_key_jwt" {
				flags = append(flags, "--private-key-file", keyFile)
			} else if tt.method != "none" && tt.client == "mine" {
				user.Setenv("KONTEXTED_CLIENT_SECRET", clientSecret)
			}
			printed := user.MustRun(s.login(flags...)...).Stderr
			user.Unsetenv("KONTEXTED_CLIENT_SECRET")
			s.revokeAccessTokens()
			printed += works(user) + user.MustRun("login", "--alias", "site").Stderr

			shown := user.MustRun("show-config").Stdout
			if !strings.Contains(shown, `"`+tt.client+`"`) || strings.Contains(printed+shown, "s3cret") {
				t.Errorf("want the client %s and no secret in:\n%s%s", tt.client, printed, shown)
			}
			if opens := len(user.BrowserOpens()); (opens == 0) != strings.Contains(tt.flags, "client-credentials") {
				t.Errorf("the browser opened %d times", opens)
			}
			before := len(s.seen("/revoke"))
			if user.MustRun("logout", "--alias", "site"); len(s.seen("/revoke")) != before+1 {
				t.Error("logout did not revoke the token")
			}
		})
	}
}

func TestBrowserSetting(t *testing.T) {
	t.Parallel()
	settings := []string{"fake-browser --new-tab", "no-such-browser" + string(os.PathListSeparator) + "fake-browser '%s'"}
	if runtime.GOOS != "windows" { // where the system's opener is no program that a test could shadow
		settings = append(settings, "")
	}
	for _, setting := range settings {
		s, user := newSite(t), clitest.NewUser(t)
		user.Setenv("BROWSER", setting)
		user.MustRun(s.login()...)
	}
}

func TestPrivateKeyFiles(t *testing.T) {
	t.Parallel()
	p256 := newKey()
	p384, _ := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	sec1, _ := x509.MarshalECPrivateKey(p384)
	_, edwards, _ := ed25519.GenerateKey(nil)
	rsaKey, _ := rsa.GenerateKey(rand.Reader, 2048)
	jwk, _ := json.Marshal(jose.JSONWebKey{Key: p256, KeyID: "one"})
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(pkcs8(p256))
	for name, tt := range map[string]struct {
		key  crypto.Signer
		text string
	}{
		"RSA":                  {rsaKey, toPEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey))},
		"EC after parameters":  {p384, toPEM("EC PARAMETERS", []byte{6, 0}) + toPEM("EC PRIVATE KEY", sec1)},
		"Ed25519":              {edwards, pkcs8(edwards)},
		"JWK":                  {p256, string(jwk)},
		"saved on Windows":     {p256, "\ufeff" + strings.ReplaceAll(pkcs8(p256), "\n", "\r\n")},
		"UTF-16":               {p256, utf16},
		"pasted with a margin": {p256, "  " + strings.ReplaceAll(pkcs8(p256), "\n", " \n  ")},
		"encrypted":            {nil, toPEM("ENCRYPTED PRIVATE KEY", []byte("noise"))},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.require("private_key_jwt")
			p := newProfile(s.endpoint)
			p.SignIn.Grant, p.SignIn.ClientID, p.SignIn.PrivateKeyFile = "client-credentials", "mine", saveFile(t, tt.text)
			want := "must hold an unencrypted"
			if tt.key != nil {
				s.key, want = tt.key.Public(), ""
			}
			wantError(t, trySignIn(t, p, nil), want)
		})
	}
}

func TestReadyCredentials(t *testing.T) {
	t.Parallel()
	t.Run("a token", func(t *testing.T) {
		s, user := newSite(t), clitest.NewUser(t)
		s.access["ready-token"] = "read"
		wantFailure(t, user.RunWithStdin("wrong\n", s.login("--with-token")...), "Unauthorized")
		if result := user.RunWithStdin("ready-token\r\n", s.login("--with-token")...); result.Code != 0 {
			t.Fatal(result.Stderr)
		}
		works(user)
		s.revokeAccessTokens()
		wantFailure(t, user.Run("call", "--alias", "site", "read"), "kontexted-mcp login --alias site --with-token")
		if len(user.BrowserOpens()) > 0 {
			t.Error("the browser opened")
		}
	})
	t.Run("a header", func(t *testing.T) {
		s, user := newSite(t), clitest.NewUser(t)
		s.apiKey = "key-from-variable"
		user.Setenv("KEY", s.apiKey)
		user.MustRun(s.login("--header-env", "X-Api-Key=KEY", "--header", "X-Team: docs")...)
		user.Unsetenv("KEY")
		works(user)
		for _, r := range s.seen("/mcp") {
			if r.Header.Get("X-Team") != "docs" {
				t.Fatalf("a request has the headers %v", r.Header)
			}
		}
	})
	t.Run("nothing stored", func(t *testing.T) {
		s, user := newSite(t), clitest.NewUser(t)
		s.access["ready-token"] = "read"
		user.Setenv("KONTEXTED_TOKEN", "ready-token")
		proxy := user.Connect("serve", "mcp", "--url", s.endpoint)
		proxy.MustCall("read", nil)
		s.revokeAccessTokens()
		if answer := proxy.Call("read", nil); !answer.Failed() || !strings.Contains(answer.Text, "KONTEXTED_TOKEN") {
			t.Errorf("the answer is %q", answer.Text)
		}
	})
}

func TestCAFileAndClientCertificate(t *testing.T) {
	t.Parallel()
	key := newKey()
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	cert, err := x509.ParseCertificate(der)
	must(t, err)
	clients := x509.NewCertPool()
	clients.AddCert(cert)
	config := &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients}
	s, issuer, user := newSiteWithTLS(t, config), newSiteWithTLS(t, config), clitest.NewUser(t)
	s.resource()["authorization_servers"] = []string{issuer.URL}
	s.access, s.mu = issuer.access, issuer.mu
	issuer.require("client_secret_post")
	user.Setenv("KONTEXTED_CLIENT_SECRET", clientSecret)

	plain := newSite(t)
	plain.resource()["authorization_servers"] = []string{issuer.URL}
	wantFailure(t, user.Run(plain.login()...), "--ca-file")

	args := s.login("--grant", "client-credentials", "--client-id", "mine")
	wantFailure(t, user.Run(args...), "certificate")
	wantFailure(t, user.Run(append(args, "--ca-file", saveFile(t, "no PEM"))...), "holds no PEM certificate")
	args = append(args, "--ca-file", saveFile(t, toPEM("CERTIFICATE", s.Certificate().Raw)))
	wantFailure(t, user.Run(args...), "")
	args = append(args, "--client-cert", saveFile(t, toPEM("CERTIFICATE", der)))
	wantFailure(t, user.Run(append(args, "--client-key", saveFile(t, pkcs8(newKey())))...), "does not match")
	if got := len(s.seen("")); got > 0 {
		t.Errorf("%d requests got through without both certificates", got)
	}

	args = append(args, "--client-key", saveFile(t, pkcs8(key)))
	user.MustRun(args...)
	s.revokeAccessTokens()
	works(user)
	if grants := issuer.seen("/token"); len(grants) != 2 || grants[1].ProtoMajor != 2 {
		t.Errorf("%d token requests, want 2 over HTTP/2", len(grants))
	}

	issuer.require("tls_client_auth")
	user.Unsetenv("KONTEXTED_CLIENT_SECRET")
	user.MustRun(args...)
}

// tunnelTo starts an HTTP proxy that connects to s alone, and notes the local address of each tunnel.
func tunnelTo(t *testing.T, s *site, credentials string, tunnels *sync.Map) *httptest.Server {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte(credentials)) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		far, err := net.Dial("tcp", s.Listener.Addr().String())
		if err != nil {
			return
		}
		defer far.Close()
		tunnels.Store(far.LocalAddr().String(), true)
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	t.Cleanup(proxy.Close)
	return proxy
}

func TestHTTPProxy(t *testing.T) {
	t.Parallel()
	s, user := newSiteWithTLS(t, new(tls.Config)), clitest.NewUser(t)
	s.require("client_secret_post")
	user.Setenv("KONTEXTED_CLIENT_SECRET", clientSecret)
	var tunnels sync.Map
	proxy := tunnelTo(t, s, "me:proxy-password", &tunnels).Listener.Addr().String()
	args := s.login("--grant", "client-credentials", "--client-id", "mine", "--ca-file", saveFile(t, toPEM("CERTIFICATE", s.Certificate().Raw)))

	refused := user.Run(append(args, "--http-proxy", "http://me:wrong-password@"+proxy)...)
	wantFailure(t, refused, "Proxy Authentication Required")
	printed := refused.Stderr + user.MustRun(append(args, "--http-proxy", "http://me:proxy-password@"+proxy)...).Stderr
	s.revokeAccessTokens()
	printed += works(user) + user.MustRun("show-config").Stdout
	if strings.Contains(printed, "-password") {
		t.Errorf("the proxy's password is in:\n%s", printed)
	}
	for _, r := range s.seen("") {
		if _, tunnelled := tunnels.Load(r.RemoteAddr); !tunnelled {
			t.Errorf("a request for %s went round the proxy", r.URL.Path)
		}
	}
}
