//go:build !darwin && !windows

package profiles

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/godbus/dbus/v5"
)

const busVariable = "DBUS_SESSION_BUS_ADDRESS"

// The Secret Service has its collection unlocked even for a search.
const readProvesKeyring = true

// reachKeyring connects to the session bus before go-keyring does, which on
// finding none would run dbus-launch and leave a new, empty bus behind.
func reachKeyring() error {
	if address := os.Getenv(busVariable); address == "" || address == "autolaunch:" {
		// This looks in the usual place, and sets the variable if a bus is there.
		conn, err := dbus.SessionBusPrivateNoAutoStartup()
		if err != nil {
			return errNoBus
		}
		_ = conn.Close()
	}
	if _, err := dbus.SessionBus(); err != nil {
		return fmt.Errorf("%w (%w)", errNoBus, err)
	}
	return nil
}

// stayedLocked knows go-keyring's words for a collection that it could not unlock.
// It has the same for an entry that has just been deleted, so the path matters.
func stayedLocked(err error) bool {
	path, ok := strings.CutPrefix(err.Error(), "failed to unlock correct collection '/org/freedesktop/secrets/")
	return ok && (path == "collection/login'" || path == "aliases/default'")
}

func noService(err error) bool {
	reply, _ := errors.AsType[dbus.Error](err)
	return reply.Name == "org.freedesktop.DBus.Error.ServiceUnknown" || reply.Name == "org.freedesktop.DBus.Error.NameHasNoOwner"
}

// KeyringSurvivesStrippedEnvironment reports whether a child process that is
// given only HOME and PATH, as some assistants do, would find the keyring that
// this process uses. It does not ask the keyring.
func KeyringSurvivesStrippedEnvironment() bool {
	return isUsualBus(os.Getenv(busVariable), filepath.Join("/run/user", strconv.Itoa(os.Getuid())))
}

// isUsualBus reports whether address leads to the bus that godbus finds in dir
// when it is given no address.
func isUsualBus(address, dir string) bool {
	unset := address == "" || address == "autolaunch:"
	usual, err := os.Stat(filepath.Join(dir, "bus"))
	if err != nil {
		note, _ := os.ReadFile(filepath.Join(dir, "dbus-session"))
		noted, ok := strings.CutPrefix(strings.TrimSpace(string(note)), busVariable+"=")
		return ok && (unset || noted == address)
	}
	first, _, _ := strings.Cut(address, ";")
	for pair := range strings.SplitSeq(strings.TrimPrefix(first, "unix:"), ",") {
		if escaped, ok := strings.CutPrefix(pair, "path="); ok {
			path, _ := dbus.UnescapeBusAddressValue(escaped)
			ours, err := os.Stat(path)
			return err == nil && os.SameFile(ours, usual)
		}
	}
	return unset
}
