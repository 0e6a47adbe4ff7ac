// Command kontexted-demo shows kontexted-mcp at work on a sample workspace. It
// runs the real login and proxy in a temporary home, and exits 0 only if every
// step did what it shows.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
)

// browserMode is set for the copy of this program that login opens as its browser.
const browserMode = "KONTEXTED_DEMO_BROWSER"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	flags := flag.NewFlagSet("kontexted-demo", flag.ContinueOnError)
	flags.SetOutput(stderr)
	serve := flags.Bool("serve", false, "after the tour, keep the sample workspace up for your own assistant")
	err := flags.Parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return 2
	case os.Getenv(browserMode) != "":
		_, err = kontextedtest.Browse(flags.Arg(0))
	case flags.NArg() > 0:
		fmt.Fprintf(stderr, "kontexted-demo: unexpected argument %q; the only option is --serve\n", flags.Arg(0))
		return 2
	default:
		err = demo(ctx, stdout, *serve)
	}
	if err != nil {
		fmt.Fprintln(stderr, "kontexted-demo:", err)
		return 1
	}
	return 0
}

func demo(ctx context.Context, out io.Writer, serve bool) error {
	server, err := kontextedtest.Start(kontextedtest.Options{})
	if err != nil {
		return fmt.Errorf("starting the sample server: %w", err)
	}
	defer server.Close()
	if err := runTour(ctx, server, out); err != nil {
		return err
	}
	if !serve {
		fmt.Fprintln(out, "To try the workspace from your own assistant: go run ./cmd/kontexted-demo --serve")
		return nil
	}
	fmt.Fprintf(out, `
The sample workspace stays up until you press Ctrl-C. In another terminal:

  go install ./cmd/kontexted-mcp
  kontexted-mcp login --url %s --workspace alpha --alias demo
  kontexted-mcp call --alias demo searchNotes query=frost
  kontexted-mcp install opencode --alias demo

Then ask opencode "What is on the Alpha roadmap?" For other assistants, see
'kontexted-mcp install --help'. These commands use your real home; to undo them:

  kontexted-mcp install opencode --alias demo --remove
  kontexted-mcp logout --alias demo
`, server.URL)
	<-ctx.Done()
	return nil
}

// enterTemporaryHome points this process away from the user's files, keyring and
// browser, until leave is called.
func enterTemporaryHome() (leave func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	home, err := os.MkdirTemp("", "kontexted-demo")
	if err != nil {
		return nil, err
	}
	var undo []func() error
	leave = func() {
		for _, restore := range undo {
			_ = restore() // it was set a moment ago
		}
		os.RemoveAll(home)
	}
	for name, value := range map[string]string{
		"HOME": home, "USERPROFILE": home, "KONTEXTED_STORE": "file", "BROWSER": self, browserMode: "1",
	} {
		if before, wasSet := os.LookupEnv(name); wasSet {
			undo = append(undo, func() error { return os.Setenv(name, before) })
		} else {
			undo = append(undo, func() error { return os.Unsetenv(name) })
		}
		if err := os.Setenv(name, value); err != nil {
			leave()
			return nil, err
		}
	}
	return leave, nil
}
