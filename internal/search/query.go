package search

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// How much a term counts beside a word as it was typed.
const (
	joinedWeight    = 0.25 // neighbours as one word: "refresh token" as refreshToken
	partWeight      = 0.25 // the parts of an identifier that is itself in the index
	ideographWeight = 0.25 // one character, beside the pairs that it is part of
)

// A plan is a query, worked out against an index.
type plan struct {
	terms    []sought
	sequence []string // the stems of its words in order, less stop words
	phrases  []string // that a section must have
	literals []string // such as tools/call: a section is better for having them as typed
}

type sought struct {
	term   string
	weight float64 // scoring multiplies it by the term's rarity
}

func (p *plan) seek(term string, weight float64) {
	if i := slices.IndexFunc(p.terms, func(t sought) bool { return t.term == term }); i >= 0 {
		p.terms[i].weight += weight
	} else {
		p.terms = append(p.terms, sought{term, weight})
	}
}

// seekWord seeks a word by its stem and by its prefix. One that has no prefix counts
// its stem twice, to weigh the same.
func (p *plan) seekWord(folded string, weight float64) {
	stem, prefix := stemTerm(folded), prefixTerm(folded)
	if p.seek(stem, weight); prefix == "" {
		prefix = stem
	}
	p.seek(prefix, weight)
}

func (p *plan) seekParts(parts []string) {
	for _, part := range parts {
		if !isStopWord(part) {
			p.seekWord(part, partWeight)
		}
	}
}

var quoted = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`["“”„«]([^"“”„«»]+)["“”»]`) })

// hasContent reports whether text has a word that is no filler.
func hasContent(text string) bool {
	for _, word := range words(text) {
		if !isFiller(word) {
			return true
		}
	}
	return false
}

// findPhrases sets the phrases and literals.
func (p *plan) findPhrases(query string) {
	for _, match := range quoted().FindAllStringSubmatch(query, -1) {
		terms := tokensOf(match[1])
		if len(terms) > 0 {
			p.phrases = append(p.phrases, strings.TrimSpace(match[1]))
		}
		if len(terms) > 0 && !hasContent(match[1]) {
			p.seek(terms[0], partWeight) // only a section with a score is read for the phrase
		}
	}
	fields := strings.Fields(query)
	for _, field := range fields {
		// In a sentence, a hyphen is only spelling.
		field = strings.TrimFunc(field, func(r rune) bool { return classOf(r) == other })
		if strings.ContainsAny(field, "/._:=@") || len(fields) == 1 && strings.Contains(field, "-") {
			p.literals = append(p.literals, strings.ToLower(field))
		}
	}
}

func (r *ranking) plan(query string) (p plan) {
	p.findPhrases(query)
	dropsFillers, isShort := hasContent(query), len(strings.Fields(query)) <= 2
	var pieces []string // every word, with identifiers taken apart
	var guessed []string
	for at, word := range words(query) {
		word = clip(word, maxWord)
		folded := fold(word)
		if first, alone := firstCharacter(word); classOf(first) == unspaced {
			// Beside the pairs that it is part of, an ideograph means a little, and a sound nothing.
			if !alone || !hasUnspacedNeighbour(query, at, word) {
				p.seekWord(folded, 1)
			} else if unicode.Is(unicode.Han, first) {
				p.seekWord(folded, ideographWeight)
			}
			continue
		}
		used := []string{folded}
		parts := splitIdentifier(word)
		switch {
		case dropsFillers && isFiller(word):
			pieces = append(pieces, folded)
			continue
		case len(parts) > 1 && r.has(stemTerm(folded)):
			// An identifier takes no endings: its prefix would only find its first part.
			p.seek(stemTerm(folded), 2)
			p.sequence, used = append(p.sequence, stemTerm(folded)), nil
			p.seekParts(parts)
		case r.has(stemTerm(folded)):
			if isShort { // among more words, it is not worth the time
				p.seekParts(r.separate(nil, folded, fewSections))
			}
		case len(parts) > 1 && !slices.ContainsFunc(parts, func(part string) bool { return !r.has(stemTerm(part)) }):
			used = parts
		default:
			guessed = append(guessed, word)
			if mended := r.mend(folded); mended != nil {
				used, parts = mended, mended
			} else if len(parts) > 1 {
				used = append(used, parts...)
			}
		}
		pieces = append(pieces, parts...)
		for _, word := range used {
			if len(used) == 1 || !isStopWord(word) {
				p.seekWord(word, 1)
				p.sequence = append(p.sequence, stemTerm(word))
			}
		}
	}
	r.report(guessed, r.seekJoined(&p, pieces))
	return p
}

// seekJoined seeks each two and three neighbours as one word, and returns the pieces
// that the index has in that way.
func (r *ranking) seekJoined(p *plan, pieces []string) (found []string) {
	for i := range pieces {
		for end := i + 2; end <= min(i+3, len(pieces)); end++ {
			joined := clip(strings.Join(pieces[i:end], ""), maxWord)
			term := stemTerm(joined)
			if isStopWord(joined) || slices.Contains(p.sequence, term) || !r.has(term) {
				continue
			}
			// The whole query, or what was typed as one, is as good joined as apart.
			if end-i == len(pieces) || slices.Contains(p.literals, strings.Join(pieces[i:end], "_")) {
				p.seek(term, float64(2*(end-i)-1))
			} else {
				p.seek(term, joinedWeight)
			}
			found = append(found, pieces[i:end]...)
		}
	}
	return found
}

// isFiller reports whether word is left out of a query that has other words.
func isFiller(word string) bool { return isStopWord(foldWord(word)) && !isAcronym(word) }

// splitIdentifier returns the folded parts of a word such as parseHTTPHeader.
func splitIdentifier(word string) (parts []string) {
	start, previous := 0, rune(0)
	for i, r := range word {
		rest := word[i+utf8.RuneLen(r):]
		next, _ := utf8.DecodeRuneInString(rest)
		endsAcronym := unicode.IsUpper(previous) && unicode.IsLower(next) && rest != "s" // but not in URLs
		if unicode.IsUpper(r) && (unicode.IsLower(previous) || unicode.IsDigit(previous) && unicode.IsLower(next) || endsAcronym) {
			parts, start = append(parts, fold(word[start:i])), i
		}
		previous = r
	}
	return append(parts, fold(word[start:]))
}

func firstCharacter(word string) (r rune, alone bool) {
	r, size := utf8.DecodeRuneInString(word)
	return r, !strings.ContainsFunc(word[size:], func(r rune) bool { return classOf(r) != mark })
}

func hasUnspacedNeighbour(text string, at int, word string) bool {
	before, _ := utf8.DecodeLastRuneInString(strings.TrimRightFunc(text[:at], func(r rune) bool { return classOf(r) == mark }))
	after, _ := utf8.DecodeRuneInString(text[at+len(word):])
	return classOf(before) == unspaced || classOf(after) == unspaced
}
