// Package hint keeps the advice of an error beside its text, so that a caller can
// show the two apart without cutting up a message.
package hint

import (
	"errors"
	"fmt"
	"strings"
)

type hinted struct {
	error
	advice string
}

func (e *hinted) Error() string { return e.error.Error() + "; " + e.advice }
func (e *hinted) Unwrap() error { return e.error }

// With returns err with advice on what to do next. Its text is "cause; advice".
func With(err error, format string, args ...any) error {
	return &hinted{err, fmt.Sprintf(format, args...)}
}

// Split returns the text of err without its outermost advice, and that advice. What
// wrapping has added to the text stays with the cause.
func Split(err error) (cause, advice string) {
	h, ok := errors.AsType[*hinted](err)
	if !ok {
		return err.Error(), ""
	}
	return strings.Replace(err.Error(), h.Error(), h.error.Error(), 1), h.advice
}

// Cause returns the text of err without its advice.
func Cause(err error) string {
	cause, _ := Split(err)
	return cause
}
