//go:build darwin || windows

package profiles

import (
	"errors"
	"os/exec"
	"slices"
)

// A locked macOS keychain still answers a search.
const readProvesKeyring = false

// The keyring is part of the system.
func reachKeyring() error { return nil }

func noService(error) bool { return false }

func stayedLocked(err error) bool {
	// The security command of macOS exits with the low byte of an OSStatus.
	const interactionNotAllowed, authFailed, userCanceled = 36, 51, 128
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && slices.Contains([]int{interactionNotAllowed, authFailed, userCanceled}, exit.ExitCode())
}

// KeyringSurvivesStrippedEnvironment reports whether a child process that is
// given only HOME and PATH, as some assistants do, would find the keyring that
// this process uses. It does not ask the keyring.
func KeyringSurvivesStrippedEnvironment() bool { return true }
