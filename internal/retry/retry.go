// Package retry decides whether a failed HTTP request may be sent again, and when.
package retry

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// TraceConnection returns a context for one request, and a function that reports
// whether the request got a connection. One that got none cannot have arrived.
func TraceConnection(ctx context.Context) (context.Context, func() bool) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	return httptrace.WithClientTrace(ctx, trace), connected.Load
}

// IsTransient reports whether err is a network fault that another try may not meet.
func IsTransient(err error) bool {
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Op != "remote error" // a TLS alert: the peer refuses us
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, errNoReplay) ||
		// net/http exports no error for these.
		slices.ContainsFunc([]string{"server closed idle connection", "TLS handshake timeout", "http2: ", "stream error: "},
			func(text string) bool { return strings.Contains(err.Error(), text) })
}

// After returns the wait that a reply asks for, or fallback.
func After(header http.Header, fallback time.Duration) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(date))
	}
	return fallback
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Unsent marks the error of a request that the server is known not to have
// carried out, although it may have got a connection: a refused token, say.
func Unsent(err error) error { return unsent{err} }

// IsUnsent reports whether err was marked by Unsent.
func IsUnsent(err error) bool { return errors.As(err, new(unsent)) }

type unsent struct{ error }

func (e unsent) Unwrap() error { return e.error }
