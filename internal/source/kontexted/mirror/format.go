package mirror

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/syncapi"
)

// The files of a copy. Beside them, each body is in a file named by its digest.
const (
	manifestFile = "manifest"
	stateFile    = "state.json"
	bodySuffix   = ".md"
)

// manifestMagic holds the format's version. A copy of another is pulled again.
const manifestMagic = "kontexted-mcp notes 1\n"

// A state is what a refresh has learnt besides the notes. It is small, as every
// refresh writes it.
type state struct {
	// Manifest is the digest of the manifest that Since belongs to. The two files
	// are replaced one after the other, so a crash can part them.
	Manifest string    `json:"manifest,omitzero"`
	Since    time.Time `json:"since,omitzero"`   // where the next pull starts, by the server's clock
	Checked  time.Time `json:"checked,omitzero"` // when the copy was last known to be current
	Rebuilt  time.Time `json:"rebuilt,omitzero"` // when it was last found to have drifted

	Refused   bool `json:"refused,omitzero"`
	NoRoutes  bool `json:"noRoutes,omitzero"`
	TooManyAt int  `json:"tooManyAt,omitzero"` // the number of notes when a pull was too large
}

func (m *Mirror) readState() (s state) {
	if data, err := m.files.Read(stateFile); err == nil && json.Unmarshal(data, &s) != nil {
		return state{}
	}
	return s
}

func (m *Mirror) writeState(s state) {
	data, _ := json.Marshal(s) // the times come from JSON or from the clock
	m.write(stateFile, data)
}

// A manifest lists the notes and folders. It is binary because every new process
// reads it before its first answer.
type manifest struct {
	*Snapshot
	digest string
	since  time.Time // as in state, when the manifest was written
}

func encodeManifest(s *Snapshot, since time.Time) ([]byte, *manifest) {
	out := []byte(manifestMagic)
	numbers := func(values ...int64) {
		for _, v := range values {
			out = binary.AppendVarint(out, v)
		}
	}
	texts := func(values ...string) {
		for _, v := range values {
			out = append(binary.AppendVarint(out, int64(len(v))), v...)
		}
	}
	numbers(since.UnixMilli(), int64(len(s.Folders)), int64(len(s.Notes)))
	for _, f := range s.Folders {
		numbers(f.Row, f.ParentRow)
		texts(f.ID, f.Name)
	}
	for _, n := range s.Notes {
		numbers(n.folderRow, int64(n.Size), n.Updated.UnixMilli())
		texts(n.ID, n.Name, n.Title, string(n.Digest[:]))
	}
	digest := DigestOf(out)
	return append(out, digest[:]...), &manifest{s, digest.String(), since}
}

// decodeManifest returns nil for a damaged file, or one of another format.
func decodeManifest(data []byte) *manifest {
	end := len(data) - len(Digest{})
	if end < len(manifestMagic) || !bytes.HasPrefix(data, []byte(manifestMagic)) || DigestOf(data[:end]) != Digest(data[end:]) {
		return nil
	}
	// The digest vouches that encodeManifest wrote this, so every length fits.
	all, at := string(data), len(manifestMagic)
	number := func() int64 {
		value, size := binary.Varint(data[at:])
		at += size
		return value
	}
	text := func() string {
		size := int(number())
		at += size
		return all[at-size : at]
	}
	since := time.UnixMilli(number())
	folders := make([]syncapi.Folder, number())
	notes := make([]Note, number())
	for i := range folders {
		folders[i] = syncapi.Folder{Row: number(), ParentRow: number(), ID: text(), Name: text()}
	}
	for i := range notes {
		notes[i] = Note{folderRow: number(), Size: int(number()), Updated: time.UnixMilli(number()), ID: text(), Name: text(), Title: text()}
		copy(notes[i].Digest[:], text())
	}
	return &manifest{newSnapshot(notes, folders), Digest(data[end:]).String(), since}
}

// load returns the stored copy, or nil if there is none, and its state.
func (m *Mirror) load() (*manifest, state) {
	s, loaded := m.readState(), m.loaded.Load()
	if loaded == nil || loaded.digest != s.Manifest {
		data, _ := m.files.Read(manifestFile) // a missing one is as good as a damaged one
		loaded = decodeManifest(data)
		m.loaded.Store(loaded)
	}
	if loaded != nil && loaded.digest != s.Manifest {
		s.Manifest, s.Since, s.Checked = loaded.digest, loaded.since, loaded.since
	}
	return loaded, s
}

// save stores a new manifest, and removes the bodies that it does not list.
func (m *Mirror) save(s *Snapshot, since time.Time) *manifest {
	data, saved := encodeManifest(s, since)
	m.loaded.Store(saved)
	if !m.write(manifestFile, data) {
		return saved // the manifest on disk still needs its bodies
	}
	listed := make(map[string]bool, len(s.Notes))
	for _, n := range s.Notes {
		listed[n.Digest.String()+bodySuffix] = true
	}
	for _, name := range m.files.Names(bodySuffix) {
		if !listed[name] {
			_ = m.files.Remove(name) // the next save tries again
		}
	}
	return saved
}

// write reports whether data is stored as asked, and not just held in memory.
func (m *Mirror) write(name string, data []byte) bool {
	err := m.files.Write(name, data)
	if err != nil {
		m.warn.Do(func() { m.log.Warn("keeping the copy of the workspace in memory: " + err.Error()) })
	}
	return err == nil
}
