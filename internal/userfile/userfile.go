// Package userfile replaces a file that belongs to the user, such as an assistant's
// configuration, so that a failure or a crash leaves either the old file or the new.
package userfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
)

// Replace gives path the content data in one step, behind any symbolic link, and
// keeps its mode. A missing file is made with mode, and so are its folders. A
// read-only file is refused. Callers take turns, since the draft has a fixed name.
func Replace(path string, data []byte, mode fs.FileMode) (err error) {
	missing := missingFolders(filepath.Dir(path))
	defer func() {
		if err != nil {
			for _, dir := range missing {
				_ = os.Remove(dir) // fails, rightly, if another program has used it since
			}
		}
	}()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if path, err = followLinks(path); err != nil {
		return err
	}
	old, err := statWritable(path)
	if err != nil {
		return err
	}
	if old != nil {
		mode = old.Mode().Perm()
	}

	draft := draftOf(path)
	_ = os.Remove(draft)
	defer os.Remove(draft)
	err = create(draft, mode, func(file *os.File) error {
		if old != nil {
			_ = file.Chmod(mode) // undoes the umask, where the file system has modes
		}
		if _, err := file.Write(data); err != nil {
			return err
		}
		return file.Sync()
	})
	if err != nil {
		return err
	}
	return atomic.ReplaceFile(draft, path)
}

// Tidy removes the draft that a killed Replace of path may have left.
func Tidy(path string) {
	if path, err := followLinks(path); err == nil {
		_ = os.Remove(draftOf(path))
	}
}

func draftOf(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".kontexted-mcp-draft")
}

func createNamed(path string, mode fs.FileMode, fill func(*os.File) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	return errors.Join(fill(file), file.Close())
}

// missingFolders returns dir and the folders above it, as far as they do not exist.
func missingFolders(dir string) (missing []string) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	return missing
}

// followLinks is filepath.EvalSymlinks for a file that need not exist yet.
func followLinks(path string) (string, error) {
	const maxLinks = 40
	for range maxLinks {
		dir, name := filepath.Split(path)
		dir, err := filepath.EvalSymlinks(dir)
		if errors.Is(err, fs.ErrNotExist) {
			return "", errors.New("it is a link into a folder that does not exist")
		} else if err != nil {
			return "", err
		}
		path = filepath.Join(dir, name)
		target, err := os.Readlink(path)
		if err != nil {
			return path, nil //nolint:nilerr // it is no link
		}
		if path = target; !filepath.IsAbs(target) {
			path = dir + string(filepath.Separator) + target // Join would take ".." before the links in front of it
		}
	}
	return "", errors.New("it is a link that leads in a circle")
}

// statWritable opens the file, since a rename would not respect a read-only one.
// It returns nil for a missing file.
func statWritable(path string) (fs.FileInfo, error) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Stat()
}
