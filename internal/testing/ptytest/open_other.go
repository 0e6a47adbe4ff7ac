//go:build !linux

package ptytest

import (
	"os"
	"testing"
)

// Open skips the test.
func Open(t *testing.T) (person, command *os.File) {
	t.Skip("pseudo-terminals are opened on Linux only")
	return nil, nil
}
