package assistant

import (
	"crypto/sha256"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// Start returns an entry whose Program and RunnerArgs start this program, at the
// given version, for as long as it stays installed.
func (t Target) Start(version string) (Entry, error) {
	executable, err := os.Executable()
	if err != nil {
		return Entry{}, err
	}
	switch {
	case inRunnerCache(executable), t.Project && isProjectDependency():
		return throughRunner(version, runtime.GOOS == "windows" && !t.Project), nil
	case t.Project:
		return Entry{Program: BareProgram}, nil
	}
	path, err := stablePath(executable, os.Args[0])
	return Entry{Program: path}, err
}

// stablePath prefers the path that the user ran, and then the one on PATH: a
// package manager's link survives an upgrade, and the file behind it does not.
func stablePath(executable, ranAs string) (string, error) {
	if isGoRun(executable) {
		return "", errors.New("this is a temporary build made by 'go run', which an assistant would not find later; run 'go install ./cmd/kontexted-mcp', and use the program that it installs")
	}
	self, err := os.Stat(executable)
	if err != nil {
		return "", err
	}
	for _, name := range []string{ranAs, BareProgram} {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		if path, err = filepath.Abs(path); err != nil {
			continue
		}
		// A link under another name would not be recognised as ours later.
		if info, err := os.Stat(path); err == nil && os.SameFile(info, self) && (Entry{Program: path}).isOurs(executable) {
			return path, nil
		}
	}
	return executable, nil
}

// isGoRun recognises go-build123/b001/exe/NAME, and HASH-d/NAME in the build cache.
func isGoRun(executable string) bool {
	dir := filepath.Dir(executable)
	if hash, ok := strings.CutSuffix(filepath.Base(dir), "-d"); ok {
		return len(hash) == 2*sha256.Size
	}
	work := filepath.Base(filepath.Dir(filepath.Dir(dir)))
	return filepath.Base(dir) == "exe" && strings.HasPrefix(work, "go-build")
}
