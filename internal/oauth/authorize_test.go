package oauth_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// A waiting is a sign-in whose user has yet to act.
type waiting struct {
	page, callback, state string
	out                   *screen
	done                  chan error
}

func startSignIn(ctx context.Context, t *testing.T, p *profiles.Profile, prompt *oauth.Prompt) waiting {
	t.Helper()
	d, err := oauth.Discover(ctx, p, oauth.Challenge{})
	must(t, err)
	pages := make(chan string, 1)
	w := waiting{out: &screen{visit: func(address string) { pages <- address }}, done: make(chan error, 1)}
	prompt.Out = w.out
	go func() {
		err := oauth.SignIn(ctx, p, d, prompt)
		prompt.Succeeded("done")
		w.done <- err
	}()
	select {
	case w.page = <-pages:
	case err := <-w.done:
		t.Fatalf("the sign-in ended before it showed an address: %v", err)
	}
	u, err := url.Parse(w.page)
	must(t, err)
	w.callback, w.state = u.Query().Get("redirect_uri"), u.Query().Get("state")
	return w
}

func browse(t *testing.T, address string) string {
	t.Helper()
	page, err := kontextedtest.Browse(address)
	must(t, err)
	return page
}

// redirectFrom returns where the issuer sends a browser that cannot reach the callback.
func redirectFrom(t *testing.T, page string) string {
	t.Helper()
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, page, nil)
	resp, err := new(http.Transport).RoundTrip(req)
	must(t, err)
	resp.Body.Close()
	return resp.Header.Get("Location")
}

func TestStraysDoNotEndTheWait(t *testing.T) {
	w := startSignIn(t.Context(), t, newProfile(newSite(t).endpoint), &oauth.Prompt{NoBrowser: true, In: strings.NewReader("")})
	for _, stray := range []string{"", "/../favicon.ico", "?code=x", "?code=x&state=wrong", "?error=forged&state=wrong", "?state=" + w.state, "?error=stateless%1b[2J"} {
		if page := browse(t, w.callback+stray); strings.Contains(page, "Signed in") {
			t.Errorf("%q got the page for success", stray)
		}
	}
	if page := browse(t, w.page); !strings.Contains(page, "<h1>Signed in") {
		t.Errorf("the last page is %s", page)
	}
	must(t, <-w.done)
	if out := w.out.String(); !strings.Contains(out, "stateless") || strings.Contains(out, "forged") || strings.Contains(out, "\x1b") {
		t.Errorf("only the error without a state should be shown, as text: %q", out)
	}
}

func TestDenialIsShownAsText(t *testing.T) {
	p := newProfile(newSite(t).endpoint)
	w := startSignIn(t.Context(), t, p, &oauth.Prompt{NoBrowser: true})
	page := browse(t, w.callback+"?error=access_denied&error_description=%3Cscript%3E&state="+w.state)
	if !strings.Contains(page, "Not signed in") || !strings.Contains(page, "&lt;script&gt;") {
		t.Errorf("the page is %s", page)
	}
	wantError(t, <-w.done, "access_denied")
	if p.OAuth != nil {
		t.Error("a denial changed the profile")
	}
}

func TestIss(t *testing.T) {
	for _, tt := range []struct {
		name     string
		promised bool
		query    string // ISSUER stands for the right value
		want     string
	}{
		{"promised and right", true, "iss=ISSUER", ""},
		{"not promised but right", false, "iss=ISSUER", ""},
		{"promised and missing", true, "", "lacks the iss"},
		{"not promised and wrong", false, "iss=http://other.invalid", "its iss is"},
		{"with a slash added", true, "iss=ISSUER/", "its iss is"},
		{"empty", false, "iss=", "its iss is"},
		{"twice", true, "iss=ISSUER&iss=other", "its iss is"},
		{"wrong on an error", true, "iss=other&error=lure", "its iss is"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := newSite(t)
			s.issuer()["authorization_response_iss_parameter_supported"] = tt.promised
			w := startSignIn(t.Context(), t, newProfile(s.endpoint), &oauth.Prompt{NoBrowser: true})
			page := browse(t, redirectFrom(t, w.page)+"&"+strings.ReplaceAll(tt.query, "ISSUER", url.QueryEscape(s.URL)))
			err := <-w.done
			wantError(t, err, tt.want)
			if err != nil && (len(s.seen("/token")) > 0 || strings.Contains(page+err.Error(), "lure")) {
				t.Errorf("the answer was acted on: %v", err)
			}
		})
	}
}

