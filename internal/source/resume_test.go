package source

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

var resumeValue = regexp.MustCompile(`resume="(.+)"\.\]$`)

func TestThePartsOfAKeptTextHoldAllOfIt(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"```\n", "~~~~\n", strings.Repeat("`", 2*MinLimit) + "\n", "é😀 1", strings.Repeat("2", 700), "3\r\n", "\n"}
	content := func(text string) string {
		return strings.Join(regexp.MustCompile(`[é😀\d]+`).FindAllString(text, -1), "")
	}
	for range 30 {
		var text, read strings.Builder
		for text.Len() < 6*MinLimit {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		var kept keptTexts
		for part := kept.keep(callDigest{}, text.String(), MinLimit); ; {
			if !Fits(part, MinLimit) || Closed(part) != part {
				t.Fatalf("%q has the part %q", text.String(), part)
			}
			read.WriteString(part[:strings.LastIndex(part, "\n\n[")])
			next := resumeValue.FindStringSubmatch(part)
			if next == nil {
				break
			}
			part, _ = kept.resume(callDigest{}, next[1], MinLimit)
		}
		want.Equal(t, "what was read", content(read.String()), content(text.String()))
	}
}

func TestACodeBlockGoesOnInTheNextPart(t *testing.T) {
	var kept keptTexts
	first := kept.keep(callDigest{}, Fence("go", strings.Repeat("a line\n", 300)+"end"), MinLimit)
	want.Contains(t, first, "\na line\n\n```\n\n[Cut at")
	second, _ := kept.resume(callDigest{}, resumeValue.FindStringSubmatch(first)[1], MinLimit)
	want.Equal(t, "the second part", strings.ReplaceAll(second, "a line\n", ""), "```\nend\n```\n\n[That was the last part. Leave resume out of later calls.]")
}

func TestOnlyTheLatestTextsAreKept(t *testing.T) {
	var kept keptTexts
	keep := func(size int) string {
		return resumeValue.FindStringSubmatch(kept.keep(callDigest{}, strings.Repeat("a", size), MinLimit))[1]
	}
	oldest, older, newest := keep(maxKeptBytes/2+1), keep(maxKeptBytes/2), keep(2*MinLimit)
	id, _, _ := strings.Cut(newest, "-")
	for value, found := range map[string]bool{oldest: false, older: true, newest: true, id: false, id + "--1": false, id + "-4001": false, "-0": false} {
		_, err := kept.resume(callDigest{}, value, MinLimit)
		want.Equal(t, value+" is found", err == nil, found)
	}
}
