// Package rest calls a JSON service over HTTP. Replies are bounded in size, and
// errors are short and hold no secret.
package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"time"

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

// A StatusError is a reply outside 2xx.
type StatusError struct {
	What   string
	Status int
	Header http.Header
	Body   string // redacted and cut to 1,000 bytes; for an HTML page, the status text
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("%s failed with HTTP %d: %s", e.What, e.Status, e.Body)
}

// Status returns the HTTP status behind err, or 0 if there was no reply.
func Status(err error) int {
	if failed, ok := errors.AsType[*StatusError](err); ok {
		return failed.Status
	}
	return 0
}

// ErrOutcomeUnknown is wrapped by the error of a write that may have been carried out.
var ErrOutcomeUnknown = errors.New("the outcome is unknown: the write may have been carried out, so check before repeating it")

const (
	firstWait   = 500 * time.Millisecond
	longestWait = 8 * time.Second
)

var httpClient = &http.Client{Transport: network.NewTransport(), CheckRedirect: network.SameOrigin}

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
	for attempt, backOff := 1, firstWait; ; attempt, backOff = attempt+1, min(2*backOff, longestWait) {
		began := time.Now()
		traced, connected := retry.TraceConnection(ctx)
		reply, err := c.attempt(traced, req, body)
		if c.Log != nil {
			c.Log.DebugContext(ctx, req.What, "attempt", attempt, "took", time.Since(began), "error", err)
		}
		if err == nil {
			if err = decode(req.What, reply, out); err == nil || !req.Write {
				return err
			}
		}
		wait, passing := backOff, retry.IsTransient(err)
		failed, answered := errors.AsType[*StatusError](err)
		if answered {
			wait, passing = retry.After(failed.Header, backOff), failed.Status == http.StatusTooManyRequests || failed.Status >= 500 && failed.Status != http.StatusNotImplemented
		}
		if req.Write && connected() {
			if answered && failed.Status < 500 {
				return err
			}
			return fmt.Errorf("%w; %w", err, ErrOutcomeUnknown)
		}
		if passing && wait > longestWait {
			return fmt.Errorf("%w; try again in %s", err, wait.Round(time.Second))
		}
		if !passing || attempt >= cmp.Or(c.Attempts, 3) || retry.Sleep(ctx, wait) != nil {
			return err
		}
	}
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

	resp, err := httpClient.Do(httpReq)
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
		return nil, fmt.Errorf("%s failed: the reply is over the limit of %d MiB", req.What, MaxReply>>20)
	}
	return reply, nil
}

func decode(what string, reply []byte, out any) error {
	if out == nil || len(reply) == 0 {
		return nil
	}
	if err := json.Unmarshal(reply, out); err != nil {
		return fmt.Errorf("%s failed: the reply is not the JSON expected (%w); check the service's address", what, err)
	}
	return nil
}
