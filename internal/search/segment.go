package search

import (
	"encoding/binary"
	"errors"
	"io"
	"sort"
	"unsafe"
)

// format changes with the layout below, and with how a text becomes sections and
// terms. A segment of another format is built again.
const format = 3

// A segment is the index of some documents, in one paged file that never changes:
//
//	passages    the text of each section
//	runs        among the passages: postings, and blocks of their terms in order
//	places      for each section, the offset (8) and size (8) of its passage
//	root        the format, the documents, the first term of each block, and a row for each section
//
// Only the root is held in memory.
type segment struct {
	name   string // of its file; "" in memory
	file   *pagedFile
	docs   []storedDoc
	runs   [][]block
	places int64 // their offset
	rows   []byte
}

type storedDoc struct {
	Document
	flaw            string
	size            int // of its text
	length          int // of its sections together
	first, sections int // its rows
}

// A block is termsPerBlock terms in order, each with the size of its postings. Those
// lie directly before it.
type block struct {
	first                string
	postings, start, end int64
}

const termsPerBlock = 64

// A row is what ranking needs to know of a section before any text is read.
type row []byte

const rowSize = 16

func appendRow(to []byte, length, level int, content uint64, name uint32) []byte {
	return le.AppendUint32(le.AppendUint64(le.AppendUint32(to, uint32(length<<3|level)), content), name)
}

func (r row) length() int     { return int(le.Uint32(r) >> 3) } // words in its body, less stop words
func (r row) level() int      { return int(r[0] & 7) }
func (r row) content() uint64 { return le.Uint64(r[4:]) }  // a hash, equal for copies
func (r row) name() uint32    { return le.Uint32(r[12:]) } // a hash of its heading and its file's name

func (s *segment) row(i int) row { return s.rows[i*rowSize:][:rowSize] }

// A passage is the text of a section.
type passage struct {
	startLine, endLine int
	heading, body      string
	about              string // in a document's first section: its names and front matter
}

func (p passage) append(to []byte) []byte {
	return appendTexts(appendNumbers(to, p.startLine, p.endLine), p.heading, p.body, p.about)
}

// passage reads a section's text, or about the first limit bytes of it.
func (s *segment) passage(i, limit int, buffer *[]byte) (passage, error) {
	place, err := s.file.read(s.places+16*int64(i), s.places+16*int64(i+1), buffer)
	if err != nil {
		return passage{}, err
	}
	start, size := int64(le.Uint64(place)), int64(le.Uint64(place[8:]))
	data, err := s.file.read(start, start+min(size, int64(limit)), buffer)
	d := decoder(data)
	return passage{d.number(), d.number(), d.text(), d.text(), d.text()}, err
}

func (s *segment) appendRoot(to []byte) []byte {
	lists := appendNumbers(nil, int(s.places), len(s.docs))
	for _, doc := range s.docs {
		lists = appendNumbers(appendTexts(lists, doc.ID, doc.Path, doc.Title, doc.Version, doc.flaw), doc.size, doc.length, doc.sections)
	}
	lists = appendNumbers(lists, len(s.runs))
	for _, run := range s.runs {
		lists = appendNumbers(lists, len(run))
		for _, b := range run {
			lists = appendNumbers(appendTexts(lists, b.first), int(b.postings), int(b.start), int(b.end))
		}
	}
	return append(le.AppendUint32(le.AppendUint32(to, format), uint32(len(lists))), lists...)
}

