package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"net/http"
	"strconv"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// A cursor says where and when to resume a stream. It outlives each connection.
type cursor struct {
	lastID string
	wait   time.Duration // zero unless the server has named one
}

// messages yields the JSON-RPC messages of a stream, and last the reason for its end.
func (c *cursor) messages(events *bodyReader) iter.Seq2[rpc.Object, error] {
	return func(yield func(rpc.Object, error) bool) {
		for {
			e, ended := events.event()
			// Text such as "ping" or "[DONE]" cannot be a damaged answer, so it is skipped.
			if (e.name == "" || e.name == "message") && bytes.Contains(e.data, []byte("{")) {
				for message, err := range decodeAll(e.data) {
					if err != nil && ended != nil {
						break // half an event
					}
					if !yield(message, err) || err != nil {
						return
					}
				}
			}
			if ended != nil {
				yield(nil, readError(ended))
				return
			}
			c.lastID = cmp.Or(e.id, c.lastID)
			if ms, err := strconv.ParseUint(e.retry, 10, 32); err == nil {
				c.wait = max(time.Duration(ms), 1) * time.Millisecond
			}
		}
	}
}

// await relays messages until the response to the call comes.
func (x *exchange) await(messages iter.Seq2[rpc.Object, error]) (rpc.Object, error) {
	var unaddressed rpc.Object // an error with no id: in a reply to the call, it can only be about that
	err := errors.New("the server's answer was not to this request")
	for message, failure := range messages {
		switch {
		case failure != nil:
			err = failure
		case message.Has("method"):
			x.relay(message, x.peer)
		case sameID(message.Get("id"), x.callID):
			return message, nil
		case x.callID != nil && !message.Has("id") && message.Has("error"):
			unaddressed = message
		}
	}
	if unaddressed != nil {
		return unaddressed, nil
	}
	return nil, err
}

// When to stop resuming a stream that brings no new event.
const (
	maxFutileResumes = 3                // in a row, that fail or end at once
	pollingLimit     = 10 * time.Minute // for a server that ends them at once, but says when to come back
)

// follow reads a stream up to the response to the call. In the legacy era, one that
// ends before it is resumed, if its events have ids.
func (x *exchange) follow(ctx context.Context, events *bodyReader) (rpc.Object, error) {
	var at cursor
	response, err := x.await(at.messages(events))
	if x.header.Get(rpc.VersionHeader) != "" { // only a modern request brings its own
		return response, err
	}
	lastNews, backOff := time.Now(), time.Duration(0)
	for futile := 0; errors.Is(err, errCut) && at.lastID != "" && futile < maxFutileResumes; {
		if retry.Sleep(ctx, max(cmp.Or(at.wait, time.Second), backOff)) != nil {
			break
		}
		before, began := at.lastID, time.Now()
		x.header, x.replyHeader = http.Header{"Last-Event-Id": {before}}, nil
		resp, failure := x.request(ctx, http.MethodGet, nil)
		if failure == nil {
			response, err = x.await(at.messages(newBodyReader(resp.Body)))
			resp.Body.Close()
		} else if !errors.Is(failure, errTransient) {
			break // with errCut: failure may say that its own request did not run, but the call did
		}
		backOff = min(max(2*backOff, 100*time.Millisecond), 2*time.Second)
		switch {
		case failure != nil:
			futile, backOff = futile+1, min(retry.After(x.replyHeader, time.Second), retries.LongestWait)
		case at.lastID != before || time.Since(began) > time.Second:
			futile, backOff, lastNews = 0, 0, time.Now()
		case at.wait == 0 || time.Since(lastNews) > pollingLimit:
			futile++
		default:
			futile = 0
		}
	}
	return response, err
}

// listen relays the legacy era's GET stream, for as long as it lasts.
func (x *exchange) listen(ctx context.Context) error {
	resp, err := x.request(ctx, http.MethodGet, nil)
	if status := statusOf(err); status != 0 && status < 500 && status != http.StatusConflict && !errors.Is(err, errTransient) {
		return rpc.Mark(err, rpc.ErrNoStream)
	} else if err != nil {
		return err
	}
	defer resp.Body.Close()
	x.peer.Notify(rpc.Acknowledged, nil)
	_, err = x.follow(ctx, newBodyReader(resp.Body))
	return err
}
