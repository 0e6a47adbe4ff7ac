// Command notes measures the note tools through the built program, against the
// test server, and exits 1 if it misses a target. Run it from the repository:
//
//	go run ./bench/notes
//
// It needs ripgrep, and about 500 MB of disk.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// The targets.
const (
	firstPullMB    = 300
	laterProcessMB = 60
	editCharacters = 1500
	raceFrom       = 5000 // notes, from which a first search must beat ripgrep
)

func main() {
	notes := flag.Int("notes", 0, "measure one workspace of this many notes, not those of 500 and 5,000")
	flag.Parse()
	sizes := []int{500, 5000}
	if *notes > 0 {
		sizes = []int{*notes}
	}
	if err := run(sizes); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(sizes []int) error {
	if _, err := exec.LookPath("rg"); err != nil {
		return fmt.Errorf("install ripgrep, which the search is compared with: %w", err)
	}
	dir, err := os.MkdirTemp("", "bench-notes")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "kontexted-mcp.exe")
	build := exec.Command("go", "build", "-tags", "urfave_cli_no_docs", "-o", program, "github.com/kontexted/kontexted-mcp/cmd/kontexted-mcp")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the program: %w\n%s", err, out)
	}
	missed := false
	for _, size := range sizes {
		t := &trial{program: program, dir: filepath.Join(dir, fmt.Sprint(size)), size: size}
		if err := t.run(); err != nil {
			return fmt.Errorf("%d notes: %w", size, err)
		}
		missed = missed || t.missed
	}
	if missed {
		return errors.New("a target was missed")
	}
	return nil
}
