package oauth_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/profiles"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks that err mentions text or, if that is empty, that err is nil.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want %q", err, text)
	}
}

// A screen collects output, and passes each sign-in address in it to visit.
type screen struct {
	visit func(address string)

	mu   sync.Mutex
	text strings.Builder
}

var signInAddress = regexp.MustCompile(`\n  (https?://\S+)\n`)

func (s *screen) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if match := signInAddress.FindSubmatch(text); match != nil && s.visit != nil {
		go s.visit(string(match[1]))
	}
	return s.text.Write(text)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func (s *screen) signIns() int { return len(signInAddress.FindAllString(s.String(), -1)) }

// consenting returns the prompt of a user who opens every address.
func consenting() (*oauth.Prompt, *screen) {
	out := &screen{visit: func(address string) { _, _ = kontextedtest.Browse(address) }}
	return &oauth.Prompt{Out: out, NoBrowser: true}, out
}

func newProfile(endpoint string) *profiles.Profile {
	return &profiles.Profile{Alias: "prod", Kind: profiles.KindMCP, Store: profiles.InFile, ServerURL: endpoint, SignIn: profiles.SignIn{CallbackPort: new(0)}}
}

func newTransport(t *testing.T, p *profiles.Profile, o oauth.Options) *oauth.Transport {
	t.Helper()
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	transport, err := oauth.NewTransport(p, o)
	must(t, err)
	t.Cleanup(transport.Close)
	return transport
}

// ping sends one request, and reports anything but a 200.
func ping(ctx context.Context, transport http.RoundTripper, endpoint string) error {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if body, err := io.ReadAll(resp.Body); err != nil || resp.StatusCode != http.StatusOK {
		return errors.Join(err, errors.New(resp.Status+": "+string(body)))
	}
	return nil
}

// trySignIn does what login does: meet the challenge, discover, sign in.
func trySignIn(t *testing.T, p *profiles.Profile, prompt *oauth.Prompt) error {
	t.Helper()
	anonymous := *p
	anonymous.OAuth = nil
	err := ping(t.Context(), newTransport(t, &anonymous, oauth.Options{}), p.ServerURL)
	refused, ok := errors.AsType[*oauth.LoginError](err)
	if !ok {
		t.Fatalf("without a token: got %v, want a LoginError", err)
	}
	d, err := oauth.Discover(t.Context(), p, refused.Challenge)
	if err != nil {
		return err
	}
	defer prompt.Succeeded("done")
	return oauth.SignIn(t.Context(), p, d, prompt)
}

func signIn(t *testing.T, p *profiles.Profile) *profiles.Profile {
	t.Helper()
	prompt, _ := consenting()
	must(t, trySignIn(t, p, prompt))
	return p
}

// storeWith returns a store in a scratch home that holds p.
func storeWith(t *testing.T, p *profiles.Profile) *profiles.Store {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	store, err := profiles.Open()
	must(t, err)
	must(t, store.Save(t.Context(), p))
	return store
}
