package oauth

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// slowIssuer returns a transport with an expired token, whose issuer takes delay to
// answer a refresh. They talk over a pipe, so that synctest can run the clock.
func slowIssuer(t *testing.T, delay time.Duration) (transport *Transport, store *profiles.Store, refreshes *atomic.Int32) {
	store, err := profiles.Open()
	p := &profiles.Profile{Alias: "prod", Kind: profiles.KindMCP, Store: profiles.InFile, ServerURL: "http://localhost/mcp", OAuth: &profiles.OAuth{
		TokenURL: "http://localhost/token", ClientID: "c", AccessToken: "a", RefreshToken: "spent", IssuedAt: time.Now().Add(-time.Hour), Expiry: time.Now(),
	}}
	if err == nil {
		err = store.Save(t.Context(), p)
	}
	if err == nil {
		transport, err = NewTransport(p, Options{Store: store, Log: slog.New(slog.DiscardHandler)})
	}
	if err != nil {
		t.Fatal(err)
	}
	refreshes = new(atomic.Int32)
	transport.network.base.DialContext = func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go func() {
			defer theirs.Close()
			req, err := http.ReadRequest(bufio.NewReader(theirs))
			if err != nil || req.ParseForm() != nil {
				return
			}
			refreshes.Add(1)
			if retry.Sleep(t.Context(), delay) == nil {
				fmt.Fprint(theirs, "HTTP/1.1 200 OK\r\n\r\n"+`{"access_token":"b","refresh_token":"new","expires_in":3600}`)
			}
		}()
		return ours, nil
	}
	return transport, store, refreshes
}

func TestALateAnswerToARefreshIsSaved(t *testing.T) {
	for _, tt := range []struct {
		delay, closed time.Duration
		stored        string
	}{
		{33 * time.Second, 33 * time.Second, "new"},
		{299 * time.Second, 299 * time.Second, "new"},
		{time.Hour, 5 * time.Minute, "spent"},
	} {
		home := t.TempDir()
		t.Setenv("HOME", home)
		t.Setenv("USERPROFILE", home)
		synctest.Test(t, func(t *testing.T) {
			transport, store, refreshes := slowIssuer(t, tt.delay)
			began := time.Now()
			if err := transport.Refresh(t.Context()); !errors.Is(err, errSlowRefresh) || time.Since(began) != requestTimeout {
				t.Errorf("after %s the caller got %v", time.Since(began), err)
			}
			// Close would wait on a mutex, which stops synctest's clock.
			transport.StopRenewing()
			time.Sleep(tt.closed - requestTimeout + time.Millisecond)
			transport.Close()
			p, err := store.Load(t.Context(), "prod")
			if err != nil {
				t.Fatal(err)
			}
			want.Equal(t, "the stored token, and refreshes", []any{p.OAuth.RefreshToken, refreshes.Load()}, []any{tt.stored, int32(1)})
		})
	}
}
