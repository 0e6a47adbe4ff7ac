//go:build unix

package markdown_test

import (
	"net/http/httptest"
	"syscall"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/gittest"
)

func TestStoppingTheServerDuringACloneLeavesNothingBehind(t *testing.T) {
	server, u := gittest.NewServer(t, httptest.NewServer, token), newUser(t)
	_, url := server.Add("docs.git", handbook)
	stalled, hungUp := stallFetches(server)
	c := serve(u, "--repository", url)
	c.BeginCall(list, args{"access_token": token})
	clitest.Eventually(t, "the download", stalled.Load)

	c.Signal(syscall.SIGTERM)
	c.Wait()
	equal(t, "copies", copies(t, u), 0)
	clitest.Eventually(t, "git's children to die", hungUp.Load)
}
