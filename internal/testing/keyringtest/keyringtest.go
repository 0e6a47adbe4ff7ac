// Package keyringtest runs a real gnome-keyring on a private D-Bus, for tests on
// Linux. It needs dbus-daemon and gnome-keyring-daemon, and fails without them.
//
// Each function returns the variables, as NAME=VALUE, that lead a process to that
// bus and away from the user's own. A process keeps its first connection to a
// bus, so give them to a child. Everything stops when the test ends.
package keyringtest

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	busVariable = "DBUS_SESSION_BUS_ADDRESS="
	service     = "org.freedesktop.secrets"
	collection  = dbus.ObjectPath("/org/freedesktop/secrets/collection/login")
)

// The bus has no service folders, so it starts neither a keyring nor a prompt by itself.
const busConfig = `<busconfig>
  <type>session</type>
  <listen>unix:path=%s</listen>
  <policy context="default">
    <allow send_destination="*"/>
    <allow receive_sender="*"/>
    <allow own="*"/>
  </policy>
</busconfig>`

// Start runs an empty, unlocked keyring.
func Start(t testing.TB) (env []string) {
	t.Helper()
	env = NoService(t)
	home := shortTempDir(t)
	daemon := exec.Command("gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
	daemon.Env = append([]string{"HOME=" + home, "XDG_RUNTIME_DIR=" + home}, env...)
	daemon.Stdin = strings.NewReader("password")
	run(t, daemon)

	secrets := connect(t, env).Object(service, collection)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		locked, err := secrets.GetProperty("org.freedesktop.Secret.Collection.Locked")
		if err == nil && locked.Value() == false {
			return env
		}
		if time.Now().After(deadline) {
			t.Fatalf("gnome-keyring did not come up unlocked: %v", err)
		}
	}
}

// StartLocked runs a keyring that is locked, and has no display to prompt on.
func StartLocked(t testing.TB) (env []string) {
	t.Helper()
	env = Start(t)
	Lock(t, env)
	return env
}

// Lock locks the keyring for which Start returned env.
func Lock(t testing.TB, env []string) {
	t.Helper()
	secrets := connect(t, env).Object(service, "/org/freedesktop/secrets")
	if err := secrets.Call("org.freedesktop.Secret.Service.Lock", 0, []dbus.ObjectPath{collection}).Err; err != nil {
		t.Fatalf("locking the keyring: %v", err)
	}
}

// NoService runs a bus with no keyring on it.
func NoService(t testing.TB) (env []string) {
	t.Helper()
	dir := shortTempDir(t)
	config := filepath.Join(dir, "bus.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, busConfig, dbus.EscapeBusAddressValue(filepath.Join(dir, "bus"))), 0o600); err != nil {
		t.Fatal(err)
	}
	daemon := exec.Command("dbus-daemon", "--nofork", "--print-address", "--config-file", config)
	stdout, err := daemon.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	run(t, daemon)
	address, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("dbus-daemon printed no address: %v", err)
	}
	return []string{busVariable + strings.TrimSpace(address)}
}

// NoBus names a bus that does not exist, and runs nothing. Leaving the variable
// out would not do: the user's own bus would be found in its usual place.
func NoBus(t testing.TB) (env []string) {
	t.Helper()
	return []string{busVariable + "unix:path=" + dbus.EscapeBusAddressValue(filepath.Join(shortTempDir(t), "bus"))}
}

func run(t testing.TB, daemon *exec.Cmd) {
	t.Helper()
	if err := daemon.Start(); err != nil {
		t.Fatalf("this test needs the packages dbus and gnome-keyring: %v", err)
	}
	t.Cleanup(func() {
		_ = daemon.Process.Kill()
		_ = daemon.Wait()
	})
}

func connect(t testing.TB, env []string) *dbus.Conn {
	t.Helper()
	conn, err := dbus.Connect(strings.TrimPrefix(env[0], busVariable))
	if err != nil {
		t.Fatalf("connecting to the private bus: %v", err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func shortTempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "keyring") //nolint:usetesting // t.TempDir can be too long for a socket's path
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
