package search

import (
	"math/bits"
	"slices"
	"sync"
)

// A snapshot joins segments into the index of one collection. It numbers their
// sections in one series, and passes over those that are out of date, so that it
// ranks exactly as a new index would.
type snapshot struct {
	asked    []Document // nil if some could not be read
	segments []*segment
	bases    []int // the number of each segment's first section
	docs     []liveDoc
	docOf    []int32 // for each section; -1 if it is out of date
	flawed   []Problem

	sections, length int // of those not out of date

	// repeated returns, in order, every section that has a copy, and a few others.
	repeated func() []int32

	sectionTally, docTally tally // of the search under way; there is one at a time
}

type liveDoc struct {
	*storedDoc
	segment *segment
	base    int32 // of its segment
	// Scoring passes over every document, and need not follow a pointer for these.
	first, end, length int32
}

func newSnapshot(docs []Document, p placement) *snapshot {
	v := &snapshot{segments: p.segments, docs: make([]liveDoc, 0, len(docs))}
	if len(p.missing) == 0 {
		v.asked = append([]Document{}, docs...)
	}
	total := 0
	for _, s := range p.segments {
		v.bases = append(v.bases, total)
		total += len(s.rows) / rowSize
	}
	v.docOf = slices.Repeat([]int32{-1}, total)
	for n, s := range p.segments {
		for _, doc := range p.current[n] {
			for i := range doc.sections {
				v.docOf[v.bases[n]+doc.first+i] = int32(len(v.docs))
			}
			first := int32(v.bases[n] + doc.first)
			v.docs = append(v.docs, liveDoc{doc, s, int32(v.bases[n]), first, first + int32(doc.sections), int32(doc.length)})
			v.sections += doc.sections
			v.length += doc.length
			if doc.flaw != "" {
				v.flawed = append(v.flawed, Problem{doc.Document, doc.flaw})
			}
		}
	}
	v.repeated = sync.OnceValue(v.findRepeated)
	go v.repeated() // while the query is planned
	return v
}

// findRepeated sieves the sections' hashes through a table of bits, by one half and then
// by the other. That takes far less time than a map of them all.
func (v *snapshot) findRepeated() (repeated []int32) {
	size := uint32(1) << bits.Len(uint(len(v.docOf)/8))
	seen, again := make([]uint64, size), make([]uint64, size)
	see := func(hash uint32) {
		slot, bit := hash>>6&(size-1), uint64(1)<<(hash&63)
		again[slot] |= seen[slot] & bit
		seen[slot] |= bit
	}
	isRepeated := func(hash uint32) bool { return again[hash>>6&(size-1)]>>(hash&63)&1 == 1 }
	for _, s := range v.segments {
		for i := range len(s.rows) / rowSize {
			see(uint32(s.row(i).content()))
		}
	}
	for n, s := range v.segments {
		for i := range len(s.rows) / rowSize {
			if section := v.bases[n] + i; isRepeated(uint32(s.row(i).content())) && v.docOf[section] >= 0 {
				repeated = append(repeated, int32(section))
			}
		}
	}
	clear(seen)
	clear(again)
	otherHalf := func(section int32) uint32 { return uint32(v.row(int(section)).content() >> 32) }
	for _, section := range repeated {
		see(otherHalf(section))
	}
	return slices.DeleteFunc(repeated, func(section int32) bool { return !isRepeated(otherHalf(section)) })
}

func (v *snapshot) isCurrent(docs []Document, segments []*segment) bool {
	return v != nil && v.asked != nil && slices.Equal(v.asked, docs) && len(segments) == len(v.segments) &&
		!slices.ContainsFunc(segments, func(s *segment) bool { return !slices.Contains(v.segments, s) })
}

func (v *snapshot) doc(section int) *liveDoc { return &v.docs[v.docOf[section]] }

func (d *liveDoc) row(section int) row { return d.segment.row(section - int(d.base)) }

// span returns the number of the document's first section, and of the one after its last.
func (d *liveDoc) span() (first, end int) { return int(d.first), int(d.end) }

func (v *snapshot) row(section int) row { return v.doc(section).row(section) }
