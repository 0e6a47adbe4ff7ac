package remote

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

// A cannedReply answers every request. In its body, BIG stands for a large string.
type cannedReply struct {
	body   string
	stream bool
}

func (c cannedReply) RoundTrip(*http.Request) (*http.Response, error) {
	header := http.Header{"Content-Type": {"application/json"}}
	if c.stream {
		header.Set("Content-Type", "text/event-stream")
	}
	text := strings.Replace(c.body, "BIG", `"`+strings.Repeat(`é\n`, largeMessage/4)+`"`, 4)
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(iotest.DataErrReader(strings.NewReader(text)))}, nil
}

var (
	cannedURL  = &url.URL{Scheme: "http", Host: "localhost"}
	cannedCall = &jsonrpc.Request{ID: rpc.IntID(1), Method: rpc.CallTool}
)

func (c cannedReply) throughExchange(t testing.TB) (result json.RawMessage, bypassed bool) {
	server := &Server{Endpoint: cannedURL, Transport: c, Secrets: func() []string { return nil }, Background: t.Context()}
	x := (&session{Server: server}).newExchange(cannedCall)
	result, _ = x.run(t.Context(), rpc.Nobody) // a failure has no result
	return result, x.parcel.Load() != nil
}

func (c cannedReply) throughSDK(t testing.TB) json.RawMessage {
	transport := mcp.StreamableClientTransport{Endpoint: cannedURL.String(), HTTPClient: &http.Client{Transport: c}, MaxRetries: -1}
	conn, err := transport.Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for err = conn.Write(t.Context(), cannedCall); err == nil; {
		var message jsonrpc.Message
		message, err = conn.Read(t.Context())
		if response, ok := message.(*jsonrpc.Response); ok && response.ID == cannedCall.ID && response.Error == nil {
			return response.Result
		} else if ok && response.ID == cannedCall.ID || !c.stream {
			break
		}
	}
	return nil
}

func FuzzTheBypassChangesNoResult(f *testing.F) {
	const answer, small = `{"jsonrpc":"2.0","id":1,"result":{"a":BIG}}`, `{"jsonrpc":"2.0","id":1,"result":{}}`
	for reply, bypassed := range map[cannedReply]bool{
		{answer, false}:     true,
		{small, false}:      false,
		{answer[1:], false}: false,
		{"{\r\n\"result\": [BIG],\n\"id\":1,\"jsonrpc\":\"2.0\"}\n", false}:                          true,
		{`{"jsonrpc":"2.0","id":1,"result":BIG,"error":{"code":1}}`, false}:                          true,
		{`{"jsonrpc":"1.0","id":1,"result":BIG}`, false}:                                             false,
		{"event: message\r\ndata:" + answer + "\r\n\r\n", true}:                                      true,
		{": hello\n\ndata: " + answer, true}:                                                         false,
		{"event: other\ndata: " + answer + "\n\ndata: " + small + "\n\n", true}:                      true,
		{"data: " + strings.Replace(answer, "1", "2", 1) + "\n\ndata: " + answer, true}:              false,
		{`data: {"jsonrpc":"2.0","method":"m","params":BIG}` + "\n\ndata: " + answer + "\n\n", true}: true,
		{`data: {"jsonrpc":"2.0","id":1,"result":` + "\n:\ndata: " + answer + "\ndata: }\n\n", true}: false,
	} {
		_, took := reply.throughExchange(f)
		want.Equal(f, "bypass of "+reply.body, took, bypassed)
		f.Add(reply.body, reply.stream)
	}
	f.Fuzz(func(t *testing.T, body string, stream bool) {
		if strings.Contains(body, "id:") {
			t.Skip("it would wait to resume the stream")
		}
		reply := cannedReply{body, stream}
		if got, _ := reply.throughExchange(t); string(got) != string(reply.throughSDK(t)) {
			t.Errorf("got %.80q, and go-sdk alone %.80q", got, reply.throughSDK(t))
		}
	})
}
