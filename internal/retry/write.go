package retry

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

var errNoReplay = errors.New("no answer came")

// WithoutReplay returns req, which has a body, such that it can be sent again only
// after the server has answered it, as with a 401. By itself, net/http also repeats
// a request that got no answer: one with an Idempotency-Key header, or one whose
// HTTP/2 stream was reset with PROTOCOL_ERROR.
func WithoutReplay(req *http.Request) *http.Request {
	getBody := req.GetBody
	if getBody == nil {
		return req
	}
	var answered atomic.Bool
	trace := &httptrace.ClientTrace{GotFirstResponseByte: func() { answered.Store(true) }}
	req = req.WithContext(httptrace.WithClientTrace(req.Context(), trace))
	req.GetBody = func() (io.ReadCloser, error) {
		if !answered.Swap(false) {
			return nil, errNoReplay
		}
		return getBody()
	}
	return req
}

type preconditionKey struct{}

// WithPrecondition returns a context for a request that may be sent only while check
// returns nil.
func WithPrecondition(ctx context.Context, check func() error) context.Context {
	return context.WithValue(ctx, preconditionKey{}, check)
}

// CheckPrecondition runs the check of WithPrecondition, if ctx has one. A transport
// that may wait before it sends, for a token say, calls it after that wait.
func CheckPrecondition(ctx context.Context) error {
	if check, ok := ctx.Value(preconditionKey{}).(func() error); ok {
		return check()
	}
	return nil
}