func TestPastedAddress(t *testing.T) {
	s := newSite(t)
	in, keyboard := io.Pipe()
	defer keyboard.Close()
	prompt := &oauth.Prompt{In: in, Browser: filepath.Join(t.TempDir(), "no-such-browser")}
	for _, shape := range []string{"%s\n", "  '%s#_=_' \r\n"} { // one prompt serves both sign-ins
		w := startSignIn(t.Context(), t, newProfile(s.endpoint), prompt)
		fmt.Fprintf(keyboard, "\n%s\n"+shape, w.page, redirectFrom(t, w.page))
		must(t, <-w.done)
		if out := w.out.String(); !strings.Contains(out, "Failed to open browser") || strings.Count(out, "not the answer") != 1 {
			t.Errorf("the output is %s", out)
		}
	}
}

func TestWaitEnds(t *testing.T) {
	p := newProfile(newSite(t).endpoint)
	wantError(t, trySignIn(t, p, &oauth.Prompt{Out: io.Discard, NoBrowser: true, Timeout: time.Millisecond}), "--timeout")

	ctx, cancel := context.WithCancel(t.Context())
	w := startSignIn(ctx, t, p, &oauth.Prompt{NoBrowser: true})
	cancel()
	wantError(t, <-w.done, "canceled")
}

func TestCallbackAddress(t *testing.T) {
	s := newSite(t)
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer busy.Close()
	for _, tt := range []struct {
		choice profiles.SignIn
		want   string
	}{
		{profiles.SignIn{CallbackPort: new(busy.Addr().(*net.TCPAddr).Port)}, "--callback-port"},
		{profiles.SignIn{RedirectURL: "http://" + busy.Addr().String() + "/back"}, "--redirect-url"},
		{profiles.SignIn{RedirectURL: "http://app.invalid:8788/callback"}, "on this machine"},
		{profiles.SignIn{RedirectURL: "http://127.0.0.1/back", CallbackPort: new(0)}, ""},
	} {
		p := newProfile(s.endpoint)
		p.SignIn = tt.choice
		prompt, _ := consenting()
		wantError(t, trySignIn(t, p, prompt), tt.want)
	}

	// Whoever has the usual port, two sign-ins at once each get one.
	var both [2]waiting
	for i := range both {
		p := newProfile(s.endpoint)
		p.SignIn.CallbackPort = nil
		both[i] = startSignIn(t.Context(), t, p, &oauth.Prompt{NoBrowser: true})
	}
	for _, w := range both {
		browse(t, w.page)
		must(t, <-w.done)
	}
}

func TestDeviceGrant(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.require("client_secret_basic")
	p := newProfile(s.endpoint)
	p.SignIn.Grant = profiles.GrantDevice
	w := startSignIn(t.Context(), t, p, &oauth.Prompt{NoBrowser: true})
	clitest.Eventually(t, "a poll", func() bool { return len(s.seen("/token")) > 0 })
	browse(t, w.page)
	must(t, <-w.done)
	must(t, ping(t.Context(), newTransport(t, p, oauth.Options{}), s.endpoint))
	if form := s.seen("/device")[0].Form; !strings.Contains(w.out.String(), "ABCD-1234") || form.Get("scope") != "read" || form.Get("resource") != s.endpoint {
		t.Errorf("asked with %v, and showed %s", form, w.out)
	}
}

func TestDeviceGrantFails(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*site){
		"access_denied":  func(s *site) { s.overrides["/token"] = always(400, object{"error": "access_denied"}) },
		"does not offer": func(s *site) { delete(s.issuer(), "device_authorization_endpoint") },
		"not a plain http": func(s *site) {
			s.overrides["/device"] = always(200, object{"device_code": "d", "verification_uri": "file:///etc/passwd"})
		},
		"the code expired": func(s *site) {
			s.overrides["/device"] = always(200, object{"device_code": "d", "verification_uri": s.URL, "expires_in": 0.01})
		},
	} {
		s := newSite(t)
		change(s)
		p := newProfile(s.endpoint)
		p.SignIn.Grant = profiles.GrantDevice
		wantError(t, trySignIn(t, p, &oauth.Prompt{Out: io.Discard, NoBrowser: true}), want)
	}
}
