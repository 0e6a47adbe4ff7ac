package userfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// create names the file only once fill has finished, so that a process killed while
// it waits for the disk leaves nothing. That needs O_TMPFILE and /proc.
func create(path string, mode fs.FileMode, fill func(*os.File) error) error {
	file, err := os.OpenFile(filepath.Dir(path), os.O_WRONLY|unix.O_TMPFILE, mode)
	if err != nil {
		return createNamed(path, mode, fill)
	}
	defer file.Close()
	if err := fill(file); err != nil {
		return err
	}
	if unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(int(file.Fd())), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW) != nil {
		return createNamed(path, mode, fill)
	}
	return nil
}
