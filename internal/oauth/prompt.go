package oauth

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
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
	Terminal  bool   // a person is at In and Out, and can be asked
	Browser   string // the value of $BROWSER
	NoBrowser bool
	Timeout   time.Duration // how long to wait for the user; 10 minutes if zero

	lines chan string
	show  func(page) // not nil while a browser waits for the outcome
}

// Succeeded tells a browser that waits for the outcome of a sign-in that all is well, and what comes next.
func (p *Prompt) Succeeded(next string) { p.tell(successPage(next)) }

// Failed tells such a browser that the sign-in was of no use.
func (p *Prompt) Failed(err error) { p.tell(failurePage(err)) }

// Pending tells such a browser that the user has more to do.
func (p *Prompt) Pending(text string) { p.tell(pendingPage(text)) }

func (p *Prompt) tell(outcome page) {
	if p != nil && p.show != nil {
		p.show(outcome)
		p.show = nil
	}
}

// Ask returns the line that the user types. It is empty if there is nobody to ask.
func (p *Prompt) Ask(ctx context.Context, question string) (string, error) {
	if p == nil || !p.Terminal {
		return "", nil
	}
	p.printf("%s ", question)
	ctx, cancel := p.withTimeout(ctx)
	defer cancel()
	select {
	case line := <-p.readLines():
		return line, nil
	case <-ctx.Done():
		p.printf("\n")
		return "", context.Cause(ctx)
	}
}

func (p *Prompt) printf(format string, args ...any) { fmt.Fprintf(p.Out, format, args...) }

func (p *Prompt) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	timeout := cmp.Or(p.Timeout, defaultTimeout)
	return context.WithTimeoutCause(ctx, timeout, hint.With(fmt.Errorf("timed out after %s waiting for the sign-in", timeout), "try again, or allow longer with --timeout"))
}

func (p *Prompt) askForPaste() <-chan string {
	if p.In == nil {
		return nil
	}
	p.printf("If your browser is on another machine, it will end at a page that does not load. Paste that page's address here.\n")
	return p.readLines()
}

// readLines returns the lines of In, until that ends. A read cannot be cancelled,
// so one reader serves every sign-in and question.
func (p *Prompt) readLines() <-chan string {
	if p.lines == nil {
		p.lines = make(chan string)
		go func() {
			defer close(p.lines)
			for scanner := bufio.NewScanner(p.In); scanner.Scan(); {
				p.lines <- strings.Trim(scanner.Text(), " \t\"'<>\ufeff")
			}
		}()
	}
	return p.lines
}

// inertAddress percent-encodes whatever in an issuer's address could end it on a terminal, or
// mean something to an opener that is a script: wslview pastes it into a PowerShell string.
func inertAddress(address string) string {
	var inert strings.Builder
	for i := range len(address) {
		if char := address[i : i+1]; isWord(char, "-._~:/?#[]@&=+,;*%") {
			inert.WriteString(char)
		} else {
			fmt.Fprintf(&inert, "%%%02X", char)
		}
	}
	return inert.String()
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
		// Under WSL the user's browser is on the Windows side, which xdg-open does not reach.
		if isWSL() && exec.Command("wslview", address).Run() == nil {
			return nil
		}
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

// isWSL also asks the kernel, since an assistant may have stripped the environment.
func isWSL() bool {
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	return os.Getenv("WSL_DISTRO_NAME")+os.Getenv("WSL_INTEROP") != "" || strings.Contains(strings.ToLower(string(release)), "microsoft")
}
