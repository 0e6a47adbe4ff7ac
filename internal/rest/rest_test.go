package rest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestWhatIsSentAgain(t *testing.T) {
	t.Parallel()
	const cut = 0
	for _, tt := range []struct {
		name       string
		write      bool
		first      int
		retryAfter string
		requests   int32
		says       string
	}{
		{"a read after 503", false, 503, "0", 2, ""},
		{"a read after 429", false, 429, "0", 2, ""},
		{"a read after a cut", false, cut, "", 2, ""},
		{"not after a long Retry-After", false, 429, "120", 1, "try again in 2m0s"},
		{"not after 404", false, 404, "", 1, "lookup failed with HTTP 404"},
		{"no write after 503", true, 503, "0", 1, "outcome is unknown"},
		{"no write after a cut", true, cut, "", 1, "outcome is unknown"},
		{"no write after a reply that is not JSON", true, 200, "", 1, "outcome is unknown"},
		{"a read after a redirect", false, 307, "", 2, ""},
		{"no write after a redirect", true, 307, "", 1, "outcome is unknown"},
		{"no write after 429", true, 429, "0", 1, "HTTP 429"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if requests.Add(1) > 1 {
					fmt.Fprint(w, `"done"`)
					return
				} else if tt.first == cut {
					panic(http.ErrAbortHandler)
				}
				w.Header().Set("Retry-After", tt.retryAfter)
				w.Header().Set("Location", "/elsewhere")
				http.Error(w, "no good: "+r.URL.EscapedPath()+" "+r.Header.Get("Authorization"), tt.first)
			}))
			defer server.Close()
			client := Client{Secrets: []string{"path secret"}, Header: http.Header{"Authorization": {"Bearer header-secret"}}}
			var out string
			err := client.Do(t.Context(), Request{What: "lookup", Method: http.MethodPost, URL: server.URL + "/path%20secret", Body: 1, Write: tt.write}, &out)
			want.Equal(t, "requests", requests.Load(), tt.requests)
			want.Equal(t, "succeeded", err == nil && out == "done", tt.says == "")
			want.Contains(t, fmt.Sprint(err), tt.says)
			want.Lacks(t, fmt.Sprint(err), "secret")
		})
	}
}

func TestAReplyIsBounded(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, MaxReply+1)) }))
	defer server.Close()
	want.Contains(t, fmt.Sprint(new(Client).Do(t.Context(), Request{Method: http.MethodGet, URL: server.URL}, nil)), "limit of 16 MiB")
}

func TestSummarize(t *testing.T) {
	for body, line := range map[string]string{
		"":                                    "Bad Gateway",
		"\ufeff\r\n<!DOCTYPE html><p>Sorry":   "Bad Gateway",
		"Warning: x\n<HTML><p>Sorry</HTML>\n": "Bad Gateway",
		`{"error":"no </html> in a title"}`:   `{"error":"no </html> in a title"}`,
		"a bad\r\nname for Team a":            "a bad name for [redacted]",
	} {
		want.Equal(t, body, Summarize(&http.Response{StatusCode: http.StatusBadGateway}, []byte(body), "Team a"), line)
	}
}
