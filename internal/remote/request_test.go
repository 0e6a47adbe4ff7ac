package remote

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestAModernRequestNamesItsSubject(t *testing.T) {
	params := rpc.AsObject([]byte(`{"name":"é","uri":"file:///a","taskId":"t-1","_meta":{"` + rpc.MetaVersion + `":"` + rpc.Modern + `"}}`))
	for method, name := range map[string]string{
		rpc.CallTool: "=?base64?w6k=?=", "prompts/get": "=?base64?w6k=?=", "resources/read": "file:///a",
		"tasks/get": "t-1", "tasks/update": "t-1", "tasks/cancel": "t-1", rpc.ListTools: "",
	} {
		header := modernHeaders(rpc.NewCall(method, params))
		want.Equal(t, method, header.Get("Mcp-Method")+" "+header.Get("Mcp-Name"), method+" "+name)
	}
}

// A lapsingTransport is a lease that lapses while its request waits for a token.
type lapsingTransport struct{ waits int }

func (l *lapsingTransport) Valid() bool { return l.waits == 0 }

func (l *lapsingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	l.waits++
	return nil, retry.Unsent(cmp.Or(retry.CheckPrecondition(req.Context()), errors.New("it was sent")))
}

func TestARequestWhoseLeaseHasLapsedIsNotSent(t *testing.T) {
	transport := new(lapsingTransport)
	server := &Server{Endpoint: &url.URL{Scheme: "http", Host: "localhost"}, Transport: transport, Background: t.Context()}
	for range 2 { // it lapses on the way, and then has lapsed already
		_, err := server.Open().Handle(t.Context(), rpc.NewCall(rpc.CallTool, nil).Bind(transport), rpc.Nobody)
		want.Equal(t, "the error", fmt.Sprint(err), rpc.ErrStale.Error())
		want.Equal(t, "it counts as an outage", errors.Is(err, rpc.ErrUnavailable), false)
		want.Equal(t, "requests that reached the transport", transport.waits, 1)
	}
}
