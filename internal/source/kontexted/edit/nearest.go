package edit

import (
	"cmp"
	"fmt"
	"strings"
)

// nearest shows the lines of text that have the most in common with wanted.
func nearest(text, wanted string) string {
	const gram, mostLines, width = 4, 12, 400
	grams := func(line string, each func(string)) {
		line = strings.ToLower(strings.Join(strings.Fields(line), " "))
		for i := 0; i+gram <= len(line); i++ {
			each(line[i : i+gram])
		}
	}
	// A window as tall as wanted slides down the text. It scores for each of wanted's
	// runs of four bytes that it has, however often.
	inWindow, score := map[string]int{}, 0
	wantedLines := strings.Split(strings.TrimSpace(wanted), "\n")
	for _, line := range wantedLines {
		grams(line, func(g string) { inWindow[g] = 0 })
	}
	count := func(line string, step int) {
		grams(line, func(g string) {
			if n, ok := inWindow[g]; ok {
				inWindow[g], score = n+step, score+cmp.Compare(n+step, 0)-cmp.Compare(n, 0)
			}
		})
	}
	lines, height := strings.Split(text, "\n"), len(wantedLines)
	best, last := 0, 0
	for i, line := range lines {
		count(line, 1)
		if i >= height {
			count(lines[i-height], -1)
		}
		if score > best {
			best, last = score, i
		}
	}
	if best == 0 || best*5 < len(inWindow) {
		return "nothing in it comes close, so read it again with readNote"
	}
	first := max(0, last-height+1)
	// Of a long passage, show the place where the two part.
	for agreed := 0; last-first >= mostLines && lines[first+2] == wantedLines[agreed+2] && lines[first+1] == wantedLines[agreed+1]; agreed++ {
		first++
	}
	last = min(last, first+mostLines-1)
	var shown []string
	for _, line := range lines[first : last+1] {
		shown = append(shown, Around(line, landmark(line, wanted), width))
	}
	return fmt.Sprintf("it must match exactly, white space included. The nearest text is at %s:\n%s", Lines(first+1, last+1), strings.Join(shown, "\n"))
}

// landmark returns the offset of the first word of wanted that line has just once, or 0.
func landmark(line, wanted string) int {
	for word := range strings.FieldsSeq(wanted) {
		if strings.Count(line, word) == 1 {
			return strings.Index(line, word)
		}
	}
	return 0
}
