package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kontexted/kontexted-mcp/internal/testing/mcpclient"
)

const inFlight = 32

// A client plays the assistant, and checks every answer.
type client struct {
	*mcpclient.Client
	process *process // nil for direct HTTP
	pinned  bool     // the proxy fills in the workspace
}

func (c *client) close() {
	if c.process != nil {
		c.process.Kill()
	} else {
		c.Close()
	}
}

// read fetches a note, and returns how many milliseconds that took.
func (c *client) read(id string) (float64, error) {
	arguments := map[string]string{"notePublicId": id}
	if !c.pinned {
		arguments["workspaceSlug"] = workspace
	}
	a, err := c.Call(noteTool, arguments)
	if err == nil && a.Text() != noteText(id) {
		err = fmt.Errorf("note %q did not arrive intact: %.200s", id, a.Text())
	}
	return milliseconds(a.Took), err
}

// readSmall reads a small note that differs each time, so that no cache can answer.
func (c *client) readSmall() (float64, error) { return c.read(strconv.FormatInt(c.Requests(), 10)) }

// burst makes small calls, inFlight at a time, and returns the calls a second.
func (c *client) burst(calls int) (float64, error) {
	var left atomic.Int64
	left.Store(int64(calls))
	var callers errgroup.Group
	began := time.Now()
	for range inFlight {
		callers.Go(func() (err error) {
			for err == nil && left.Add(-1) >= 0 {
				_, err = c.readSmall()
			}
			return err
		})
	}
	err := callers.Wait()
	return float64(calls) / time.Since(began).Seconds(), err
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// direct is as much Streamable HTTP as the upstream needs: the floor for any proxy.
type direct struct {
	ctx        context.Context
	http       *http.Client
	url, token string
}

func dialHTTP(ctx context.Context, url, token string) (*client, error) {
	pool := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: inFlight}, Timeout: mcpclient.Patience}
	c := &client{Client: &mcpclient.Client{Transport: &direct{ctx, pool, url, token}}}
	return c, c.Initialize("bench")
}

func (d *direct) Exchange(id int64, message []byte) (mcpclient.Answer, error) {
	request, err := http.NewRequestWithContext(d.ctx, http.MethodPost, d.url, bytes.NewReader(message))
	if err != nil {
		return mcpclient.Answer{}, err
	}
	request.Header = http.Header{
		"Authorization": {"Bearer " + d.token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
	}
	response, err := d.http.Do(request)
	if err != nil {
		return mcpclient.Answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || id == 0 {
		return mcpclient.Answer{}, err
	}
	_, data, _ := bytes.Cut(body, []byte("data: "))
	return mcpclient.Decode(data)
}

func (d *direct) Close() { d.http.CloseIdleConnections() }
