package search

import "math"

// A tally adds up BM25 scores, term by term, for sections or for whole documents.
type tally struct {
	count       int     // of the things scored
	perWord     float32 // how much a word of length dilutes
	scores      []float32
	frequencies []float32 // of the term being added
	holders     []int32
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
// term's weight by its rarity.
func (r *ranking) score(terms []sought) (ofSections, ofDocs []float32) {
	sections, docs := r.sectionTally.reset(len(r.docOf), r.sections, r.length), r.docTally.reset(len(r.docs), len(r.docs), r.length)
	for i, t := range terms {
		r.postings(t.term, func(s *segment, base int32, batch []posting) bool {
			for i := range batch {
				id, c := int(base+batch[i].section), &batch[i].counts
				n := int(r.docOf[id])
				if n < 0 {
					continue
				}
				sections.add(id, sections.inBody(c[inBody], s.row(id-int(base)).length())+headingWeight*float32(c[inHeading]))
				docs.add(n, docs.inBody(c[inBody]+c[inHeading], int(r.docs[n].length))+titleWeight*float32(c[inTitle]))
				if c[inHeading] != 0 || c[inTitle] != 0 {
					r.spread(id, c, sections, docs)
				}
			}
			return true
		})
		docs.endTerm(t.weight)
		terms[i].weight = sections.endTerm(t.weight)
	}
	return sections.scores, docs.scores
}

// spread counts a word of a section's heading for the sections below it, and one of a
// title for the whole document.
func (r *ranking) spread(section int, c *counts, sections, docs *tally) {
	doc := r.doc(section)
	first, end := doc.span()
	if section == first {
		docs.add(int(r.docOf[section]), headingWeight*float32(c[inHeading]))
	}
	level := doc.row(section).level()
	for below := section + 1; level > 0 && below < end && doc.row(below).level() > level; below++ {
		sections.add(below, titleWeight*float32(c[inHeading]))
	}
	for each := first; c[inTitle] > 0 && each < end; each++ {
		sections.add(each, titleWeight*float32(c[inTitle]))
	}
}
