package clitest

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Process is a running command. Its methods are safe for concurrent use, and
// those that wait fail the test, showing stderr, when they wait in vain.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdin          *os.File
	stdout, stderr output
	ended          chan struct{}
}

// An output collects one stream, and tells waiters when there is more.
type output struct {
	mu      sync.Mutex
	text    bytes.Buffer
	changed chan struct{}
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.changed != nil {
		close(o.changed)
		o.changed = nil
	}
	return o.text.Write(p)
}

// since returns what has been written after the first n bytes. The caller must not change it.
func (o *output) since(n int) []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Bytes()[n:]
}

// next returns a channel that the next write closes.
func (o *output) next() <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.changed == nil {
		o.changed = make(chan struct{})
	}
	return o.changed
}

// Spawn starts the command and returns at once, with stdin open.
func (u *User) Spawn(args ...string) *Process {
	u.t.Helper()
	childStdin, stdin, err := os.Pipe()
	if err != nil {
		u.t.Fatal(err)
	}
	defer childStdin.Close()
	p := &Process{t: u.t, cmd: u.Command(args...), stdin: stdin, ended: make(chan struct{})}
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = childStdin, &p.stdout, &p.stderr
	p.cmd.WaitDelay = 5 * time.Second // a browser that outlives the command holds its stderr
	if err := p.cmd.Start(); err != nil {
		stdin.Close()
		u.t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // the outcome is in ProcessState
		close(p.ended)
	}()
	u.t.Cleanup(func() {
		<-p.ended // the test's context has killed it
		stdin.Close()
	})
	return p
}

// Stdout returns the standard output so far.
func (p *Process) Stdout() string { return string(p.stdout.since(0)) }

// Stderr returns the standard error so far.
func (p *Process) Stderr() string { return string(p.stderr.since(0)) }

// Pid returns the id of the process.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Send writes line, and a newline, to stdin.
func (p *Process) Send(line string) {
	p.t.Helper()
	_ = p.stdin.SetWriteDeadline(time.Now().Add(patience)) // Windows pipes have no deadlines
	if _, err := io.WriteString(p.stdin, line+"\n"); err != nil {
		p.fail("cannot write to stdin: " + err.Error())
	}
}

// CloseStdin ends the input.
func (p *Process) CloseStdin() { p.stdin.Close() }

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.fail("cannot signal: " + err.Error())
	}
}

// Wait waits for the process to end, and returns its exit code: -1 if a signal killed it.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.fail("still running after " + patience.String())
	}
	return p.cmd.ProcessState.ExitCode()
}

// AwaitStderr waits until stderr contains text.
func (p *Process) AwaitStderr(text string) {
	p.t.Helper()
	p.await(&p.stderr, "'"+text+"' on stderr", func() bool { return strings.Contains(p.Stderr(), text) })
}

// AwaitURL waits for the first http:// address on stderr, and returns it.
func (p *Process) AwaitURL() string {
	p.t.Helper()
	address := regexp.MustCompile(`(http://[^\s"]+?)[.,;)]?[\s"]`)
	p.await(&p.stderr, "a URL on stderr", func() bool { return address.MatchString(p.Stderr()) })
	return address.FindStringSubmatch(p.Stderr())[1]
}

// await waits until holds, which reads stream, returns true.
func (p *Process) await(stream *output, what string, holds func() bool) {
	p.t.Helper()
	deadline := time.After(patience)
	for changed := stream.next(); !holds(); changed = stream.next() {
		select {
		case <-changed:
		case <-p.ended:
			if !holds() {
				p.fail("ended (" + p.cmd.ProcessState.String() + ") while the test waited for " + what)
			}
			return
		case <-deadline:
			p.fail("waited " + patience.String() + " in vain for " + what)
		}
	}
}

func (p *Process) fail(problem string) {
	p.t.Helper()
	p.t.Fatalf("kontexted-mcp %s: %s\nstderr:\n%s", strings.Join(p.cmd.Args[1:], " "), problem, p.Stderr())
}
