package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/mcpclient"
)

const tries = 11

type arguments = map[string]any

// A trial is the measurements of one workspace.
type trial struct {
	program, dir string
	size         int

	server *kontextedtest.Server
	answer string // the path of the note that answers the question
	missed bool
}

func (t *trial) run() (err error) {
	if t.server, err = kontextedtest.Start(kontextedtest.Options{NoRecording: true}); err != nil {
		return err
	}
	defer t.server.Close()
	if t.answer, err = fill(t.server, filepath.Join(t.dir, "files"), t.size); err != nil {
		return err
	}
	login := t.command("login", "--url", t.server.URL, "--workspace", slug, "--alias", slug, "--write", "--with-token")
	login.Stdin = strings.NewReader(t.server.Mint())
	if out, err := login.CombinedOutput(); err != nil {
		return fmt.Errorf("logging in: %w\n%s", err, out)
	}
	fmt.Printf("%d notes of %d kB\n", t.size, noteSize/1000)
	for _, measure := range []func() error{t.firstUse, t.laterProcesses, t.session} {
		if err := measure(); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) command(args ...string) *exec.Cmd {
	cmd := exec.Command(t.program, args...)
	cmd.Env = []string{"HOME=" + t.dir, "USERPROFILE=" + t.dir, "KONTEXTED_STORE=file", "SystemRoot=" + os.Getenv("SystemRoot")}
	return cmd
}

// inProcess runs work in a new proxy, and returns its peak memory, and the time
// from its start to the end of the work.
func (t *trial) inProcess(work func(*mcpclient.Process) error) (peakMB float64, took time.Duration, err error) {
	cmd := t.command("--alias", slug)
	cmd.Stderr = os.Stderr
	began := time.Now()
	p, err := mcpclient.Start(cmd, "bench")
	if err != nil {
		return 0, 0, err
	}
	defer p.Close()
	if err := work(p); err != nil {
		return 0, 0, err
	}
	took = time.Since(began)
	peakMB, err = p.PeakMB()
	return peakMB, took, err
}

// search returns the work of asking a question, and checking the answer.
func (t *trial) search(query string) func(*mcpclient.Process) error {
	return func(p *mcpclient.Process) error {
		answer, err := p.MustSucceed("searchNotes", arguments{"query": query})
		if err == nil && !strings.Contains(answer.Text(), "\n1. "+t.answer+" ") {
			err = fmt.Errorf("the search did not put %s first:\n%s", t.answer, answer.Text())
		}
		return err
	}
}

func (t *trial) firstUse() error {
	peak, took, err := t.inProcess(t.search(question))
	if err == nil {
		t.verdict(peak < firstPullMB, "first pull, index and search: %.0f MB (under %d), %.1f s", peak, firstPullMB, took.Seconds())
	}
	return err
}

// laterProcesses takes turns with ripgrep, so that both meet the same load.
func (t *trial) laterProcesses() error {
	ours := map[string][]time.Duration{}
	var ripgrep []time.Duration
	var most float64
	for range tries {
		for _, query := range []string{question, broadQuestion} {
			peak, took, err := t.inProcess(t.search(query))
			if err != nil {
				return err
			}
			ours[query], most = append(ours[query], took), max(most, peak)
		}
		began := time.Now()
		if out, err := exec.Command("rg", "-j2", "-i", keyword, filepath.Join(t.dir, "files")).CombinedOutput(); err != nil {
			return fmt.Errorf("ripgrep: %w\n%s", err, out)
		}
		ripgrep = append(ripgrep, time.Since(began))
	}
	t.verdict(most < laterProcessMB, "a later process, to its first search: %.0f MB (under %d)", most, laterProcessMB)
	for _, query := range []string{question, broadQuestion} {
		ratio := median(ours[query]) / median(ripgrep)
		line := fmt.Sprintf("from its start to the answer to %q: %.1f ms, %.2f of ripgrep's %.1f ms", query, median(ours[query]), ratio, median(ripgrep))
		if t.size >= raceFrom && query == question {
			t.verdict(ratio < 1, "%s (under 1)", line)
		} else {
			fmt.Println("      ", line)
		}
	}
	return nil
}

// session does a round of work in one process: it searches, edits, and searches again.
func (t *trial) session() error {
	var searches, edits, exact []time.Duration
	var sent, received int
	peak, _, err := t.inProcess(func(p *mcpclient.Process) error {
		words := []string{"three", "seven"}
		for i := range tries {
			began := time.Now()
			if err := t.search(question)(p); err != nil {
				return err
			}
			searches = append(searches, time.Since(began))

			old, fresh := "to "+words[i%2], "to "+words[(i+1)%2]
			edit := arguments{"note": t.answer, "edits": []arguments{{"oldText": old, "newText": fresh}}}
			answer, err := p.MustSucceed("editNote", edit)
			if err != nil {
				return err
			}
			request, _ := json.Marshal(arguments{"jsonrpc": "2.0", "id": answer.ID, "method": "tools/call", "params": arguments{"name": "editNote", "arguments": edit}})
			edits, sent, received = append(edits, answer.Took), max(sent, len(request)), max(received, len(answer.Raw))

			if answer, err = p.MustSucceed("searchNotes", arguments{"query": fresh, "exact": true}); err != nil {
				return err
			} else if !strings.Contains(answer.Text(), t.answer+":") {
				return fmt.Errorf("the edit is not found: %s", answer.Text())
			}
			exact = append(exact, answer.Took)
		}
		return nil
	})
	if err == nil {
		t.verdict(max(sent, received) < editCharacters, "a one-word edit: %d characters sent and %d received (under %d each)", sent, received, editCharacters)
		t.verdict(peak < laterProcessMB, "%d rounds of search, edit and exact search: %.0f MB (under %d); %.1f, %.1f and %.0f ms each",
			tries, peak, laterProcessMB, median(searches), median(edits), median(exact))
	}
	return err
}

func (t *trial) verdict(met bool, format string, args ...any) {
	word := "ok  "
	if !met {
		word, t.missed = "MISS", true
	}
	fmt.Printf("  %s %s\n", word, fmt.Sprintf(format, args...))
}

// median is in milliseconds.
func median(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
}
