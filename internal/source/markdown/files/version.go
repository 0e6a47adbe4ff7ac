package files

import (
	"encoding/binary"
	"time"
)

// A status is what the file system says of a regular file.
type status struct {
	size     int64
	modified time.Time
	changed  time.Time // moves with every write, even one that puts modified back
	id       uint64    // tells it from another file that had its path
}

// The coarsest steps of a file system's clock, if its times have fractions of a second
// and if not.
const (
	fineGrain   = 100 * time.Millisecond
	coarseGrain = 2 * time.Second
)

// version is "" for a file that changed so shortly before now that it could change
// again and keep its times.
func (s status) version(now time.Time) string {
	grain := fineGrain
	if s.changed.Nanosecond() == 0 {
		grain = coarseGrain
	}
	if now.Sub(s.changed) < grain {
		return ""
	}
	numbers := make([]byte, 0, 32)
	for _, n := range [...]uint64{uint64(s.size), uint64(s.modified.UnixNano()), uint64(s.changed.UnixNano()), s.id} {
		numbers = binary.LittleEndian.AppendUint64(numbers, n)
	}
	return string(numbers)
}
