// Package mirror keeps a copy of one Kontexted workspace, which all processes of a
// profile share, and brings it up to date before each use.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/filestore"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/syncapi"
)

// Limits on a workspace, besides syncapi.MaxPull.
const (
	MaxNote  = 10 << 20
	maxNotes = 1_000_000
)

// ErrNoteTooLarge reports a note over MaxNote. It is listed, but its body is not kept.
var ErrNoteTooLarge = errors.New("over the limit of 10 MiB for one note")

var errSilent = errors.New("the server has not answered")

const (
	progressInterval = 500 * time.Millisecond
	// silenceMemory is how long after a silence reads are less patient.
	silenceMemory = time.Minute
)

// A Mirror is safe for concurrent use.
type Mirror struct {
	// Patience is how long Read waits for the server before it makes do with the copy.
	Patience time.Duration

	api    *syncapi.Client
	files  *filestore.Store
	log    *slog.Logger
	warn   sync.Once
	loaded atomic.Pointer[manifest]
	skew   atomic.Int64 // how far the server's clock was ahead at the last pull

	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
	pulling atomic.Bool
	silence atomic.Pointer[time.Time] // when a read last waited in vain; nil once the server has answered
	// The notes of a full pull under way, for progress.
	expected, received atomic.Int64

	mu     sync.Mutex
	queued *refresh // one that has not yet asked the server anything
}

// A refresh runs by itself, so that a caller who gives up does not waste a long pull.
type refresh struct {
	done     chan struct{}
	snapshot *Snapshot
	err      error
}

// New returns the copy in dir, or with "" one in memory. It reads nothing yet.
func New(api *syncapi.Client, dir string, log *slog.Logger) *Mirror {
	m := &Mirror{Patience: 8 * time.Second, api: api, files: filestore.Cache(dir), log: log}
	m.life, m.end = context.WithCancel(context.Background())
	return m
}

// Close abandons any refresh, and waits for it to let go of the files.
func (m *Mirror) Close() {
	m.mu.Lock()
	m.end()
	m.mu.Unlock()
	m.running.Wait()
}

// Removed reports whether the copy's folder was removed during its use, as by a
// logout. Until Reopen, the copy is then kept in memory.
func (m *Mirror) Removed() bool { return m.files.Removed() }

// Reopen lets a removed copy be stored again. Call it when the profile is known to exist.
func (m *Mirror) Reopen() { m.files.Reopen() }

// Sync returns the workspace as it is now. While it waits, it tells progress why.
func (m *Mirror) Sync(ctx context.Context, progress func(string)) (*Snapshot, error) {
	return m.wait(ctx, m.enqueue(), progress)
}

// Age returns how long ago the server stamped t, by its own clock. Call it after Sync.
func (m *Mirror) Age(t time.Time) time.Duration { return time.Since(t) + time.Duration(m.skew.Load()) }

// An Outage says why a snapshot may be out of date.
type Outage struct {
	Cause   error
	Checked time.Time // when the snapshot was last known to be current
}

// Read is Sync, except that when the server cannot be reached it returns the copy
// and an Outage. It never does so once the server has refused us.
func (m *Mirror) Read(ctx context.Context, progress func(string)) (*Snapshot, *Outage, error) {
	r := m.enqueue()
	snapshot, err := m.waitPatiently(ctx, r, progress)
	if !errors.Is(err, syncapi.ErrUnreachable) {
		return snapshot, nil, err
	}
	stored, state := m.load()
	if stored != nil && !state.Refused {
		return stored.Snapshot, &Outage{err, state.Checked}, nil
	}
	snapshot, err = m.wait(ctx, r, progress)
	switch {
	case !errors.Is(err, syncapi.ErrUnreachable):
		return snapshot, nil, err
	case state.Refused:
		return nil, nil, hint.With(err, "it last refused this login or workspace, so the local copy is not used until it accepts them again")
	}
	return nil, nil, hint.With(err, "there is no local copy of the workspace yet")
}

