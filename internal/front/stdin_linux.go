package front

import (
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// pollable returns in such that Go's network poller waits for it, if it is a pipe or
// a socket. A blocking read keeps its thread, so another has to be woken for each
// request. Restore gives the stream back as it was, to whoever reads it next.
func pollable(in io.Reader) (_ io.Reader, restore func()) {
	file, ok := in.(*os.File)
	if !ok {
		return in, func() {}
	}
	info, err := file.Stat()
	sharesWith := func(out *os.File) bool { // whose writes would then fail when it is full
		other, err := out.Stat()
		return err == nil && os.SameFile(info, other)
	}
	if err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 || slices.ContainsFunc([]*os.File{os.Stdout, os.Stderr}, sharesWith) {
		return in, func() {}
	}
	original := file.Fd()
	flags, _ := unix.FcntlInt(original, unix.F_GETFL, 0) // Stat has shown that it is open
	fd, err := unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return in, func() {}
	}
	_ = unix.SetNonblock(fd, true) // a failure shows below
	polled := os.NewFile(uintptr(fd), file.Name())
	restore = func() {
		polled.Close()
		_, _ = unix.FcntlInt(original, unix.F_SETFL, flags)
	}
	if polled.SetReadDeadline(time.Time{}) != nil { // the poller has not taken it
		restore()
		return in, func() {}
	}
	return polled, restore
}
