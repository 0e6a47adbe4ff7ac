//go:build assistants && linux

package assistants_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/keyringtest"
)

// A session is a user who has a keyring and one assistant, which talks to a mock model.
type session struct {
	*clitest.User
	t         *testing.T
	assistant assistant
	program   string
	model     *model
}

func newSession(t *testing.T, a assistant, program string) *session {
	s := &session{User: clitest.NewUser(t), t: t, assistant: a, program: program, model: startModel(t)}
	s.Dir = t.TempDir()
	s.Unsetenv("KONTEXTED_STORE")
	// 'install claude-code' looks for the assistant on PATH.
	bin := t.TempDir()
	must(t, os.Symlink(program, filepath.Join(bin, a.command)))
	path := strings.Join([]string{bin, filepath.Dir(clitest.Binary()), os.Getenv("PATH")}, ":")
	for _, variable := range slices.Concat(keyringtest.Start(t), a.env, []string{"PATH=" + path, "LANG=C.UTF-8", "NO_COLOR=1"}) {
		name, value, _ := strings.Cut(s.expand(variable), "=")
		s.Setenv(name, value)
	}
	for name, content := range a.files {
		s.save(name, content)
	}
	return s
}

func (s *session) expand(text string) string {
	return strings.NewReplacer("<model>", s.model.url, "<folder>", s.Dir).Replace(text)
}

// save writes a file under the home folder.
func (s *session) save(name, content string) {
	s.t.Helper()
	path := filepath.Join(s.Home, name)
	must(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(s.t, os.WriteFile(path, []byte(s.expand(content)), 0o600))
}

// install adds the profile prod to the assistant.
func (s *session) install(flags ...string) {
	s.t.Helper()
	s.MustRun(append([]string{"install", s.assistant.client, "--alias", "prod"}, flags...)...)
}

// runAssistant runs the assistant's own command, and returns what it printed.
func (s *session) runAssistant(args ...string) string {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 3*time.Minute)
	defer cancel()
	// A pipe would be held open by whatever the assistant leaves running.
	log, err := os.Create(filepath.Join(s.t.TempDir(), "output"))
	must(s.t, err)
	defer log.Close()
	cmd := exec.CommandContext(ctx, s.program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.Dir, s.Environ(), log, log
	err = cmd.Run()
	output, _ := os.ReadFile(log.Name())
	if err != nil {
		s.t.Fatalf("%s %s: %v\n%s", s.assistant.command, strings.Join(args, " "), err, ending(string(output)))
	}
	return string(output)
}

// converse has the model make calls, one after another, and returns the text that
// it was given for each. flags come after the assistant's usual arguments.
func (s *session) converse(calls []call, flags ...string) []string {
	s.t.Helper()
	script := calls
	if s.assistant.adapt != nil {
		script = s.assistant.adapt(calls)
	}
	s.model.plan(script)
	output := s.runAssistant(slices.Concat(s.assistant.args, flags)...)
	results, offered := s.model.outcome()
	if len(results) < len(script) {
		s.t.Fatalf("the model has no result of %s. It has %.500q, and was offered %v. The assistant said:\n%s",
			script[len(results)].tool, results, offered, ending(output))
	}
	return results[len(script)-len(calls):]
}

func ending(text string) string { return text[max(0, len(text)-3000):] }
