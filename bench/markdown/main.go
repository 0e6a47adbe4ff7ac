// Command markdown measures the markdown kind through the built program, and
// exits 1 if it misses a target. Run it from the repository:
//
//	go run ./bench/markdown [-aws DIR] [-cranfield DIR] [-xquad DIR] [-released PROGRAM] [-only PART]
//
// docs/performance.md says where the sets come from. Speed needs ripgrep.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

func main() {
	b := &bench{}
	flag.StringVar(&b.released, "released", "", "an earlier build of the program, to compare with")
	only := flag.String("only", "", "measure only the ranking, the speed or the memory")
	var sets []set
	setFlag := func(name, usage string, read func(dir string) ([]set, error)) {
		flag.Func(name, usage, func(dir string) error {
			more, err := read(dir)
			sets = append(sets, more...)
			return err
		})
	}
	setFlag("aws", "the folder with the AWS docs set's QA_true.csv and documents", readAWS)
	setFlag("cranfield", "the folder of the Cranfield collection, in TREC's format", readCranfield)
	setFlag("xquad", "the folder with XQuAD's xquad.LANGUAGE.json files", readXQuAD)
	flag.Parse()
	if err := b.run(sets, *only); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// A bench is one run, in a scratch folder.
type bench struct {
	dir               string
	program, released string
	missed            bool
}

func (b *bench) run(sets []set, only string) (err error) {
	parts := map[string]func() error{"ranking": func() error { return b.quality(sets) }, "speed": b.speed, "memory": b.extremes}
	names := []string{"ranking", "speed", "memory"}
	if only != "" {
		if names = []string{only}; parts[only] == nil {
			return errors.New("-only takes ranking, speed or memory")
		}
	}
	if b.dir, err = os.MkdirTemp("", "bench-markdown"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	b.program = filepath.Join(b.dir, "kontexted-mcp.exe")
	build := exec.Command("go", "build", "-tags", "urfave_cli_no_docs", "-o", b.program, "github.com/kontexted/kontexted-mcp/cmd/kontexted-mcp")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the program: %w\n%s", err, out)
	}
	if b.released == "" {
		fmt.Print("Nothing is compared with a release; give -released PROGRAM.\n\n")
	}
	for _, name := range names {
		if err := parts[name](); err != nil {
			return err
		}
		fmt.Println()
	}
	if b.missed {
		return errors.New("a target was missed")
	}
	return nil
}

func (b *bench) verdict(met bool, format string, args ...any) {
	word := "ok  "
	if !met {
		word, b.missed = "MISS", true
	}
	fmt.Printf("  %s %s\n", word, fmt.Sprintf(format, args...))
}

// timings collects how long each try of something took.
type timings []time.Duration

func (t *timings) add(try func() error) error {
	began := time.Now()
	err := try()
	*t = append(*t, time.Since(began))
	return err
}

// median is in milliseconds.
func (t timings) median() float64 {
	return slices.Sorted(slices.Values(t))[len(t)/2].Seconds() * 1000
}
