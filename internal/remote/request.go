package remote

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"net/http"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

const (
	sessionHeader = "Mcp-Session-Id"
	eventStream   = "text/event-stream"
)

// request makes one HTTP request. A reply outside 2xx, or one to a GET that is no
// event stream, becomes an error.
func (x *exchange) request(ctx context.Context, method string, body []byte) (*http.Response, error) {
	address, redirected := x.session.Endpoint, &x.session.redirected
	if x.stream != nil {
		address, redirected = x.stream.endpoint, &x.stream.redirected
	}
	client := http.Client{Transport: x.session.Transport, CheckRedirect: followRedirect, Jar: x.jar}
	// To follow a redirect is to send again. So a write goes straight to where the
	// last POST ended up, as when a server adds a slash to its path.
	once := x.write && method == http.MethodPost
	if once {
		address = cmp.Or(redirected.Load(), address)
		client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
			if network.SameOrigin(next, via) == nil {
				redirected.Store(next.URL)
			}
			return http.ErrUseLastResponse
		}
	}
	ctx, connected := retry.TraceConnection(ctx)
	req, _ := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body)) // the URL was parsed before
	x.setHeaders(req)
	if once {
		req = retry.WithoutReplay(req)
	}
	resp, err := client.Do(req)
	x.arrived = x.arrived || connected() && !retry.IsUnsent(err)
	if err != nil {
		return nil, x.networkError(err, connected())
	}
	_, x.token, _ = strings.Cut(resp.Request.Header.Get("Authorization"), " ")
	if resp.StatusCode/100 != 2 || method == http.MethodGet && !hasType(resp, eventStream) {
		defer resp.Body.Close()
		return nil, x.statusError(resp)
	}
	if method == http.MethodPost {
		redirected.Store(resp.Request.URL)
	}
	return resp, nil
}

func (x *exchange) setHeaders(req *http.Request) {
	switch req.Header.Set("Accept", "application/json, "+eventStream); req.Method {
	case http.MethodPost:
		req.Header.Set("Content-Type", "application/json")
	case http.MethodGet:
		req.Header.Set("Accept", eventStream)
	}
	if x.sessionID != "" {
		req.Header.Set(sessionHeader, x.sessionID)
	}
	if x.version != "" {
		req.Header.Set(rpc.VersionHeader, x.version)
	}
	maps.Copy(req.Header, x.header)
}

// modernHeaders repeats parts of a modern request for gateways, which route by them.
func modernHeaders(req *rpc.Request) http.Header {
	meta, modern := rpc.ModernMeta(req.Params)
	if !modern {
		return nil
	}
	header := http.Header{rpc.VersionHeader: {meta.Text(rpc.MetaVersion)}, "Mcp-Method": {req.Method}}
	switch req.Method {
	case rpc.CallTool, "prompts/get":
		header.Set("Mcp-Name", rpc.HeaderValue(req.Params.Text("name")))
	case "resources/read":
		header.Set("Mcp-Name", rpc.HeaderValue(req.Params.Text("uri")))
	case "tasks/get", "tasks/update", "tasks/cancel":
		header.Set("Mcp-Name", rpc.HeaderValue(req.Params.Text("taskId")))
	}
	maps.Copy(header, req.Header)
	return header
}

func followRedirect(req *http.Request, via []*http.Request) error {
	req.Response.Body.Close() // net/http would wait for it
	return network.SameOrigin(req, via)
}

func hasType(resp *http.Response, mediaType string) bool {
	return strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), mediaType)
}
