// Package ptytest runs a command on a pseudo-terminal, for tests of what it asks a person.
package ptytest

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// A Terminal is a person's side of a running command.
type Terminal struct {
	t      *testing.T
	cmd    *exec.Cmd
	person *os.File
	shown  string
	seen   int // how much of shown Await has passed
}

// Start runs cmd with all three streams on a new terminal. It skips the test on any system but Linux.
func Start(t *testing.T, cmd *exec.Cmd) *Terminal {
	t.Helper()
	person, command := Open(t)
	defer command.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = command, command, command
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stuck := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }) // which ends any read
	t.Cleanup(func() { stuck.Stop() })
	return &Terminal{t: t, cmd: cmd, person: person}
}

func (term *Terminal) read() error {
	buffer := make([]byte, 4096)
	n, err := term.person.Read(buffer)
	term.shown += strings.ReplaceAll(string(buffer[:n]), "\r", "")
	return err
}

// Await returns what is shown from the last Await up to the end of text.
func (term *Terminal) Await(text string) string {
	term.t.Helper()
	for !strings.Contains(term.shown[term.seen:], text) {
		if term.read() != nil {
			term.t.Fatalf("the command ended without showing %q:\n%s", text, term.shown)
		}
	}
	start := term.seen
	term.seen += strings.Index(term.shown[start:], text) + len(text)
	return term.shown[start:term.seen]
}

// Type enters a line.
func (term *Terminal) Type(line string) { fmt.Fprint(term.person, line+"\r") }

// Wait returns the exit code, and all that was shown.
func (term *Terminal) Wait() (code int, shown string) {
	for err := term.read(); err == nil; { // Linux ends it with EIO
		err = term.read()
	}
	_ = term.cmd.Wait() // the outcome is in ProcessState
	return term.cmd.ProcessState.ExitCode(), term.shown
}
