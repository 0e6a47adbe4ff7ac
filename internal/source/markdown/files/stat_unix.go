//go:build unix

package files

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// statIn examines a file by its name in an open folder, which takes half the time of a whole path.
func statIn(folder *os.File, name string) (status, error) {
	var stat unix.Stat_t
	err := error(unix.EINTR)
	for err == unix.EINTR { //nolint:errorlint // it is never wrapped
		err = unix.Fstatat(int(folder.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		err = errNotFile
	}
	return status{stat.Size, time.Unix(stat.Mtim.Unix()), time.Unix(stat.Ctim.Unix()), stat.Ino}, err
}
