package search

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"io"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// A builder writes out its terms as a run when it holds this much, even in the middle
// of a section. That bounds its memory, whatever the text.
const (
	runEntries  = 400_000 // terms and spellings
	runPostings = 8 << 20
)

// A builder writes one segment.
type builder struct {
	out     pageWriter
	segment segment
	scratch []byte

	// Of the run under way:
	spellings map[string]spelling // saves folding and stemming a word twice
	termIDs   map[string]int32
	terms     []term
	counted   []int32 // the terms of the section being added
	postings  int
}

type spelling struct {
	stem, prefix int32 // terms; no prefix is -1
	stop         bool
}

type term struct {
	postings []byte
	last     int32  // the section of the last posting
	counts   counts // in the section being added
}

func newBuilder(to io.Writer) *builder {
	return &builder{out: pageWriter{to: to}, spellings: map[string]spelling{}, termIDs: map[string]int32{}}
}

func (b *builder) sections() int { return len(b.segment.rows) / rowSize }

func (b *builder) add(doc Document, text string) {
	stored := storedDoc{Document: doc, flaw: Flaw(text), size: len(text), first: b.sections()}
	front, file := readFrontMatter(text), path.Base(doc.Path)
	for part := range parts(text, front) {
		p := passage{startLine: part.StartLine, endLine: part.EndLine, heading: part.Heading, body: text[part.Body:part.End]}
		if part.Body-part.Start > maxHeading && len(part.Heading) > maxHeading/2 {
			p.body = text[part.Start:part.End] // the heading may have been clipped
		}
		p.body = strings.TrimSpace(p.body)
		length := b.count(p.body, inBody)
		b.count(p.heading, inHeading)
		if stored.sections == 0 {
			p.about = b.countNames(doc, front, part.Heading)
			if part.Start > 0 {
				length += b.count(text[:front.end], inBody)
				p.about += text[:front.end]
			}
		}
		b.post()

		name := crc32.ChecksumIEEE([]byte(file + "\n" + p.heading))
		b.scratch = append(append(b.scratch[:0], p.heading+"\n"...), strings.ReplaceAll(p.body, "\r\n", "\n")...)
		if p.body == "" {
			b.scratch = append(b.scratch, "\x00"+file...) // being empty does not make two sections the same
		}
		content := sha256.Sum256(b.scratch)
		b.scratch = p.append(b.scratch[:0])
		b.segment.rows = appendRow(b.segment.rows, b.out.size, len(b.scratch), length, part.Level, le.Uint64(content[:]), name)
		b.out.write(b.scratch)
		stored.sections++
		stored.length += length
	}
	b.segment.docs = append(b.segment.docs, stored)
}

// countNames counts all that a document is called as its title, and returns it.
func (b *builder) countNames(doc Document, front frontMatter, firstHeading string) string {
	folder, file := path.Split(doc.Path)
	switch ext := path.Ext(file); strings.ToLower(ext) {
	case ".md", ".markdown", ".mdx":
		file = strings.TrimSuffix(file, ext)
	}
	titles := slices.Compact([]string{front.title, clip(doc.Title, maxHeading)})
	names := slices.Concat([]string{file}, front.labels)
	for _, title := range titles {
		if title != firstHeading && title != file {
			names = append(names, title)
		}
	}
	about := strings.Join(append(names, folder), "\n\n") + "\n\n"
	b.count(about, inTitle)

	switch strings.ToLower(file) {
	case "readme", "index", "_index":
		names = append(names, path.Base(folder)) // the page that stands for its folder
	}
	for _, name := range append(names, titles...) {
		if term := nameTerm(name); term != nameKind {
			b.tally(b.termID(term), inTitle)
		}
	}
	return about
}

// count adds the words of text to a field of the section being added. It returns how
// many are not stop words.
func (b *builder) count(text string, field int) (length int) {
	for _, word := range words(text) {
		s, ok := b.spellings[clip(word, maxWord)]
		if !ok {
			s = b.learn(clip(word, maxWord))
		}
		if b.tally(s.stem, field); s.prefix >= 0 {
			b.tally(s.prefix, field)
		}
		if !s.stop {
			length++
		}
	}
	return length
}

func (b *builder) tally(id int32, field int) {
	t := &b.terms[id]
	if t.counts == (counts{}) {
		b.counted = append(b.counted, id)
	}
	t.counts[field]++
}

func (b *builder) learn(word string) spelling {
	if len(b.spellings)+len(b.terms) >= runEntries {
		b.post()
		b.writeRun()
	}
	word = strings.Clone(word) // or the map would keep the whole text alive
	folded := fold(word)
	s := spelling{stem: b.termID(stemTerm(folded)), prefix: -1, stop: isStopWord(folded)}
	if prefix := prefixTerm(folded); prefix != "" {
		s.prefix = b.termID(prefix)
	}
	if isSpelled(folded) {
		_, size := utf8.DecodeRuneInString(folded)
		id := b.termID(spellingKind + folded[:size])
		b.terms[id].postings = appendTexts(b.terms[id].postings, folded)
	}
	b.spellings[word] = s
	return s
}

func (b *builder) termID(text string) int32 {
	id, ok := b.termIDs[text]
	if !ok {
		id = int32(len(b.terms))
		b.termIDs[text] = id
		b.terms = append(b.terms, term{})
	}
	return id
}

// post turns the counts so far into postings of the section being added.
func (b *builder) post() {
	section := int32(b.sections())
	for _, id := range b.counted {
		t := &b.terms[id]
		t.postings = appendPosting(t.postings, int(section-t.last), t.counts)
		t.last, t.counts = section, counts{}
	}
	b.postings += len(b.counted)
	if b.counted = b.counted[:0]; b.postings >= runPostings {
		b.writeRun()
	}
}

func (b *builder) writeRun() {
	type entry struct {
		key  uint64 // the start of text, which settles most comparisons
		text string
		id   int32
	}
	sorted := make([]entry, 0, len(b.termIDs))
	for text, id := range b.termIDs {
		var key [8]byte
		copy(key[:], text)
		sorted = append(sorted, entry{binary.BigEndian.Uint64(key[:]), text, id})
	}
	slices.SortFunc(sorted, func(x, y entry) int {
		if x.key != y.key {
			return cmp.Compare(x.key, y.key)
		}
		return strings.Compare(x.text, y.text)
	})
	var run []block
	var entries []byte
	for terms := range slices.Chunk(sorted, termsPerBlock) {
		written := block{first: terms[0].text, postings: b.out.size}
		entries = entries[:0]
		for _, t := range terms {
			b.out.write(b.terms[t.id].postings)
			entries = appendNumbers(appendTexts(entries, t.text), len(b.terms[t.id].postings))
		}
		written.start = b.out.size
		b.out.write(entries)
		written.end = b.out.size
		run = append(run, written)
	}
	b.segment.runs = append(b.segment.runs, run)
	clear(b.spellings)
	clear(b.termIDs)
	clear(b.terms)
	b.terms, b.postings = b.terms[:0], 0
}

func (b *builder) finish() error {
	b.writeRun()
	root := b.out.size
	b.out.write(b.segment.appendRoot(nil))
	for rows := range slices.Chunk(b.segment.rows, chunkSize) {
		b.out.write(rows)
	}
	return b.out.finish(root)
}
