package retry

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestWhenAttemptsAreMade(t *testing.T) {
	const s = time.Second
	failure := errors.New("busy")
	for name, tt := range map[string]struct {
		policy Policy
		err    error
		starts string
	}{
		"the wait doubles up to the longest": {Policy{Attempts: 5, FirstWait: s, LongestWait: 3 * s}, Again(failure, nil), "[0s 1s 3s 6s 9s]"},
		"the budget ends it":                 {Policy{FirstWait: s, LongestWait: 9 * s, Budget: 5 * s}, Again(failure, nil), "[0s 1s 3s]"},
		"the server sets the wait":           {Policy{Attempts: 3, FirstWait: s, LongestWait: 9 * s}, Again(failure, http.Header{"Retry-After": {"4"}}), "[0s 4s 8s]"},
		"the server asks for too long":       {Policy{Attempts: 3, FirstWait: s, LongestWait: 3 * s}, Again(failure, http.Header{"Retry-After": {"4"}}), "[0s]"},
		"an unmarked error is final":         {Policy{Attempts: 3, FirstWait: s, LongestWait: s}, failure, "[0s]"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var starts []time.Duration
				began := time.Now()
				err := tt.policy.Do(t.Context(), func() error {
					starts = append(starts, time.Since(began))
					return tt.err
				})
				want.Equal(t, "starts", fmt.Sprint(starts), tt.starts)
				want.Equal(t, "the last error is returned", errors.Is(err, failure), true)
			})
		})
	}
}
