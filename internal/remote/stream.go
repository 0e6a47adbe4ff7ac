package remote

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/retry"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// follow reads a stream up to the response to the call. One that ends before it is
// resumed, if its events have ids.
func (x *exchange) follow(ctx context.Context, events *bodyReader) (rpc.Object, error) {
	response, err := x.await(events)
	for fruitless := 0; errors.Is(err, errCut) && events.lastID != "" && fruitless < 3; fruitless++ {
		if retry.Sleep(ctx, cmp.Or(events.resumeWait, time.Second)) != nil {
			break
		}
		before := events.lastID
		x.header = http.Header{"Last-Event-Id": {before}}
		if resp, failure := x.request(ctx, http.MethodGet, nil); failure == nil {
			events = &bodyReader{body: resp.Body, lastID: before, resumeWait: events.resumeWait}
			response, err = x.await(events)
			resp.Body.Close()
		} else if !errors.Is(failure, errTransient) {
			break // with errCut: failure may say that its own request did not run, but the call did
		}
		if events.lastID != before {
			fruitless = -1
		}
	}
	return response, err
}

// await relays the messages of a stream until the response to the call comes.
func (x *exchange) await(events *bodyReader) (rpc.Object, error) {
	for {
		message, err := events.nextMessage()
		if err != nil || answers(message, x.callID) {
			return message, err
		}
		x.relay(message, x.peer)
	}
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
	_, err = x.follow(ctx, &bodyReader{body: resp.Body})
	return err
}
