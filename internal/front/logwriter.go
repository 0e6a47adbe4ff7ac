package front

import (
	"bytes"
	"io"
	"sync"
	"time"
)

// logPatience is how long a write may block before its stream counts as full.
const logPatience = 250 * time.Millisecond

// A LogWriter keeps a stream that nobody reads, such as a full stderr, from stopping
// the program. It drops lines for as long as a write is stuck, and then says how many.
// Each Write must be whole lines. What may never be lost must not go through it.
type LogWriter struct {
	out io.Writer

	mu      sync.Mutex
	stuck   chan struct{} // closed when the write that was given up on has ended
	dropped int
}

// NewLogWriter returns a LogWriter to out.
func NewLogWriter(out io.Writer) *LogWriter { return &LogWriter{out: out} }

// Write never fails: there is nowhere left to report that.
func (w *LogWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stuck != nil {
		select {
		case <-w.stuck:
			w.stuck = nil
		default:
			w.dropped++
			return len(line), nil
		}
	}
	var text bytes.Buffer // a copy, as the write may outlast this call
	if w.dropped > 0 {
		newRequestLog(&text).Warn("log.lines.dropped", "count", w.dropped)
		w.dropped = 0
	}
	text.Write(line)
	written := make(chan struct{})
	go func() {
		defer close(written)
		_, _ = text.WriteTo(w.out)
	}()
	select {
	case <-written:
	case <-time.After(logPatience):
		w.stuck = written
	}
	return len(line), nil
}
