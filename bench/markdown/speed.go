package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	rounds = 5
	linear = 12 // how many times as much ten times the files may cost
)

// figures are those of one size of repository, in milliseconds and megabytes.
type figures struct {
	files                                int
	size, askingMemory, memory           float64
	cloneAndGrep, grep, ripgrep          timings
	build, releasedBuild                 timings
	fromRepository, fromFolder, fromEdit timings
	literal, ranked                      timings
}

func (b *bench) speed() error {
	small, err := b.measure(1_000)
	if err != nil {
		return err
	}
	large, err := b.measure(10_000)
	if err != nil {
		return err
	}
	var steepest string
	var growth float64
	row := func(what string, ours bool, figure func(*figures) float64) {
		fmt.Printf("  %-52s %10.1f %10.1f\n", what, figure(small), figure(large))
		if ratio := figure(large) / figure(small); ours && ratio > growth {
			steepest, growth = what, ratio
		}
	}
	fmt.Printf("%-54s %10d %10d files\n", "Medians, with generated Markdown", small.files, large.files)
	row("size, MB", false, func(f *figures) float64 { return f.size })
	row("depth-1 clone from local disk, and git grep, ms", false, func(f *figures) float64 { return f.cloneAndGrep.median() })
	row("git grep -i, ms", false, func(f *figures) float64 { return f.grep.median() })
	row("rg -j2 -ic, ms", false, func(f *figures) float64 { return f.ripgrep.median() })
	if b.released != "" {
		row("the release, building its index, ms", false, func(f *figures) float64 { return f.releasedBuild.median() })
	}
	row("building the index, ms", true, func(f *figures) float64 { return f.build.median() })
	row("start to first ranked answer: repository, ms", true, func(f *figures) float64 { return f.fromRepository.median() })
	row("start to first ranked answer: folder, ms", true, func(f *figures) float64 { return f.fromFolder.median() })
	row("start to first ranked answer: one file changed, ms", true, func(f *figures) float64 { return f.fromEdit.median() })
	row("warm ranked search, ms", true, func(f *figures) float64 { return f.ranked.median() })
	row("warm literal search, ms", true, func(f *figures) float64 { return f.literal.median() })
	row("peak memory, only ranked searches, MB", true, func(f *figures) float64 { return f.askingMemory })
	row("peak memory, building and literal searches, MB", true, func(f *figures) float64 { return f.memory })

	fmt.Printf("\nTargets, at %d files\n", large.files)
	share := func(what string, ours, theirs timings, whose string, limit float64) {
		ratio := ours.median() / theirs.median()
		b.verdict(ratio <= limit, "%s takes %.3f of %s (at most %v)", what, ratio, whose, limit)
	}
	share("the first answer from a repository", large.fromRepository, large.ripgrep, "ripgrep's time", 0.5)
	share("the first answer from a folder", large.fromFolder, large.ripgrep, "ripgrep's time", 1)
	share("the first answer after a change", large.fromEdit, large.ripgrep, "ripgrep's time", 1)
	if b.released != "" {
		share("building the index", large.build, large.releasedBuild, "the release's time", 0.7)
	}
	share("a warm ranked search", large.ranked, large.grep, "git grep's time", 0.1)
	share("a warm literal search", large.literal, large.cloneAndGrep, "a clone and grep", 0.05)
	share("the same at 1000 files", small.literal, small.cloneAndGrep, "a clone and grep", 0.05)
	b.verdict(large.askingMemory <= 60, "a process that only asks takes %.0f MB (at most 60)", large.askingMemory)
	b.verdict(large.memory <= 300, "any other takes %.0f MB (at most 300)", large.memory)
	b.verdict(growth <= linear, "ten times the files cost at most %.1f times as much, in %q (at most %d)", growth, steepest, linear)
	return nil
}

// A trial is one round at one size. It measures the other programs beside ours, under the same load.
type trial struct {
	*bench
	*figures
	home, repository, checkout string
	term                       string
	lines                      int // that have term
	asker                      *writer
}

