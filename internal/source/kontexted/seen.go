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

// seenTexts holds what this process has shown of each note whose version it gave out.
//
// A version lets writeNote replace the whole note, but it also comes with one section,
// and with an edit made on top of a teammate's save. It must not vouch for the rest.
type seenTexts struct {
	mu    sync.Mutex
	notes map[string]seenText
}

type seenText struct {
	digest mirror.Digest // of the text whose version was last given out
	lines  lineSet       // shown to the caller or written by it, in any version
}

// A lineSet holds digests of lines, without their indentation and line ends.
type lineSet map[uint64]bool

var lineSeed = maphash.MakeSeed()

func lineKey(line string) uint64 { return maphash.String(lineSeed, strings.TrimSpace(line)) }

func linesOf(text string) lineSet {
	set := lineSet{lineKey(""): true}
	for line := range strings.Lines(text) {
		set[lineKey(line)] = true
	}
	return set
}

// set records that the version of text was given out.
func (s *seenTexts) set(id, text string) {
	digest := mirror.DigestOf([]byte(text))
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := s.notes[id].lines
	if lines == nil {
		lines = lineSet{}
	}
	s.notes[id] = seenText{digest, lines}
}

func (s *seenTexts) has(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.notes[id]
	return ok
}

// show records that the caller knows the lines of text that are not in except. It
// does nothing for a note whose version was never given out.
func (s *seenTexts) show(id, text, except string) {
	skip := linesOf(except)
	s.mu.Lock()
	defer s.mu.Unlock()
	if seen, ok := s.notes[id]; ok {
		for line := range strings.Lines(text) {
			if key := lineKey(line); !skip[key] {
				seen.lines[key] = true
			}
		}
	}
}

// missed reports whether r's text differs from the one that was seen, if one was.
func (s *seenTexts) missed(r *revision) bool {
	if r == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	seen, ok := s.notes[r.id]
	return ok && seen.digest != mirror.DigestOf([]byte(r.content))
}

// checkReplacement refuses content that lacks lines of r which the caller was never
// shown. A version that came from another process cannot be judged, and passes.
func (s *seenTexts) checkReplacement(r *revision, content string) error {
	kept, digest := linesOf(content), mirror.DigestOf([]byte(r.content))
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := s.notes[r.id]
	if seen.digest != digest {
		return nil
	}
	var number, first, last, lost int
	for line := range strings.Lines(r.content) {
		number++
		if key := lineKey(line); !kept[key] && !seen.lines[key] {
			if last, lost = number, lost+1; lost == 1 {
				first = number
			}
		}
	}
	if lost == 0 {
		return nil
	}
	return hint.With(fmt.Errorf("the note %s was not replaced: writeNote replaces all of it, and would drop %s that you have not read", shown(r.Path()), count(lost, "line")),
		"to change a part, use editNote; to replace it all, first call readNote with startLine=%d and endLine=%d", first, last)
}
