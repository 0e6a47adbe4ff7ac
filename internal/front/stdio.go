package front

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// drainLimit is how long requests in flight get to finish before an exit.
const drainLimit = 30 * time.Second

// A Stdio is one assistant on a pair of streams. It is that assistant's rpc.Peer.
type Stdio struct {
	log *slog.Logger

	writing sync.Mutex
	backlog atomic.Int64 // messages that wait for the assistant to read
	out     *bufio.Writer
	broken  chan struct{} // the assistant has stopped reading
	breaks  sync.Once

	// These two belong to the goroutine that reads stdin.
	handshake chan struct{} // closed when the last initialize is answered
	client    string        // the name that the client last gave

	jobs chan func() // to an idle goroutine

	mu       sync.Mutex
	notified chan struct{}    // closed when the last notification is passed on
	calls    map[string]*call // by id
	inFlight int
	queued   int                     // notifications
	asked    map[string]chan message // our requests, by id
	lastID   int
	ended    chan struct{} // no more input will be served
	working  sync.WaitGroup
}

type call struct{ cancel context.CancelCauseFunc }

// NewStdio returns the assistant that reads out.
func NewStdio(out io.Writer, log *slog.Logger) *Stdio {
	done := make(chan struct{})
	close(done)
	return &Stdio{
		log: log, out: bufio.NewWriterSize(out, 32<<10), broken: make(chan struct{}), handshake: done, notified: done,
		calls: map[string]*call{}, asked: map[string]chan message{}, ended: make(chan struct{}), jobs: make(chan func()),
	}
}

// Serve answers the requests on in, concurrently, until that ends and those in
// flight are answered, or until ctx ends.
func (s *Stdio) Serve(ctx context.Context, in io.Reader, h rpc.Handler) error {
	requests, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	read := make(chan error, 1)
	in, restore := pollable(in)
	defer restore()
	go func() {
		r := bufio.NewReaderSize(in, 64<<10)
		for {
			messages, batch, err := readMessages(r)
			s.serve(requests, h, messages, batch)
			if err != nil {
				read <- err
				return
			}
		}
	}()
	var err error
	select {
	case err = <-read:
	case <-ctx.Done():
	case <-s.broken:
	}
	s.mu.Lock()
	close(s.ended)
	notified := s.notified
	s.mu.Unlock()

	answered := make(chan struct{})
	go func() {
		s.working.Wait()
		select {
		case <-notified:
		case <-time.After(500 * time.Millisecond): // nobody waits for these, so they hardly delay an exit
		}
		close(answered)
	}()
	select {
	case <-answered:
	case <-ctx.Done():
	case <-s.broken:
	case <-time.After(drainLimit):
	}
	abort(errShutdown)
	select {
	case <-answered:
	case <-time.After(time.Second): // an assistant that has stopped reading must not keep us
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("reading stdin: %w", err)
	}
	return nil
}

func (s *Stdio) serve(ctx context.Context, h rpc.Handler, messages []message, batch bool) {
	if !batch {
		for _, m := range messages {
			s.dispatch(ctx, h, m, s.write)
		}
		return
	}
	var mu sync.Mutex
	replies, left := make([]frame, len(messages)), len(messages)
	for i, m := range messages {
		s.dispatch(ctx, h, m, func(f frame) {
			mu.Lock()
			defer mu.Unlock()
			replies[i] = f
			if left--; left == 0 {
				s.write(joined(replies))
			}
		})
	}
}

// dispatch calls answer once: with nil, if m is to get none.
func (s *Stdio) dispatch(ctx context.Context, h rpc.Handler, m message, answer func(frame)) {
	if m.request != nil {
		s.client = cmp.Or(m.request.Client, s.client)
		m.request.Client = s.client
	}
	switch {
	case m.invalid != nil:
		answer(reply(m, nil, m.invalid))
	case m.request == nil:
		s.receive(m)
		answer(nil)
	case m.id == nil:
		s.notification(ctx, h, m)
		answer(nil)
	default:
		s.request(ctx, h, m, answer)
	}
}

