//go:build !linux && !darwin && !windows

package files

import (
	"io/fs"
	"time"
)

func lastChange(_ string, info fs.FileInfo) (time.Time, uint64) { return info.ModTime(), 0 }
