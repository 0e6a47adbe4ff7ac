package search

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// minMended is in letters. A shorter word is one slip away from too many others.
	minMended = 5
	// maxEnding is how many letters at its end a word may have of its own, and still
	// be a form of another.
	maxEnding = 3
	// maxGuesses bounds the work for a query that is mostly words unknown here.
	maxGuesses = 32

	// How many sections are read to see whether a word is also written apart: if the
	// index has the word, and if it does not.
	fewSections, manySections = 5, 200
)

// A guess is what became of a word that the index lacks.
type guess struct {
	used   []string // in its place, if anything
	hasKin bool     // the index has another form of it, which its prefix finds
}

// mend returns what to seek in place of a folded word that the index lacks: the
// commonest word that is one slip away, or else the words that were run together in it.
func (r *ranking) mend(word string) []string {
	letters := []rune(word)
	if g, ok := r.guesses[word]; ok || len(letters) < minMended || !isSpelled(word) || len(r.guesses) >= maxGuesses {
		return g.used
	}
	var g guess
	root := string(letters[:max(prefixLetters, len(letters)-maxEnding)])
	near := map[string]bool{}
	consider := func(other string) {
		g.hasKin = g.hasKin || strings.HasPrefix(other, root) && r.has(stemTerm(other))
		if gap := utf8.RuneCountInString(other) - len(letters); -1 <= gap && gap <= 1 && isOneSlipApart(letters, []rune(other)) && r.has(stemTerm(other)) {
			near[other] = true
		}
	}
	// The first letter is seldom the wrong one, and to doubt it means reading every word.
	for _, initial := range []string{string(letters[0]), ""} {
		for _, s := range r.segments {
			r.fail(s.spellings(initial, &r.buffer, consider))
		}
		if len(near) > 0 || g.hasKin || len(letters) == minMended {
			break
		}
	}
	most := 0
	for _, other := range slices.Sorted(maps.Keys(near)) {
		if n := len(r.holders(stemTerm(other))); n > most {
			most, g.used = n, []string{other}
		}
	}
	if g.used == nil {
		g.used = r.separate(nil, word, manySections)
	}
	r.guesses[word] = g
	return g.used
}

// isOneSlipApart reports whether a and b are equal once at most one letter is deleted
// from each. That covers a letter missing, added, wrong or out of place.
func isOneSlipApart(a, b []rune) bool {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	if len(a) != len(b) || len(a) == 0 {
		return len(a)+len(b) <= 1
	}
	return slices.Equal(a[1:], b[:len(b)-1]) || slices.Equal(a[:len(a)-1], b[1:])
}

// separate cuts rest into words that follow those before it in some section, three at most
// in all. It looks for each way of cutting in up to limit sections.
func (r *ranking) separate(before []string, rest string, limit int) []string {
	const shortest = 2
	if !isSpelled(rest) {
		return nil
	}
	if len(before) > 0 && r.has(stemTerm(rest)) {
		if all := append(slices.Clone(before), rest); len(r.withPhrase(strings.Join(all, " "), nil, limit)) > 0 {
			return all
		}
	}
	for i := range rest {
		if len(before) < 2 && i >= shortest && len(rest)-i >= shortest && r.has(stemTerm(rest[:i])) {
			if all := r.separate(append(slices.Clone(before), rest[:i]), rest[i:], limit); all != nil {
				return all
			}
		}
	}
	return nil
}

// report tells the caller about the typed words that the index lacks, except for
// those that it has as parts of an identifier.
func (r *ranking) report(typed, joined []string) {
	seen := map[string]bool{}
	for _, word := range typed {
		folded := fold(word)
		switch g := r.guesses[folded]; {
		case seen[folded], withoutExtension("."+folded) == "": // the index has names without their extensions
		case g.used != nil:
			r.result.Mended = append(r.result.Mended, Mend{word, strings.Join(g.used, " ")})
		case !g.hasKin && !slices.Contains(joined, splitIdentifier(word)[0]):
			r.result.Unknown = append(r.result.Unknown, word)
		}
		seen[folded] = true
	}
}
