package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/term"
)

// sayf tells the user something. Stdout is kept for protocol and requested data.
func (a *app) sayf(format string, args ...any) {
	fmt.Fprintln(a.stderr, printable(fmt.Sprintf(format, args...)))
}

// printable keeps a server's text from driving the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

func (a *app) warnf(format string, args ...any) { a.sayf("Warning: "+format, args...) }

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func countTools(n int) string {
	if n == 1 {
		return "1 tool"
	}
	return fmt.Sprintf("%d tools", n)
}

func (a *app) logger(debug bool) *slog.Logger {
	if debug {
		return slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	return slog.New(&warnings{app: a})
}

// warnings prints what a user should know as plain lines, and does not repeat
// itself for each call that meets the same trouble.
type warnings struct {
	app  *app
	mu   sync.Mutex
	last string
}

func (w *warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (w *warnings) WithAttrs([]slog.Attr) slog.Handler               { return w }
func (w *warnings) WithGroup(string) slog.Handler                    { return w }

func (w *warnings) Handle(_ context.Context, record slog.Record) error {
	parts := []string{program, record.Message}
	for attr := range record.Attrs {
		parts = append(parts, attr.Value.String())
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if line := strings.Join(parts, ": "); line != w.last {
		w.last = line
		w.app.sayf("%s", line)
	}
	return nil
}
