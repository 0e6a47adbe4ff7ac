package search

import "slices"

// A snapshot joins segments into the index of one collection. It numbers their
// sections in one series, and passes over those that are out of date, so that it
// ranks exactly as a new index would.
type snapshot struct {
	asked    []Document // nil if some could not be read
	segments []*segment
	bases    []int // the number of each segment's first section
	docs     []liveDoc
	docOf    []int32 // for each section; -1 if it is out of date

	sections, length int // of those not out of date
}

type liveDoc struct {
	*storedDoc
	segment *segment
	base    int // of its segment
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
			v.docs = append(v.docs, liveDoc{doc, s, v.bases[n]})
			v.sections += doc.sections
			v.length += doc.length
		}
	}
	return v
}

func (v *snapshot) isCurrent(docs []Document, segments []*segment) bool {
	return v != nil && v.asked != nil && slices.Equal(v.asked, docs) && len(segments) == len(v.segments) &&
		!slices.ContainsFunc(segments, func(s *segment) bool { return !slices.Contains(v.segments, s) })
}

func (v *snapshot) doc(section int) *liveDoc { return &v.docs[v.docOf[section]] }

func (d *liveDoc) row(section int) row { return d.segment.row(section - d.base) }

// span returns the number of the document's first section, and of the one after its last.
func (d *liveDoc) span() (first, end int) { return d.base + d.first, d.base + d.first + d.sections }

func (v *snapshot) row(section int) row { return v.doc(section).row(section) }