func (b *bench) measure(count int) (*figures, error) {
	f, author, files := &figures{files: count}, newWriter(1), map[string]string{}
	for i := range count {
		text := author.document()
		files[fmt.Sprintf("docs/part-%d/page-%d.md", i/100, i)] = text
		f.size += float64(len(text)) / 1e6
	}
	repository, err := b.repository(fmt.Sprint(count), files)
	// Terms run from one on thousands of lines, which fills the result, to a rare one.
	for round, rank := range [rounds]uint64{40, 150, 600, 2500, 10_000} {
		home := filepath.Join(b.dir, "round")
		t := trial{bench: b, figures: f, home: home, repository: repository, checkout: filepath.Join(home, "checkout"), term: word(rank), asker: newWriter(uint64(2 + round))}
		for _, step := range []func() error{t.cloneAndSearch, t.buildIndexes, t.firstAnswers, t.warmAnswers} {
			if err == nil {
				err = step()
			}
		}
		err = errors.Join(err, os.RemoveAll(home))
	}
	return f, err
}

func (t *trial) cloneAndSearch() error {
	grep := func() error {
		lines, err := t.git(nil, "-C", t.checkout, "grep", "-i", "-F", "-n", "-e", t.term)
		t.lines = bytes.Count(lines, []byte("\n"))
		return err
	}
	err := t.cloneAndGrep.add(func() error {
		if _, err := t.git(nil, "clone", "--quiet", "--depth=1", t.repository, t.checkout); err != nil {
			return err
		}
		return grep()
	})
	return errors.Join(err, t.grep.add(grep), t.grep.add(grep), t.grep.add(grep))
}

// with runs use on a new process, and raises peak to its memory.
func (t *trial) with(program string, peak *float64, use func(session) error, flags ...string) error {
	s, err := serve(program, t.home, flags...)
	if err != nil {
		return err
	}
	defer s.Close()
	err = use(s)
	memory, memoryErr := s.PeakMB()
	*peak = max(*peak, memory)
	return errors.Join(err, memoryErr)
}

func (t *trial) ask(s session, took *timings) error {
	query := "how is the " + strings.ToLower(t.asker.words(6)) + " " + word(30)
	found, err := s.call(took, ranked, arguments{"query": query})
	if err == nil && len(found.Results) != 10 {
		return fmt.Errorf("%q found %d sections, not 10", query, len(found.Results))
	}
	return err
}

// buildIndexes times the first ranked search of a repository that is already cloned.
func (t *trial) buildIndexes() error {
	build := func(took *timings) func(session) error {
		return func(s session) error {
			_, err := s.MustSucceed("get_markdown_files", arguments{"path_filter": "page-0.md"})
			return errors.Join(err, t.ask(s, took))
		}
	}
	err := t.with(t.program, &t.memory, build(&t.build), "--repository", t.repository)
	if t.released != "" {
		err = errors.Join(err, t.with(t.released, new(float64), build(&t.releasedBuild), "--repository", t.repository))
	}
	return errors.Join(err, t.with(t.program, &t.memory, build(new(timings)), "--dir", t.checkout))
}

// firstAnswers times new processes from their start, as ripgrep's time is.
func (t *trial) firstAnswers() (err error) {
	first := func(took *timings, flags ...string) error {
		began := time.Now()
		return t.with(t.program, &t.askingMemory, func(s session) error {
			err := t.ask(s, new(timings))
			*took = append(*took, time.Since(began))
			for i := 0; i < 10 && err == nil; i++ {
				err = t.ask(s, new(timings))
			}
			return err
		}, flags...)
	}
	ripgrep := func() error {
		if _, err := exec.Command("rg", "-j2", "-ic", t.term, t.checkout).Output(); err != nil {
			return fmt.Errorf("ripgrep: %w", err)
		}
		return nil
	}
	for i := 0; i < 3 && err == nil; i++ {
		err = errors.Join(
			t.ripgrep.add(ripgrep),
			first(&t.fromRepository, "--repository", t.repository),
			first(&t.fromFolder, "--dir", t.checkout),
			os.WriteFile(filepath.Join(t.checkout, "docs", "part-0", fmt.Sprintf("page-%d.md", i)), []byte(t.asker.document()), 0o600),
			first(&t.fromEdit, "--dir", t.checkout))
	}
	return err
}

func (t *trial) warmAnswers() error {
	return t.with(t.program, &t.memory, func(s session) error {
		for range 21 {
			found, err := s.call(&t.literal, literal, arguments{"search_term": t.term})
			if err == nil && found.Total != t.lines {
				err = fmt.Errorf("%q is on %d lines, but the search counted %d", t.term, t.lines, found.Total)
			}
			if err := errors.Join(err, t.ask(s, &t.ranked)); err != nil {
				return err
			}
		}
		return nil
	}, "--repository", t.repository)
}
