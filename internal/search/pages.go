package search

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
)

// A paged file is checked page by page as it is read, so that a search trusts nothing
// damaged and yet reads only what it needs:
//
//	data       pages of pageSize, the last one shorter
//	checksums  4 bytes for each page
//	trailer    the data's size (8), the offset of its root (8), a checksum of these and the checksums (4)
//
// It is read with ReadAt, not mapped: a mapped file that is truncated kills the process.
const (
	pageSize    = 4096
	trailerSize = 20
)

var (
	le = binary.LittleEndian

	errChecksum = errors.New("wrong checksum")
)

// A damageError means that a file of the index is not as it was written.
type damageError struct {
	file  *pagedFile
	cause error
}

func (e *damageError) Error() string { return "the search index is damaged: " + e.cause.Error() }

// A pageWriter writes a paged file. It keeps its first error for finish.
type pageWriter struct {
	to        io.Writer
	size      int64
	pending   []byte
	checksums []byte
	err       error
}

func (w *pageWriter) write(data []byte) {
	w.size += int64(len(data))
	for chunk := range slices.Chunk(data, chunkSize) {
		if w.pending = append(w.pending, chunk...); len(w.pending) >= 4*chunkSize {
			w.flush(len(w.pending) / pageSize * pageSize)
		}
	}
}

func (w *pageWriter) flush(size int) {
	for at := 0; at < size; at += pageSize {
		w.checksums = le.AppendUint32(w.checksums, crc32.ChecksumIEEE(w.pending[at:min(at+pageSize, size)]))
	}
	if w.err == nil {
		_, w.err = w.to.Write(w.pending[:size])
	}
	w.pending = append(w.pending[:0], w.pending[size:]...)
}

// finish ends the file. What was written from root on is what a reader gets first.
func (w *pageWriter) finish(root int64) error {
	w.flush(len(w.pending))
	tail := le.AppendUint64(le.AppendUint64(w.checksums, uint64(w.size)), uint64(root))
	_, err := w.to.Write(le.AppendUint32(tail, crc32.ChecksumIEEE(tail)))
	return errors.Join(w.err, err)
}

type pagedFile struct {
	from      io.ReaderAt
	size      int64 // of the data
	checksums []byte
}

// openPaged returns the file, and its data from the root on.
func openPaged(from io.ReaderAt, fileSize int64) (*pagedFile, []byte, error) {
	var trailer [trailerSize]byte
	if _, err := from.ReadAt(trailer[:], fileSize-trailerSize); err != nil {
		return nil, nil, err
	}
	size, root := int64(le.Uint64(trailer[:])), int64(le.Uint64(trailer[8:]))
	if size < 0 || size > fileSize || fileSize != size+(size+pageSize-1)/pageSize*4+trailerSize {
		return nil, nil, errChecksum
	}
	tail := make([]byte, fileSize-size-4)
	if _, err := from.ReadAt(tail, size); err != nil {
		return nil, nil, err
	}
	if crc32.ChecksumIEEE(tail) != le.Uint32(trailer[16:]) {
		return nil, nil, errChecksum
	}
	f := &pagedFile{from, size, tail}
	data, err := f.read(root, size, new([]byte))
	return f, data, err
}

// read returns the data between two offsets. It lies in buffer, which grows as needed.
func (f *pagedFile) read(start, end int64, buffer *[]byte) ([]byte, error) {
	if start < 0 || start > end || end > f.size {
		return nil, &damageError{f, io.ErrUnexpectedEOF}
	}
	first := start / pageSize * pageSize
	size := int(min((end+pageSize-1)/pageSize*pageSize, f.size) - first)
	if cap(*buffer) < size {
		*buffer = make([]byte, size)
	}
	pages := (*buffer)[:size]
	if n, err := f.from.ReadAt(pages, first); n < size {
		return nil, &damageError{f, err}
	}
	for at := 0; at < size; at += pageSize {
		if crc32.ChecksumIEEE(pages[at:min(at+pageSize, size)]) != le.Uint32(f.checksums[(first+int64(at))/pageSize*4:]) {
			return nil, &damageError{f, errChecksum}
		}
	}
	return pages[start-first : end-first], nil
}

// A memoryFile stands in for a file on disk. It grows without being copied.
type memoryFile struct {
	chunks [][]byte
	size   int64
}

const chunkSize = 16 * pageSize

func (m *memoryFile) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if m.size%chunkSize == 0 {
			m.chunks = append(m.chunks, make([]byte, chunkSize))
		}
		n := copy(m.chunks[m.size/chunkSize][m.size%chunkSize:], rest)
		rest, m.size = rest[n:], m.size+int64(n)
	}
	return len(data), nil
}

func (m *memoryFile) ReadAt(into []byte, at int64) (int, error) {
	if at < 0 || at+int64(len(into)) > m.size {
		return 0, io.EOF
	}
	for rest := into; len(rest) > 0; {
		n := copy(rest, m.chunks[at/chunkSize][at%chunkSize:])
		rest, at = rest[n:], at+int64(n)
	}
	return len(into), nil
}

func appendNumbers(to []byte, numbers ...int) []byte {
	for _, n := range numbers {
		to = binary.AppendUvarint(to, uint64(n))
	}
	return to
}

func appendTexts(to []byte, texts ...string) []byte {
	for _, text := range texts {
		to = append(appendNumbers(to, len(text)), text...)
	}
	return to
}

// A decoder reads what appendNumbers and appendTexts wrote. Past the end, it gives
// zero values. The texts share its memory.
type decoder string

func (d *decoder) number() (n int) {
	for shift := 0; len(*d) > 0; shift += 7 {
		c := (*d)[0]
		*d = (*d)[1:]
		if n |= int(c&0x7f) << shift; c < 0x80 {
			break
		}
	}
	return n
}

func (d *decoder) text() string {
	size := d.number()
	size = min(max(size, 0), len(*d))
	text := string((*d)[:size])
	*d = (*d)[size:]
	return text
}
