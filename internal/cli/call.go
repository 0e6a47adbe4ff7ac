package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/guard"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

func (a *app) callCommand() *cli.Command {
	return &cli.Command{
		Name:      "call",
		Usage:     "run one tool",
		ArgsUsage: "TOOL [KEY=VALUE ...]",
		Description: describe("Each value is typed by the tool's schema. It exits with 1 if the tool reports an error.",
			"call --alias prod searchNotes query='how are retries limited' limit=5"),
		Flags:  slices.Concat(profileFlags(), writeFlags(), []cli.Flag{textFlag("args", "the arguments as a `JSON` object"), jsonFlag(), resultLimitFlag(), debugFlag()}),
		Action: a.call,
	}
}

// A pair is one KEY=VALUE of the command line.
type pair struct{ key, value string }

func parsePairs(tool string, words []string) ([]pair, error) {
	var pairs []pair
	for _, word := range words {
		key, value, ok := strings.Cut(word, "=")
		switch key = strings.TrimSpace(key); {
		case strings.HasPrefix(key, "-"):
			return nil, usagef("flags go before the tool's name: '%s call %s ... %s'", program, key, tool)
		case !ok || key == "":
			return nil, usagef("each argument after the tool's name must be KEY=VALUE; quote a value that has spaces, and give a JSON object with --args")
		case slices.ContainsFunc(pairs, func(p pair) bool { return p.key == key }):
			return nil, usagef(`%s is given twice; a list is one JSON value, as in %[1]s='["a","b"]'`, key)
		}
		pairs = append(pairs, pair{key, value})
	}
	return pairs, nil
}

func (a *app) call(c *cli.Context) error {
	name := strings.TrimSpace(c.Args().First())
	if name == "" {
		return usagef("call needs the name of a tool; '%s tools' lists them", program)
	}
	arguments, err := rpc.ParseObject([]byte(strings.TrimPrefix(text(c, "args"), "\ufeff")))
	if err != nil {
		return usagef(`--args takes a JSON object, such as '{"query":"roadmap"}'`)
	}
	pairs, err := parsePairs(name, c.Args().Tail())
	if err != nil {
		return err
	}
	ch, err := a.follow(c, nil)
	if err != nil {
		return err
	}
	defer ch.Close()
	verdicts, err := ch.ReviewOrRecall(c.Context)
	if err != nil {
		return err
	}
	var names []string
	tool := new(guard.Tool) // of one that is not listed, every value is a string
	for _, v := range verdicts {
		if names = append(names, v.Tool.Name); v.Tool.Name == name {
			tool = v.Tool
		}
	}
	for _, p := range pairs {
		value, err := tool.Value(p.key, p.value)
		if err != nil {
			return usagef("%w", err)
		}
		arguments = arguments.With(p.key, value)
	}
	// Many servers, Kontexted among them, ignore an argument that is mistyped.
	for _, argument := range arguments {
		if known := tool.Arguments(); len(known) > 0 && !tool.Declares(argument.Key) {
			a.warnf("%s does not declare the argument %q%s", name, argument.Key, suggest(argument.Key, known))
		}
	}
	result, err := ch.Call(c.Context, name, arguments)
	if tool.Name == "" && errors.Is(err, guard.ErrRefused) {
		return fmt.Errorf("%w%s; '%s tools' lists them", err, suggest(name, names), program)
	} else if err != nil {
		return err
	}
	if err := a.printResult(result, c.Bool("json")); err != nil || !rpc.AsObject(result).IsTrue("isError") {
		return err
	}
	return fmt.Errorf("%s reported an error", name)
}

// blockText returns what can be shown as text of one block of a result.
func blockText(block rpc.Object) string {
	switch kind, resource := block.Text("type"), block.Object("resource"); {
	case kind == "text":
		return block.Text("text")
	case kind == "resource" && resource.Has("text"):
		return resource.Text("text")
	case kind == "resource_link":
		return block.Text("uri")
	default:
		return fmt.Sprintf("[%q content; --json shows it]", kind)
	}
}

func (a *app) printResult(raw json.RawMessage, asJSON bool) error {
	result := rpc.AsObject(raw)
	if asJSON {
		return a.printJSON(raw)
	}
	if len(result.List("content")) == 0 && result.Has("structuredContent") {
		return a.printJSON(result.Get("structuredContent"))
	}
	for _, raw := range result.List("content") {
		line := strings.TrimSuffix(blockText(rpc.AsObject(raw)), "\n")
		if isTerminal(a.stdout) {
			line = printable(line)
		}
		if _, err := fmt.Fprintln(a.stdout, line); err != nil {
			return err
		}
	}
	return nil
}
