package files

import (
	"io/fs"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// lastChange returns a time that moves with every write, even one that puts the
// modification time back, and a number that tells the file from others. A folder's
// listing has neither, so it opens the file, though not for reading.
func lastChange(path string, info fs.FileInfo) (time.Time, uint64) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return info.ModTime(), 0
	}
	const shared = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	file, err := windows.CreateFile(name, windows.FILE_READ_ATTRIBUTES, shared, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_OPEN_REPARSE_POINT, 0)
	if err != nil {
		return info.ModTime(), 0
	}
	defer windows.CloseHandle(file)
	var basic struct { // FILE_BASIC_INFO
		created, accessed, written, changed windows.Filetime
		_                                   uint64
	}
	err = windows.GetFileInformationByHandleEx(file, windows.FileBasicInfo, (*byte)(unsafe.Pointer(&basic)), uint32(unsafe.Sizeof(basic)))
	if err != nil || basic.changed == (windows.Filetime{}) { // FAT has no such time
		return info.ModTime(), 0
	}
	return time.Unix(0, basic.changed.Nanoseconds()), uint64(basic.created.Nanoseconds())
}
