package profiles

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/natefinch/atomic"
)

const (
	fileSuffix = ".json"
	tempSuffix = "~"
)

// A fileVault is a folder with one file for each record.
type fileVault string

func (v fileVault) path(key string) string { return filepath.Join(string(v), key+fileSuffix) }

func (v fileVault) describe(key string) string { return "the file " + v.path(key) }

func (v fileVault) read(_ context.Context, key string) ([]byte, error) {
	data, err := readFile(v.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errMissing
	}
	return data, err
}

func (v fileVault) write(key string, data []byte) error { return writeFile(v.path(key), indent(data)) }

func (v fileVault) remove(key string) error {
	if err := whileShared(func() error { return os.Remove(v.path(key)) }); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (v fileVault) sweep(unwanted func(key string) bool) {
	files, _ := os.ReadDir(string(v))
	for _, file := range files {
		key, ours := strings.CutSuffix(strings.TrimSuffix(file.Name(), tempSuffix), fileSuffix)
		if ours && unwanted(key) {
			_ = os.Remove(filepath.Join(string(v), file.Name()))
		}
	}
}

func readFile(path string) (data []byte, err error) {
	err = whileShared(func() error {
		data, err = os.ReadFile(path)
		return err
	})
	return data, err
}

// writeFile replaces a file atomically and durably, with mode 0600 whatever it
// had before. The caller holds the lock for path, so the temporary file can have
// a fixed name, and crashes cannot pile up copies of a secret.
func writeFile(path string, data []byte) error {
	dir, temp := filepath.Dir(path), path+tempSuffix
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	_ = os.Chmod(dir, 0o700) // some file systems have no modes
	_ = os.Remove(temp)
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = whileShared(func() error { return atomic.ReplaceFile(temp, path) })
	}
	if err != nil {
		_ = os.Remove(temp)
		return err
	}
	// Without this, a power cut could bring back a refresh token that has been replaced.
	if d, err := os.Open(dir); err == nil {
		_ = d.Sync() // not every system can
		_ = d.Close()
	}
	return nil
}

// whileShared repeats op for a moment on Windows, where a file cannot be replaced
// while another process reads it, nor read while it is being replaced.
func whileShared(op func() error) error {
	for tries := 0; ; tries++ {
		err := op()
		if err == nil || runtime.GOOS != "windows" || errors.Is(err, fs.ErrNotExist) || tries == 100 {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}
