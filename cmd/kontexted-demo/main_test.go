package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/cli"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
)

func TestMain(m *testing.M) {
	if os.Getenv(browserMode) != "" {
		main()
	}
	// The race detector would keep each browser alive for a second.
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	m.Run()
}

func TestTour(t *testing.T) {
	home, temporary := t.TempDir(), t.TempDir()
	for name, value := range map[string]string{
		"HOME": home, "USERPROFILE": home, "TMPDIR": temporary, "TMP": temporary,
		"KONTEXTED_STORE": "keyring", "BROWSER": "no-such-browser", "DBUS_SESSION_BUS_ADDRESS": "unix:path=/nonexistent/bus",
	} {
		t.Setenv(name, value)
	}
	var stdout, stderr strings.Builder
	if code := run(t.Context(), nil, &stdout, &stderr); code != 0 || stderr.Len() > 0 {
		t.Fatalf("exit code %d\n%s%s", code, &stdout, &stderr)
	}
	rest := stdout.String()
	for _, want := range []string{
		"$ kontexted-mcp login --url http://localhost:", "getWorkspaceTree", "1. roadmap", "frost warnings",
		"never saw the call", "> editNote", "never saw the call",
		"$ kontexted-mcp --alias demo --write", "> writeNote", "has changed", "+ - Spring: frost warnings, the morning", "Undid", "Every step did",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("the tour lacks %q, or has it out of order:\n%s", want, &stdout)
		}
	}
	for _, dir := range []string{home, temporary} {
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Errorf("the tour left %v in %s (%v)", left, dir, err)
		}
	}
}

func TestTourFailsWhenAStepDoesNotDoWhatItShows(t *testing.T) {
	// acceptPushesFrom answers the nth push and later ones with a success, and ignores them.
	acceptPushesFrom := func(n int32) func(*kontextedtest.Server) {
		return func(s *kontextedtest.Server) {
			var pushes atomic.Int32
			s.InterceptSync(func(w http.ResponseWriter, r *http.Request, next func(http.ResponseWriter)) {
				if r.URL.Path != kontextedtest.PushRoute || pushes.Add(1) < n {
					next(w)
					return
				}
				w.Header().Set("Content-Type", "application/json")
				_, _ = io.WriteString(w, `{"accepted":[{"publicId":"alpharoadmap"}]}`)
			})
		}
	}
	for _, tt := range []struct {
		name  string
		spoil func(*kontextedtest.Server)
		want  string
	}{
		{"consent is denied", func(s *kontextedtest.Server) { s.SetDeny(true) }, "step 1 "},
		{"a tool is missing", func(s *kontextedtest.Server) { s.SetTools(s.Tools()[1:]...) }, "step 2 "},
		{"the search finds nothing", func(s *kontextedtest.Server) { s.Web("alpha").Delete("alpharoadmap") }, "step 3 "},
		{"other lines come back", func(s *kontextedtest.Server) { s.Web("alpha").Save("alpharoadmap", "frost\n\nx\ny\n") }, "step 4 "},
		{"the edit is lost", acceptPushesFrom(1), "step 8 "},
		{"the undo is lost", acceptPushesFrom(2), "step 9 "},
	} {
		t.Run(tt.name, func(t *testing.T) {
			server := kontextedtest.New(t, kontextedtest.Options{})
			tt.spoil(server)
			var out strings.Builder
			err := runTour(t.Context(), server, &out)
			if err == nil || !strings.HasPrefix(err.Error(), tt.want) || strings.Contains(out.String(), "Every step") {
				t.Errorf("runTour = %v; want a failure of %s\n%s", err, tt.want, &out)
			}
		})
	}
}

func TestServePrintsCommandsThatWork(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	printed, stdout := io.Pipe()
	exit := make(chan int, 1)
	go func() {
		exit <- run(ctx, []string{"--serve"}, stdout, stdout)
		stdout.Close()
	}()
	var commands [][]string
	for lines := bufio.NewScanner(printed); lines.Scan(); {
		if args, ok := strings.CutPrefix(lines.Text(), "  kontexted-mcp "); ok {
			commands = append(commands, strings.Fields(args))
			if strings.HasPrefix(args, "logout") {
				break
			}
		}
	}

	leave, err := enterTemporaryHome()
	if err != nil {
		t.Fatal(err)
	}
	defer leave()
	var said strings.Builder
	for _, args := range commands {
		if args[0] == "install" {
			continue // it would record the path of this test
		}
		if code := cli.Run(ctx, args, strings.NewReader(""), &said, &said); code != 0 {
			t.Fatalf("%v: exit code %d\n%s", args, code, &said)
		}
	}
	if !strings.Contains(said.String(), "Alpha roadmap") {
		t.Errorf("the commands %v never found the roadmap:\n%s", commands, &said)
	}
	interrupt()
	if code := <-exit; code != 0 {
		t.Errorf("exit code after Ctrl-C = %d; want 0", code)
	}
}

func TestUsage(t *testing.T) {
	for arg, want := range map[string]int{"--help": 0, "--sevre": 2, "serve": 2} {
		var stdout, stderr strings.Builder
		if code := run(t.Context(), []string{arg}, &stdout, &stderr); code != want || !strings.Contains(stderr.String(), "-serve") {
			t.Errorf("%s: exit code %d, stderr %q; want %d and a mention of --serve", arg, code, &stderr, want)
		}
	}
}
