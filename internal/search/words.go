package search

import (
	"iter"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

type class uint8

const (
	other    class = iota
	letter         // or digit
	mark           // belongs to the character before it
	unspaced       // of a script whose words cannot be told by the spaces
)

func classOf(r rune) class {
	switch {
	case r < utf8.RuneSelf:
		if 'a' <= r|0x20 && r|0x20 <= 'z' || '0' <= r && r <= '9' {
			return letter
		}
		return other
	case 0x4e00 <= r && r <= 0x9fff, r == 'ー', r == 'ｰ':
		return unspaced
	case unicode.IsMark(r), r == 'ﾞ', r == 'ﾟ', 0x1160 <= r && r <= 0x11ff: // the last are the vowels and finals of decomposed Hangul
		return mark
	case !unicode.IsLetter(r) && !unicode.IsNumber(r):
		return other
	case r >= 0xe00 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar):
		return unspaced
	}
	return letter
}

// words yields each word of text with its offset. In an unspaced script, every
// character and every pair of neighbours is a word. "C#" and "C++" are words, each
// after its "C".
func words(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		previous, start, pairStart := other, 0, -1
		emit := func(end int) bool {
			if previous == other {
				return true
			}
			if pairStart >= 0 && !yield(pairStart, text[pairStart:end]) || !yield(start, text[start:end]) {
				return false
			}
			signs := signsAfter(text[end:], end-start)
			return signs == 0 || previous != letter || yield(start, text[start:end+signs])
		}
		for i, r := range text {
			now := letter
			if r < 'a' || r > 'z' {
				now = classOf(r)
			}
			if now == mark || now == previous && now != unspaced {
				continue
			}
			if !emit(i) {
				return
			}
			if pairStart = -1; previous == unspaced && now == unspaced {
				pairStart = start
			}
			previous, start = now, i
		}
		emit(len(text))
	}
}

// signsAfter returns how many bytes of rest belong to the word before it, of the given length.
func signsAfter(rest string, length int) int {
	switch {
	case strings.HasPrefix(rest, "++"):
		return 2
	case length == 1 && strings.HasPrefix(rest, "#"):
		return 1
	}
	return 0
}

// maxWord keeps hashes and encoded images from being stemmed and stored whole.
const maxWord = 64

// fold returns word without case, accents or variations of width.
func fold(word string) string {
	if !strings.ContainsFunc(word, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(word)
	}
	if !strings.ContainsFunc(word, func(r rune) bool { return r < 0x4e00 || r > 0x9fff }) {
		return word // Chinese has none of them
	}
	return strings.Map(func(r rune) rune {
		switch r {
		case 'ø':
			return 'o'
		case 'ł':
			return 'l'
		case 'đ':
			return 'd'
		case 'ı':
			return 'i'
		}
		// Accents, variation selectors, and the optional vowel signs of Hebrew and
		// Arabic. In other scripts a mark is part of the spelling.
		if (r < 0x700 || r >= 0xfe00) && unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, cases.Fold().String(norm.NFKD.String(word)))
}

// The index has several kinds of term, each marked by its first byte.
const (
	stemKind     = "s" // a word without its English ending
	prefixKind   = "p" // a word's first letters, which serve as its stem in any language
	nameKind     = "n" // the stems of a whole title, alias or tag
	spellingKind = "w" // a first letter; in place of postings, it has the folded words that start so
)

const prefixLetters = 5

func stemTerm(folded string) string {
	const lastLetters = "cdegilmnrsty" // of every ending that the stemmer changes
	if folded == "" || strings.IndexByte(lastLetters, folded[len(folded)-1]) < 0 {
		return stemKind + folded
	}
	env := snowballstem.NewEnv(folded)
	english.Stem(env)
	return stemKind + env.Current()
}

// prefixTerm returns "" for a word that takes no endings.
func prefixTerm(folded string) string {
	if !isSpelled(folded) || isStopWord(folded) {
		return ""
	}
	letters := 0
	for i := range folded {
		if letters++; letters > prefixLetters {
			return prefixKind + folded[:i]
		}
	}
	return prefixKind + folded
}

// nameTerm is the same for "Rate limits", "rate-limit" and "the rate limit".
func nameTerm(name string) string {
	var term strings.Builder
	term.WriteString(nameKind)
	for _, word := range words(clip(name, maxHeading)) {
		if folded := foldWord(word); !isStopWord(folded) || isAcronym(word) {
			term.WriteString(stemTerm(folded)[1:])
		}
	}
	return term.String()
}

func foldWord(word string) string { return fold(clip(word, maxWord)) }

// isSpelled reports whether word is all letters of an alphabet. In a number, a code or
// a pair of ideographs, a small difference makes another thing.
func isSpelled(word string) bool {
	return word != "" && !strings.ContainsFunc(word, func(r rune) bool {
		class := classOf(r)
		return class != letter && class != mark || unicode.IsDigit(r)
	})
}

// isAcronym tells IT and US from it and us.
func isAcronym(word string) bool { return len(word) > 1 && word == strings.ToUpper(word) }

// stopWords are the English words that only hold a sentence together.
const stopWords = "a about after all also am an and any are as at be been before being between both but by can could " +
	"d did do does doing don each for from had has have having he her here him his how i if in into is it its " +
	"just ll m may me might more most much must my no nor not of on or other our s shall she should so some such " +
	"t than that the their them then there these they this those through to too us ve very " +
	"was we were what when where whether which while who whom whose why will with would you your"

var stopWordSet = sync.OnceValue(func() map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(stopWords) {
		set[word] = true
	}
	return set
})

func isStopWord(folded string) bool { return len(folded) <= len("between") && stopWordSet()[folded] }
