package search

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	segmentSuffix = ".segment"
	draftSuffix   = ".draft"

	// lockPatience is how long to wait for another process that is indexing, and may
	// be suspended, before doing the same work.
	lockPatience = 10 * time.Second
	// draftLife is how long after its last write a draft counts as left by a killed process.
	draftLife = time.Minute
)

// A store is a folder of segments, which any number of processes share.
//
// A segment gets its random name only when it is whole, and is never replaced, which
// Windows would refuse while it is open. Nothing lists the segments or says which of
// their documents are current: each search finds that out from its own collection. So
// any file may go missing, or come twice, and only time is lost.
type store struct {
	dir      string
	segments []*segment
	open     map[string]*os.File // during a search, by name
}

// refresh opens the segments that are in the folder now. Those in memory stay.
func (st *store) refresh() {
	st.close()
	known := st.segments
	st.segments = slices.DeleteFunc(slices.Clone(known), func(s *segment) bool { return s.name != "" })
	if st.dir == "" {
		return
	}
	entries, _ := os.ReadDir(st.dir) // what cannot be read is built again
	for _, entry := range entries {
		name := filepath.Join(st.dir, entry.Name())
		info, err := entry.Info()
		switch {
		case err != nil || !info.Mode().IsRegular():
		case strings.HasSuffix(name, draftSuffix) && time.Since(info.ModTime()) > draftLife:
			os.Remove(name)
		case strings.HasSuffix(name, segmentSuffix):
			st.load(name, info.Size(), known)
		}
	}
	_ = os.Chtimes(st.dir, time.Time{}, time.Now()) // marks the index as used, for whoever prunes it
}

func (st *store) load(name string, size int64, known []*segment) {
	file, err := os.Open(name)
	if err != nil {
		return
	}
	var s *segment
	if i := slices.IndexFunc(known, func(s *segment) bool { return s.name == name }); i >= 0 {
		s, known[i].file.from = known[i], file
	} else if s, err = openSegment(name, file, size); err != nil {
		file.Close()
		os.Remove(name)
		return
	}
	st.keep(s, file)
}

func (st *store) keep(s *segment, file *os.File) {
	if st.segments = append(st.segments, s); file != nil {
		if st.open == nil {
			st.open = map[string]*os.File{}
		}
		st.open[s.name] = file
	}
}

func (st *store) close() {
	for _, file := range st.open {
		file.Close()
	}
	clear(st.open)
}

// remove deletes segments. On Windows, one that another process is reading stays for
// a later try.
func (st *store) remove(unwanted func(*segment) bool) {
	st.segments = slices.DeleteFunc(slices.Clone(st.segments), func(s *segment) bool {
		if !unwanted(s) {
			return false
		}
		if file := st.open[s.name]; file != nil {
			file.Close()
			os.Remove(s.name)
		}
		return true
	})
}

// lock keeps processes from indexing the same documents at once. It only saves work,
// so a failure to get it is no error.
func (st *store) lock(ctx context.Context) (unlock func()) {
	if st.dir == "" || os.MkdirAll(st.dir, 0o700) != nil {
		return func() {}
	}
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	lock := flock.New(filepath.Join(st.dir, "lock"))
	_, _ = lock.TryLockContext(ctx, 10*time.Millisecond)
	return func() { lock.Close() }
}

// errNotStored means that a segment could not be written to disk.
var errNotStored = errors.New("cannot write the search index")

// A draft is a segment being written: to a file, or else to memory.
type draft struct {
	*builder
	file   *os.File
	memory memoryFile
}

func newDraft(dir string) *draft {
	d := &draft{}
	d.builder = newBuilder(&d.memory)
	if dir != "" {
		if file, err := os.CreateTemp(dir, "*"+draftSuffix); err == nil {
			d.file, d.out.to = file, file
		}
	}
	return d
}

// publish makes the draft a segment, and returns that with its open file, if it has
// one. There is no fsync: the checksums show what a power cut has lost.
func (d *draft) publish() (s *segment, file *os.File, err error) {
	if err = d.finish(); d.file == nil {
		s, err = openSegment("", &d.memory, d.memory.size)
		if err == nil {
			s.file.from = &memoryFile{d.memory.chunks, d.memory.size} // so that the builder can be collected
		}
		return s, nil, err
	}
	name := filepath.Join(filepath.Dir(d.file.Name()), rand.Text()+segmentSuffix)
	info, statErr := d.file.Stat()
	if err = errors.Join(err, statErr, d.file.Close()); err == nil {
		err = os.Rename(d.file.Name(), name)
	}
	if err == nil {
		file, err = os.Open(name)
	}
	if err == nil {
		if s, err = openSegment(name, file, info.Size()); err == nil {
			return s, file, nil
		}
		file.Close()
	}
	return nil, nil, fmt.Errorf("%w: %w", errNotStored, err)
}

// discard removes what is left of the draft.
func (d *draft) discard() {
	if d.file != nil {
		d.file.Close()
		os.Remove(d.file.Name())
	}
}
