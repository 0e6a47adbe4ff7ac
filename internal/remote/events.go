package remote

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// An event is one server-sent event.
type event struct {
	name, id, retry string
	data            []byte
}

// A bodyReader reads a reply as events, or whole. It never reuses its memory, so a
// large result is handed on from where it was read.
type bodyReader struct {
	body   io.Reader
	unread []byte
	err    error // of the last read

	// Where and when to resume the stream.
	lastID     string
	resumeWait time.Duration
}

// fill reads more of the body, or sets r.err.
func (r *bodyReader) fill() {
	held := len(r.unread)
	if held > rpc.MaxMessage {
		r.err = errAnswerTooLarge
		return
	}
	if held == cap(r.unread) {
		r.unread = append(make([]byte, 0, min(max(4*held, 1025), rpc.MaxMessage+1)), r.unread...)
	}
	var n int
	n, r.err = r.body.Read(r.unread[held:cap(r.unread)])
	r.unread = r.unread[:held+n]
}

// all returns the rest of the body.
func (r *bodyReader) all() ([]byte, error) {
	for r.err == nil {
		r.fill()
	}
	if !errors.Is(r.err, io.EOF) {
		return nil, readError(r.err)
	}
	return r.unread, nil
}

// line returns the next line without its end. The error may come with a last line.
func (r *bodyReader) line() (line []byte, err error) {
	for searched := 0; ; r.fill() {
		if i := bytes.IndexByte(r.unread[searched:], '\n'); i >= 0 {
			line, r.unread = r.unread[:searched+i], r.unread[searched+i+1:]
			return bytes.TrimRight(line, "\r"), nil
		}
		if searched = len(r.unread); r.err != nil {
			line, r.unread = r.unread, nil
			return bytes.TrimRight(line, "\r"), r.err
		}
	}
}

// event returns the next event, which may be empty. At the end of the body it
// returns io.EOF, with any fields that no blank line has followed.
func (r *bodyReader) event() (e event, err error) {
	for hasData := false; err == nil; {
		var line []byte
		if line, err = r.line(); len(line) == 0 {
			break
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); string(field) {
		case "event":
			e.name = string(value)
		case "id":
			e.id = string(value)
		case "retry":
			e.retry = string(value)
		case "data":
			if !hasData {
				e.data, hasData = slices.Clip(value), true
			} else if len(e.data)+len(value) >= rpc.MaxMessage {
				return event{}, errAnswerTooLarge
			} else {
				e.data = append(append(e.data, '\n'), value...)
			}
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return event{}, err
	}
	return e, err
}

// nextMessage returns the JSON-RPC message of the next event that is meant to hold one.
func (r *bodyReader) nextMessage() (rpc.Object, error) {
	for {
		e, err := r.event()
		if err == nil {
			r.lastID = cmp.Or(e.id, r.lastID)
			if ms, err := strconv.ParseUint(e.retry, 10, 32); err == nil {
				r.resumeWait = time.Duration(ms) * time.Millisecond
			}
		}
		if len(e.data) > 0 && (e.name == "" || e.name == "message") {
			if message, invalid := decode(e.data); invalid == nil || err == nil {
				return message, invalid
			}
		}
		if err != nil {
			return nil, readError(err)
		}
	}
}
