package files

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"github.com/natefinch/atomic"
)

// A listing is a tree's entries in a file, since git takes longer to list a large
// commit than the index takes to search it. It is a heading line, then the version,
// size, kind and path of each entry, each ended by a zero byte.
const listingFormat = 1

func listingHeading(commit string, entries []byte) string {
	return fmt.Sprintf("%d %s %08x", listingFormat, commit, crc32.ChecksumIEEE(entries))
}

// Save writes the entries of the tree, which is that of commit, to a file.
func (t *Tree) Save(file, commit string) error {
	var entries []byte
	for _, e := range t.entries {
		entries = fmt.Appendf(entries, "%s\x00%d\x00%t\x00%s\x00", e.Version, e.Size, e.Link, e.Path)
	}
	return atomic.WriteFile(file, bytes.NewReader(append([]byte(listingHeading(commit, entries)+"\n"), entries...)))
}

// Saved returns the tree in a file, or nil unless that is whole and of commit.
func Saved(file, commit string, read Reader) *Tree {
	data, err := os.ReadFile(file)
	heading, data, _ := bytes.Cut(data, []byte("\n"))
	if err != nil || string(heading) != listingHeading(commit, data) {
		return nil
	}
	rest := unsafe.String(unsafe.SliceData(data), len(data)) // nothing writes to data again
	next := func() (field string) {
		end := strings.IndexByte(rest, 0)
		field, rest = rest[:end], rest[end+1:]
		return field
	}
	entries := make([]Entry, strings.Count(rest, "\x00")/4)
	for i := range entries {
		e := &entries[i]
		e.Version = next()
		e.Size, _ = strconv.ParseInt(next(), 10, 64) // the checksum vouches for it
		e.Link, e.Path = next() == "true", next()
	}
	return NewTree(entries, read)
}
