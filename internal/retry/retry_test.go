package retry

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestAResetHTTP2StreamIsTransient(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	_, err := server.Client().Get(server.URL) //nolint:bodyclose // there is none
	want.Equal(t, fmt.Sprint(err), IsTransient(err), true)
}
