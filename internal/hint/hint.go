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
	advice, command string
}

func (e *hinted) Error() string { return e.error.Error() + "; " + e.advice }
func (e *hinted) Unwrap() error { return e.error }

// With returns err with advice on what to do next. Its text is "cause; advice".
func With(err error, format string, args ...any) error {
	return &hinted{error: err, advice: fmt.Sprintf(format, args...)}
}

// Run returns err with the advice to run a command. More follows that in the text.
func Run(err error, command, more string) error {
	return &hinted{err, "run '" + command + "'" + more, command}
}

// Command returns the command that err's advice names, or "".
func Command(err error) string {
	if h, ok := errors.AsType[*hinted](err); ok {
		return h.command
	}
	return ""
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
