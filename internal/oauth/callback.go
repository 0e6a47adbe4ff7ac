package oauth

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/profiles"
)

const (
	usualCallbackPort = 8788
	pagePatience      = 20 * time.Second // how long a browser is kept waiting for the outcome
)

// A callback receives the browser's redirects on loopback.
type callback struct {
	url       string
	path      string
	visits    chan visit
	closed    chan struct{}
	server    *http.Server
	listeners []net.Listener
}

// A visit is one request to the callback. The browser waits for its page.
type visit struct {
	query url.Values
	page  chan page
	done  chan struct{}
}

// answer returns once the browser has been sent a page.
func (v visit) answer(p page) {
	v.page <- p
	<-v.done
}

func parseRedirectURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" || !network.IsLoopback(u.Hostname()) || u.Fragment != "" {
		return nil, errors.New("--redirect-url must be an http address on this machine, such as http://localhost:8788/callback")
	}
	return u, nil
}

func listenForCallback(choice profiles.SignIn) (*callback, error) {
	address := cmp.Or(choice.RedirectURL, "http://localhost/callback")
	u, err := parseRedirectURL(address)
	if err != nil {
		return nil, err
	}
	ports := []int{usualCallbackPort, 0}
	named, _ := strconv.Atoi(u.Port())
	if named != 0 {
		ports = []int{named}
	} else if choice.CallbackPort != nil {
		ports = []int{*choice.CallbackPort}
	}
	if ports[len(ports)-1] == 0 {
		ports = append(ports, 0, 0) // a port that is free for IPv4 may be taken for IPv6
	}
	var listeners []net.Listener
	for _, port := range ports {
		if listeners, err = listenOnLoopback(u.Hostname(), port); err == nil {
			break
		}
	}
	if err != nil {
		return nil, hint.With(fmt.Errorf("listening for the sign-in's callback: %w", err), "free that port, or choose another with --callback-port or --redirect-url")
	}
	if named == 0 {
		u.Host = net.JoinHostPort(u.Hostname(), strconv.Itoa(portOf(listeners[0])))
		address = u.String()
	}

	c := &callback{url: address, path: cmp.Or(u.Path, "/"), visits: make(chan visit), closed: make(chan struct{})}
	c.server = &http.Server{Handler: c, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: 2 * requestTimeout, ErrorLog: log.New(io.Discard, "", 0)}
	for _, listener := range listeners {
		go c.server.Serve(listener) //nolint:errcheck // it ends with close
	}
	c.listeners = listeners
	return c, nil
}

// listenOnLoopback takes the port on both addresses that a name such as localhost
// stands for, or else the browser might hand the code to another program.
func listenOnLoopback(host string, port int) ([]net.Listener, error) {
	listen := func(host string, port int) (net.Listener, error) {
		return net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	}
	if _, err := netip.ParseAddr(host); err == nil {
		only, err := listen(host, port)
		return []net.Listener{only}, err
	}
	v4, err := listen("127.0.0.1", port)
	if err != nil {
		return nil, err
	}
	v6, err := listen("::1", portOf(v4))
	if err == nil {
		return []net.Listener{v4, v6}, nil
	}
	probe, noIPv6 := listen("::1", 0)
	if noIPv6 != nil {
		return []net.Listener{v4}, nil
	}
	probe.Close()
	v4.Close()
	return nil, err
}

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

// close frees the port at once, even if Serve has yet to start.
func (c *callback) close() {
	close(c.closed)
	c.server.Close()
	for _, listener := range c.listeners {
		listener.Close()
	}
}

func (c *callback) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != c.path || r.Method != http.MethodGet {
		http.NotFound(w, r)
		return
	}
	v := visit{query: r.URL.Query(), page: make(chan page, 1), done: make(chan struct{})}
	defer close(v.done)
	slow := pendingPage("kontexted-mcp is still checking the login. Close this tab, and look in the terminal or the assistant for the outcome.")
	patience := time.After(pagePatience)
	for visits := c.visits; ; visits = nil {
		select {
		case visits <- v:
			continue
		case p := <-v.page:
			p.write(w)
		case <-patience:
			slow.write(w)
		case <-c.closed:
		}
		return
	}
}
