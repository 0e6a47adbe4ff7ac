package rpc

import (
	"errors"
	"slices"
)

// A Lease is something that a request was judged by, and that may lapse while the
// request waits: a login, or a list of tools.
type Lease interface {
	Valid() bool
}

// ErrStale means that a request was not sent, because one of its leases has lapsed.
// It may be judged again from the start.
var ErrStale = errors.New("the call was not sent, because the profile or the server's tools changed while it waited")

// Bind returns a copy of r that may be sent only while lease is valid.
func (r *Request) Bind(lease Lease) *Request {
	bound := *r
	bound.leases = append(slices.Clip(r.leases), lease)
	return &bound
}

// Check returns ErrStale if a lease has lapsed. A stage calls it after any wait,
// just before it sends r, and never once r may have been carried out.
func (r *Request) Check() error {
	for _, lease := range r.leases {
		if !lease.Valid() {
			return ErrStale
		}
	}
	return nil
}
