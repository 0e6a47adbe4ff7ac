package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/sanitize"
)

var errNoGit = errors.New("git is not installed, or not on PATH; install it, or serve a folder with --dir, which needs no git")

// Installed returns an error if there is no git to run.
func Installed() error {
	if _, err := exec.LookPath("git"); err != nil {
		return errNoGit
	}
	return nil
}

// A command is one run of git. It never prompts, and runs no hook.
type command struct {
	gitDir    string // "" for none: git must not go looking for one
	args      []string
	config    []string // key=value, passed in the environment, where others cannot see it
	protocols string   // the transports allowed, with colons between
	secrets   []string
	stdin     io.Reader
	patience  time.Duration // how long git may stay silent; 0 for ever
	progress  func(line string)
}

// A gitError is what git said when it failed.
type gitError struct{ text string }

func (e *gitError) Error() string { return e.text }

// said reports whether git failed with one of phrases.
func said(err error, phrases ...string) bool {
	failed, ok := errors.AsType[*gitError](err)
	return ok && slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(failed.text, p) })
}

const maxOutput = 64 << 20

// output runs git and returns what it printed.
func (c command) output(ctx context.Context) (string, error) {
	var out []byte
	err := c.stream(ctx, func(stdout io.Reader) (err error) {
		if out, err = io.ReadAll(io.LimitReader(stdout, maxOutput+1)); len(out) > maxOutput {
			return fmt.Errorf("git %s printed more than the limit of %d MiB", c.args[0], maxOutput>>20)
		}
		return err
	})
	return string(out), err
}

// stream runs git while read consumes its output. When ctx ends or read fails,
// git and all that it started are killed.
func (c command) stream(ctx context.Context, read func(stdout io.Reader) error) error {
	if err := Installed(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stderr := &messages{heard: func() {}}
	if c.patience > 0 {
		silence := time.AfterFunc(c.patience, func() { cancel(fmt.Errorf("no answer in %s", c.patience)) })
		defer silence.Stop()
		stderr.heard = func() { silence.Reset(c.patience) }
	}
	if c.progress != nil {
		stderr.each = func(line string) { c.progress(sanitize.OneLine(sanitize.Redact(line, c.secrets...), 200)) }
	}

	cmd := exec.CommandContext(ctx, "git", append([]string{"--git-dir=" + cmp.Or(c.gitDir, os.DevNull)}, c.args...)...)
	cmd.Env, cmd.Stdin, cmd.Stderr = c.environment(), c.stdin, stderr
	cmd.WaitDelay = time.Second // an ssh control master outlives git and holds its pipes
	isolate(cmd)
	stdout, output := io.Pipe()
	cmd.Stdout = output
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting git: %w", err)
	}
	exited := make(chan error, 1)
	go func() {
		exited <- cmd.Wait()
		output.Close()
	}()
	if err := read(stdout); err != nil {
		cancel(err)
	}
	stdout.Close()
	err := <-exited
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	}
	text := sanitize.Redact(strings.Join(append(stderr.last, string(stderr.partial)), " "), c.secrets...)
	text = strings.TrimRight(sanitize.OneLine(strings.Replace(text, boilerplate, "", 1), 1000), ". ")
	return &gitError{cmp.Or(text, "git "+c.args[0]+": "+err.Error())}
}

// boilerplate follows every failure of ssh, even one to connect.
const boilerplate = "Please make sure you have the correct access rights and the repository exists."

// environment keeps the user's own git and ssh settings, which say how to reach a
// host, and drops those that would point git at another repository or trace it.
func (c command) environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		starts := func(prefixes ...string) bool {
			return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(strings.ToUpper(variable), p) })
		}
		return starts("GIT_", "MCP_", "KONTEXTED_") &&
			!starts("GIT_SSH", "GIT_SSL_", "GIT_PROXY_", "GIT_HTTP_", "GIT_CONFIG_", "GIT_EXEC_PATH=")
	})
	var config []string
	for _, setting := range append([]string{
		"core.hooksPath=" + os.DevNull, "core.fsmonitor=false", "credential.interactive=false",
		"gc.auto=0", "maintenance.auto=false", "fetch.unpackLimit=1", "core.logAllRefUpdates=false",
	}, c.config...) {
		config = append(config, "'"+strings.ReplaceAll(setting, "'", `'\''`)+"'")
	}
	return append(env,
		"GIT_CONFIG_PARAMETERS="+strings.Join(config, " "), // what 'git -c' sets
		"GIT_ALLOW_PROTOCOL="+c.protocols, "GIT_NO_REPLACE_OBJECTS=1", "LC_ALL=C",
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "GCM_INTERACTIVE=never",
		// Every question from ssh goes to a program that fails. BatchMode would
		// need a GIT_SSH_COMMAND, which overrides the user's core.sshCommand.
		"SSH_ASKPASS=false", "SSH_ASKPASS_REQUIRE=force",
	)
}

// messages takes git's standard error apart into lines, and keeps the last few
// that are not progress meters.
type messages struct {
	heard   func()
	each    func(line string)
	partial []byte
	last    []string
}

func (m *messages) Write(p []byte) (int, error) {
	m.heard()
	m.partial = append(m.partial, p...)
	for {
		end := bytes.IndexAny(m.partial, "\r\n")
		if end < 0 {
			break
		}
		line := strings.TrimSpace(string(m.partial[:end]))
		m.partial = m.partial[end+1:]
		if strings.Contains(line, " objects: ") || strings.Contains(line, " deltas: ") {
			if m.each != nil {
				m.each(line)
			}
		} else if line != "" {
			m.last = append(m.last[max(0, len(m.last)-19):], line)
		}
	}
	if len(m.partial) > 64<<10 {
		m.partial = nil
	}
	return len(p), nil
}
