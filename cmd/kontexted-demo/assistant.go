package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/cli"
	"github.com/kontexted/kontexted-mcp/internal/testing/mcpclient"
)

// An assistant is an MCP client on the stdin and stdout of a running proxy.
type assistant struct {
	*mcpclient.Client
	proxyEnded chan struct{}
}

func startAssistant(ctx context.Context, proxyArgs []string) (*assistant, error) {
	stdin, requests := io.Pipe()
	answers, stdout := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		var stderr strings.Builder
		code := cli.Run(ctx, proxyArgs, stdin, stdout, &stderr)
		cause := fmt.Errorf("the proxy exited with code %d: %s", code, stderr.String())
		stdin.CloseWithError(cause)
		stdout.CloseWithError(cause)
	}()
	a := &assistant{&mcpclient.Client{Transport: mcpclient.NewStdio(requests, answers)}, ended}
	if err := a.Initialize("kontexted-demo"); err != nil {
		a.stop()
		return nil, err
	}
	return a, nil
}

// stop waits for the proxy, which must be gone before its home is removed.
func (a *assistant) stop() {
	if a != nil {
		a.Close()
		<-a.proxyEnded
	}
}

// A reply is what a model would read after calling a tool.
type reply struct {
	text    string
	refused bool
}

type arguments = map[string]any

func (a *assistant) call(tool string, args arguments) (reply, error) {
	answer, err := a.Call(tool, args)
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return reply{refusal.Message, true}, nil
	}
	return reply{answer.Text(), answer.Result.IsError}, err
}
