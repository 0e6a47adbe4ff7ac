package search

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"slices"
	"strings"
	"unicode/utf8"
)

// A run is written out when it reaches one of these sizes, even in the middle of a
// section. That bounds a builder's memory, whatever the text.
const (
	maxSpellings = 190_000
	maxLog       = 16 << 20
)

// A run collects the postings of consecutive sections. Indexing is mostly waiting for
// memory, so each word costs one look in a flat table, and postings go to the end of
// one log, to be sorted by term only when they are written.
type run struct {
	seed      maphash.Seed
	spellings table    // saves folding and stemming a word twice
	termIDs   table    // each as a stem
	texts     []string // of the terms
	terms     []term
	counted   []int32 // the terms of the section being added
	log       []byte  // of entries: a term's id (4), a size (1), and that much of its postings
}

// A spelling is a word as it was written, known by a 64-bit hash alone.
type spelling struct {
	hash         uint64
	stem, prefix int32 // terms
}

// In place of a spelling's prefix:
const (
	noPrefix = -1
	stopWord = -2
)

type term struct {
	counts counts // in the section being added
	last   int32  // the section of its last posting
	size   int32  // of its postings in the log
}

func newRun() run {
	return run{seed: maphash.MakeSeed(), spellings: table{slots: make([]spelling, 1024)}, termIDs: table{slots: make([]spelling, 1024)}}
}

func (r *run) hash(text string) uint64 { return maphash.String(r.seed, text) | 1 }

// A table is a hash table with linear probing.
type table struct {
	slots []spelling
	used  int
}

// slot returns the place of the spelling with that hash, or the empty one for it.
func (t *table) slot(hash uint64) *spelling {
	for i, mask := hash>>1, uint64(len(t.slots)-1); ; i++ {
		if s := &t.slots[i&mask]; s.hash == hash || s.hash == 0 {
			return s
		}
	}
}

func (t *table) insert(added spelling) *spelling {
	if t.used++; t.used > len(t.slots)*3/4 {
		old := t.slots
		t.slots = make([]spelling, 2*len(old))
		for _, s := range old {
			if s.hash != 0 {
				*t.slot(s.hash) = s
			}
		}
	}
	s := t.slot(added.hash)
	*s = added
	return s
}

func (t *table) clear() {
	clear(t.slots)
	t.used = 0
}

// add counts a word in a field of the section being added, and reports whether it is a stop word.
func (r *run) add(word string, field int) (stop bool) {
	hash := r.hash(word)
	s := r.spellings.slot(hash)
	if s.hash == 0 {
		s = r.learn(word, hash)
	}
	if r.tally(s.stem, field); s.prefix >= 0 {
		r.tally(s.prefix, field)
	}
	return s.prefix == stopWord
}

func (r *run) tally(id int32, field int) {
	t := &r.terms[id]
	if t.counts[inBody]|t.counts[inHeading]|t.counts[inTitle] == 0 {
		r.counted = append(r.counted, id)
	}
	t.counts[field]++
}

func (r *run) learn(word string, hash uint64) *spelling {
	folded := fold(word)
	s := r.spellings.insert(spelling{hash, r.termID(stemTerm(folded)), noPrefix})
	if isStopWord(folded) {
		s.prefix = stopWord
	} else if prefix := prefixTerm(folded); prefix != "" {
		s.prefix = r.termID(prefix)
	}
	if _, size := utf8.DecodeRuneInString(folded); isSpelled(folded) && len(folded) <= maxWord {
		start := r.beginEntry(r.termID(spellingKind + folded[:size]))
		r.log = appendTexts(r.log, folded)
		r.endEntry(start)
	}
	return s
}

func (r *run) termID(text string) int32 {
	hash := r.hash(text)
	s := r.termIDs.slot(hash)
	if s.hash == 0 {
		s = r.termIDs.insert(spelling{hash: hash, stem: int32(len(r.terms))})
		r.terms, r.texts = append(r.terms, term{}), append(r.texts, text)
	}
	return s.stem
}

const entryHeader = 5

func (r *run) beginEntry(id int32) (start int) {
	if cap(r.log)-len(r.log) < 2*maxWord {
		r.log = slices.Grow(r.log, min(len(r.log), maxLog/2)+2*maxWord) // append would copy it far more often
	}
	r.log = append(le.AppendUint32(r.log, uint32(id)), 0)
	return len(r.log) - entryHeader
}

func (r *run) endEntry(start int) {
	size := len(r.log) - start - entryHeader
	r.log[start+4] = byte(size)
	r.terms[le.Uint32(r.log[start:])].size += int32(size)
}

// post turns the counts so far into postings of a section.
func (r *run) post(section int) {
	for _, id := range r.counted {
		t, start := &r.terms[id], r.beginEntry(id)
		r.log = appendPosting(r.log, section-int(t.last), t.counts)
		r.endEntry(start)
		t.last, t.counts = int32(section), counts{}
	}
	r.counted = r.counted[:0]
}

func (r *run) isFull() bool { return r.spellings.used >= maxSpellings || len(r.log) >= maxLog }

// write writes what has been posted, and starts the next run. That keeps the
// vocabulary, unless it is what has grown too large.
func (r *run) write(out *pageWriter) (blocks []block) {
	sorted := r.sortedTerms()
	ends, total := make([]int32, len(r.terms)), int32(0)
	for _, t := range sorted {
		ends[t.id], total = total, total+r.terms[t.id].size
	}
	postings := make([]byte, total)
	for rest := r.log; len(rest) > 0; {
		id, end := le.Uint32(rest), entryHeader+int(rest[4])
		ends[id] += int32(copy(postings[ends[id]:], rest[entryHeader:end]))
		rest = rest[end:]
	}
	var entries []byte
	for terms := range slices.Chunk(sorted, termsPerBlock) {
		size := 0
		entries = entries[:0]
		for _, t := range terms {
			size += int(r.terms[t.id].size)
			entries = appendNumbers(appendTexts(entries, t.text), int(r.terms[t.id].size))
		}
		start := out.size + int64(size)
		blocks = append(blocks, block{terms[0].text, out.size, start, start + int64(len(entries))})
		out.write(postings[:size])
		out.write(entries)
		postings = postings[size:]
	}
	clear(r.terms)
	if r.log = r.log[:0]; r.spellings.used >= maxSpellings || len(r.terms) >= 2*maxSpellings {
		r.spellings.clear()
		r.termIDs.clear()
		r.terms, r.texts = r.terms[:0], r.texts[:0]
	}
	return blocks
}

type sortedTerm struct {
	key  uint64 // the start of text, which settles most comparisons
	text string
	id   int32
}

// sortedTerms returns those that have postings.
func (r *run) sortedTerms() []sortedTerm {
	sorted := make([]sortedTerm, 0, len(r.terms))
	for id, text := range r.texts {
		if r.terms[id].size > 0 {
			var key [8]byte
			copy(key[:], text)
			sorted = append(sorted, sortedTerm{binary.BigEndian.Uint64(key[:]), text, int32(id)})
		}
	}
	slices.SortFunc(sorted, func(x, y sortedTerm) int {
		if x.key != y.key {
			return cmp.Compare(x.key, y.key)
		}
		return strings.Compare(x.text, y.text)
	})
	return sorted
}
