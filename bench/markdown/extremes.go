package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

// extremes uses every tool on files of nearly 10 MiB that are made to take memory,
// with the index on disk and in memory.
func (b *bench) extremes() error {
	random := rand.New(rand.NewPCG(1, 0))
	letters := func(n int, first rune, count int) (text string) {
		for range n {
			text += string(first + rune(random.IntN(count)))
		}
		return text
	}
	fmt.Println("Peak memory for one file of 10 MB")
	for i, file := range []struct {
		name  string
		piece func() string
	}{
		{"490,000 headings", func() string { return "# " + letters(13, 'a', 26) + " key\n" }},
		{"the same heading", func() string { return "# key\n" }},
		{"random Chinese", func() string { return letters(30, 0x4e00, 0x5000) }},
		{"random words", func() string { return letters(5, 'a', 26) + " " }},
		{"a list", func() string { return "- key\n" }},
	} {
		var text strings.Builder
		for text.Len() < 10e6 {
			text.WriteString(file.piece())
		}
		dir := filepath.Join(b.dir, fmt.Sprint("extreme", i))
		if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "a.md"), []byte(text.String()+"\n# The key\nends here\n"), 0o600)); err != nil {
			return err
		}
		onDisk, err := b.useEveryTool(b.dir, dir)
		if err != nil {
			return err
		}
		inMemory, err := b.useEveryTool(os.DevNull, dir) // nothing can be made under it
		if err != nil {
			return err
		}
		b.verdict(max(onDisk, inMemory) <= 256, "%s: %.0f MB, and %.0f with the index in memory (at most 256)", file.name, onDisk, inMemory)
	}
	return nil
}

func (b *bench) useEveryTool(home, dir string) (megabytes float64, err error) {
	s, err := serve(b.program, home, "--dir", dir)
	if err != nil {
		return 0, err
	}
	defer s.Close()
	for _, tool := range []string{literal, ranked, "get_file_content", ranked} {
		found, err := s.call(new(timings), tool, arguments{"search_term": "key", "query": `key "ends here"`, "file_path": "a.md", "outline": true})
		if err == nil && tool == ranked && found.Total != 1 {
			err = fmt.Errorf("the last words of the file are found %d times", found.Total)
		}
		if err == nil && tool == ranked {
			_, err = s.call(new(timings), tool, arguments{"query": "key"})
		}
		if err != nil {
			return 0, err
		}
	}
	return s.PeakMB()
}
