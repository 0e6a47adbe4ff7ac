package retry

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
)

var errNoReplay = errors.New("no answer came")

// WithoutReplay returns req, which has a body, such that it can be sent again only
// after the server has answered it, as with a 401. By itself, net/http also repeats
// a request that got no answer: one with an Idempotency-Key header, or one whose
// HTTP/2 stream was reset with PROTOCOL_ERROR.
//
// The body goes out only if the precondition of req's context still holds by then,
// since opening a connection can take many seconds.
func WithoutReplay(req *http.Request) *http.Request {
	getBody := req.GetBody
	if getBody == nil {
		return req
	}
	var answered atomic.Bool
	trace := &httptrace.ClientTrace{GotFirstResponseByte: func() { answered.Store(true) }}
	req = req.WithContext(httptrace.WithClientTrace(req.Context(), trace))
	req.Body = checked(req.Context(), req.Body)
	req.GetBody = func() (io.ReadCloser, error) {
		if !answered.Swap(false) {
			return nil, errNoReplay
		}
		body, err := getBody()
		return checked(req.Context(), body), err
	}
	return req
}

// checked returns body such that its first Read fails if ctx's precondition has lapsed.
func checked(ctx context.Context, body io.ReadCloser) io.ReadCloser {
	if check, ok := ctx.Value(preconditionKey{}).(func() error); ok {
		return &checkedBody{body, sync.OnceValue(check)}
	}
	return body
}

type checkedBody struct {
	io.ReadCloser
	check func() error
}

func (b *checkedBody) Read(p []byte) (int, error) {
	if err := b.check(); err != nil {
		return 0, Unsent(err)
	}
	return b.ReadCloser.Read(p)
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
