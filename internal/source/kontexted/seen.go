package kontexted

import (
	"fmt"
	"hash/maphash"
	"strings"
	"sync"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/mirror"
)

const unseenNotice = "\nThe note has other changes that you have not read; readNote shows them, and gives its version."

// maxSeenLines bounds the memory of a proxy that runs for months. Past it, all lines
// count as unread again, which costs a caller one more read.
const maxSeenLines = 400_000

// seenTexts holds what this process has shown of each note whose version it gave out.
//
// A version lets writeNote replace the whole note, but it also comes with one section,
// and with an edit made on top of a teammate's save. It must not vouch for the rest.
type seenTexts struct {
	digests sync.Map // by id, of the text whose version was last given out

	mu    sync.Mutex
	lines lineSet // shown to a caller or written by one, in any version
}

// A lineSet holds digests of notes' lines, without their indentation and line ends.
type lineSet map[uint64]bool

var lineSeed = maphash.MakeSeed()

func lineKey(id, line string) uint64 {
	return maphash.Comparable(lineSeed, [2]string{id, strings.TrimSpace(line)})
}

func linesOf(id, text string) lineSet {
	set := lineSet{lineKey(id, ""): true}
	for line := range strings.Lines(text) {
		set[lineKey(id, line)] = true
	}
	return set
}

// set records that the version of text was given out.
func (s *seenTexts) set(id, text string) { s.digests.Store(id, mirror.DigestOf([]byte(text))) }

func (s *seenTexts) has(id string) bool {
	_, ok := s.digests.Load(id)
	return ok
}

// missed reports whether r's text differs from the one that was seen, if one was.
func (s *seenTexts) missed(r *revision) bool {
	if r == nil {
		return false
	}
	digest, ok := s.digests.Load(r.id)
	return ok && digest != mirror.DigestOf([]byte(r.content))
}

// show records that the caller knows the lines of text that are not in except.
func (s *seenTexts) show(id, text, except string) {
	skip := linesOf(id, except)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lines == nil || len(s.lines) > maxSeenLines {
		s.lines = lineSet{}
	}
	for line := range strings.Lines(text) {
		if key := lineKey(id, line); !skip[key] {
			s.lines[key] = true
		}
	}
}

// changed records the lines that a write made. One word replaced in a line that was
// never shown does not make the rest of that line known.
func (s *seenTexts) changed(id, before, after string) {
	if len(s.unread(id, before, after)) == 0 {
		s.show(id, after, before)
	}
}

type numberedLine struct {
	number int
	text   string
}

// unread returns the lines of before that after lacks, and that were never shown.
func (s *seenTexts) unread(id, before, after string) (lost []numberedLine) {
	kept, number := linesOf(id, after), 0
	s.mu.Lock()
	defer s.mu.Unlock()
	for line := range strings.Lines(before) {
		number++
		if key := lineKey(id, line); !kept[key] && !s.lines[key] {
			lost = append(lost, numberedLine{number, line})
		}
	}
	return lost
}

// checkReplacement refuses content that lacks lines of r which the caller was never
// shown. A version that came from another process cannot be judged, and passes.
func (s *seenTexts) checkReplacement(r *revision, content string, limit int) error {
	if !s.has(r.id) || s.missed(r) {
		return nil
	}
	lost := s.unread(r.id, r.content, content)
	if len(lost) == 0 {
		return nil
	}
	err := fmt.Errorf("the note %s was not replaced: writeNote replaces all of it, and would drop %s that you have not read", shown(r.Path()), count(len(lost), "line"))
	canShow := showsWhole(r, limit)
	for _, line := range lost {
		if !canShow(line.text) {
			return hint.With(err, "line %d is too long for readNote, so change the note with editNote; to discard that line too, "+
				"first read the note with %s, or delete it and create it again", line.number, GetNoteByID)
		}
	}
	return hint.With(err, "to change a part, use editNote; to replace it all, first call readNote with startLine=%d and endLine=%d",
		lost[0].number, lost[len(lost)-1].number)
}