// waitPatiently is wait, but takes a server that stays silent for unreachable.
func (m *Mirror) waitPatiently(ctx context.Context, r *refresh, progress func(string)) (*Snapshot, error) {
	began := time.Now()
	upTo := func(limit time.Duration) (context.Context, context.CancelFunc) {
		silent := fmt.Errorf("%w in %s", errSilent, limit)
		return context.WithDeadlineCause(ctx, began.Add(limit), rpc.Mark(silent, syncapi.ErrUnreachable))
	}
	waitUpTo := func(limit time.Duration) (*Snapshot, error) {
		patient, cancel := upTo(limit)
		defer cancel()
		return m.wait(patient, r, progress)
	}
	// Just after a silence, a short question shows whether it goes on. It is a request
	// of its own, as r may be queued behind one that will never be answered.
	if last := m.silence.Load(); last != nil && time.Since(*last) < silenceMemory {
		brief, cancel := upTo(m.Patience / 8)
		defer cancel()
		if _, err := m.api.Status(brief); errors.Is(err, syncapi.ErrUnreachable) || errors.Is(err, syncapi.ErrRefused) {
			return nil, err
		}
	}
	snapshot, err := waitUpTo(m.Patience)
	if errors.Is(err, errSilent) && m.pulling.Load() {
		snapshot, err = waitUpTo(5 * m.Patience) // the server is there, with much to send
	}
	if errors.Is(err, errSilent) {
		m.silence.Store(new(time.Now()))
	}
	return snapshot, err
}

// enqueue returns a refresh that will ask the server after this moment. Callers
// who arrive while another is under way share the next one.
func (m *Mirror) enqueue() *refresh {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.queued != nil {
		return m.queued
	}
	r := &refresh{done: make(chan struct{})}
	if r.err = m.life.Err(); r.err != nil {
		close(r.done)
		return r
	}
	m.queued = r
	m.running.Go(func() {
		defer close(r.done)
		unlock, err := m.files.Lock(m.life)
		m.mu.Lock()
		m.queued = nil
		m.mu.Unlock()
		if r.err = err; err == nil {
			defer unlock()
			r.snapshot, r.err = m.refresh(m.life)
		}
	})
	return r
}

func (m *Mirror) wait(ctx context.Context, r *refresh, progress func(string)) (*Snapshot, error) {
	tick := time.NewTicker(progressInterval)
	defer tick.Stop()
	for {
		select {
		case <-r.done:
			return r.snapshot, r.err
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-tick.C:
			if expected := m.expected.Load(); expected > 0 {
				progress(fmt.Sprintf("copying the workspace, once: %d of %d notes", m.received.Load(), expected))
			} else {
				progress("waiting for the workspace's latest changes")
			}
		}
	}
}

// Body returns a note's text. One that the copy has lost, or has just replaced,
// is fetched again, and may then be newer than n.
func (m *Mirror) Body(ctx context.Context, n *Note) ([]byte, error) {
	if n.Size > MaxNote {
		return nil, fmt.Errorf("%s is %w", n.Path, ErrNoteTooLarge)
	}
	name := n.Digest.String() + bodySuffix
	if body, err := m.files.Read(name); err == nil && DigestOf(body) == n.Digest {
		return body, nil
	}
	fetched, err := m.api.Note(ctx, n.ID)
	if err != nil {
		return nil, fmt.Errorf("the local copy lacks the text of %s: %w", n.Path, err)
	}
	body := []byte(fetched.Content)
	if DigestOf(body) == n.Digest {
		m.briefly(ctx, func() { m.write(name, body) })
	}
	return body, nil
}

// briefly runs write under the lock, unless a long refresh holds that.
func (m *Mirror) briefly(ctx context.Context, write func()) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if unlock, err := m.files.Lock(ctx); err == nil {
		defer unlock()
		write()
	}
}

// Routes reports what earlier processes learnt: that the server has the sync
// routes, that it lacks them, or neither.
func (m *Mirror) Routes() (has, lacks bool) {
	s := m.readState()
	return s.Manifest != "" && !s.NoRoutes, s.NoRoutes
}

// Heard takes note of how the server answered a request outside a refresh. Nil
// means that it accepted the login and the workspace on a sync route.
func (m *Mirror) Heard(ctx context.Context, answer error) {
	// A refusal matters only where there is a copy to withhold.
	if s := m.readState(); s.after(answer) != s && (s != state{} || s.after(answer).NoRoutes) {
		m.briefly(ctx, func() { m.writeState(m.readState().after(answer)) })
	}
}

func (s state) after(answer error) state {
	switch {
	case answer == nil:
		s.Refused, s.NoRoutes = false, false
	case errors.Is(answer, syncapi.ErrRefused):
		s.Refused = true
	case errors.Is(answer, syncapi.ErrNoRoutes):
		s.NoRoutes = true
	}
	return s
}
