package search

import (
	"cmp"
	"context"
	"math"
	"path"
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
	fileBonus    = 3 // puts setup.md before the sections that link to it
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
	matches := r.match(&p)
	unit := sectionShare / float64(matches.bestSection) // what one point of a section's own score is worth
	reader := newPassageReader(p)
	bonus := func(section int) float64 {
		p := r.passage(section, closenessReach)
		text := p.heading + "\n" + p.body
		return unit*reader.closeness(text) + literalBonus*reader.literalShare(text)
	}
	r.result.Total = matches.left
	for _, m := range r.page(matches, bonus, reader.depth()) {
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

// postings calls visit as segment.postings does, for every segment, with the number of
// that one's first section. Sections that are out of date come too.
func (r *ranking) postings(term string, visit func(s *segment, base int32, batch []posting) bool) {
	more := true
	for n := 0; n < len(r.segments) && more && !r.failed(); n++ {
		r.fail(r.segments[n].postings(term, &r.buffer, func(batch []posting) bool {
			more = visit(r.segments[n], int32(r.bases[n]), batch)
			return more
		}))
	}
}

// holders returns the current sections that have term, in order.
func (r *ranking) holders(term string) (sections []int) {
	r.postings(term, func(_ *segment, base int32, batch []posting) bool {
		for _, p := range batch {
			if r.docOf[base+p.section] >= 0 {
				sections = append(sections, int(base+p.section))
			}
		}
		return true
	})
	return slices.Compact(sections)
}

func (r *ranking) has(term string) bool {
	found, ok := r.known[term]
	if !ok {
		r.postings(term, func(_ *segment, base int32, batch []posting) bool {
			found = slices.ContainsFunc(batch, func(p posting) bool { return r.docOf[base+p.section] >= 0 })
			return !found
		})
		r.known[term] = found
	}
	return found
}

func (r *ranking) passage(section, limit int) passage {
	doc := r.doc(section)
	p, err := doc.segment.passage(section-int(doc.base), limit, &r.buffer)
	r.fail(err)
	return p
}

// match returns the sections that pass the filter and have the phrases. It drops from p
// the phrases that no section has.
func (r *ranking) match(p *plan) *queue {
	ofSections, ofDocs := r.score(p.terms)
	for i := 0; r.query.Filter != nil && i < len(r.docs); i++ {
		if ofDocs[i] > 0 && !r.query.Filter(r.docs[i].Document) {
			first, end := r.docs[i].span()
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

	q := newQueue(r.snapshot, ofSections, ofDocs)
	name, bonus := askedName(r.query.Text)
	for _, named := range r.holders(nameTerm(name)) {
		first, end := r.doc(named).span()
		q.bonus[first+slices.Index(ofSections[first:end], slices.Max(ofSections[first:end]))] = bonus
	}
	q.start()
	return q
}

// askedName returns the name that a query may be, and what a document gains for having
// it. Of "docs/setup.md", that is "setup".
func askedName(query string) (name string, bonus float32) {
	if name := withoutExtension(query); name != query {
		return path.Base(name), fileBonus
	}
	return query, nameBonus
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
