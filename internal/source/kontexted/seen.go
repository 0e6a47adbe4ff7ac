package kontexted

import (
	"sync"

	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/mirror"
)

const unseenNotice = "\nThe note has other changes that you have not read; readNote shows them, and gives its version."

// seenTexts holds, for each note, the text whose version this process last gave out.
//
// A version lets writeNote replace the whole note. An edit or a move succeeds on top
// of a teammate's save, so its result must not vouch for text that was never shown.
type seenTexts struct{ digests sync.Map }

func (s *seenTexts) set(id, text string) { s.digests.Store(id, mirror.DigestOf([]byte(text))) }

// missed reports whether r's text differs from the one that was seen, if one was.
func (s *seenTexts) missed(r *revision) bool {
	if r == nil {
		return false
	}
	digest, ok := s.digests.Load(r.id)
	return ok && digest != mirror.DigestOf([]byte(r.content))
}
