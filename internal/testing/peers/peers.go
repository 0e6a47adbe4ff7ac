// Package peers installs the programs, written by others, that the interop tests
// and the benchmarks run beside ours. It is not part of the product.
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

// NPM installs pinned packages, such as "zod@4.3.6", without running their
// scripts, and returns the node_modules folder that holds them. Each set is
// installed once, in the user's cache folder.
func NPM(ctx context.Context, packages ...string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "kontexted-mcp-peers", fmt.Sprintf("%.6x", sha256.Sum256([]byte(strings.Join(packages, " ")))))
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	modules, done := filepath.Join(dir, "node_modules"), filepath.Join(dir, "installed")
	if _, err := os.Stat(done); err == nil {
		return modules, nil
	}
	args := append([]string{"install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund"}, packages...)
	if output, err := exec.CommandContext(ctx, "npm", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("installing %s with npm: %w\n%s", strings.Join(packages, " "), err, output)
	}
	return modules, os.WriteFile(done, nil, 0o600)
}
