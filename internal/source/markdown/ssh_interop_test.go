//go:build interop && unix

package markdown_test

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/gittest"
)

// keygen makes a key in dir and returns its public half.
func keygen(t *testing.T, dir, name, passphrase string) string {
	t.Helper()
	if out, err := exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", filepath.Join(dir, name)).CombinedOutput(); err != nil {
		t.Fatalf("ssh-keygen: %v\n%s", err, out)
	}
	public, err := os.ReadFile(filepath.Join(dir, name+".pub"))
	if err != nil {
		t.Fatal(err)
	}
	return string(public)
}

// startSSHD runs sshd for each connection to a loopback port, as inetd would, so
// that no port is guessed and no daemon is left behind.
func startSSHD(t *testing.T, config string) (port int) {
	t.Helper()
	sshd, _ := exec.LookPath("sshd")
	sshd = cmp.Or(sshd, "/usr/sbin/sshd") // not on an ordinary user's PATH
	if os.Geteuid() == 0 {
		// sshd needs this as root, and only its service makes it.
		if err := os.MkdirAll("/run/sshd", 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if out, err := exec.Command(sshd, "-t", "-f", config).CombinedOutput(); err != nil {
		t.Fatalf("this test needs OpenSSH's server: %v\n%s", err, out)
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			socket, _ := conn.File()
			session := exec.CommandContext(t.Context(), sshd, "-i", "-f", config, "-E", config+".log")
			session.Stdin, session.Stdout = socket, socket
			go func() {
				_ = session.Run() // the client reports what went wrong
				socket.Close()
				conn.Close()
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestSSHWithTheUsersOwnKeysAndConfiguration(t *testing.T) {
	account, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	dir, repo := t.TempDir(), gittest.New(t, handbook)
	repo.Git("tag", "v1", "main")
	gittest.Write(t, dir, files{
		"known_hosts":     "docs-host " + keygen(t, dir, "host", ""),
		"authorized_keys": keygen(t, dir, "plain", "") + keygen(t, dir, "locked", "a passphrase"),
		"askpass":         "#!/bin/sh\ntouch " + dir + "/asked\n",
		// With PAM, root can log in even where its password is locked.
		"sshd_config": fmt.Sprintf("HostKey %s/host\nAuthorizedKeysFile %[1]s/authorized_keys\nStrictModes no\nPidFile none\nUsePAM %s\n"+
			"PasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitUserRC no\nSetEnv HOME=%[1]s\n", dir, map[bool]string{true: "yes", false: "no"}[account.Uid == "0"]),
	})
	config := fmt.Sprintf(`Host locked
  IdentityFile %s/locked
Host stranger
  HostKeyAlias unknown-host
Host * !locked
  IdentityFile %[1]s/plain
Host *
  HostName 127.0.0.1
  Port %d
  HostKeyAlias docs-host
  UserKnownHostsFile %[1]s/known_hosts
  GlobalKnownHostsFile none
  IdentitiesOnly yes
  IdentityAgent none
`, dir, startSSHD(t, filepath.Join(dir, "sshd_config")))
	gittest.Write(t, dir, files{"ssh_config": config})
	if err := os.Chmod(filepath.Join(dir, "askpass"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if log, _ := os.ReadFile(filepath.Join(dir, "sshd_config.log")); t.Failed() {
			t.Logf("sshd:\n%s", log)
		}
	})

	// ssh finds ~/.ssh through the account, not HOME, so the scratch file is named in git's two ways.
	command := "ssh -F " + dir + "/ssh_config"
	for name, configure := range map[string]func(*clitest.User){
		"core.sshCommand": func(u *clitest.User) {
			gittest.Write(t, u.Home, files{".gitconfig": "[core]\nsshCommand = " + command + "\n"})
		},
		"GIT_SSH_COMMAND": func(u *clitest.User) { u.Setenv("GIT_SSH_COMMAND", command) },
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			configure(u)
			u.Setenv("DISPLAY", "none")
			u.Setenv("SSH_ASKPASS", filepath.Join(dir, "askpass"))
			address := account.Username + "@docs:" + repo.Dir
			contains(t, u.MustRun("login", "markdown", "--alias", "docs", "--repository", address, "--branch", "v1").Stderr, "2 Markdown files on v1")

			c := serve(u)
			found := call(t, c, search, args{"search_term": "api", "repository_url": "ssh://docs" + repo.Dir})
			equal(t, "result", []any{found.Commit, found.TotalMatches}, []any{repo.Git("rev-parse", "main"), 3})
			refused(t, c, list, args{"repository_url": strings.Replace(address, "@docs:", "@locked:", 1)}, "ssh-agent")
			refused(t, c, list, args{"repository_url": "stranger:" + repo.Dir}, "check the host's key")
			equal(t, "prompts", len(stored(t, dir, "/asked")), 0)
		})
	}
}
