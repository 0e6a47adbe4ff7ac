package remote

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// An event is one server-sent event, as the HTML standard defines it.
type event struct {
	name, id, retry string
	data            []byte
}

// A bodyReader reads a reply as events, or whole. What it returns is the caller's to keep.
type bodyReader struct {
	body    io.Reader
	unread  []byte
	err     error // of the last read
	afterCR bool  // the last line ended in CR, so an LF may belong to it

	// The start of a long line, which goes on in unread. Joining the parts once costs
	// less than a buffer that grows, which is cleared and copied at each step.
	parts     [][]byte
	partsSize int
}

const chunkSize = 64 << 10

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// newBodyReader waits for the body to begin, and skips a byte-order mark.
func newBodyReader(body io.Reader) *bodyReader {
	const mark = "\ufeff"
	r := &bodyReader{body: body}
	for r.err == nil && len(r.unread) < len(mark) && bytes.HasPrefix([]byte(mark), r.unread) {
		r.fill()
	}
	r.unread = bytes.TrimPrefix(r.unread, []byte(mark))
	return r
}

// fill reads more of the body, or sets r.err. It may move all of r.unread to r.parts.
func (r *bodyReader) fill() {
	switch held := len(r.unread); {
	case held < cap(r.unread):
	case held < chunkSize/16 && r.parts == nil:
		r.unread = append(make([]byte, 0, max(4*held, 512)), r.unread...)
	default:
		r.parts, r.partsSize = append(r.parts, r.unread), r.partsSize+held
		r.unread = chunks.Get().(*[chunkSize]byte)[:0]
	}
	var n int
	n, r.err = r.body.Read(r.unread[len(r.unread):cap(r.unread)])
	if r.unread = r.unread[:len(r.unread)+n]; r.partsSize+len(r.unread) > rpc.MaxMessage {
		r.err = errAnswerTooLarge
	}
}

// take consumes r.parts and the first n bytes of r.unread.
func (r *bodyReader) take(n int) []byte {
	taken := r.unread[:n]
	if r.unread = r.unread[n:]; r.parts != nil {
		taken = bytes.Join(append(r.parts, taken), nil)
		for _, part := range r.parts[1:] { // the first may share its memory with earlier lines
			chunks.Put((*[chunkSize]byte)(part))
		}
		r.parts, r.partsSize = nil, 0
	}
	return taken
}

// startsWith reports whether what has been read begins with one of the prefixes,
// after any white space.
func (r *bodyReader) startsWith(prefixes ...string) bool {
	start := bytes.TrimLeft(r.unread, whiteSpace)
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return bytes.HasPrefix(start, []byte(prefix)) })
}

// all returns the rest of the body.
func (r *bodyReader) all() ([]byte, error) {
	for r.err == nil {
		r.fill()
	}
	if !errors.Is(r.err, io.EOF) {
		return nil, readError(r.err)
	}
	return r.take(len(r.unread)), nil
}

// line returns the next line without its end: LF, CR or both. The error may come
// with a last line.
func (r *bodyReader) line() (line []byte, err error) {
	for searched := 0; ; { // of r.parts and r.unread together
		if r.afterCR && len(r.unread) > 0 {
			r.unread, r.afterCR = bytes.TrimPrefix(r.unread, []byte("\n")), false
		}
		from := searched - r.partsSize
		if i := indexLineEnd(r.unread[from:]); i >= 0 {
			line = r.take(from + i)
			r.afterCR, r.unread = r.unread[0] == '\r', r.unread[1:]
			return line, nil
		}
		if errors.Is(r.err, io.EOF) {
			return r.take(len(r.unread)), r.err
		} else if r.err != nil {
			return nil, r.err
		}
		searched = r.partsSize + len(r.unread)
		r.fill()
	}
}

// indexLineEnd is bytes.IndexAny for CR and LF, at many times its speed.
func indexLineEnd(text []byte) int {
	passed := 0
	for piece := range slices.Chunk(text, 4096) { // so that neither search runs far past the other's find
		before, _, hasLF := bytes.Cut(piece, []byte("\n"))
		if i := bytes.IndexByte(before, '\r'); i >= 0 {
			return passed + i
		} else if hasLF {
			return passed + len(before)
		}
		passed += len(piece)
	}
	return -1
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
			switch {
			case !hasData:
				e.data, hasData = slices.Clip(value), true
			case len(e.data)+len(value) >= rpc.MaxMessage:
				return event{}, errAnswerTooLarge
			default:
				e.data = append(append(e.data, '\n'), value...)
			}
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return event{}, err
	}
	return e, err
}
