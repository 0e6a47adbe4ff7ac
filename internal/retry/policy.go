package retry

import (
	"context"
	"net/http"
	"time"
)

// A Policy is an exponential back-off, and the limits at which it gives up.
type Policy struct {
	Attempts    int           // in all; no limit if zero
	FirstWait   time.Duration // doubles with each attempt
	LongestWait time.Duration // a server that asks for more gets its error passed on
	Budget      time.Duration // from the first failure to the start of the last attempt; no limit if zero
}

// Do calls attempt until it returns anything but the result of Again, the policy
// gives up, or ctx ends. It returns the last attempt's error.
func (p Policy) Do(ctx context.Context, attempt func() error) error {
	var firstFailure time.Time
	for n, backOff := 1, p.FirstWait; ; n, backOff = n+1, min(2*backOff, p.LongestWait) {
		err := attempt()
		failure, ok := err.(again) //nolint:errorlint // a wrapped one belongs to another loop
		if !ok {
			return err
		}
		if n == 1 {
			firstFailure = time.Now()
		}
		wait := After(failure.header, backOff)
		overBudget := p.Budget > 0 && time.Since(firstFailure)+wait > p.Budget
		if n == p.Attempts || wait > p.LongestWait || overBudget || Sleep(ctx, wait) != nil {
			return failure.error
		}
	}
}

// Again asks Do for another attempt after err. If the server replied, header is the
// reply's, and its Retry-After takes the place of the back-off.
func Again(err error, header http.Header) error { return again{err, header} }

type again struct {
	error
	header http.Header
}
