package hostedtest

import (
	"regexp"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
)

// An Assistant is a client that our tools know as one, and so send short results.
type Assistant struct {
	*clitest.Client
	t testing.TB
}

// ConnectAssistant starts the command, and makes the handshake in an assistant's name.
func ConnectAssistant(t testing.TB, user *clitest.User, args ...string) Assistant {
	t.Helper()
	c := user.Start(args...)
	info := clitest.Args{"name": "opencode", "version": "1"}
	if answer := c.Request(rpc.Initialize, clitest.Args{"protocolVersion": rpc.Legacy, "capabilities": clitest.Args{}, "clientInfo": info}); answer.Failed() {
		t.Fatal(answer.Text)
	}
	c.Notify(rpc.Initialized, nil)
	return Assistant{c, t}
}

var wayOn = regexp.MustCompile(`\b(offset|limit|start_line|cursor|resume)[ =](?:(\d+)|"([^"]+)")`)

// ReadAll calls a tool, and again as each result tells it to, until one names no way
// to go on. Every result must keep to the limit, and there must be more than one.
func (a Assistant) ReadAll(tool string, arguments clitest.Args) (answers []clitest.Message) {
	a.t.Helper()
	for len(answers) < 100 {
		answer := a.MustCall(tool, arguments)
		answers = append(answers, answer)
		text, lines, structured := len(answer.Text), strings.Count(answer.Text, "\n"), len(rpc.AsObject(answer.Result).Get("structuredContent"))
		if max(text, structured) > source.AssistantBytes || lines > source.AssistantLines {
			a.t.Fatalf("%s gave %d bytes of text in %d lines, and %d bytes of structured content", tool, text, lines, structured)
		}
		changes := wayOn.FindAllStringSubmatch(answer.Text, -1)
		if changes == nil && len(answers) == 1 {
			a.t.Fatalf("%s was not cut, or gave no way to go on", tool)
		} else if changes == nil {
			return answers
		}
		if delete(arguments, "resume"); changes[len(changes)-1][1] != "resume" {
			delete(arguments, "offset")
		}
		for _, change := range changes {
			arguments[change[1]] = change[2] + change[3]
		}
	}
	a.t.Fatalf("%s never comes to an end", tool)
	return nil
}

// Matches returns what the texts of answers hold of a regular expression, in order.
func Matches(expression string, answers ...clitest.Message) (matches []string) {
	for _, answer := range answers {
		matches = append(matches, regexp.MustCompile(expression).FindAllString(answer.Text, -1)...)
	}
	return matches
}
