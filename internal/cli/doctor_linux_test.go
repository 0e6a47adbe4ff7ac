package cli_test

import (
	"io"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestDoctorsColoursOnATerminal(t *testing.T) {
	t.Parallel()
	for noColour, status := range map[string]string{"": "  \x1b[33mwarn\x1b[0m  store", "1": "  warn  store"} {
		u := clitest.NewUser(t)
		u.Setenv("NO_COLOR", noColour)
		person, terminal := openPseudoTerminal(t)
		cmd := u.Command("doctor")
		cmd.Stdout = terminal
		if err := cmd.Run(); err != nil {
			t.Fatal(err)
		}
		terminal.Close()
		screen, _ := io.ReadAll(person) // a closed terminal ends with an error, not EOF
		want.Contains(t, string(screen), status)
	}
}
