// Package syncapi calls the sync and skill routes of a Kontexted server, for one
// workspace. The token for its MCP endpoint opens them too.
package syncapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
)

// Faults that a caller acts on. Test for them with errors.Is. A write that may
// have been carried out also matches rest.ErrOutcomeUnknown.
var (
	ErrUnreachable = errors.New("the server cannot be reached")
	ErrRefused     = errors.New("the server refuses the login or the workspace")
	ErrNoRoutes    = errors.New("the server has no sync routes")
	ErrNoNote      = errors.New("the note is no longer in the workspace")
	ErrConflict    = errors.New("the note has changed on the server")
)

const (
	statusTimeout = 30 * time.Second // another client's full pull of 5,000 notes has held a request for 22
	callTimeout   = 45 * time.Second
	pullTimeout   = 10 * time.Minute // the server builds the whole answer before it sends any
)

// JavaScript writes a lone surrogate as an escape, which is not valid UTF-8.
var lenient = jsontext.AllowInvalidUTF8(true)

// A Client is safe for concurrent use.
type Client struct {
	Base      *url.URL // under which /api lives
	Workspace string
	Transport http.RoundTripper // adds the credentials
	Secrets   func() []string   // kept out of errors
	MaxPull   int64             // bytes
}

type request struct {
	what    string // names the step in errors
	route   string
	query   url.Values     // of a GET
	body    map[string]any // of a POST
	writes  bool
	timeout time.Duration
}

// call decodes the answer into out.
func (c *Client) call(ctx context.Context, req request, out any) error {
	return c.stream(ctx, req, func(body io.Reader) error {
		return json.UnmarshalRead(io.LimitReader(body, rpc.MaxMessage), out, lenient)
	})
}

// stream passes the body of a successful answer to read.
func (c *Client) stream(ctx context.Context, req request, read func(io.Reader) error) error {
	// A sign-in in the browser takes longer than any of our time limits.
	timed, cancel := context.WithTimeoutCause(oauth.Quietly(ctx), req.timeout, rpc.Mark(fmt.Errorf("no answer in %s", req.timeout), context.DeadlineExceeded))
	defer cancel()
	traced, connected := retry.TraceConnection(timed)
	httpReq, err := c.newRequest(traced, req)
	if err != nil {
		return err
	}
	client := &http.Client{Transport: c.Transport, CheckRedirect: network.SameOrigin}
	if req.writes {
		httpReq = retry.WithoutReplay(httpReq)
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	resp, err := client.Do(httpReq)
	sent := connected() && !retry.IsUnsent(err)
	if err != nil {
		err = c.transportError(err)
	} else {
		defer resp.Body.Close()
		err = c.readAnswer(req, resp, read)
	}
	switch {
	case err != nil && req.writes && sent:
		return rest.WriteFailed(err)
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return err
}

func (c *Client) newRequest(ctx context.Context, req request) (*http.Request, error) {
	address := c.Base.JoinPath("api", req.route)
	if req.body == nil {
		req.query.Set("workspaceSlug", c.Workspace)
		address.RawQuery = req.query.Encode()
		return http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	}
	req.body["workspaceSlug"] = c.Workspace
	body, err := json.Marshal(req.body, lenient)
	if err != nil {
		return nil, err
	}
	httpReq, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	httpReq.Header.Set("Content-Type", "application/json")
	if !req.writes {
		httpReq.Header["Idempotency-Key"] = nil // unsent, but net/http may then retry on a stale connection
	}
	return httpReq, nil
}

func (c *Client) transportError(err error) error {
	err = sanitize.Error(err, c.Secrets()...)
	switch {
	case errors.As(err, new(*oauth.LoginError)):
		return rpc.Mark(err, ErrRefused)
	case errors.Is(err, rpc.ErrStale):
		return err
	}
	return rpc.Mark(fmt.Errorf("cannot reach the server at %s: %w", network.Origin(c.Base), err), ErrUnreachable)
}

func (c *Client) readAnswer(req request, resp *http.Response, read func(io.Reader) error) error {
	// The web app answers an unknown address with its own page.
	isJSON := strings.Contains(resp.Header.Get("Content-Type"), "json")
	if resp.StatusCode != http.StatusOK {
		return c.statusError(req, resp, isJSON)
	}
	if !isJSON {
		return ErrNoRoutes
	}
	switch err := read(resp.Body); {
	case err == nil || errors.Is(err, ErrTooLarge):
		return err
	case retry.IsTransient(err):
		return c.transportError(err)
	default:
		return fmt.Errorf("%s failed: the answer is not what Kontexted sends: %w", req.what, sanitize.Error(err, c.Secrets()...))
	}
}

func (c *Client) statusError(req request, resp *http.Response, isJSON bool) error {
	body := rest.ReadErrorBody(resp)
	failure := &rest.StatusError{What: req.what, Status: resp.StatusCode, Header: resp.Header, Body: rest.Summarize(resp, body, c.Secrets()...)}
	reason := rpc.AsObject(body).Text("error")
	switch code := resp.StatusCode; {
	case reason == "Note not found":
		return rpc.Mark(ErrNoNote, failure)
	case reason == "Workspace not found", reason == "Invalid workspace slug":
		err := hint.With(fmt.Errorf("the server has no workspace %q", c.Workspace), "its slug is in the web app's address, after /workspaces/")
		return rpc.Mark(rpc.Mark(err, failure), ErrRefused)
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return rpc.Mark(failure, ErrRefused)
	case code == http.StatusNotFound && !isJSON:
		return rpc.Mark(ErrNoRoutes, failure)
	case code == http.StatusRequestEntityTooLarge:
		return hint.With(failure, "nothing was written; any change sends the whole note, so keep it shorter, or raise the size limit of the server's reverse proxy")
	case code >= http.StatusBadGateway && code <= http.StatusGatewayTimeout:
		return rpc.Mark(failure, ErrUnreachable)
	}
	return failure.WithWait(0)
}
