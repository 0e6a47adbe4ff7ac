package edit

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	diffSize  = 700 // bytes, about
	diffWidth = 160 // bytes of one line
	diffLines = 4   // of each side of a hunk
)

// A hunk is a run of lines that was replaced by another.
type hunk struct {
	line           int // in the new text, from 1
	removed, added []string
}

// Diff shows, briefly, the lines in which two texts differ. It is there to confirm
// a change, and cannot be applied.
func Diff(before, after string) string {
	var out strings.Builder
	hunks := compare(slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after)), 1)
	for i, h := range hunks {
		if out.Len() > diffSize-2*diffWidth {
			fmt.Fprintf(&out, "[and %d more, the last at line %d]\n", len(hunks)-i, hunks[len(hunks)-1].line)
			break
		}
		fmt.Fprintf(&out, "@@ line %d\n", h.line)
		focus := 0
		if len(h.removed) > 0 && len(h.added) > 0 {
			focus, _ = commonEnds(h.removed[0], h.added[0])
		}
		writeSide(&out, "-", h.removed, focus)
		writeSide(&out, "+", h.added, focus)
	}
	return strings.TrimSuffix(out.String(), "\n")
}

func writeSide(out *strings.Builder, sign string, lines []string, focus int) {
	for i, line := range lines {
		if i == diffLines || i > 0 && out.Len() > diffSize {
			fmt.Fprintf(out, "%s [and %d more]\n", sign, len(lines)-i)
			return
		}
		fmt.Fprintln(out, strings.TrimSpace(sign+" "+Around(strings.TrimRight(line, "\r\n"), focus, diffWidth)))
		focus = 0
	}
}

// compare splits both texts at a line that each has just once, as a patience diff
// does. b begins at the given line.
func compare(a, b []string, line int) []hunk {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b, line = a[1:], b[1:], line+1
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	if len(a)+len(b) == 0 {
		return nil
	}
	inA, inB := uniqueLines(a), uniqueLines(b)
	for step := range a { // from the middle outwards, which keeps the recursion shallow
		i := len(a)/2 + (step+1)/2*(1-step%2*2)
		if j := inB[a[i]]; j > 0 && inA[a[i]] > 0 {
			return append(compare(a[:i], b[:j-1], line), compare(a[i+1:], b[j:], line+j)...)
		}
	}
	return []hunk{{line, a, b}}
}

// uniqueLines returns the number of each line, from 1, or -1 for one that repeats.
func uniqueLines(lines []string) map[string]int {
	numbers := make(map[string]int, len(lines))
	for i, line := range lines {
		if numbers[line] == 0 {
			numbers[line] = i + 1
		} else {
			numbers[line] = -1
		}
	}
	return numbers
}

// Around returns about width bytes of line that include offset, with an ellipsis
// at each cut.
func Around(line string, offset, width int) string {
	start := max(0, min(offset-width/3, len(line)-width))
	end := min(len(line), start+width)
	for start > 0 && !utf8.RuneStart(line[start]) {
		start--
	}
	for end < len(line) && !utf8.RuneStart(line[end]) {
		end++
	}
	part := line[start:end]
	if start > 0 {
		part = "…" + part
	}
	if end < len(line) {
		part += "…"
	}
	return part
}

// Lines spells a range as "line 4" or "lines 4-9".
func Lines(first, last int) string {
	if first == last {
		return fmt.Sprint("line ", first)
	}
	return fmt.Sprintf("lines %d-%d", first, last)
}
