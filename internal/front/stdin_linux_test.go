package front

import (
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestStdinIsGivenBackAsItWas(t *testing.T) {
	var ends [2]int
	if err := unix.Pipe(ends[:]); err != nil {
		t.Fatal(err)
	}
	stdin, assistant := os.NewFile(uintptr(ends[0]), "stdin"), os.NewFile(uintptr(ends[1]), "assistant")
	defer stdin.Close()
	blocks := func() bool {
		flags, _ := unix.FcntlInt(uintptr(ends[0]), unix.F_GETFL, 0)
		return flags&unix.O_NONBLOCK == 0
	}
	in, restore := pollable(stdin)
	want.Equal(t, "it blocks while we serve", blocks(), false)
	go func() {
		_, _ = assistant.WriteString("a line")
		assistant.Close()
	}()
	text, _ := io.ReadAll(in)
	want.Equal(t, "what was read", string(text), "a line")
	restore()
	want.Equal(t, "it blocks afterwards", blocks(), true)
}
