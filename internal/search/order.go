package search

import (
	"cmp"
	"path"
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

// page returns the matches that the query asks for. First the best ones, to the given
// depth, get a bonus that takes reading their text.
func (r *ranking) page(q *queue, bonus func(section int) float64, depth int) (page []group) {
	var best []match
	for q.left > 0 && len(best) < depth && !r.failed() {
		m := q.pop()
		m.score += float32(bonus(int(m.section)))
		best = append(best, m)
	}
	for _, m := range best {
		q.putBack(m)
	}

	start := min(max(r.query.Offset, 0), q.left)
	end := start + min(max(r.query.Limit, 0), q.left-start)
	var placed, postponed []match
	namesakes := map[uint32]int{}
	for q.left > 0 && len(placed) < end {
		m := q.pop()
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
