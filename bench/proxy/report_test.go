package main

import (
	"math"
	"strings"
	"testing"
)

func TestVerdicts(t *testing.T) {
	flat := func(name string, figure, rate float64) *runner {
		r := &runner{name: name}
		for _, m := range metrics {
			r.record(m, figure)
		}
		r.record(throughput, rate)
		return r
	}
	for _, tt := range []struct {
		name   string
		metric metric
		ours   float64
		missed string // the runner that it is missed against
	}{
		{"meets a ceiling exactly", peakMemory, 40, ""},
		{"must beat the quicker peer", peakMemory, 41, "quick"},
		{"must outrun the busier peer", throughput, 799, "busy"},
		{"must stay near direct HTTP", median, 2.3, "direct"},
		{"must stay within its memory", smallMemory, 21, "20 MB"},
		{"fails on a figure that could not be read", peakMemory, math.NaN(), "quick"},
		{"fails on a figure that was not taken", cpuPerCall, 0, "quick"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			f := &field{direct: flat("direct", 1, 1), ours: flat("ours", 1, 800), peers: []*runner{flat("busy", 400, 200), flat("quick", 200, 100)}}
			f.ours.record(tt.metric, tt.ours)
			var out strings.Builder
			err := printVerdicts(&out, f.judge())
			var against []string
			for _, v := range f.judge() {
				if !v.holds() {
					against = append(against, v.against)
				}
			}
			missed := strings.Join(against, ", ")
			if missed != tt.missed || (err != nil) != (missed != "") || strings.Contains(out.String(), "MISSED") != (missed != "") {
				t.Errorf("missed against %q, error %v; want %q\n%s", missed, err, tt.missed, &out)
			}
		})
	}
}
