package cli_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/ptytest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

var openPseudoTerminal = ptytest.Open

func TestHiddenPrompt(t *testing.T) {
	t.Parallel()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"name":"asked for rightly: %t"}`, r.URL.Path == "/context/s3cr3t")
	}))
	t.Cleanup(service.Close)
	for name, tt := range map[string]struct {
		keys, says string
		code       int
	}{
		"typed and corrected": {" s3cr3tx\x7f\r", "rightly: true", 0},
		"bracketed paste":     {"\x1b[200~s3cr3t\x1b[201~\r", "rightly: true", 0},
		"nothing":             {"\r", "no value of CONTEXTFLOW_TOKEN", 2},
		"too long":            {strings.Repeat("s3cr3t", 700) + "\r", "4,096 characters", 2},
		"Ctrl-C":              {"s3cr3t\x03", "interrupted", 1},
		"Ctrl-D":              {"\x04", "interrupted", 1},
	} {
		t.Run(name, func(t *testing.T) {
			person, terminal := openPseudoTerminal(t)
			echoes := func() bool {
				state, err := unix.IoctlGetTermios(int(person.Fd()), unix.TCGETS)
				if err != nil {
					t.Fatal(err)
				}
				return state.Lflag&unix.ECHO != 0
			}
			login := clitest.NewUser(t).Command("login", "contextflow", "--alias", "shop", "--url", service.URL)
			login.Stdin, login.Stdout, login.Stderr = terminal, terminal, terminal
			if err := login.Start(); err != nil {
				t.Fatal(err)
			}
			terminal.Close()
			screen := bufio.NewReader(person)
			prompt, _ := screen.ReadString(':')
			want.Equal(t, "prompt", prompt, "Paste the value of CONTEXTFLOW_TOKEN (it stays hidden):")
			want.Equal(t, "echo at the prompt", echoes(), false)
			fmt.Fprint(person, tt.keys)
			shown, _ := io.ReadAll(screen) // Linux ends it with EIO
			_ = login.Wait()               // the code is checked below
			want.Equal(t, "exit code", login.ProcessState.ExitCode(), tt.code)
			want.Contains(t, string(shown), tt.says)
			want.Lacks(t, string(shown), "s3cr3t")
			want.Equal(t, "echo afterwards", echoes(), true)
		})
	}
}
