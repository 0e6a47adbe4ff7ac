package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
)

const (
	slug     = "bench"
	noteSize = 20_000

	// One note has this section, which each measurement must find.
	planted = "## Retries\n\nA client's retries are limited to three a minute.\n"
	keyword = "retries"

	// A ranked search costs more the more sections match. The first question matches
	// about one in eight, as it does in Amazon's guides; the second matches most.
	question      = "how are retries limited"
	broadQuestion = "client retries"
	limitedRank   = 130
)

// fill writes the same notes to the server and to files, and returns the path of
// the one with the planted section.
func fill(server *kontextedtest.Server, dir string, size int) (answer string, err error) {
	// Word frequencies follow Zipf's law, so that the vocabulary grows as real text's does.
	random := rand.New(rand.NewPCG(1, 0))
	zipf := rand.NewZipf(random, 1.15, 2, 300_000)
	common := strings.Fields("the of to and a in is for that are with how on it client")
	syllables := strings.Fields("ka lo mi ne pu ra si to vu we an el is or um bre cla dri fo gu")
	words := func(text *strings.Builder, n int) {
		for range n {
			text.WriteByte(' ')
			rank := int(zipf.Uint64())
			switch {
			case rank < len(common):
				text.WriteString(common[rank])
			case rank == limitedRank:
				text.WriteString("limited")
			default:
				for ; rank > 0; rank /= len(syllables) {
					text.WriteString(syllables[rank%len(syllables)])
				}
			}
		}
	}

	// Notes of the last two seconds would come again in the next pull.
	server.Advance(-time.Hour)
	defer server.Advance(time.Hour)
	web := server.Web(slug)
	for i := range size {
		var text strings.Builder
		for marks := "#"; text.Len() < noteSize; marks = "##" {
			text.WriteString(marks)
			words(&text, 3)
			for range 1 + random.IntN(5) {
				text.WriteString("\n\nThe")
				words(&text, 20+random.IntN(80))
			}
			text.WriteString(".\n\n")
		}
		path := fmt.Sprintf("area-%d/topic-%d/note-%d", i/500, i/20, i)
		if i == size/2 {
			answer = path
			text.WriteString(planted)
		}
		web.Add(path, text.String())
		file := filepath.Join(dir, path+".md")
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return "", err
		}
		if err := os.WriteFile(file, []byte(text.String()), 0o600); err != nil {
			return "", err
		}
	}
	return answer, nil
}
