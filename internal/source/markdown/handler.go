package markdown

import (
	"context"
	"fmt"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/source"
)

const maxArgument = 4096 // bytes of a term, a query or a path

// A call is one use of a tool.
type call struct {
	target   target
	limit    int // characters in its result
	progress func(message string)
	ranks    bool // it will use the index
	strict   bool // no cached answer will do
}

// handler makes a tool of run. As in Context Bank, a result is one block of indented JSON.
func handler[Args interface{ where() place }](l *library, run func(context.Context, *call, Args) (any, error)) func(context.Context, *source.Call, Args) (source.Result, error) {
	return func(ctx context.Context, req *source.Call, args Args) (source.Result, error) {
		target, err := l.choose(args.where())
		if err != nil {
			return source.Result{}, err
		}
		result, err := run(ctx, &call{target: target, limit: req.Limit, progress: req.Progress}, args)
		if err != nil {
			return source.Result{}, err
		}
		return source.Result{Text: encode(result)}, nil
	}
}

func required(name, value string) error {
	switch {
	case value == "":
		return fmt.Errorf("%s is required, and must not be empty", name)
	case len(value) > maxArgument:
		return fmt.Errorf("%s is longer than the limit of 4,096 bytes", name)
	}
	return nil
}

// atMostEvery drops the messages that come within interval of the last one said.
func atMostEvery(interval time.Duration, say func(message string)) func(message string) {
	var last time.Time
	return func(message string) {
		if time.Since(last) >= interval {
			last = time.Now()
			say(message)
		}
	}
}
