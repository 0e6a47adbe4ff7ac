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
	dir, err := installOnce("", packages, func(dir string) error {
		if err := os.MkdirAll(dir, 0o750); err != nil {
			return err
		}
		return install(ctx, "npm", packages, "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund")
	})
	return filepath.Join(dir, "node_modules"), err
}

// Conda is NPM for packages of conda-forge, such as "python=3.12". It returns the bin
// folder that holds their programs.
func Conda(ctx context.Context, packages ...string) (string, error) {
	dir, err := installOnce("conda-", packages, func(dir string) error {
		if err := os.RemoveAll(dir); err != nil { // what an interrupted run left
			return err
		}
		return install(ctx, "micromamba", packages, "create", "--quiet", "--yes", "--prefix", dir, "--override-channels", "--channel", "conda-forge")
	})
	return filepath.Join(dir, "bin"), err
}

// installOnce returns the folder for a set of packages, after fill has succeeded on it
// in this process or another.
func installOnce(prefix string, packages []string, fill func(dir string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "kontexted-mcp-peers", fmt.Sprintf("%s%.6x", prefix, sha256.Sum256([]byte(strings.Join(packages, " ")))))
	if err := os.MkdirAll(filepath.Dir(dir), 0o750); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	done := filepath.Join(dir, "installed")
	if _, err := os.Stat(done); err == nil {
		return dir, nil
	}
	if err := fill(dir); err != nil {
		return "", err
	}
	return dir, os.WriteFile(done, nil, 0o600)
}

func install(ctx context.Context, program string, packages []string, args ...string) error {
	if output, err := exec.CommandContext(ctx, program, append(args, packages...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("installing %s with %s: %w\n%s", strings.Join(packages, " "), program, err, output)
	}
	return nil
}
