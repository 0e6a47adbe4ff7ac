package search

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
)

// A match is a section that answers the query.
type match struct {
	section int32
	own     float32 // its BM25 score
	score   float32
}

// A queue gives out the matches of a search, the best first. Most searches match far
// more than they show, so only the scores from a floor up are put in order, and the
// floor is lowered as they run out.
type queue struct {
	ready matchHeap
	floor float32
	left  int // matches, ready or not

	waiting, ofDocs      []float32 // BM25 scores; a section's is 0 once it is taken
	bestIn               []float32 // for each document, of its sections
	bestSection, bestDoc float32
	bonus                map[int]float32   // by section
	copies               map[int32][]int32 // by section
}

func newQueue(v *snapshot, ofSections, ofDocs []float32) *queue {
	q := &queue{
		ready: matchHeap{snapshot: v}, floor: 1, waiting: ofSections, ofDocs: ofDocs,
		bestIn: make([]float32, len(ofDocs)), bonus: map[int]float32{}, copies: map[int32][]int32{},
	}
	for n, ofDoc := range ofDocs {
		if ofDoc == 0 {
			continue
		}
		// Scores are not negative, so their bits are in the same order, and those compare without a jump.
		var best, count uint32
		first, end := v.docs[n].span()
		for _, own := range ofSections[first:end] {
			best, count = max(best, math.Float32bits(own)), count+min(math.Float32bits(own), 1)
		}
		if q.left += int(count); count > 0 {
			q.bestIn[n] = math.Float32frombits(best)
			q.bestSection, q.bestDoc = max(q.bestSection, q.bestIn[n]), max(q.bestDoc, ofDoc)
		}
	}
	return q
}

func (q *queue) score(own, ofDoc float32) float32 {
	return sectionShare*own/q.bestSection + docShare*ofDoc/q.bestDoc
}

// take ends a section's wait.
func (q *queue) take(section int) match {
	own := q.waiting[section]
	q.waiting[section] = 0
	return match{int32(section), own, q.score(own, q.ofDocs[q.ready.docOf[section]]) + q.bonus[section]}
}

// start readies the matches whose place does not follow from BM25 alone.
func (q *queue) start() {
	q.fold()
	for section := range q.bonus {
		if q.waiting[section] > 0 {
			q.ready.matches = append(q.ready.matches, q.take(section))
		}
	}
	heap.Init(&q.ready)
}

// fold makes one match of the sections that are the same in several documents. It
// shows the last in natural order, unless the query names what is around another.
func (q *queue) fold() {
	v, same := q.ready.snapshot, map[uint64][]match{}
	for _, section := range v.repeated() {
		if q.waiting[section] == 0 {
			continue
		}
		// A section that repeats within its document is another place, not a copy.
		m, hash := q.take(int(section)), v.row(int(section)).content()
		if others := same[hash]; len(others) == 0 || v.docOf[others[len(others)-1].section] != v.docOf[section] {
			same[hash] = append(others, m)
		} else {
			q.ready.matches = append(q.ready.matches, m)
		}
	}
	for _, copies := range same {
		slices.SortFunc(copies, func(a, b match) int {
			return cmp.Or(cmp.Compare(b.own, a.own), laterFirst(v.doc(int(a.section)), v.doc(int(b.section))))
		})
		shown := copies[0]
		for _, other := range copies[1:] {
			shown.score = max(shown.score, other.score)
			q.copies[shown.section] = append(q.copies[shown.section], other.section)
		}
		q.ready.matches, q.left = append(q.ready.matches, shown), q.left-len(copies)+1
	}
}

// pop returns the best match. One must be left.
func (q *queue) pop() match {
	for q.ready.Len() < q.left && (q.ready.Len() == 0 || q.ready.matches[0].score < q.floor) {
		q.lowerFloor()
	}
	q.left--
	return heap.Pop(&q.ready).(match)
}

func (q *queue) putBack(m match) {
	q.left++
	heap.Push(&q.ready, m)
}

func (q *queue) lowerFloor() {
	if q.floor *= 0.8; q.floor < 0.01 {
		q.floor = 0
	}
	for n, best := range q.bestIn {
		ofDoc := q.ofDocs[n]
		if best == 0 || q.score(best, ofDoc) < q.floor {
			continue
		}
		first, end := q.ready.docs[n].span()
		for i, own := range q.waiting[first:end] {
			if q.score(own, ofDoc) >= q.floor && own > 0 {
				q.ready.matches = append(q.ready.matches, q.take(first+i))
			}
		}
	}
	heap.Init(&q.ready)
}

type matchHeap struct {
	*snapshot
	matches []match
}

func (h *matchHeap) Len() int           { return len(h.matches) }
func (h *matchHeap) Less(i, j int) bool { return h.compare(h.matches[i], h.matches[j]) < 0 }
func (h *matchHeap) Swap(i, j int)      { h.matches[i], h.matches[j] = h.matches[j], h.matches[i] }
func (h *matchHeap) Push(m any)         { h.matches = append(h.matches, m.(match)) }

func (h *matchHeap) Pop() any {
	last := h.matches[len(h.matches)-1]
	h.matches = h.matches[:len(h.matches)-1]
	return last
}
