// Package smoke tries a built program as a new user would. .ci/packages runs it.
package smoke

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
)

var (
	program = flag.String("program", "", "the absolute path of the program")
	version = flag.String("version", "", "the version that it must report")
)

func TestProgram(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	home := t.TempDir()
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Dir = home
		cmd.Env = []string{"HOME=" + home, "PATH=/usr/bin:/bin", "DBUS_SESSION_BUS_ADDRESS=unix:path=/nonexistent/bus"}
		return cmd
	}

	output, err := command(*program, "--version").Output()
	if err != nil || !regexp.MustCompile(`(^|\s)v?`+regexp.QuoteMeta(*version)+`\s`).Match(output) {
		t.Errorf("--version printed %q, %v; want %s", output, err, *version)
	}

	server := kontextedtest.New(t, kontextedtest.Options{})
	signIn(t, command(*program, "login", "--url", server.URL, "--workspace", "alpha", "--store", "file", "--no-browser", "--callback-port", "0"))

	if output, err := command(*program, "install", "cursor", "--alias", "alpha").CombinedOutput(); err != nil {
		t.Fatalf("install: %v\n%s", err, output)
	}
	var config struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
		}
	}
	text, err := os.ReadFile(filepath.Join(home, ".cursor", "mcp.json"))
	if err != nil || json.Unmarshal(text, &config) != nil || config.MCPServers["alpha"].Command != *program {
		t.Fatalf("install wrote %s, %v; want an entry that runs %s", text, err, *program)
	}

	proxy := command(*program, config.MCPServers["alpha"].Args...)
	proxy.Stderr = os.Stderr
	session, err := mcp.NewClient(&mcp.Implementation{Name: "smoke"}, nil).Connect(ctx, &mcp.CommandTransport{Command: proxy}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "getWorkspaceTree", Arguments: map[string]any{}})
	if err != nil {
		t.Fatal(err)
	}
	if text, _ := json.Marshal(result); result.IsError || !strings.Contains(string(text), "alphawelcome") {
		t.Errorf("the workspace's tree is %s; want it to hold the note alphawelcome", text)
	}
}

// signIn runs login, and opens the page that it prints.
func signIn(t *testing.T, login *exec.Cmd) {
	stderr, err := login.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := login.Start(); err != nil {
		t.Fatal(err)
	}
	page := regexp.MustCompile(`http://\S+code_challenge\S+`)
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		t.Log(lines.Text())
		if address := page.FindString(lines.Text()); address != "" {
			if _, err := kontextedtest.Browse(address); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := login.Wait(); err != nil {
		t.Fatalf("login: %v", err)
	}
}
