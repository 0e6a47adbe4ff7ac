package search

import (
	"cmp"
	"container/heap"
	"math/bits"
	"path"
	"slices"
	"strings"
)

// maxNamesakes is how many sections with one heading and one file name keep their
// places. More are most likely versions of one page, and would crowd out the rest.
const maxNamesakes = 2

// A group is a match, with the sections of other documents that are the same.
type group struct {
	match
	copies []int32
}

// A queue is a heap of matches, the best first. Most searches match far more than they show.
type queue struct {
	*snapshot
	matches []match
	copies  map[int32][]int32 // by section
}

func (q *queue) Len() int           { return len(q.matches) }
func (q *queue) Less(i, j int) bool { return q.compare(q.matches[i], q.matches[j]) < 0 }
func (q *queue) Swap(i, j int)      { q.matches[i], q.matches[j] = q.matches[j], q.matches[i] }
func (q *queue) Push(m any)         { q.matches = append(q.matches, m.(match)) }

func (q *queue) Pop() any {
	last := q.matches[len(q.matches)-1]
	q.matches = q.matches[:len(q.matches)-1]
	return last
}

// compare puts the better match first. Of equal ones with one file name, that is the
// later version.
func (v *snapshot) compare(a, b match) int {
	if a.score != b.score {
		return cmp.Compare(b.score, a.score)
	}
	x, y := v.doc(int(a.section)), v.doc(int(b.section))
	if x == y {
		return cmp.Compare(a.section, b.section)
	}
	if order := strings.Compare(path.Base(x.Path), path.Base(y.Path)); order != 0 {
		return order
	}
	return laterFirst(x, y)
}

func laterFirst(x, y *liveDoc) int {
	return cmp.Or(compareNaturally(y.Path, x.Path), strings.Compare(x.ID, y.ID))
}

// compareNaturally orders runs of digits by their value, so that v2 comes before v10.
func compareNaturally(a, b string) int {
	const digits = "0123456789"
	for a != "" && b != "" {
		m, n := len(a)-len(strings.TrimLeft(a, digits)), len(b)-len(strings.TrimLeft(b, digits))
		x, y := strings.TrimLeft(a[:m], "0"), strings.TrimLeft(b[:n], "0")
		if m == 0 || n == 0 {
			m, n, x, y = 1, 1, a[:1], b[:1]
		}
		if order := cmp.Or(len(x)-len(y), strings.Compare(x, y)); order != 0 {
			return order
		}
		a, b = a[m:], b[n:]
	}
	return len(a) - len(b)
}

// fold makes one match of the sections that are the same in several documents. It
// shows the last in natural order, unless the query names what is around another.
func (r *ranking) fold(matches []match) *queue {
	// A table of bits rules out most sections at less cost than a map of all.
	size := uint64(1) << bits.Len(uint(len(matches)))
	seen, again := make([]uint64, size), make([]uint64, size)
	hashes := make([]uint64, len(matches))
	for i, m := range matches {
		hash := r.row(int(m.section)).content()
		slot, bit := hash>>6&(size-1), uint64(1)<<(hash&63)
		again[slot] |= seen[slot] & bit
		seen[slot] |= bit
		hashes[i] = hash
	}
	q := &queue{snapshot: r.snapshot, matches: matches[:0], copies: map[int32][]int32{}}
	same := map[uint64][]match{}
	for i, m := range matches {
		if hash := hashes[i]; again[hash>>6&(size-1)]>>(hash&63)&1 == 1 {
			// A section that repeats within its document is another place, not a copy.
			if others := same[hash]; len(others) == 0 || r.docOf[others[len(others)-1].section] != r.docOf[m.section] {
				same[hash] = append(others, m)
				continue
			}
		}
		q.matches = append(q.matches, m)
	}
	for _, copies := range same {
		slices.SortFunc(copies, func(a, b match) int {
			return cmp.Or(cmp.Compare(b.own, a.own), laterFirst(r.doc(int(a.section)), r.doc(int(b.section))))
		})
		shown := copies[0]
		for _, other := range copies[1:] {
			shown.score = max(shown.score, other.score)
			q.copies[shown.section] = append(q.copies[shown.section], other.section)
		}
		q.matches = append(q.matches, shown)
	}
	heap.Init(q)
	r.result.Total = q.Len()
	return q
}

// page returns the matches that the query asks for. First the best ones, to the given
// depth, get a bonus that takes reading their text.
func (r *ranking) page(q *queue, bonus func(section int) float64, depth int) (page []group) {
	var best []match
	for q.Len() > 0 && len(best) < depth && !r.failed() {
		m := heap.Pop(q).(match)
		m.score += float32(bonus(int(m.section)))
		best = append(best, m)
	}
	for _, m := range best {
		heap.Push(q, m)
	}

	start := min(max(r.query.Offset, 0), q.Len())
	end := start + min(max(r.query.Limit, 0), q.Len()-start)
	var placed, postponed []match
	namesakes := map[uint32]int{}
	for q.Len() > 0 && len(placed) < end {
		m := heap.Pop(q).(match)
		name := r.row(int(m.section)).name()
		if namesakes[name]++; namesakes[name] <= maxNamesakes {
			placed = append(placed, m)
		} else {
			postponed = append(postponed, m)
		}
	}
	for _, m := range postponed[:end-len(placed)] {
		m.score = min(m.score, placed[len(placed)-1].score)
		placed = append(placed, m)
	}
	for _, m := range placed[start:] {
		page = append(page, group{m, q.copies[m.section]})
	}
	return page
}
