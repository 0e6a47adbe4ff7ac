// Command chroma measures what 'kontexted-mcp serve chroma' adds to a search.
//
// Against a real Chroma server, it alternates a search through the built command
// with the same embedding request and Chroma query made directly. The embedding
// service is an instant stand-in, which is the hardest case: a real one's time
// would be added to both sides.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/chromatest"
	"github.com/kontexted/kontexted-mcp/internal/testing/mcpclient"
)

const (
	target = 1.2
	warmUp = 20
)

func main() {
	records := flag.Int("records", 750, "records in the collection")
	rounds := flag.Int("rounds", 500, "searches on each side")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, max(*records, 100), max(*rounds, 1))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, records, rounds int) error {
	dir, err := os.MkdirTemp("", "bench-chroma")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "kontexted-mcp.exe")
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/kontexted/kontexted-mcp/cmd/kontexted-mcp").CombinedOutput(); err != nil {
		return fmt.Errorf("building the command: %w\n%s", err, output)
	}
	chroma, stop, err := chromatest.Start(ctx, dir)
	if err != nil {
		return err
	}
	defer stop()
	random := rand.New(rand.NewPCG(1, 2))
	id, err := chromatest.Fill(ctx, chroma, "code", corpus(random, records))
	if err != nil {
		return err
	}
	embeddings := httptest.NewServer(http.HandlerFunc(chromatest.Embeddings))
	defer embeddings.Close()

	cmd := exec.CommandContext(ctx, binary, "serve", "chroma", "--server-url", chroma, "--collection-name", "code",
		"--embedding-api-url", embeddings.URL, "--embedding-model", "words")
	cmd.Env, cmd.Stderr = []string{"HOME=" + dir, "USERPROFILE=" + dir, "SystemRoot=" + os.Getenv("SystemRoot")}, os.Stderr
	command, err := mcpclient.Start(cmd, "bench")
	if err != nil {
		return err
	}
	defer command.Close()
	backEnds := direct{embeddings: embeddings.URL + "/v1/embeddings", query: chroma + chromatest.Collections + "/" + id + "/query"}

	fmt.Printf("%d records, medians of %d searches for 5 excerpts\n\n%-16s %10s %10s %7s\n", records, rounds, "", "direct", "command", "ratio")
	missed := false
	for _, s := range []search{{name: "no filter"}, {name: "with path", path: "docs/*", regex: `^Source: [^:\n]+:docs/.*(?:\n|$)`}} {
		medians, err := compare(random, s, rounds, backEnds.search, through(command))
		if err != nil {
			return err
		}
		ratio := medians[1].Seconds() / medians[0].Seconds()
		fmt.Printf("%-16s %7.2f ms %7.2f ms %7.2f\n", s.name, medians[0].Seconds()*1000, medians[1].Seconds()*1000, ratio)
		missed = missed || ratio > target
	}
	if missed {
		return fmt.Errorf("\nMISSED: a search costs more than %.1f times the direct requests", target)
	}
	fmt.Printf("\nMET: a search costs at most %.1f times the direct requests\n", target)
	return nil
}

type search struct{ name, query, path, regex string }

// A side makes one search, and returns the last reply undecoded.
type side func(search) ([]byte, error)

// compare returns each side's median time. The sides take turns at going first.
func compare(random *rand.Rand, s search, rounds int, sides ...side) ([]time.Duration, error) {
	times := make([][]time.Duration, len(sides))
	for round := range warmUp + rounds {
		s.query = words(random, 6)
		for turn := range sides {
			i := (round + turn) % len(sides)
			began := time.Now()
			reply, err := sides[i](s)
			times[i] = append(times[i], time.Since(began))
			if err != nil {
				return nil, err
			}
			if bytes.Count(reply, []byte("Source: ")) < 5 {
				return nil, fmt.Errorf("a search found fewer than 5 excerpts: %.300s", reply)
			}
		}
	}
	var medians []time.Duration
	for _, all := range times {
		medians = append(medians, slices.Sorted(slices.Values(all[warmUp:]))[rounds/2])
	}
	return medians, nil
}

func words(random *rand.Rand, n int) string {
	all := make([]string, n)
	for i := range all {
		all[i] = fmt.Sprint("w", random.IntN(5000))
	}
	return strings.Join(all, " ")
}

// corpus returns n records of about 1 kB, half of the indexer's largest chunk.
func corpus(random *rand.Rand, n int) []chromatest.Record {
	var records []chromatest.Record
	for file := 0; len(records) < n; file++ {
		pieces := make([]chromatest.Piece, 5)
		for i := range pieces {
			pieces[i].Label = words(random, 2)
			for range 15 {
				pieces[i].Text += words(random, 12) + "\n"
			}
		}
		path := fmt.Sprintf([]string{"docs/page%d.md", "src/file%d.go"}[file%2], file)
		records = append(records, chromatest.File(fmt.Sprintf("acme/repository%d@main", file%3), path, pieces...)...)
	}
	return records[:n]
}

// direct makes the two requests that any client has to, and decodes both replies.
type direct struct{ embeddings, query string }

func (d direct) search(s search) ([]byte, error) {
	var embedded struct {
		Data []struct{ Embedding json.RawMessage }
	}
	if _, err := post(d.embeddings, map[string]any{"model": "words", "input": []string{"query: " + s.query}}, &embedded); err != nil {
		return nil, err
	}
	body := map[string]any{"query_embeddings": []any{embedded.Data[0].Embedding}, "n_results": 15, "include": []string{"documents", "metadatas", "distances"}}
	if s.regex != "" {
		body["where_document"] = map[string]string{"$regex": s.regex}
	}
	var found struct{ Documents [][]string }
	return post(d.query, body, &found)
}

func post(url string, body, out any) ([]byte, error) {
	request, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	resp, err := http.Post(url, "application/json", bytes.NewReader(request))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", resp.Status, reply)
	}
	return reply, json.Unmarshal(reply, out)
}

// through searches with the command. Its client decodes the reply's text, as direct
// decodes the documents.
func through(command *mcpclient.Process) side {
	return func(s search) ([]byte, error) {
		answer, err := command.MustSucceed("search", map[string]string{"query": s.query, "path": s.path})
		return answer.Raw, err
	}
}
