package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// interruptibly waits for a read from stdin, which cannot itself be cancelled.
func interruptibly(ctx context.Context, read func() ([]byte, error)) (string, error) {
	var text []byte
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")), err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// errNoSecret matches the error of an empty answer to readSecret.
var errNoSecret = errors.New("no secret")

// readSecret reads a secret from stdin, at a hidden prompt if that is a terminal.
func (a *app) readSecret(ctx context.Context, what string) (string, error) {
	read := func() ([]byte, error) { return io.ReadAll(io.LimitReader(a.stdin, maxSecret+1)) }
	if isTerminal(a.stdin) {
		// Echo goes off before the prompt shows, so that an answer is hidden however soon it comes.
		fd := int(a.stdin.(*os.File).Fd())
		state, err := term.MakeRaw(fd)
		if err != nil {
			return "", fmt.Errorf("cannot hide what is typed: %w; pipe the %s to --with-token", err, what)
		}
		fmt.Fprintf(a.stderr, "Paste the %s (it stays hidden): ", what)
		defer a.sayf("")
		defer term.Restore(fd, state) //nolint:errcheck // it fails only if the terminal is gone
		read = a.readTyped
	}
	secret, err := interruptibly(ctx, read)
	switch {
	case err != nil:
		return "", fmt.Errorf("reading the %s: %w", what, err)
	case secret == "":
		return "", rpc.Mark(usagef("no %s came on stdin", what), errNoSecret)
	case len(secret) > maxSecret || !utf8.ValidString(secret) || strings.ContainsFunc(secret, unicode.IsControl):
		return "", usagef("the %s on stdin must be one line of UTF-8 text, of at most 1 MiB", what)
	}
	return secret, nil
}

const (
	maxSecret = 1 << 20
	maxTyped  = 4096 // term's line editor drops whatever comes after this many characters
)

// readTyped reads one line from a terminal in raw mode, and shows nothing.
func (a *app) readTyped() ([]byte, error) {
	line, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{a.stdin, io.Discard}, "").ReadPassword("")
	switch {
	case errors.Is(err, io.EOF): // Ctrl-C or Ctrl-D
		return nil, context.Canceled
	case err != nil && !errors.Is(err, term.ErrPasteIndicator):
		return nil, err
	case utf8.RuneCountInString(line) >= maxTyped:
		return nil, usagef("the prompt takes fewer than 4,096 characters; pipe a longer secret to --with-token")
	}
	return []byte(line), nil
}

// confirm asks a question whose default answer is no.
func (a *app) confirm(ctx context.Context, question string) (bool, error) {
	fmt.Fprintf(a.stderr, "%s [y/N] ", question)
	answer, err := interruptibly(ctx, func() ([]byte, error) { return bufio.NewReader(a.stdin).ReadBytes('\n') })
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes"), err
}
