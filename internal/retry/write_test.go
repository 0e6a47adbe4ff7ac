package retry

import (
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

// resetOnce speaks just enough HTTP/2 to reset the first request with PROTOCOL_ERROR,
// and to answer later ones with a 200.
func resetOnce(requests *atomic.Int32) func(*http.Server, *tls.Conn, http.Handler) {
	const headers, reset, settings, preface = 1, 3, 4, 24
	return func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		_, _ = io.CopyN(io.Discard, conn, preface)
		_, _ = conn.Write([]byte{0, 0, 0, settings, 0, 0, 0, 0, 0})
		for frame := make([]byte, 9); ; {
			if _, err := io.ReadFull(conn, frame); err != nil {
				return
			}
			_, _ = io.CopyN(io.Discard, conn, int64(frame[1])<<8|int64(frame[2]))
			if stream := frame[8]; frame[3] == headers && requests.Add(1) == 1 {
				_, _ = conn.Write([]byte{0, 0, 4, reset, 0, 0, 0, 0, stream, 0, 0, 0, 1})
			} else if frame[3] == headers {
				_, _ = conn.Write([]byte{0, 0, 1, headers, 5, 0, 0, 0, stream, 0x88})
			}
		}
	}
}

func TestAResetHTTP2RequestIsNotReplayed(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": resetOnce(&requests)}
	server.StartTLS()
	defer server.Close()
	defer server.CloseClientConnections()
	post := func(prepare func(*http.Request) *http.Request) int32 {
		requests.Store(0)
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, strings.NewReader("a write"))
		if resp, err := server.Client().Do(prepare(req)); err == nil {
			resp.Body.Close()
		}
		return requests.Load()
	}
	want.Equal(t, "sent by net/http alone", post(func(req *http.Request) *http.Request { return req }), 2)
	want.Equal(t, "sent without replay", post(WithoutReplay), 1)
}

func TestAWriteIsNotSentIfItsPreconditionLapsesWhileConnecting(t *testing.T) {
	t.Parallel()
	errLapsed := errors.New("lapsed")
	for name, http2 := range map[string]bool{"HTTP/1.1": false, "HTTP/2": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var lapsed atomic.Bool
			var received atomic.Int64
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				n, _ := io.Copy(io.Discard, r.Body)
				received.Add(n)
			}))
			server.EnableHTTP2 = http2
			server.TLS = &tls.Config{VerifyConnection: func(tls.ConnectionState) error {
				lapsed.Store(true)
				return nil
			}}
			server.TLS.MaxVersion = tls.VersionTLS12 // in which the client waits for the server's side of the handshake
			server.StartTLS()
			ctx := WithPrecondition(t.Context(), func() error {
				if lapsed.Load() {
					return errLapsed
				}
				return nil
			})
			req, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, strings.NewReader("a write"))
			resp, err := server.Client().Do(WithoutReplay(req))
			if err == nil {
				resp.Body.Close()
			}
			server.Close()
			want.Equal(t, "known to be unsent", errors.Is(err, errLapsed) && IsUnsent(err), true)
			want.Equal(t, "bytes received", received.Load(), 0)
		})
	}
}
