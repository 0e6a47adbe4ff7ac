package files

import (
	"os"
	"path/filepath"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// statIn examines a file in an open folder. Only a handle gives the time of the last
// change, so it opens the file, though not for reading.
func statIn(folder *os.File, name string) (status, error) {
	path := filepath.Join(folder.Name(), name)
	info, err := os.Lstat(path)
	if err != nil {
		return status{}, err
	}
	if !isFile(info) {
		return status{}, errNotFile
	}
	found := status{size: info.Size(), modified: info.ModTime(), changed: info.ModTime()}
	wide, _ := windows.UTF16PtrFromString(path) // Lstat has accepted it
	const shared = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	file, err := windows.CreateFile(wide, windows.FILE_READ_ATTRIBUTES, shared, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_OPEN_REPARSE_POINT, 0)
	if err != nil {
		found.changed = time.Now() // which leaves it without a version
		return found, nil
	}
	defer windows.CloseHandle(file)
	var basic struct { // FILE_BASIC_INFO
		created, accessed, written, changed windows.Filetime
		_                                   uint64
	}
	err = windows.GetFileInformationByHandleEx(file, windows.FileBasicInfo, (*byte)(unsafe.Pointer(&basic)), uint32(unsafe.Sizeof(basic)))
	if err == nil && basic.changed != (windows.Filetime{}) { // FAT has no such time
		found.changed, found.id = time.Unix(0, basic.changed.Nanoseconds()), uint64(basic.created.Nanoseconds())
	}
	return found, nil
}
