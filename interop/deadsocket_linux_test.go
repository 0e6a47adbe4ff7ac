//go:build interop

package interop

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

// A gateway stands before a server, and can have its own sockets go deaf.
type gateway struct {
	*httptest.Server
	sockets sync.Map // of *net.TCPConn
}

func newGateway(t *testing.T, server *kontextedtest.Server) *gateway {
	t.Helper()
	origin, _ := url.Parse(server.Origin)
	g := &gateway{Server: httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(origin) }})}
	g.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		g.sockets.Store(conn, true)
		return ctx
	}
	g.Start()
	t.Cleanup(g.Close)
	t.Cleanup(g.CloseClientConnections)
	return g
}

// changeNetwork makes the kernel drop, unacknowledged, every packet for the
// connections so far. New ones work.
func (g *gateway) changeNetwork(t *testing.T) {
	t.Helper()
	dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	for conn := range g.sockets.Range {
		_ = conn.(*net.TCPConn).SetKeepAlive(false) // its probes would be signs of life
		socket, _ := conn.(*net.TCPConn).SyscallConn()
		_ = socket.Control(func(fd uintptr) { // it fails for one that is closed
			if err := unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll); err != nil {
				t.Error(err)
			}
		})
	}
}

// This waits out the real time limits, which is why it is not among the quick tests.
func TestAfterAChangeOfNetwork(t *testing.T) {
	t.Parallel()
	const pooled = 8
	note := clitest.Args{"notePublicId": "alphawelcome", "content": "new", "workspaceSlug": "alpha"}
	connect := func(server *kontextedtest.Server) (*gateway, *clitest.Client) {
		g, u := newGateway(t, server), clitest.NewUser(t)
		// Whatever a write had to fetch first would meet the dead connections in its place.
		u.RunWithStdin(server.Mint(), "login", "--url", g.URL+"/mcp", "--alias", "x", "--with-token", "--write", "--workspace", "alpha", "--no-note-tools")
		client := u.Connect("--alias", "x")
		client.Tools()
		var together sync.WaitGroup
		together.Add(pooled)
		server.Intercept(func(w http.ResponseWriter, _ *http.Request, m kontextedtest.Message, next func(http.ResponseWriter)) {
			switch m.Arguments["notePublicId"] {
			case "together":
				together.Done()
				together.Wait()
			case "slow":
				time.Sleep(35 * time.Second)
				kontextedtest.Reply(w, m, string(kontextedtest.Text("at last")))
				return
			}
			next(w)
		})
		var calls []int
		for range pooled {
			calls = append(calls, client.BeginCall("getNoteById", clitest.Args{"notePublicId": "together"}))
		}
		for _, call := range calls {
			client.Answer(call)
		}
		return g, client
	}
	live, dead := kontextedtest.New(t, kontextedtest.Options{}), kontextedtest.New(t, kontextedtest.Options{})
	_, patient := connect(live)
	slow := patient.BeginCall("updateNoteContent", clitest.Args{"notePublicId": "slow"})

	g, client := connect(dead)
	time.Sleep(time.Second) // for the last acknowledgements
	g.changeNetwork(t)
	time.Sleep(time.Second)
	began := time.Now()
	read, write := client.BeginCall("getNoteById", note), client.BeginCall("updateNoteContent", note)
	want.Equal(t, "the read failed", client.Answer(read).Failed(), false)
	want.Contains(t, client.Answer(write).Text, "outcome is unknown")
	if took := time.Since(began); took > 30*time.Second {
		t.Errorf("the answers took %v", took)
	}
	want.Equal(t, "a slow tool on a live connection", patient.Answer(slow).Text, "at last")
}
