package front

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// Bounds on a slow client.
const (
	headerTimeout = 10 * time.Second
	bodyTimeout   = time.Minute
	writeTimeout  = time.Minute
	idleTimeout   = 2 * time.Minute
	maxHeaders    = 64 << 10
)

// An HTTP is a stateless Streamable HTTP endpoint. It keeps nothing between
// requests, so several can stand behind one load balancer.
type HTTP struct {
	Handler rpc.Handler
	// Token is the bearer token that callers must present. If it is empty, anyone
	// may call, and a caller's Authorization header is there for the source.
	Token string
	// Requests gets one JSON line for each request.
	Requests io.Writer
	Log      *slog.Logger

	requestLog *slog.Logger
	slots      chan struct{}
	draining   context.Context
}

// Serve answers callers until ctx ends, and then lets those in flight finish.
func (h *HTTP) Serve(ctx context.Context, listener net.Listener) error {
	h.requestLog, h.slots, h.draining = newRequestLog(h.Requests), make(chan struct{}, maxInFlight), ctx
	requests, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	server := &http.Server{
		Handler:           h,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaders,
		BaseContext:       func(net.Listener) context.Context { return requests },
		ErrorLog:          slog.NewLogLogger(h.Log.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serving HTTP: %w", err)
	case <-ctx.Done():
	}
	defer time.AfterFunc(drainLimit, func() { abort(errShutdown) }).Stop()
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainLimit+time.Second)
	defer cancel()
	if server.Shutdown(deadline) != nil {
		return server.Close()
	}
	return nil
}

func (h *HTTP) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out := &responder{w: w, control: http.NewResponseController(w)}
	entry := &logEntry{began: time.Now()}
	defer h.logRequest(r, out, entry)
	// This also bounds the wait for a body that we refuse unread.
	_ = out.control.SetReadDeadline(time.Now().Add(bodyTimeout)) // the server's own writer supports it

	switch path := strings.TrimSuffix(r.URL.Path, "/"); {
	case path == "/healthz":
		out.send(http.StatusOK, frame{[]byte(`{"status":"ok"}`)})
	case path != "/mcp":
		out.refuse(http.StatusNotFound, "the MCP endpoint is /mcp")
	case !h.trusts(r):
		out.refuse(http.StatusForbidden, "the Host or Origin header is not this server's; web pages may not call it, and a proxy on this machine must send 'Host: localhost'")
	case !h.admits(r):
		w.Header().Set("WWW-Authenticate", "Bearer")
		out.refuse(http.StatusUnauthorized, "Unauthorized: send the value of KONTEXTED_HTTP_TOKEN as a bearer token")
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		out.refuse(http.StatusMethodNotAllowed, "this endpoint is stateless, and takes only POST")
	case !strings.HasPrefix(strings.ToLower(r.Header.Get("Content-Type")), "application/json"):
		out.refuse(http.StatusUnsupportedMediaType, "Content-Type must be application/json")
	default:
		h.post(r, out, entry)
	}
}

// trusts defeats DNS rebinding, in which a web page reaches a local server under
// a name that its author controls. Such a request carries that name as its Host
// and, being a POST, as its Origin. We serve no page, so no Origin but loopback
// is ever ours. Beyond loopback the Host is whatever name the gateway was given.
func (h *HTTP) trusts(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		if u, err := url.Parse(origin); err != nil || !network.IsLoopback(u.Hostname()) {
			return false
		}
	}
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	host := (&url.URL{Host: r.Host}).Hostname()
	return local == nil || !local.IP.IsLoopback() || network.IsLoopback(host) || net.ParseIP(host).IsUnspecified()
}

func (h *HTTP) admits(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Digests, so that the time taken does not give away the length either.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(h.Token))
	return h.Token == "" || strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

func (h *HTTP) take() bool {
	select {
	case h.slots <- struct{}{}:
		return true
	default:
		return false
	}
}

func (h *HTTP) post(r *http.Request, out *responder, entry *logEntry) {
	if !h.take() {
		out.w.Header().Set("Retry-After", "1")
		out.send(http.StatusServiceUnavailable, reply(message{id: null}, nil, errBusy))
		return
	}
	defer func() { <-h.slots }()
	var body []byte
	var err error
	if r.ContentLength <= rpc.MaxMessage {
		body, err = io.ReadAll(http.MaxBytesReader(out.w, r.Body, rpc.MaxMessage))
	}
	switch {
	case r.ContentLength > rpc.MaxMessage || errors.As(err, new(*http.MaxBytesError)):
		out.send(http.StatusRequestEntityTooLarge, reply(message{id: null}, nil, errTooLarge))
		return
	case errors.Is(err, os.ErrDeadlineExceeded):
		out.refuse(http.StatusRequestTimeout, "the body did not arrive within the limit of one minute")
		return
	case err != nil:
		out.refuse(http.StatusBadRequest, "the body is cut short or wrongly chunked")
		return
	}
	_ = out.control.SetReadDeadline(time.Time{}) // or it would cancel a long call

	out.mayStream = strings.Contains(r.Header.Get("Accept"), "text/event-stream")
	defer out.keepAlive()()

	r = r.WithContext(network.WithCookies(r.Context())) // a server's cookies must not pass between callers
	messages, batch := decode(body)
	status, replies := http.StatusAccepted, make([]frame, len(messages))
	for i, m := range messages { // in turn, so that a batch counts as one request in flight
		if m.invalid != nil || m.request != nil && m.id != nil {
			status, replies[i] = h.answer(r, m, out, entry)
		} else if version := r.Header.Get(rpc.VersionHeader); version != "" && !slices.Contains(rpc.Versions, version) {
			status, replies[i] = http.StatusBadRequest, reply(message{id: null}, nil, rpc.UnsupportedVersion(version))
		} // Otherwise it is dropped: notifications and responses belong to a session, and we keep none.
	}
	if all := joined(replies); batch && all != nil {
		out.send(http.StatusOK, all)
	} else {
		out.send(status, replies[0])
	}
}

func (h *HTTP) answer(r *http.Request, m message, out *responder, entry *logEntry) (int, frame) {
	if m.invalid != nil {
		return http.StatusBadRequest, reply(m, nil, m.invalid)
	}
	modern, err := checkHeaders(r.Header, m.request)
	if err != nil { // a 400 in either era, or a removed method's 404
		return max(http.StatusBadRequest, statusOf(modern, err)), reply(m, nil, err)
	}
	caller := &rpc.Caller{Header: r.Header}
	if h.Token == "" {
		caller.Authorization = r.Header.Get("Authorization")
	}
	ctx := rpc.WithCaller(r.Context(), caller)
	if m.request.Method == rpc.Listen { // it would never drain
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(h.draining, cancel)()
	}
	result, err := handle(ctx, h.Handler, m.request, out, h.Log)
	entry.record(m.request, caller.Notes(), result, err)
	return statusOf(modern, err), reply(m, result, err)
}
