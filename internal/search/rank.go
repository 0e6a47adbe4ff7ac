package search

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
)

// Ranking is BM25F, with its customary constants.
const (
	k1 = 1.2
	b  = 0.75
)

// How many times a word counts, outside a section's body.
const (
	headingWeight = 2
	titleWeight   = 1 // the document's names and folders, and the headings above
)

// A score is made of the section's own and its document's, each as a part of the best
// of its kind. A document that is called just what was asked comes before all others,
// and so does a section with the very text of a query such as tools/call.
const (
	sectionShare = 0.7
	docShare     = 0.3
	nameBonus    = 1
	literalBonus = 1
)

// A ranking is one search under way. It keeps its first error, and after that finds nothing more.
type ranking struct {
	*snapshot
	ctx    context.Context
	query  Query
	result Result
	err    error

	buffer  []byte
	known   map[string]bool  // by term
	guesses map[string]guess // by folded word
}

func (v *snapshot) search(ctx context.Context, q Query) (*Result, error) {
	r := &ranking{snapshot: v, ctx: ctx, query: q, known: map[string]bool{}, guesses: map[string]guess{}}
	p := r.plan(q.Text)
	matches, unit := r.match(&p)
	reader := newPassageReader(p)
	bonus := func(section int) float64 {
		p := r.passage(section, closenessReach)
		text := p.heading + "\n" + p.body
		return unit*reader.closeness(text) + literalBonus*reader.literalShare(text)
	}
	for _, m := range r.page(r.fold(matches), bonus, reader.depth()) {
		r.result.Hits = append(r.result.Hits, r.hit(m, reader))
	}
	return &r.result, r.err
}

func (r *ranking) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *ranking) failed() bool {
	r.fail(r.ctx.Err())
	return r.err != nil
}

// postings calls visit for the current sections that have term, as segment.postings does.
func (r *ranking) postings(term string, visit func(section int, c counts) bool) {
	more := true
	for n := 0; n < len(r.segments) && more && !r.failed(); n++ {
		base := r.bases[n]
		r.fail(r.segments[n].postings(term, &r.buffer, func(section int, c counts) bool {
			more = r.docOf[base+section] < 0 || visit(base+section, c)
			return more
		}))
	}
}

// holders returns the sections that have term, in order.
func (r *ranking) holders(term string) (sections []int) {
	r.postings(term, func(section int, _ counts) bool {
		sections = append(sections, section)
		return true
	})
	return slices.Compact(sections)
}

func (r *ranking) has(term string) bool {
	found, ok := r.known[term]
	if !ok {
		r.postings(term, func(int, counts) bool {
			found = true
			return false
		})
		r.known[term] = found
	}
	return found
}

func (r *ranking) passage(section, limit int) passage {
	doc := r.doc(section)
	p, err := doc.segment.passage(section-doc.base, limit, &r.buffer)
	r.fail(err)
	return p
}

// A tally adds up BM25 scores, term by term, for sections or for whole documents.
type tally struct {
	count       int     // of the things scored
	perWord     float32 // how much a word of length dilutes
	scores      []float32
	frequencies []float32 // of the term being added
	holders     []int32
}

func newTally(size, count, length int) *tally {
	return &tally{count: count, perWord: b * float32(count) / float32(max(length, 1)), scores: make([]float32, size), frequencies: make([]float32, size)}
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
	sections, docs := newTally(len(r.docOf), r.sections, r.length), newTally(len(r.docs), len(r.docs), r.length)
	for i, t := range terms {
		r.postings(t.term, func(id int, c counts) bool {
			n := int(r.docOf[id])
			doc := &r.docs[n]
			own := doc.row(id)
			sections.add(id, sections.inBody(c[inBody], own.length())+headingWeight*float32(c[inHeading]))
			docs.add(n, docs.inBody(c[inBody]+c[inHeading], doc.length)+titleWeight*float32(c[inTitle]))
			if c[inHeading] == 0 && c[inTitle] == 0 {
				return true
			}
			first, end := doc.span()
			if id == first {
				docs.add(n, headingWeight*float32(c[inHeading]))
			}
			for below := id + 1; own.level() > 0 && below < end && doc.row(below).level() > own.level(); below++ {
				sections.add(below, titleWeight*float32(c[inHeading]))
			}
			for each := first; c[inTitle] > 0 && each < end; each++ {
				sections.add(each, titleWeight*float32(c[inTitle]))
			}
			return true
		})
		docs.endTerm(t.weight)
		terms[i].weight = sections.endTerm(t.weight)
	}
	return sections.scores, docs.scores
}

// A match is a section that answers the query.
type match struct {
	section int32
	own     float32 // its BM25 score
	score   float32
}

// match returns the sections that pass the filter and have the phrases, in order, and
// what one point of a section's own score is worth. It drops from p the phrases that
// no section has.
func (r *ranking) match(p *plan) (matches []match, unit float64) {
	ofSections, ofDocs := r.score(p.terms)
	count := 0
	for i := range r.docs {
		first, end := r.docs[i].span()
		if ofDocs[i] > 0 && !r.query.Filter(r.docs[i].Document) {
			clear(ofSections[first:end])
		}
	}
	p.phrases = slices.DeleteFunc(p.phrases, func(phrase string) bool {
		found := r.withPhrase(phrase, ofSections, math.MaxInt)
		if len(found) == 0 {
			r.result.MissingPhrases = append(r.result.MissingPhrases, phrase)
			return true
		}
		kept := make([]float32, len(ofSections))
		for _, id := range found {
			kept[id] = ofSections[id]
		}
		ofSections = kept
		return false
	})

	var bestSection, bestDoc float32
	for id, own := range ofSections {
		if own > 0 {
			count, bestSection, bestDoc = count+1, max(bestSection, own), max(bestDoc, ofDocs[r.docOf[id]])
		}
	}
	bonus := map[int]float32{}
	for _, named := range r.holders(nameTerm(r.query.Text)) {
		first, end := r.doc(named).span()
		bonus[first+slices.Index(ofSections[first:end], slices.Max(ofSections[first:end]))] = nameBonus
	}
	matches = make([]match, 0, count)
	for id, own := range ofSections {
		if own > 0 {
			matches = append(matches, match{int32(id), own, sectionShare*own/bestSection + docShare*ofDocs[r.docOf[id]]/bestDoc + bonus[id]})
		}
	}
	return matches, sectionShare / float64(bestSection)
}

func (r *ranking) hit(g group, reader *passageReader) Hit {
	id := int(g.section)
	doc, p := r.doc(id), r.passage(id, math.MaxInt32)
	hit := Hit{Document: doc.Document, StartLine: p.startLine, EndLine: p.endLine, Score: float64(g.score)}
	// The clones let go of the passage, which may be huge.
	hit.Heading, hit.Excerpt = strings.Clone(p.heading), strings.Clone(cmp.Or(reader.excerpt(p.body, r.query.ExcerptSize), p.heading))
	first, _ := doc.span()
	for above, level := id, 7; above >= first && level > 1; above-- {
		if found := doc.row(above).level(); 0 < found && found < level {
			level = found
			hit.Headings = slices.Insert(hit.Headings, 0, r.passage(above, 2*maxHeading).heading)
		}
	}
	for _, section := range g.copies {
		hit.AlsoIn = append(hit.AlsoIn, r.doc(int(section)).Document)
	}
	return hit
}
