// Package kontextedtest runs a server on loopback that answers as Kontexted
// does, quirks included, for the tests, the benchmarks and the demo. It signs in
// whoever asks and keeps everything in memory.
//
// It holds two workspaces. In alpha are the notes alphawelcome, alpharoadmap and,
// in the folder alphaguides, alphasetup. In beta is the note betaplan.
//
// A Server's methods are safe for concurrent use.
package kontextedtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Forever is the TokenLifetime of tokens that state no expiry and have none.
const Forever time.Duration = -1

// Options choose how a Server behaves. The zero value is today's Kontexted.
type Options struct {
	Legacy  bool   // the earlier server: /api/mcp, opaque tokens, five tools
	Proxied bool   // the resource metadata names a dead address, as behind a reverse proxy
	NoSync  bool   // no sync or skill routes, which a Legacy server lacks too
	Deny    bool   // the user refuses consent
	Host    string // what the server calls itself: "localhost" (the default) or "127.0.0.1"

	TokenLifetime  time.Duration // an hour if zero
	NoRefreshToken bool
	TokenSize      int // bytes in an access token, when more than usual are wanted

	Sessions   bool // issue and require Mcp-Session-Id
	JSON       bool // reply with JSON, not an event stream
	PageSize   int  // tools on a page of tools/list; all if zero
	ExtraTools []Tool

	MaxBody     int  // bytes in a request; Kontexted's 128 MiB if zero, but a reverse proxy may allow far less
	NoRecording bool // keep no Requests or Calls, for long runs
}

// A Server is a running Kontexted look-alike.
type Server struct {
	Origin string // such as http://localhost:41234
	URL    string // the MCP endpoint

	options    Options
	address    string
	advertised string // the origin that the resource metadata names
	routes     *http.ServeMux
	notebook   *notebook

	internal         net.Listener // the dead address of a Proxied server
	internalContacts atomic.Int64

	stall sync.RWMutex // held by a full pull, and awaited by every request

	mu        sync.Mutex
	http      *http.Server // nil while stopped
	logins    logins
	tools     []Tool
	sessions  map[string]bool
	streams   map[chan string]bool
	intercept Interceptor
	onSync    SyncInterceptor
	onStall   func()
	requests  []Request
	calls     []Call
}

// T is the part of testing.TB that New needs.
type T interface {
	Helper()
	Fatal(...any)
	Cleanup(func())
}

// New starts a Server that is closed when the test ends.
func New(t T, options Options) *Server {
	t.Helper()
	s, err := Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// Start starts a Server on a free port. The caller must Close it.
func Start(options Options) (*Server, error) {
	options.Host = cmp.Or(options.Host, "localhost")
	options.TokenLifetime = cmp.Or(options.TokenLifetime, time.Hour)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{
		Origin:   origin(options.Host, listener),
		options:  options,
		address:  listener.Addr().String(),
		notebook: sampleNotebook(),
		logins:   newLogins(options.Deny),
		sessions: map[string]bool{},
		streams:  map[chan string]bool{},
	}
	s.URL, s.advertised = s.Origin+s.endpointPath(), s.Origin
	s.tools = append(s.notebook.tools(options.Legacy), options.ExtraTools...)
	if options.Proxied {
		if s.internal, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			listener.Close()
			return nil, err
		}
		s.advertised = origin("localhost", s.internal)
		go s.hangUp()
	}
	s.routes = s.newRoutes()
	if !options.Legacy && !options.NoSync {
		s.addSyncRoutes()
	}
	s.serve(listener)
	return s, nil
}

func origin(host string, listener net.Listener) string {
	return fmt.Sprintf("http://%s:%d", host, listener.Addr().(*net.TCPAddr).Port)
}

func (s *Server) hangUp() {
	for {
		conn, err := s.internal.Accept()
		if err != nil {
			return
		}
		s.internalContacts.Add(1)
		conn.Close()
	}
}

func (s *Server) serve(listener net.Listener) {
	server := &http.Server{Handler: http.HandlerFunc(s.handle), ReadHeaderTimeout: time.Minute}
	s.mu.Lock()
	s.http = server
	s.mu.Unlock()
	go func() { _ = server.Serve(listener) }() // it ends when the server is stopped
}

// Stop goes down as a killed server does: connections are cut and refused, and
// sessions are lost. Logins and notes are kept for Restart.
func (s *Server) Stop() {
	s.mu.Lock()
	server := s.http
	s.http = nil
	clear(s.sessions)
	s.mu.Unlock()
	if server == nil {
		return
	}
	// A connection that the server closes first lingers in TIME_WAIT, which keeps
	// the system from giving the port to another test before Restart.
	if conn, err := net.Dial("tcp", s.address); err == nil {
		fmt.Fprint(conn, "OPTIONS * HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn)
		conn.Close()
	}
	server.Close()
}

// Restart stops the server if it is running, and starts it on the same port.
func (s *Server) Restart() error {
	s.Stop()
	listener, err := net.Listen("tcp", s.address)
	if err != nil {
		return err
	}
	s.serve(listener)
	return nil
}

// Close stops the server for good.
func (s *Server) Close() {
	s.Stop()
	if s.internal != nil {
		s.internal.Close()
	}
}

// A Request is one HTTP request, as it arrived.
type Request struct {
	Method  string
	Path    string
	Query   string
	Header  http.Header
	Body    string
	Message Message // of a POST to the MCP endpoint
}

// Requests returns every HTTP request so far, refused ones included.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Received returns the Requests that carried the given JSON-RPC method.
func (s *Server) Received(method string) []Request {
	return slices.DeleteFunc(s.Requests(), func(r Request) bool { return r.Message.Method != method })
}

// Forget empties Requests and Calls, for instance of what a login sent.
func (s *Server) Forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests, s.calls = nil, nil
}

// InternalContacts counts the connections to a Proxied server's dead address.
func (s *Server) InternalContacts() int { return int(s.internalContacts.Load()) }

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	isMCP := r.URL.Path == s.endpointPath()
	var message Message
	if isMCP {
		message = decodeMessage(body)
	}

	s.mu.Lock()
	if !s.options.NoRecording {
		s.requests = append(s.requests, Request{r.Method, r.URL.Path, r.URL.RawQuery, r.Header.Clone(), string(body), message})
	}
	intercept := s.intercept
	s.mu.Unlock()

	s.stall.RLock()
	s.stall.RUnlock() //nolint:staticcheck // it only waits
	switch {
	case len(body) > cmp.Or(s.options.MaxBody, 128<<20):
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	case !isMCP:
		s.routes.ServeHTTP(w, r)
	case intercept != nil:
		intercept(w, r, message, func(w http.ResponseWriter) { s.serveMCP(w, r, message) })
	default:
		s.serveMCP(w, r, message)
	}
}

type object = map[string]any

// encode leaves HTML unescaped, as a JavaScript server does.
func encode(value any) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(fmt.Sprintf("kontextedtest: encoding an answer: %v", err))
	}
	return bytes.TrimSpace(out.Bytes())
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(value))
}
