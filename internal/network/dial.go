package network

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"
)

// deadAfter is how long a peer may acknowledge nothing, neither data nor keep-alive
// probes, before its connection counts as dead. The peer's kernel sends those
// acknowledgements, so a program there may take as long as it likes.
const deadAfter = 20 * time.Second

// NewTransport returns a transport that honours the proxy variables, keeps a
// connection for each concurrent call, and notices within 25 s one that has died,
// as they all do when the machine sleeps or changes networks.
func NewTransport() *http.Transport {
	dialer := &net.Dialer{
		Timeout:         10 * time.Second,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: deadAfter / 2, Interval: 3 * time.Second, Count: 4},
		// Keep-alive does not probe while data is unacknowledged, and Linux would
		// retransmit a request on a dead connection for 15 minutes.
		Control: func(_, _ string, socket syscall.RawConn) error {
			return socket.Control(func(fd uintptr) { _ = limitRetransmission(fd, deadAfter) }) // a sandbox may lack the option
		},
	}
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 10 * time.Second},
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     90 * time.Second,
		TLSHandshakeTimeout: 10 * time.Second,
	}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, dialAddress(address))
		if err != nil {
			return nil, err
		}
		return &pooledConn{conn, transport}, nil
	}
	return transport
}

// A pooledConn empties its pool when it breaks. What killed one connection has
// probably killed the idle ones, and a retry would wait on each of them in turn.
type pooledConn struct {
	net.Conn
	pool *http.Transport
}

func (c *pooledConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if isBreak(err) {
		c.pool.CloseIdleConnections()
	}
	return n, err
}

func (c *pooledConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if isBreak(err) {
		go c.pool.CloseIdleConnections() // HTTP/2 writes under a lock that this may need
	}
	return n, err
}

func isBreak(err error) bool {
	return err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed)
}

// dialAddress keeps the names of this machine from DNS: they may use plain http,
// so it has no say in where they lead (RFC 6761 section 6.3).
func dialAddress(address string) string {
	if host, port, _ := net.SplitHostPort(address); IsLoopback(host) && net.ParseIP(host) == nil {
		return "localhost:" + port
	}
	return address
}
