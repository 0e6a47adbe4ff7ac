// Package rest calls a JSON service over HTTP. Replies are bounded in size, and
// errors are short and hold no secret.
package rest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"time"

	json "github.com/go-json-experiment/json/v1" // encoding/json's behaviour, at a third of the cost

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
)

// MaxReply is the size of the largest reply that a Client reads.
const MaxReply = 16 << 20

// A Client calls one JSON service. Its zero value is usable.
type Client struct {
	Header   http.Header   // sent with every request
	Secrets  []string      // kept out of errors, as is any Authorization header
	Timeout  time.Duration // for each attempt; 30 s if zero
	Attempts int           // for a read, in all; 3 if zero
	Log      *slog.Logger  // gets a debug line for each attempt, never with the URL
}

// A Request is one call.
type Request struct {
	What   string // names the step in errors: "<What> failed with HTTP 500: ..."
	Method string
	URL    string // may hold a secret, so it is never quoted
	Header http.Header
	Body   any  // sent as JSON unless nil
	Write  bool // never sent again once it may have arrived
}

// Errors of a successful reply that cannot be used. Test for them with errors.Is.
var (
	ErrTooLarge   = fmt.Errorf("the reply is over the limit of %d MiB", MaxReply>>20)
	ErrUnexpected = errors.New("the reply is not the JSON expected")
)

const longestWait = 8 * time.Second

var transport = network.NewTransport()

// Do sends req and decodes the reply into out, unless out is nil or the reply is
// empty. A read is tried again after a network fault, a 429 or a 5xx, waiting as
// Retry-After says, or else 0.5 s and doubling. No wait is longer than 8 s: a
// server that asks for more gets its error passed on.
func (c *Client) Do(ctx context.Context, req Request, out any) error {
	var body []byte
	if req.Body != nil {
		var err error
		if body, err = json.Marshal(req.Body); err != nil {
			return fmt.Errorf("%s: %w", req.What, err)
		}
	}
	policy := retry.Policy{Attempts: cmp.Or(c.Attempts, 3), FirstWait: 500 * time.Millisecond, LongestWait: longestWait}
	return policy.Do(ctx, func() error {
		began := time.Now()
		traced, connected := retry.TraceConnection(ctx)
		reply, err := c.attempt(traced, req, body)
		if c.Log != nil {
			c.Log.DebugContext(ctx, req.What, "took", time.Since(began), "error", err)
		}
		if err == nil {
			err = decode(req.What, reply, out)
		}
		failed, answered := errors.AsType[*StatusError](err)
		switch {
		case err == nil:
			return nil
		case req.Write && connected():
			return WriteFailed(err)
		case answered && (failed.Status == http.StatusTooManyRequests || failed.Status >= 500 && failed.Status != http.StatusNotImplemented):
			return retry.Again(failed.WithWait(longestWait), failed.Header)
		case !answered && retry.IsTransient(err):
			return retry.Again(err, nil)
		}
		return err
	})
}

func (c *Client) attempt(ctx context.Context, req Request, body []byte) ([]byte, error) {
	timeout := cmp.Or(c.Timeout, 30*time.Second)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer in %s: %w", timeout, context.DeadlineExceeded))
	defer cancel()
	httpReq, err := http.NewRequestWithContext(ctx, req.Method, req.URL, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("%s failed: the address is not a valid URL", req.What)
	}
	httpReq.Header.Set("Accept", "application/json")
	if body != nil {
		httpReq.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(httpReq.Header, c.Header)
	maps.Copy(httpReq.Header, req.Header)
	secrets := append(httpReq.Header.Values("Authorization"), c.Secrets...)

	client := http.Client{Transport: transport, CheckRedirect: network.SameOrigin}
	if req.Write { // net/http would send it again after a redirect, and after some faults
		httpReq = retry.WithoutReplay(httpReq)
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	resp, err := client.Do(httpReq)
	if err != nil {
		return nil, fmt.Errorf("%s failed: %w", req.What, sanitize.Error(err, secrets...))
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		text := Summarize(resp, ReadErrorBody(resp), secrets...)
		return nil, &StatusError{What: req.What, Status: resp.StatusCode, Header: resp.Header, Body: text}
	}
	reply, err := io.ReadAll(io.LimitReader(resp.Body, MaxReply+1))
	if err != nil {
		return nil, fmt.Errorf("%s failed: %w", req.What, sanitize.Error(err, secrets...))
	}
	if len(reply) > MaxReply {
		return nil, fmt.Errorf("%s failed: %w", req.What, ErrTooLarge)
	}
	return reply, nil
}

func decode(what string, reply []byte, out any) error {
	if out == nil || len(reply) == 0 {
		return nil
	}
	if err := json.Unmarshal(reply, out); err != nil {
		return hint.With(fmt.Errorf("%s failed: %w (%w)", what, ErrUnexpected, err), "check the service's address")
	}
	return nil
}
