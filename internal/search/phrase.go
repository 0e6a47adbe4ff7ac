package search

import (
	"iter"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// A vocabulary recognises some terms in running text, without stemming every word.
type vocabulary struct {
	terms    map[string]int
	initials [utf8.RuneSelf]bool
	seen     map[string]int // by spelling
}

func newVocabulary(terms []string) *vocabulary {
	v := &vocabulary{terms: map[string]int{}, seen: map[string]int{}}
	for i, term := range slices.Backward(terms) {
		if v.terms[term] = i; len(term) > 1 && term[1] < utf8.RuneSelf {
			v.initials[term[1]|0x20] = true
		}
	}
	return v
}

// index returns the place among the terms of word's stem, or else of its prefix, or -1.
func (v *vocabulary) index(word string) int {
	const mostSeen = 20_000
	if word[0] < utf8.RuneSelf && !v.initials[word[0]|0x20] {
		return -1
	}
	i, ok := v.seen[word]
	if ok {
		return i
	}
	folded := foldWord(word)
	if i, ok = v.terms[stemTerm(folded)]; !ok {
		if i, ok = v.terms[prefixTerm(folded)]; !ok {
			i = -1
		}
	}
	if len(v.seen) < mostSeen && len(word) <= maxWord {
		v.seen[strings.Clone(word)] = i
	}
	return i
}

// fullStop stands between words that a phrase does not run across.
const fullStop = "."

// tokens yields the words of text, and a fullStop where a sentence or paragraph ends between two.
func tokens(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		end := 0
		for at, word := range words(text) {
			if end > 0 && at > end+1 {
				gap := text[end:at]
				if (strings.ContainsAny(gap, ".!?。") || strings.Count(gap, "\n") > 1) && !yield(end, fullStop) {
					return
				}
			}
			if end = at + len(word); !yield(at, word) {
				return
			}
		}
	}
}

// tokensOf returns the terms of a phrase, up to as many as can be matched.
func tokensOf(phrase string) (terms []string) {
	for _, word := range tokens(phrase) {
		if terms = append(terms, stemTerm(foldWord(word))); len(terms) == 64 {
			break
		}
	}
	return terms
}

// A phrase matches its words in their order, whatever their case, English endings and
// the signs between them.
type phrase struct {
	terms []string
	words *vocabulary
	masks []uint64 // for each term, a bit for each place that it has
}

func newPhrase(text string) *phrase {
	p := &phrase{terms: tokensOf(text)}
	p.words, p.masks = newVocabulary(p.terms), make([]uint64, len(p.terms))
	for place, term := range p.terms {
		p.masks[p.words.terms[term]] |= 1 << place
	}
	return p
}

// find returns the offset of the phrase in text, or -1. It is the shift-and algorithm.
func (p *phrase) find(text string) int {
	var matched uint64 // bit n: the last n+1 words are the phrase's first
	var offsets [64]int
	count := 0
	for at, word := range tokens(text) {
		offsets[count%len(offsets)] = at
		count++
		if i := p.words.index(word); i < 0 {
			matched = 0
		} else if matched = (matched<<1 | 1) & p.masks[i]; matched>>(len(p.terms)-1) == 1 {
			return offsets[(count-len(p.terms))%len(offsets)]
		}
	}
	return -1
}

// withPhrase returns the sections that have a phrase, out of those with a score if
// scores are given. The index has no positions, so it reads those that have all the
// words, up to a limit.
func (r *ranking) withPhrase(text string, scores []float32, limit int) (found []int) {
	p := newPhrase(text)
	var candidates []int
	for i, term := range p.terms {
		if term == stemKind+fullStop {
			continue
		}
		holders := r.holders(term)
		if i == 0 {
			candidates = holders
		}
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(c int) bool {
			for len(holders) > 0 && holders[0] < c {
				holders = holders[1:]
			}
			return len(holders) == 0 || holders[0] != c || scores != nil && scores[c] == 0
		})
	}
	for _, c := range candidates[:min(len(candidates), limit)] {
		if r.failed() {
			break
		}
		if text := r.passage(c, math.MaxInt32); p.find(text.heading) >= 0 || p.find(text.body) >= 0 || p.find(text.about) >= 0 {
			found = append(found, c)
		}
	}
	return found
}
