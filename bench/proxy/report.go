package main

import (
	"fmt"
	"io"
	"math"
	"text/tabwriter"
)

// The limits on ratios. Those for throughput are floors; the others are ceilings.
var (
	// peerLimits are to the better of the two peers, metric by metric.
	peerLimits = map[metric]float64{
		startUp: 0.03, median: 0.6, p99: 0.5, oneMB: 0.9, tenMB: 0.6,
		smallMemory: 0.15, peakMemory: 0.2, cpuPerCall: 0.25, throughput: 4,
	}
	directLimits = map[metric]float64{median: 2.2, oneMB: 2, tenMB: 2.2, throughput: 0.8}
)

// memoryBudget stands in the field for the limit on smallMemory.
var memoryBudget = &runner{name: "20 MB", figures: map[metric]float64{smallMemory: 20}}

type verdict struct {
	what, against string
	ratio, limit  float64
	floor         bool
}

// holds is false for a ratio that a missing figure has made zero, infinite or NaN.
func (v verdict) holds() bool {
	if v.floor {
		return v.ratio >= v.limit && !math.IsInf(v.ratio, 0)
	}
	return v.ratio > 0 && v.ratio <= v.limit
}

func (f *field) judge() (verdicts []verdict) {
	for _, m := range metrics {
		compare := func(other *runner, limit float64) verdict {
			return verdict{string(m), other.name, f.ours.figures[m] / other.figures[m], limit, m == throughput}
		}
		best := f.peers[0]
		for _, peer := range f.peers[1:] {
			if (peer.figures[m] > best.figures[m]) == (m == throughput) {
				best = peer
			}
		}
		verdicts = append(verdicts, compare(best, peerLimits[m]))
		if limit, limited := directLimits[m]; limited {
			verdicts = append(verdicts, compare(f.direct, limit))
		} else if m == smallMemory {
			verdicts = append(verdicts, compare(memoryBudget, 1))
		}
	}
	return verdicts
}

func (f *field) printFigures(out io.Writer) {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, r := range f.all() {
		fmt.Fprint(table, "\t", r.name)
	}
	for _, m := range metrics {
		fmt.Fprint(table, "\n", m)
		for _, r := range f.all() {
			cell := "-"
			if value, measured := r.figures[m]; measured {
				cell = show(value)
			}
			fmt.Fprint(table, "\t", cell)
		}
	}
	fmt.Fprint(table, "\n\n")
	table.Flush()
}

// printVerdicts returns an error if any limit is missed.
func printVerdicts(out io.Writer, verdicts []verdict) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "kontexted-mcp\tagainst\tratio\tlimit\tverdict")
	missed := 0
	for _, v := range verdicts {
		bound, word := "at most", "ok"
		if v.floor {
			bound = "at least"
		}
		if !v.holds() {
			word = "MISSED"
			missed++
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s %g\t%s\n", v.what, v.against, show(v.ratio), bound, v.limit, word)
	}
	if missed > 0 {
		return fmt.Errorf("%d of %d limits missed", missed, len(verdicts))
	}
	return nil
}

// show rounds to three digits, or to a whole number that has more.
func show(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}
