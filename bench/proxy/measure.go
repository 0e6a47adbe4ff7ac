package main

import (
	"fmt"
	"slices"
	"time"
)

// A metric is one row of the figures.
type metric string

const (
	startUp     metric = "spawn to first tools/list, ms"
	median      metric = "small call, median, ms"
	p99         metric = "small call, p99, ms"
	oneMB       metric = "1 MB result, ms"
	tenMB       metric = "10 MB result, ms"
	smallMemory metric = "memory, small calls, MB"
	peakMemory  metric = "memory, peak, MB"
	cpuPerCall  metric = "CPU per small call, ms"
	throughput  metric = "calls a second, 32 in flight"
)

var metrics = []metric{startUp, median, p99, oneMB, tenMB, smallMemory, peakMemory, cpuPerCall, throughput}

type samples map[*runner][]float64

// inTurns gives each runner a turn in each round, rotating who goes first. A runner
// that has used up its share of time sits out, so a slow one cannot stretch the run.
func (f *field) inTurns(rounds int, turn func(*runner) ([]float64, error)) (samples, error) {
	const share = 10 * time.Second
	runners, taken, spent := f.all(), samples{}, map[*runner]time.Duration{}
	for round := range rounds {
		for i := range runners {
			r := runners[(i+round)%len(runners)]
			if spent[r] > share {
				continue
			}
			began := time.Now()
			values, err := turn(r)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", r.name, r.explain(err))
			}
			spent[r] += time.Since(began)
			taken[r] = append(taken[r], values...)
		}
	}
	return taken, nil
}

func one(value float64, err error) ([]float64, error) { return []float64{value}, err }

func (s samples) record(m metric, quantile float64) {
	for r, values := range s {
		slices.Sort(values)
		r.record(m, values[int(float64(len(values)-1)*quantile)])
	}
}

func (f *field) measure() error {
	for _, phase := range []func() error{f.measureStartUp, f.measureSmallCalls, f.measureLargeResults} {
		if err := phase(); err != nil {
			return err
		}
	}
	return nil
}

func (f *field) measureStartUp() error {
	progress("start-up")
	taken, err := f.inTurns(9, func(r *runner) ([]float64, error) {
		r.stop()
		began := time.Now()
		err := r.start()
		return one(milliseconds(time.Since(began)), err)
	})
	taken.record(startUp, 0.5)
	return err
}

func (f *field) measureSmallCalls() error {
	progress("small calls")
	burst := func(r *runner) ([]float64, error) { return one(r.client.burst(256)) }
	if _, err := f.inTurns(8, burst); err != nil { // to warm up the peers' compilers
		return err
	}
	cpuBefore, callsBefore := map[*runner]float64{}, map[*runner]int64{}
	for _, r := range f.proxies() {
		cpuBefore[r], callsBefore[r] = r.process().cpuMilliseconds(), r.client.Requests()
	}

	latencies, err := f.inTurns(40, func(r *runner) (values []float64, err error) {
		values = make([]float64, 50)
		for i := 0; i < len(values) && err == nil; i++ {
			values[i], err = r.client.readSmall()
		}
		return values, err
	})
	if err != nil {
		return err
	}
	latencies.record(median, 0.5)
	latencies.record(p99, 0.99)

	rates, err := f.inTurns(15, burst)
	rates.record(throughput, 0.5)
	for _, r := range f.proxies() {
		r.record(smallMemory, r.process().peakMB())
		r.record(cpuPerCall, (r.process().cpuMilliseconds()-cpuBefore[r])/float64(r.client.Requests()-callsBefore[r]))
	}
	return err
}

func (f *field) measureLargeResults() error {
	progress("large results")
	for _, size := range []struct {
		metric metric
		rounds int
	}{{oneMB, 15}, {tenMB, 9}} {
		taken, err := f.inTurns(size.rounds, func(r *runner) ([]float64, error) { return one(r.client.read(string(size.metric))) })
		if err != nil {
			return err
		}
		taken.record(size.metric, 0.5)
	}
	for _, r := range f.proxies() {
		r.record(peakMemory, r.process().peakMB())
	}
	return nil
}
