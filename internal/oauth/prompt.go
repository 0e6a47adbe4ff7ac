package oauth

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pkg/browser"

	"github.com/kontexted/kontexted-mcp/internal/hint"
)

const defaultTimeout = 10 * time.Minute

// A Prompt is the user's side of a sign-in. It serves one sign-in at a time.
type Prompt struct {
	In        io.Reader // where the redirected address may be pasted; may be nil
	Out       io.Writer
	Browser   string // the value of $BROWSER
	NoBrowser bool
	Timeout   time.Duration // how long to wait for the user; 10 minutes if zero

	lines chan string
}

func (p *Prompt) printf(format string, args ...any) { fmt.Fprintf(p.Out, format, args...) }

func (p *Prompt) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	timeout := cmp.Or(p.Timeout, defaultTimeout)
	return context.WithTimeoutCause(ctx, timeout, hint.With(fmt.Errorf("timed out after %s waiting for the sign-in", timeout), "try again, or allow longer with --timeout"))
}

// askForPaste returns the lines of In. A read cannot be cancelled, so one reader
// serves every sign-in. The channel stays open when In ends.
func (p *Prompt) askForPaste() <-chan string {
	if p.In == nil {
		return nil
	}
	p.printf("If your browser is on another machine, it will end at a page that does not load. Paste that page's address here.\n")
	if p.lines == nil {
		p.lines = make(chan string)
		go func() {
			for scanner := bufio.NewScanner(p.In); scanner.Scan(); {
				if line := strings.Trim(scanner.Text(), " \t\"'<>\ufeff"); line != "" {
					p.lines <- line
				}
			}
		}()
	}
	return p.lines
}

// open shows address in a browser, unless the user wants none. It does not wait,
// since an opener may run for as long as the browser does. A failure arrives on the channel.
func (p *Prompt) open(address string) <-chan error {
	if p.NoBrowser {
		return nil
	}
	failed := make(chan error, 1)
	go func(setting string) {
		if err := openBrowser(setting, address); err != nil {
			failed <- err
		}
	}(strings.TrimSpace(p.Browser))
	return failed
}

// An opener must not inherit our streams: stdout may be carrying the protocol.
var silenceOpener = sync.OnceFunc(func() { browser.Stdout, browser.Stderr = nil, nil })

// openBrowser follows the convention for $BROWSER: a list of commands to try, in
// which %s stands for the address. No shell is involved.
func openBrowser(setting, address string) error {
	if setting == "" {
		silenceOpener()
		return browser.OpenURL(address)
	}
	if _, err := exec.LookPath(setting); err == nil { // perhaps a path with spaces
		return exec.Command(setting, address).Run()
	}
	err := exec.ErrNotFound
	for _, command := range filepath.SplitList(setting) {
		words := strings.Fields(command)
		if len(words) == 0 {
			continue
		}
		args := words[1:]
		if i := slices.IndexFunc(args, func(arg string) bool { return strings.Contains(arg, "%s") }); i >= 0 {
			args[i] = strings.Replace(strings.Trim(args[i], `"'`), "%s", address, 1)
		} else {
			args = append(args, address)
		}
		if err = exec.Command(words[0], args...).Run(); err == nil {
			break
		}
	}
	return err
}
