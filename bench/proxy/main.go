// Command proxy measures kontexted-mcp beside direct HTTP, mcp-remote and
// supergateway, and exits 1 if it misses a limit. They take turns within one run,
// so a busy machine slows all alike: trust the ratios, not the milliseconds.
//
// It needs Linux, for /proc, and Node.js with npm:
//
//	go run ./bench/proxy
//
// It ends with a soak, and with a trial of the limits under a memory cap. Those need
// no Node.js, and each can run alone:
//
//	go run ./bench/proxy -compare=false -limits=false
//	go run ./bench/proxy -compare=false -soak=0
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
)

// This program also runs under these names, as its own helpers.
const (
	upstreamName = "upstream"
	browserName  = "xdg-open"
)

func main() {
	var err error
	switch filepath.Base(os.Args[0]) {
	case upstreamName:
		err = serveUpstream(os.Stdin, os.Stdout)
	case browserName:
		_, err = kontextedtest.Browse(os.Args[len(os.Args)-1])
	default:
		soakCalls := flag.Int("soak", 100_000, "calls in the soak; 0 skips it")
		compare := flag.Bool("compare", true, "measure beside direct HTTP and the peers")
		limits := flag.Bool("limits", true, "try the limits under a memory cap; needs prlimit")
		flag.Parse()
		err = run(*compare, *limits, *soakCalls)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench/proxy:", err)
		os.Exit(1)
	}
}

func run(compare, limits bool, soakCalls int) error {
	if !compare && !limits && soakCalls <= 0 {
		return errors.New("there is nothing to measure")
	}
	if runtime.GOOS != "linux" {
		return errors.New("memory and CPU are read from /proc, so this runs on Linux only")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "bench-proxy")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	progress("building and signing in")
	f, err := prepare(ctx, dir)
	defer f.close()
	if err != nil {
		return err
	}
	var verdicts []verdict
	if compare {
		progress("installing the peers")
		if err := f.addPeers(ctx); err != nil {
			return err
		}
		if err := f.measure(); err != nil {
			return err
		}
		verdicts = f.judge()
	}
	if soakCalls > 0 {
		flat, err := soak(f.ours, soakCalls)
		if err != nil {
			return err
		}
		verdicts = append(verdicts, flat...)
	}
	fmt.Printf("%s, %d cores, %s\n\n", processor(), runtime.NumCPU(), runtime.Version())
	if compare {
		f.printFigures(os.Stdout)
	}
	if verdicts != nil {
		err = printVerdicts(os.Stdout, verdicts)
	}
	if limits {
		err = errors.Join(err, f.tryLimits(ctx, os.Stdout))
	}
	return err
}

func progress(stage string) { fmt.Fprintln(os.Stderr, stage+"...") }
