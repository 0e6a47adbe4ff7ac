package hint

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestSplit(t *testing.T) {
	for _, tt := range []struct {
		err                 error
		text, cause, advice string
	}{
		{errors.New("a; run b"), "a; run b", "a; run b", ""},
		{With(io.EOF, "run %q", "a; b"), `EOF; run "a; b"`, "EOF", `run "a; b"`},
		{fmt.Errorf("reading: %w", With(io.EOF, "try again")), "reading: EOF; try again", "reading: EOF", "try again"},
	} {
		cause, advice := Split(tt.err)
		want.Equal(t, "the parts", []string{tt.err.Error(), cause, advice}, []string{tt.text, tt.cause, tt.advice})
	}
	run := Run(io.EOF, "it 'now'", " again")
	want.Equal(t, "a command", []string{run.Error(), Command(run), Command(io.EOF)}, []string{"EOF; run 'it 'now'' again", "it 'now'", ""})
	want.Equal(t, "the cause is still seen", errors.Is(With(io.EOF, "x"), io.EOF), true)
}

func TestShellWords(t *testing.T) {
	want.Equal(t, "a line", ShellLine([]string{"a@1", "--b=c", "d e", ""}), "a@1 --b=c "+ShellQuote("d e")+" "+ShellQuote(""))
	for text, quoted := range map[string][2]string{
		"a b":     {`'a b'`, `"a b"`},
		"it's":    {`'it'\''s'`, `"it's"`},
		"$(it's)": {`'$(it'\''s)'`, `'$(it''s)'`},
	} {
		want.Equal(t, text, [2]string{quoteFor("linux", text), quoteFor("windows", text)}, quoted)
	}
}
