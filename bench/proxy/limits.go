package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"strings"
	"text/tabwriter"

	"golang.org/x/sync/errgroup"

	"github.com/kontexted/kontexted-mcp/internal/testing/mcpclient"
)

const (
	memoryCap = 640 << 20
	largest   = 63 << 20 // just under the limit on a message
	mostCalls = 1024
)

// A trial puts one proxy, whose memory is capped, past each of its limits in turn.
type trial struct {
	*client
	server *excessiveServer
}

// tryLimits prints what the proxy said at each limit, and returns an error unless it
// named the limit and went on working.
func (f *field) tryLimits(ctx context.Context, out io.Writer) error {
	progress("the limits, under a memory cap")
	t := &trial{server: &excessiveServer{held: make(chan struct{}, mostCalls+1), release: make(chan struct{})}}
	server := httptest.NewServer(t.server)
	defer server.Close()
	defer server.CloseClientConnections()
	capped := f.command(ctx, "prlimit", fmt.Sprint("--data=", memoryCap), f.program, "serve", "mcp", "--url", server.URL, "--write")
	var err error
	if t.client, err = spawn(capped, f.dir); err != nil {
		return err
	}
	defer t.close()

	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	defer table.Flush()
	fmt.Fprintf(table, "\nunder a cap of %d MiB\tmust say\tpeak so far, MB\tverdict\n", memoryCap>>20)
	var failures []error
	for _, step := range []struct {
		name, says string
		run        func() (mcpclient.Answer, error)
	}{
		{"a 2 GB answer, as JSON", "limit of 64 MiB", t.ask("huge JSON")},
		{"a 2 GB answer, as one line of an event", "limit of 64 MiB", t.ask("huge line")},
		{"a 2 GB answer, as an event of many lines", "limit of 64 MiB", t.ask("huge event")},
		{"an answer nested a million deep", "limit of 1,000 levels", t.ask("deep")},
		{"a 1 GB request", "limit of 64 MiB", t.send(-2, callStart+`"`, "x", 1e9, `"}}}`)},
		{"a request nested a million deep", "limit of 10,000 levels", t.send(-1, callStart, "[", 1e6, "")},
		{"a batch of 30 million", "limit of 1,024 messages", t.send(-1, "[", "1,", 30e6, "1]")},
		{"a 63 MiB request", fmt.Sprint(largest, " bytes"), t.send(-2, callStart+`"`, "x", largest, `"}}}`)},
		{"a 63 MiB answer", fmt.Sprint(largest, " bytes"), t.largestAnswer},
		{"1,025 calls in flight", "1,024 in flight", t.oneCallTooMany},
		{"10,001 tools", "limit of 10,000 tools", t.oneToolTooMany},
	} {
		a, err := step.run()
		verdict, said := "ok", fmt.Sprint(a.Text(), a.Error, err)
		if _, err := t.MustSucceed(excessTool, map[string]string{"do": "nothing"}); err != nil {
			return t.process.explain(fmt.Errorf("after %s: %w", step.name, err))
		}
		if !strings.Contains(said, step.says) {
			verdict, failures = "MISSED", append(failures, fmt.Errorf("%s gave: %.300s", step.name, said))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", step.name, step.says, show(t.process.peakMB()), verdict)
	}
	return errors.Join(failures...)
}

// callStart is a call up to its one argument's value. The client's own ids are positive.
const callStart = `{"jsonrpc":"2.0","id":-2,"method":"tools/call","params":{"name":"` + excessTool + `","arguments":{"text":`

func (t *trial) ask(what string) func() (mcpclient.Answer, error) {
	return func() (mcpclient.Answer, error) { return t.Call(excessTool, map[string]string{"do": what}) }
}

// send writes a line with filler repeated in its middle, and waits for the answer with id.
func (t *trial) send(id int64, start, filler string, times int, end string) func() (mcpclient.Answer, error) {
	return func() (mcpclient.Answer, error) {
		return t.process.Stdio.Await(id, func(stdin io.Writer) error { return writeFilled(stdin, start, filler, times, end+"\n") })
	}
}

// largestAnswer returns an answer whose text says how much of the large one arrived.
func (t *trial) largestAnswer() (mcpclient.Answer, error) {
	a, err := t.MustSucceed(excessTool, map[string]string{"do": "largest"})
	if err == nil && len(a.Result.Content) == 1 {
		a.Result.Content[0].Text = fmt.Sprint(strings.Count(a.Text(), "x"), " bytes")
	}
	return a, err
}

func (t *trial) oneCallTooMany() (mcpclient.Answer, error) {
	calls, failed := errgroup.WithContext(context.Background())
	for range mostCalls {
		calls.Go(func() error {
			_, err := t.MustSucceed(excessTool, map[string]string{"do": "hold"})
			return err
		})
		select {
		case <-t.server.held:
		case <-failed.Done():
		}
	}
	a, refusal := t.ask("nothing")()
	close(t.server.release)
	if err := calls.Wait(); err != nil {
		return mcpclient.Answer{}, fmt.Errorf("a call within the limit failed: %.100s", err.Error())
	}
	return a, refusal
}

func (t *trial) oneToolTooMany() (mcpclient.Answer, error) {
	t.server.extraTools.Store(10_000)
	defer t.server.extraTools.Store(0)
	if _, err := t.ask("change the list")(); err != nil {
		return mcpclient.Answer{}, err
	}
	return t.Request("tools/list", struct{}{})
}