func openSegment(name string, from io.ReaderAt, size int64) (*segment, error) {
	file, root, err := openPaged(from, size)
	if err != nil {
		return nil, err
	}
	if len(root) < 8 || le.Uint32(root) != format {
		return nil, errors.New("another format")
	}
	end := 8 + le.Uint32(root[4:])
	d := decoder(unsafe.String(&root[8], end-8)) // nothing writes to root again
	s := &segment{name: name, file: file, rows: root[end:], places: int64(d.number()), docs: make([]storedDoc, d.number())}
	first := 0
	for i := range s.docs {
		s.docs[i] = storedDoc{Document{d.text(), d.text(), d.text(), d.text()}, d.text(), d.number(), d.number(), first, d.number()}
		first += s.docs[i].sections
	}
	s.runs = make([][]block, d.number())
	for i := range s.runs {
		s.runs[i] = make([]block, d.number())
		for j := range s.runs[i] {
			s.runs[i][j] = block{d.text(), int64(d.number()), int64(d.number()), int64(d.number())}
		}
	}
	return s, nil
}

// terms calls visit with the postings of each term from low up to but not including
// high, once for each run that has it. They lie in buffer.
func (s *segment) terms(low, high string, buffer *[]byte, visit func(postings []byte)) error {
	for _, run := range s.runs {
		after := sort.Search(len(run), func(i int) bool { return run[i].first > low })
		for _, b := range run[max(after-1, 0):] {
			if b.first >= high {
				break
			}
			data, err := s.file.read(b.start, b.end, buffer)
			for d, at := decoder(data), b.postings; len(d) > 0 && err == nil; {
				term, size := d.text(), int64(d.number())
				if term >= high {
					break
				}
				if term >= low {
					data, err = s.file.read(at, at+size, buffer)
					visit(data)
				}
				at += size
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// counts says how often a term is in each field of a section. The title is that of
// the whole document, and is counted in its first section alone.
type counts [3]int32

const (
	inBody = iota
	inHeading
	inTitle
)

// appendPosting adds a section that lies gap after the one before.
func appendPosting(to []byte, gap int, c counts) []byte {
	if c[inHeading] == 0 && c[inTitle] == 0 {
		return binary.AppendUvarint(binary.AppendUvarint(to, uint64(gap<<1)), uint64(c[inBody]))
	}
	return appendNumbers(to, gap<<1|1, int(c[inBody]), int(c[inHeading]), int(c[inTitle]))
}

// A posting says that a section has a term. A huge section can span runs, and then has
// one in each, with a part of its counts.
type posting struct {
	section int32
	counts  counts
}

// postings calls visit with those of term, in order and some at a time, until that
// returns false. A call for each would take longer than scoring it.
func (s *segment) postings(term string, buffer *[]byte, visit func([]posting) bool) error {
	more, batch := true, make([]posting, 128)
	return s.terms(term, term+"\x00", buffer, func(data []byte) {
		for last := int32(0); more && len(data) > 0; {
			var n int
			n, data = decodePostings(batch, data, last)
			last, more = batch[n-1].section, visit(batch[:n])
		}
	})
}

// decodePostings fills batch from data, which follows a posting of section.
func decodePostings(batch []posting, data []byte, section int32) (n int, rest []byte) {
	for ; n < len(batch) && len(data) > 0; n++ {
		var gap int32
		c := &batch[n].counts
		gap, data = cutNumber(data)
		c[inBody], data = cutNumber(data)
		if c[inHeading], c[inTitle] = 0, 0; gap&1 == 1 {
			c[inHeading], data = cutNumber(data)
			c[inTitle], data = cutNumber(data)
		}
		section += gap >> 1
		batch[n].section = section
	}
	return n, data
}

// cutNumber is decoder.number for bytes, and small enough to be inlined.
func cutNumber(data []byte) (n int32, rest []byte) {
	for i, c := range data {
		if n |= int32(c&0x7f) << (7 * i & 31); c < 0x80 {
			return n, data[i+1:]
		}
	}
	return n, nil
}

// spellings calls visit for each word that starts with initial, a letter or "", maybe more than once.
func (s *segment) spellings(initial string, buffer *[]byte, visit func(word string)) error {
	return s.terms(spellingKind+initial, spellingKind+initial+"\xff", buffer, func(data []byte) {
		for d := decoder(data); len(d) > 0; { // a copy, since visit may use the buffer
			visit(d.text())
		}
	})
}