func (s *Stdio) request(ctx context.Context, h rpc.Handler, m message, answer func(frame)) {
	ctx, cancel := context.WithCancelCause(ctx)
	c, key := &call{cancel}, idKey(m.id)
	s.mu.Lock()
	if err := s.refusal(); err != nil {
		s.mu.Unlock()
		cancel(nil)
		answer(reply(m, nil, err))
		return
	}
	s.inFlight++
	s.calls[key] = c
	s.working.Add(1)
	s.mu.Unlock()

	// A script may pipe in its calls without waiting for the handshake.
	after, done := s.handshake, chan struct{}(nil)
	if m.request.Method == rpc.Initialize {
		done = make(chan struct{})
		s.handshake = done
	}
	s.run(func() {
		defer s.working.Done()
		defer cancel(nil)
		<-after
		if m.request.Method == rpc.Listen { // it would never end by itself
			go s.cancelAtEnd(ctx, cancel)
		}
		result, err := handle(ctx, h, m.request, s, s.log)
		s.mu.Lock()
		if s.inFlight--; s.calls[key] == c {
			delete(s.calls, key)
		}
		s.mu.Unlock()
		if errors.As(context.Cause(ctx), new(*rpc.Cancellation)) {
			answer(nil) // as the specification asks
		} else {
			answer(reply(m, result, err))
		}
		if done != nil {
			close(done)
		}
	})
}

// run does job on a goroutine that has done one before if it can, since growing a new
// stack is a twentieth of a small call's cost.
func (s *Stdio) run(job func()) {
	select {
	case s.jobs <- job:
	default:
		go func() {
			for {
				job()
				select {
				case job = <-s.jobs:
				case <-s.ended:
					return
				case <-time.After(100 * time.Millisecond):
					return
				}
			}
		}()
	}
}

// refusal says why no request can be taken on now, if so. The caller holds s.mu.
func (s *Stdio) refusal() error {
	switch {
	case s.hasEnded():
		return errShutdown
	case s.inFlight >= maxInFlight || s.backlog.Load() > maxInFlight:
		return errBusy
	}
	return nil
}

func (s *Stdio) cancelAtEnd(ctx context.Context, cancel context.CancelCauseFunc) {
	select {
	case <-s.ended:
		cancel(errShutdown)
	case <-ctx.Done():
	}
}

func (s *Stdio) hasEnded() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

// notification passes m on, in its turn but without holding up the reader.
func (s *Stdio) notification(ctx context.Context, h rpc.Handler, m message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.request.Method == rpc.Cancelled {
		params := m.request.Params
		if c := s.calls[idKey(params.Get("requestId"))]; c != nil {
			c.cancel(&rpc.Cancellation{Params: params})
		}
		return
	}
	if s.queued >= maxInFlight || s.hasEnded() {
		return
	}
	s.queued++
	handshake, previous, done := s.handshake, s.notified, make(chan struct{})
	s.notified = done
	go func() {
		defer close(done)
		<-handshake
		<-previous
		if _, err := handle(ctx, h, m.request, s, s.log); err != nil {
			s.log.Debug("a notification was dropped", "method", m.request.Method, "error", err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.queued--
	}()
}

// idKey gives one spelling to each id, and keeps 7 apart from "7".
func idKey(id json.RawMessage) string {
	if text, isString := rpc.Unquote(id); isString {
		return `"` + text
	}
	return string(id)
}

func (s *Stdio) write(f frame) {
	if f == nil {
		return
	}
	s.backlog.Add(1)
	s.writing.Lock()
	defer s.writing.Unlock()
	s.backlog.Add(-1)
	f.writeLine(s.out)
	_ = s.out.WriteByte('\n')                          // Flush reports it
	if s.backlog.Load() == 0 && s.out.Flush() != nil { // otherwise the next writer flushes
		s.breaks.Do(func() { close(s.broken) })
	}
}

// Notify sends the assistant a notification.
func (s *Stdio) Notify(method string, params json.RawMessage) { s.write(outgoing(nil, method, params)) }

// Call sends the assistant a request, and waits for its answer.
func (s *Stdio) Call(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	response := make(chan message, 1)
	s.mu.Lock()
	if len(s.asked) >= maxInFlight {
		s.mu.Unlock()
		return nil, errBusy
	}
	s.lastID++
	id := strconv.Itoa(s.lastID)
	s.asked[id] = response
	s.mu.Unlock()
	defer s.receive(message{id: []byte(id)})

	s.write(outgoing([]byte(id), method, params))
	select {
	case m := <-response:
		return m.result, m.err
	case <-s.ended:
		if len(response) > 0 { // the answer was the last line
			m := <-response
			return m.result, m.err
		}
		return nil, errors.New("the client has gone")
	case <-ctx.Done():
		s.Notify(rpc.Cancelled, rpc.Object{}.With("requestId", []byte(id)).JSON())
		return nil, context.Cause(ctx)
	}
}

// receive hands a response to the Call that waits for it, if one still does.
func (s *Stdio) receive(m message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if response := s.asked[string(m.id)]; response != nil {
		response <- m
		delete(s.asked, string(m.id))
	}
}
