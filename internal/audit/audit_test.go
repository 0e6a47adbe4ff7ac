package audit_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// calls returns the whole lines of a log, less their times, and checks its mode.
func calls(t *testing.T, file string) (lines []string) {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	if info, _ := os.Stat(file); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the mode of %s is %v", file, info.Mode())
	}
	for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
		var call struct {
			Tool, Outcome string
			Arguments     []string
		}
		if err := json.Unmarshal(line, &call); err != nil {
			t.Fatalf("bad line %s: %v", line, err)
		}
		lines = append(lines, fmt.Sprint(call))
	}
	return lines
}

func TestAnExistingLogIsKeptMadePrivateAndCanBeRotated(t *testing.T) {
	t.Parallel()
	u := clitest.NewUser(t)
	u.Login(kontextedtest.New(t, kontextedtest.Options{}))
	file := filepath.Join(u.Dir, "audit")
	if err := os.WriteFile(file, []byte(`{"tool":"earlier","outcome":"ok"}`+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	client := u.Connect("--alias", "alpha", "--audit-log", "audit")
	client.MustCall("getWorkspaceTree", clitest.Args{})
	if err := os.Rename(file, file+".1"); err != nil {
		t.Fatal(err)
	}
	client.Call("getWorkspaceTree", clitest.Args{"workspaceSlug": "beta"})
	client.Call("no\nsuch", clitest.Args{"two\nlines": 1})

	want.Equal(t, "the old log", calls(t, file+".1"), []string{"{earlier ok []}", "{getWorkspaceTree ok []}"})
	want.Equal(t, "the new log", calls(t, file), []string{"{getWorkspaceTree refused [workspaceSlug]}", "{no such refused [two lines]}"})
}

func TestAWriteThatIsNeverAnsweredIsLogged(t *testing.T) {
	t.Parallel()
	for name, abandon := range map[string]func(*clitest.Client){
		"cancelled": func(c *clitest.Client) {
			c.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"w"}}`)
		},
		"interrupted": func(c *clitest.Client) { c.Signal(os.Interrupt) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name == "interrupted" && runtime.GOOS == "windows" {
				t.Skip("Windows has no signals")
			}
			server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
			u.Login(server, "--write")
			server.Intercept(func(w http.ResponseWriter, r *http.Request, m kontextedtest.Message, next func(http.ResponseWriter)) {
				if m.Tool == "createNote" {
					<-r.Context().Done()
				} else {
					next(w)
				}
			})
			file := filepath.Join(u.Dir, "audit")
			client := u.Connect("--alias", "alpha", "--audit-log", file)
			server.Forget()
			client.Send(`{"jsonrpc":"2.0","id":"w","method":"tools/call","params":{"name":"createNote","arguments":{"title":"private"}}}`)
			clitest.Eventually(t, "the call to arrive", func() bool { return len(server.Received("tools/call")) > 0 })
			abandon(client)
			clitest.Eventually(t, "its line", func() bool { return calls(t, file) != nil })
			want.Equal(t, "the log", calls(t, file), []string{"{createNote error [title]}"})
		})
	}
}

func TestServeLogsToo(t *testing.T) {
	t.Parallel()
	u := clitest.NewUser(t)
	if err := os.WriteFile(filepath.Join(u.Dir, "a.md"), []byte("# A\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	serve := []string{"serve", "markdown", "--dir", ".", "--audit-log"}
	u.Connect(append(serve, "audit")...).MustCall("get_markdown_files", clitest.Args{})
	want.Equal(t, "the log", calls(t, filepath.Join(u.Dir, "audit")), []string{"{get_markdown_files ok []}"})

	refused := u.Run(append(serve, filepath.Join("missing", "audit"))...)
	want.Equal(t, "exit code", refused.Code, 1)
	want.Contains(t, refused.Stderr, "audit log cannot be written")
}
