package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
)

// A set is files, and questions about them.
type set struct {
	name      string
	files     map[string]string
	questions []question
	limit     float64 // on nDCG@10; without one, the set must do as well as in the release
}

type question struct {
	text     string
	relevant []string // paths
}

func (b *bench) quality(sets []set) error {
	if len(sets) == 0 {
		fmt.Println("Ranking is not measured; give -aws, -cranfield or -xquad.")
		return nil
	}
	fmt.Println("Ranking, as nDCG@10")
	for i, s := range sets {
		repository, err := b.repository(fmt.Sprint("set", i), s.files)
		if err != nil {
			return err
		}
		gain, err := b.ndcg(b.program, repository, s.questions)
		if err != nil {
			return err
		}
		line, limit := fmt.Sprintf("%-20s %5d files %5d questions  %.4f", s.name, len(s.files), len(s.questions), gain), s.limit
		if b.released != "" {
			before, err := b.ndcg(b.released, repository, s.questions)
			if err != nil {
				return err
			}
			line, limit = line+fmt.Sprintf(", the release %.4f", before), max(limit, before)
		}
		if s.limit > 0 {
			line += fmt.Sprintf(" (at least %.2f)", s.limit)
		}
		if limit == 0 {
			fmt.Println("      ", line)
		} else {
			b.verdict(gain >= limit, "%s", line)
		}
	}
	return nil
}

// ndcg scores the ten sections that a caller gets. A second section of one file gains
// nothing, and nor does a file that is only under also_in.
func (b *bench) ndcg(program, repository string, questions []question) (float64, error) {
	s, err := serve(program, b.dir, "--repository", repository)
	if err != nil {
		return 0, err
	}
	defer s.Close()
	var sum float64
	for _, q := range questions {
		found, err := s.call(new(timings), ranked, arguments{"query": q.text})
		if err != nil {
			return 0, err
		}
		var gain, ideal float64
		for rank := range min(10, len(q.relevant)) {
			ideal += 1 / math.Log2(float64(rank+2))
		}
		wanted := slices.Clone(q.relevant)
		for rank, result := range found.Results {
			if i := slices.Index(wanted, result.Path); i >= 0 {
				wanted = slices.Delete(wanted, i, i+1)
				gain += 1 / math.Log2(float64(rank+2))
			}
		}
		sum += gain / ideal
	}
	return sum / float64(len(questions)), nil
}

// withTypos asks each question five times, each with one slip anywhere in one of its
// words of five letters or more: a letter left out, added, wrong or swapped.
func withTypos(questions []question) (mistyped []question) {
	random, long := rand.New(rand.NewPCG(1, 0)), regexp.MustCompile(`[A-Za-z]{5,}`)
	for _, q := range slices.Repeat(questions, 5) {
		words := long.FindAllStringIndex(q.text, -1)
		for text := q.text; len(words) > 0 && q.text == text; {
			word := words[random.IntN(len(words))]
			at, letter := word[0]+random.IntN(word[1]-word[0]-1), string(rune('a'+random.IntN(26)))
			this, next := text[at:at+1], text[at+1:at+2]
			q.text = text[:at] + []string{next, this + letter + next, this + letter, next + this}[random.IntN(4)] + text[at+2:]
		}
		mistyped = append(mistyped, q)
	}
	return mistyped
}
