package mcpclient

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Patience is how long a client waits for any one answer.
const Patience = 3 * time.Minute

// A Stdio is the Transport over a server's stdin and stdout.
type Stdio struct {
	stdin   io.WriteCloser
	waiting sync.Map // request id to chan Answer
	ended   chan struct{}
	cause   error // of the end
}

// NewStdio starts reading a server's stdout.
func NewStdio(stdin io.WriteCloser, stdout io.Reader) *Stdio {
	s := &Stdio{stdin: stdin, ended: make(chan struct{})}
	go s.deliver(bufio.NewReaderSize(stdout, 64<<10))
	return s
}

func (s *Stdio) deliver(lines *bufio.Reader) {
	defer close(s.ended)
	for {
		var line []byte
		if line, s.cause = lines.ReadBytes('\n'); s.cause != nil {
			return
		}
		if a, err := Decode(line); err == nil && a.Method == "" {
			if waiter, ok := s.waiting.LoadAndDelete(a.ID); ok {
				waiter.(chan Answer) <- a
			}
		}
	}
}

// Exchange implements Transport.
func (s *Stdio) Exchange(id int64, message []byte) (Answer, error) {
	return s.Await(id, func(stdin io.Writer) error {
		_, err := stdin.Write(append(message, '\n'))
		return err
	})
}

// Await is Exchange for a caller that writes the line itself, and so need not hold
// it in memory. An answer whose id is null has the id -1.
func (s *Stdio) Await(id int64, send func(stdin io.Writer) error) (Answer, error) {
	waiter := make(chan Answer, 1)
	s.waiting.Store(id, waiter)
	defer s.waiting.Delete(id)
	if err := send(s.stdin); err != nil || id == 0 {
		return Answer{}, err
	}
	select {
	case a := <-waiter:
		return a, nil
	case <-s.ended:
		if len(waiter) > 0 {
			return <-waiter, nil
		}
		return Answer{}, fmt.Errorf("the server's stdout has ended: %w", s.cause)
	case <-time.After(Patience):
		return Answer{}, errors.New("no answer in " + Patience.String())
	}
}

// Close closes stdin, and waits for stdout to end.
func (s *Stdio) Close() {
	s.stdin.Close()
	<-s.ended
}

// A Process is a Client of a program that it started.
type Process struct {
	*Client
	Stdio *Stdio
	Cmd   *exec.Cmd

	closing sync.Once
}

// Start starts cmd, whose environment and stderr the caller has set, and makes the
// handshake under the given client name.
func Start(cmd *exec.Cmd, name string) (*Process, error) {
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	stdio := NewStdio(stdin, stdout)
	p := &Process{Client: &Client{Transport: stdio}, Stdio: stdio, Cmd: cmd}
	if err := p.Initialize(name); err != nil {
		p.Kill()
		return nil, err
	}
	return p, nil
}

// Close ends the program as an assistant does, by closing its stdin, and waits for it.
func (p *Process) Close() {
	p.closing.Do(func() {
		p.Stdio.Close()
		_ = p.Cmd.Wait() // it has said on stderr what went wrong
	})
}

// Kill ends the program at once.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill() // it may be gone already
	p.Close()
}

// PeakMB returns the program's peak resident memory in millions of bytes. Only Linux
// records the peak: elsewhere it is the present figure.
func (p *Process) PeakMB() (float64, error) {
	pid := strconv.Itoa(p.Cmd.Process.Pid)
	status, err := os.ReadFile("/proc/" + pid + "/status")
	_, figure, _ := strings.Cut(string(status), "VmHWM:")
	if err != nil {
		if status, err = exec.Command("ps", "-o", "rss=", "-p", pid).Output(); err != nil {
			return 0, fmt.Errorf("reading the program's memory: %w", err)
		}
		figure = string(status)
	}
	var kibibytes float64
	_, err = fmt.Sscan(figure, &kibibytes)
	return kibibytes * 1024 / 1e6, err
}
