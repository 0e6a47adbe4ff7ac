package search

import (
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	closenessWeight = 0.6
	nearbyWords     = 4        // how far apart two words are still near
	nearbyCount     = 0.25     // of being adjacent
	closenessReach  = 64 << 10 // bytes of a section that are read for it

	defaultExcerpt = 600
)

// A passageReader looks at where the words of a query stand in a section's text.
type passageReader struct {
	plan
	words *vocabulary
	pairs [][2]int // neighbours in the query, as places among the terms
	first *phrase  // of the query, if it has any
}

func newPassageReader(p plan) *passageReader {
	var terms []string
	for _, t := range p.terms {
		terms = append(terms, t.term)
	}
	r := &passageReader{plan: p, words: newVocabulary(terms)}
	for i := 1; i < len(p.sequence); i++ {
		pair := [2]int{r.words.terms[p.sequence[i-1]], r.words.terms[p.sequence[i]]}
		if pair[0] != pair[1] && !slices.Contains(r.pairs, pair) {
			r.pairs = append(r.pairs, pair)
		}
	}
	if len(p.phrases) > 0 {
		r.first = newPhrase(p.phrases[0])
	}
	return r
}

// depth returns how many of the best sections are worth reading for their closeness.
func (r *passageReader) depth() int {
	switch {
	case len(r.literals) > 0:
		return 200
	case len(r.pairs) > 0:
		return 50
	}
	return 0
}

// closeness returns what a section's own score gains for having the query's words side by side.
func (r *passageReader) closeness(text string) (score float64) {
	counts, lastAt, position := make([]float64, len(r.pairs)), make([]int, len(r.terms)), nearbyWords
	for _, word := range words(text) {
		position++
		term := r.words.index(word)
		if term < 0 {
			continue
		}
		for i, pair := range r.pairs {
			switch {
			case term == pair[1] && position-lastAt[pair[0]] == 1:
				counts[i]++
			case term == pair[1] && position-lastAt[pair[0]] <= nearbyWords, term == pair[0] && position-lastAt[pair[1]] <= nearbyWords:
				counts[i] += nearbyCount
			}
		}
		lastAt[term] = position
	}
	for i, pair := range r.pairs {
		score += closenessWeight * min(r.terms[pair[0]].weight, r.terms[pair[1]].weight) * saturate(counts[i])
	}
	return score
}

// literalShare returns how much of the query, by weight, is literals that text has.
func (r *passageReader) literalShare(text string) float64 {
	if len(r.literals) == 0 {
		return 0
	}
	text = strings.ToLower(strings.ReplaceAll(text, `\`, "")) // Markdown may escape any sign
	var found, all float64
	for _, literal := range r.literals {
		if !strings.Contains(text, literal) {
			continue
		}
		for _, word := range words(literal) {
			if term := r.words.index(word); term >= 0 {
				found += r.terms[term].weight
			}
		}
	}
	for _, term := range r.sequence {
		all += r.terms[r.words.terms[term]].weight
	}
	if found == 0 {
		return 0
	}
	return found / max(found, all)
}

// excerpt returns the stretch of body, of about size bytes, that holds the most of the query.
func (r *passageReader) excerpt(body string, size int) string {
	if len(body) > size {
		before := size / 5 // kept ahead of the first word that matches
		start := r.bestStretch(body, size-before-size/10)
		lead := max(0, min(start-before, len(body)-size))
		if lead > 0 {
			// Begin at a line, else at a word, else at a character.
			gap := strings.IndexByte(body[lead:start], '\n')
			if gap < 0 {
				gap = strings.IndexByte(body[lead:start], ' ')
			}
			for lead += gap + 1; !utf8.RuneStart(body[lead]) && lead < start; {
				lead++
			}
		}
		stretch := clip(body[lead:], size)
		if lead+len(stretch) < len(body) {
			if gap := strings.LastIndexAny(stretch, " \n"); gap > size-size/10 {
				stretch = stretch[:gap]
			}
			stretch = strings.TrimSpace(stretch) + "…"
		}
		if body = strings.TrimSpace(stretch); lead > 0 {
			body = "…" + body
		}
	}
	return strings.ReplaceAll(body, "\r\n", "\n")
}

// bestStretch returns the offset of the query's phrase, or else of the match
// from which width bytes cover the greatest weight of different terms, or a literal.
func (r *passageReader) bestStretch(body string, width int) (start int) {
	if r.first != nil {
		if at := r.first.find(body); at >= 0 {
			return at
		}
	}
	type occurrence struct{ at, term int }
	var window []occurrence
	held := make([]int, len(r.terms))
	var weight, best float64
	for at, word := range words(body) {
		i := r.words.index(word)
		if i < 0 {
			continue
		}
		window = append(window, occurrence{at, i})
		if held[i]++; held[i] == 1 {
			weight += r.terms[i].weight
		}
		for ; at-window[0].at > width; window = window[1:] {
			if held[window[0].term]--; held[window[0].term] == 0 {
				weight -= r.terms[window[0].term].weight
			}
		}
		here := weight
		if slices.ContainsFunc(r.literals, func(l string) bool { return strings.EqualFold(clip(body[at:], len(l)), l) }) {
			here *= 3
		}
		if here > best+1e-9 {
			best, start = here, window[0].at
		}
	}
	return start
}
