package main

import (
	"fmt"
	"time"
)

const soakDeadline = 5 * time.Minute

// A footprint is what a proxy holds when it has gone quiet.
type footprint struct{ peakMB, goroutines, threads, files float64 }

// soak compares a proxy after calls with one after a tenth of them. Whatever leaks
// with each call comes out ten times as large; the limits leave room for pools.
func soak(r *runner, calls int) ([]verdict, error) {
	progress(fmt.Sprintf("soak of %d calls", calls))
	early, err := footprintAfter(r, calls/10)
	if err != nil {
		return nil, fmt.Errorf("soak: %w", err)
	}
	late, err := footprintAfter(r, calls)
	if err != nil {
		return nil, fmt.Errorf("soak: %w", err)
	}
	flat := func(what string, early, late, most float64) verdict {
		return verdict{
			what:    fmt.Sprintf("after %d calls, %s (%s)", calls, what, show(late)),
			against: fmt.Sprintf("after %d (%s)", calls/10, show(early)),
			ratio:   late / early, limit: most,
		}
	}
	return []verdict{
		flat("MB", early.peakMB, late.peakMB, 1.2),
		flat("goroutines", early.goroutines, late.goroutines, 1.5),
		flat("threads", early.threads, late.threads, 2),
		flat("open files", early.files, late.files, 1.5),
	}, nil
}

// footprintAfter takes a process of its own, because counting goroutines ends it.
func footprintAfter(r *runner, calls int) (footprint, error) {
	if err := r.start(); err != nil {
		return footprint{}, err
	}
	p := r.process()
	defer time.AfterFunc(soakDeadline, p.Kill).Stop()
	if _, err := r.client.burst(calls); err != nil {
		return footprint{}, err
	}
	time.Sleep(time.Second) // for the last calls to be tidied away
	held := footprint{peakMB: p.peakMB(), threads: p.status("Threads"), files: p.openFiles()}
	var err error
	held.goroutines, err = p.goroutines()
	return held, err
}
