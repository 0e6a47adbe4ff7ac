package peers

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// Conda installs pinned packages of conda-forge, such as "python=3.12", with micromamba,
// and returns the bin folder that holds their programs. Each set is installed once, in
// the user's cache folder.
func Conda(ctx context.Context, packages ...string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "kontexted-mcp-peers", fmt.Sprintf("conda-%.6x", sha256.Sum256([]byte(strings.Join(packages, " ")))))
	if err := os.MkdirAll(filepath.Dir(prefix), 0o750); err != nil {
		return "", err
	}
	lock := flock.New(prefix + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	bin, done := filepath.Join(prefix, "bin"), filepath.Join(prefix, "installed")
	if _, err := os.Stat(done); err == nil {
		return bin, nil
	}
	if err := os.RemoveAll(prefix); err != nil { // what an interrupted run left
		return "", err
	}
	args := append([]string{"create", "--quiet", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}, packages...)
	if output, err := exec.CommandContext(ctx, "micromamba", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("installing %s with micromamba: %w\n%s", strings.Join(packages, " "), err, output)
	}
	return bin, os.WriteFile(done, nil, 0o600)
}
