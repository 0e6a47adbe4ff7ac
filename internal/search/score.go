package search

import (
	"math"
	"slices"
	"sync"
)

// A tally adds up BM25 scores, term by term, for sections or for whole documents.
type tally struct {
	count       int     // of the things scored
	perWord     float32 // how much a word of length dilutes
	scores      []float32
	frequencies []float32 // of the term being added
	holders     []int32
	_           [128]byte // keeps two cores' tallies out of one cache line
}

// reset starts a search of size things, of which count are current and have that length
// together. It uses the last one's memory again, which saves collecting it.
func (t *tally) reset(size, count, length int) *tally {
	if len(t.scores) == size {
		clear(t.scores) // endTerm has emptied the rest
	} else {
		t.scores, t.frequencies, t.holders = make([]float32, size), make([]float32, size), make([]int32, 0, size)
	}
	t.count, t.perWord = count, b*float32(count)/float32(max(length, 1))
	return t
}

func (t *tally) inBody(count int32, length int) float32 {
	return float32(count) / (1 - b + t.perWord*float32(length))
}

func (t *tally) add(id int, frequency float32) {
	if t.frequencies[id] == 0 && frequency > 0 {
		t.holders = append(t.holders, int32(id))
	}
	t.frequencies[id] += frequency
}

// endTerm scores the frequencies added since the last call, and returns weight times
// the term's rarity.
func (t *tally) endTerm(weight float64) float64 {
	holders := float64(len(t.holders))
	weight *= math.Log(1 + (float64(t.count)-holders+0.5)/(holders+0.5))
	for _, id := range t.holders {
		t.scores[id] += float32(weight * saturate(float64(t.frequencies[id])))
		t.frequencies[id] = 0
	}
	t.holders = t.holders[:0]
	return weight
}

func saturate(frequency float64) float64 { return (k1 + 1) * frequency / (k1 + frequency) }

// score returns the BM25 scores of all sections and documents, and multiplies each
// term's weight by its rarity. The two do not depend on each other, so each gets a core.
func (r *ranking) score(terms []sought) (ofSections, ofDocs []float32) {
	var scoring sync.WaitGroup
	beside, asked := &ranking{snapshot: r.snapshot, ctx: r.ctx}, slices.Clone(terms)
	scoring.Go(func() { ofDocs = beside.scoreDocs(asked) })
	ofSections = r.scoreSections(terms)
	scoring.Wait()
	if r.fail(beside.err); r.err != nil {
		clear(ofSections) // the two may have stopped at different terms
	}
	return ofSections, ofDocs
}

func (r *ranking) scoreSections(terms []sought) []float32 {
	sections := r.sectionTally.reset(len(r.docOf), r.sections, r.length)
	for i, t := range terms {
		r.postings(t.term, func(s *segment, base int32, batch []posting) bool {
			for i := range batch {
				p := &batch[i]
				id := int(base + p.section)
				if r.docOf[id] < 0 {
					continue
				}
				sections.add(id, sections.inBody(p.counts[inBody], s.row(int(p.section)).length())+headingWeight*float32(p.counts[inHeading]))
				if p.counts[inHeading] != 0 || p.counts[inTitle] != 0 {
					r.spread(id, p.counts, sections)
				}
			}
			return true
		})
		terms[i].weight = sections.endTerm(t.weight)
	}
	return sections.scores
}

// spread counts a word of a section's heading for the sections below it, and one of a
// title for the whole document.
func (r *ranking) spread(section int, c counts, sections *tally) {
	doc := r.doc(section)
	first, end := doc.span()
	level := doc.row(section).level()
	for below := section + 1; level > 0 && below < end && doc.row(below).level() > level; below++ {
		sections.add(below, titleWeight*float32(c[inHeading]))
	}
	for each := first; c[inTitle] > 0 && each < end; each++ {
		sections.add(each, titleWeight*float32(c[inTitle]))
	}
}

func (r *ranking) scoreDocs(terms []sought) []float32 {
	docs := r.docTally.reset(len(r.docs), len(r.docs), r.length)
	for _, t := range terms {
		r.postings(t.term, func(_ *segment, base int32, batch []posting) bool {
			for i := range batch {
				id, c := base+batch[i].section, &batch[i].counts
				n := int(r.docOf[id])
				if n < 0 {
					continue
				}
				docs.add(n, docs.inBody(c[inBody]+c[inHeading], int(r.docs[n].length))+titleWeight*float32(c[inTitle]))
				if c[inHeading] != 0 && id == r.docs[n].first {
					docs.add(n, headingWeight*float32(c[inHeading]))
				}
			}
			return true
		})
		docs.endTerm(t.weight)
	}
	return docs.scores
}
