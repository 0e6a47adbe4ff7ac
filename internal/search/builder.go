package search

import (
	"crypto/sha256"
	"hash/crc32"
	"io"
	"path"
	"slices"
	"strings"
)

// A builder writes one segment.
type builder struct {
	out     pageWriter
	segment segment
	places  []byte
	run     run
	scratch []byte
}

func newBuilder(to io.Writer) *builder { return &builder{out: pageWriter{to: to}, run: newRun()} }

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
		b.run.post(b.sections())

		name := crc32.ChecksumIEEE([]byte(file + "\n" + p.heading))
		b.scratch = append(append(b.scratch[:0], p.heading+"\n"...), strings.ReplaceAll(p.body, "\r\n", "\n")...)
		if p.body == "" {
			b.scratch = append(b.scratch, "\x00"+file...) // being empty does not make two sections the same
		}
		content := sha256.Sum256(b.scratch)
		b.scratch = p.append(b.scratch[:0])
		b.segment.rows = appendRow(b.segment.rows, length, part.Level, le.Uint64(content[:]), name)
		b.places = le.AppendUint64(le.AppendUint64(b.places, uint64(b.out.size)), uint64(len(b.scratch)))
		b.out.write(b.scratch)
		stored.sections++
		stored.length += length
	}
	b.segment.docs = append(b.segment.docs, stored)
}

// countNames counts all that a document is called as its title, and returns it.
func (b *builder) countNames(doc Document, front frontMatter, firstHeading string) string {
	folder, file := path.Split(doc.Path)
	file = withoutExtension(file)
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
			b.run.tally(b.run.termID(term), inTitle)
		}
	}
	return about
}

func withoutExtension(name string) string {
	switch ext := path.Ext(name); strings.ToLower(ext) {
	case ".md", ".markdown", ".mdx":
		return strings.TrimSuffix(name, ext)
	}
	return name
}

// count adds the words of text to a field of the section being added. It returns how
// many are not stop words.
func (b *builder) count(text string, field int) (length int) {
	for _, word := range words(text) {
		if b.run.isFull() {
			b.writeRun()
		}
		if !b.run.add(clip(word, maxWord), field) {
			length++
		}
	}
	return length
}

func (b *builder) writeRun() {
	b.run.post(b.sections())
	b.segment.runs = append(b.segment.runs, b.run.write(&b.out))
}

func (b *builder) finish() error {
	b.writeRun()
	b.segment.places = b.out.size
	b.out.write(b.places)
	root := b.out.size
	b.out.write(b.segment.appendRoot(nil))
	b.out.write(b.segment.rows)
	return b.out.finish(root)
}
