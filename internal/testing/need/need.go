// Package need gives a test what a Windows machine may lack, or skips it there
// with the reason. On other systems the test fails, so that none is lost unseen.
package need

import (
	"os"
	"os/exec"
	"runtime"
	"testing"
)

// Git returns the path of git.
func Git(t testing.TB) string {
	t.Helper()
	path, err := exec.LookPath("git")
	require(t, "git", err)
	return path
}

// Symlink makes link a symbolic link to target, as os.Symlink does.
func Symlink(t testing.TB, target, link string) {
	t.Helper()
	err := os.Symlink(target, link)
	if err == nil {
		_, err = os.Readlink(link) // Wine reports success, and makes nothing
	}
	require(t, "symbolic links", err)
}

func require(t testing.TB, what string, err error) {
	t.Helper()
	switch {
	case err == nil:
	case runtime.GOOS == "windows":
		t.Skipf("this test needs %s: %v", what, err)
	default:
		t.Fatalf("this test needs %s: %v", what, err)
	}
}
