package files

import (
	"io/fs"
	"syscall"
	"time"
)

// lastChange returns a time that moves with every write, even one that puts the
// modification time back, and a number that tells the file from others.
func lastChange(_ string, info fs.FileInfo) (time.Time, uint64) {
	stat := info.Sys().(*syscall.Stat_t)
	return time.Unix(stat.Ctimespec.Unix()), stat.Ino
}
