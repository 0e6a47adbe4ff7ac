//go:build interop && linux

package doctor_test

import (
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/keyringtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestAKeyringOutOfReach(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	use := func(env []string) {
		for _, variable := range env {
			name, value, _ := strings.Cut(variable, "=")
			u.Setenv(name, value)
		}
	}
	use(keyringtest.Start(t))
	u.Login(server, "--store", "keyring")
	checks := examine(t, u, 0)
	want.Contains(t, checks["store"], "ok: the profile is in the keyring")
	want.Contains(t, checks["environment"], "warn: ", "DBUS_SESSION_BUS_ADDRESS", "kontexted-mcp login --alias alpha --store file")

	use(keyringtest.NoBus(t))
	want.Contains(t, examine(t, u, 1)["store"], "fail: ", "out of reach", "--url URL --workspace alpha --store file")
}
