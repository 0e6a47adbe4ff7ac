package front_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/front"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

// A line break in a server's JSON would end the data of an event early.
func TestAMessageOverHTTPIsOneLine(t *testing.T) {
	t.Parallel()
	const items = 40_000 // several of the parts in which a message is written
	indented, flat := `{"a":[`+strings.Repeat("1,\r\n", items)+"\n"+`"\n"]}`, `{"a":[`+strings.Repeat("1,", items)+`"\n"]}`
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	endpoint := &front.HTTP{Requests: io.Discard, Log: slog.New(slog.DiscardHandler)}
	endpoint.Handler = func(_ context.Context, _ *rpc.Request, peer rpc.Peer) (json.RawMessage, error) {
		peer.Notify("news", json.RawMessage(indented))
		return json.RawMessage(indented), nil
	}
	go endpoint.Serve(t.Context(), listener) //nolint:errcheck // it ends with the test

	news, result := `{"jsonrpc":"2.0","method":"news","params":`+flat+`}`, `{"jsonrpc":"2.0","id":1,"result":`+flat+`}`
	for accept, body := range map[string]string{
		"application/json":  result,
		"text/event-stream": "event: message\ndata: " + news + "\n\nevent: message\ndata: " + result + "\n\n",
	} {
		got := answer(t.Context(), "http://"+listener.Addr().String()+"/mcp", call("any", "{}", ""), "Accept", accept)
		want.Equal(t, accept+" is as expected", got == "200 "+body, true)
	}
}
