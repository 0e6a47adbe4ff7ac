//go:build interop

package interop_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
)

// A clientScenario is a running mock server, and what its user is told about it.
type clientScenario struct {
	name, url string
	given     struct {
		ClientID     string         `json:"client_id"`
		ClientSecret string         `json:"client_secret"`
		PrivateKey   string         `json:"private_key_pem"`
		ToolCalls    []clitest.Args `json:"toolCalls"`
	}
}

func readClientScenario(t *testing.T, file string) (s clientScenario) {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(string(text), "\n")
	s.name, s.url = lines[0], lines[1]
	if err := json.Unmarshal([]byte(lines[2]), &s.given); err != nil && lines[2] != "" {
		t.Fatal(err)
	}
	return s
}

// play logs in and uses the server as a 2025-11-25 assistant, up to the first failure.
func (s clientScenario) play(t *testing.T) error {
	user := clitest.NewUser(t)
	if login := user.Run(s.loginArgs(t, user)...); login.Code != 0 {
		return fmt.Errorf("login exited %d: %s", login.Code, login.Stderr)
	}
	a := &formFiller{Client: user.Start("--alias", "t", "--interactive"), t: t}
	var server struct{ Capabilities map[string]json.RawMessage }
	a.ask("initialize", &server, clitest.Args{
		"protocolVersion": "2025-11-25",
		"capabilities":    clitest.Args{"elicitation": clitest.Args{}, "roots": clitest.Args{}, "sampling": clitest.Args{}},
		"clientInfo":      clitest.Args{"name": "conformance", "version": "1"},
	})
	a.Notify("notifications/initialized", nil)

	var offered struct {
		Tools     []listedTool
		Resources []struct{ URI string }
		Prompts   []struct{ Name string }
	}
	a.ask("tools/list", &offered, clitest.Args{})
	for _, call := range s.calls(offered.Tools) {
		a.ask("tools/call", new(struct{}), call)
	}
	if s.name == "http-standard-headers" {
		a.ask("resources/list", &offered, clitest.Args{})
		a.ask("prompts/list", &offered, clitest.Args{})
	}
	for _, resource := range offered.Resources {
		a.ask("resources/read", new(struct{}), clitest.Args{"uri": resource.URI})
	}
	for _, prompt := range offered.Prompts {
		a.ask("prompts/get", new(struct{}), clitest.Args{"name": prompt.Name})
	}
	a.CloseStdin()
	a.Wait()
	return a.failure
}

// loginArgs never has --scope, because choosing the scope is what some scenarios test.
func (s clientScenario) loginArgs(t *testing.T, user *clitest.User) []string {
	args := []string{"login", "--url", s.url, "--alias", "t", "--write", "--callback-port", "0"}
	if s.name == "auth/basic-cimd" {
		args = append(args, "--client-metadata-url", "https://conformance-test.local/client-metadata.json") // only ever an id
	}
	if strings.HasPrefix(s.name, "auth/client-credentials") {
		args = append(args, "--grant", "client-credentials")
	}
	if s.given.ClientID != "" {
		args = append(args, "--client-id", s.given.ClientID)
	}
	if s.given.ClientSecret != "" {
		user.Setenv("KONTEXTED_CLIENT_SECRET", s.given.ClientSecret)
	}
	if s.given.PrivateKey != "" {
		key := filepath.Join(user.Home, "key.pem")
		if err := os.WriteFile(key, []byte(s.given.PrivateKey), 0o600); err != nil {
			t.Fatal(err)
		}
		args = append(args, "--private-key-file", key)
	}
	return args
}

type listedTool struct {
	Name        string
	InputSchema json.RawMessage
}

type formSchema struct {
	Required   []string
	Properties map[string]struct{ Type, Default any }
}

// calls returns the calls that the scenario asks for, or else one of each tool.
func (s clientScenario) calls(tools []listedTool) (calls []clitest.Args) {
	if s.given.ToolCalls != nil {
		return s.given.ToolCalls
	}
	if strings.HasPrefix(s.name, "auth/") {
		return []clitest.Args{{"name": "test-tool", "arguments": clitest.Args{}}}
	}
	for _, tool := range tools {
		switch {
		case tool.Name == "json_schema_2020_12_tool": // the mock compares this with what it listed
			return []clitest.Args{{"name": "json_schema_echo", "arguments": clitest.Args{"schema": tool.InputSchema}}}
		case s.name == "json-schema-ref-no-deref": // the mock only lists
			return nil
		}
		var schema formSchema
		_ = json.Unmarshal(tool.InputSchema, &schema) // the mock complains of missing arguments
		arguments := clitest.Args{}
		for _, name := range schema.Required {
			arguments[name] = clitest.Args{"number": 2, "integer": 2, "boolean": true, "string": "x"}[fmt.Sprint(schema.Properties[name].Type)]
		}
		calls = append(calls, clitest.Args{"name": tool.Name, "arguments": arguments})
	}
	return calls
}

// A formFiller is an assistant that grants whatever the server asks of it.
type formFiller struct {
	*clitest.Client
	t       *testing.T
	handled int // messages so far
	failure error
}

// ask decodes the answer to a request into result. After a failure it does nothing.
func (a *formFiller) ask(method string, result any, params clitest.Args) {
	if a.failure != nil {
		return
	}
	id := a.Begin(method, params)
	clitest.Eventually(a.t, "the answer to "+method, func() (answered bool) {
		for _, message := range a.Messages()[a.handled:] {
			a.handled++
			if message.Method != "" && message.ID != nil {
				a.Respond(message, grant(message))
			}
			answered = answered || message.Method == "" && string(message.ID) == strconv.Itoa(id)
		}
		return answered
	})
	if answer := a.Answer(id); answer.Failed() {
		a.failure = fmt.Errorf("%s: %s", method, answer.Text)
	} else {
		a.failure = json.Unmarshal(answer.Result, result)
	}
}

func grant(request clitest.Message) clitest.Args {
	switch request.Method {
	case "roots/list":
		return clitest.Args{"roots": []string{}}
	case "sampling/createMessage":
		return clitest.Args{"role": "assistant", "model": "none", "content": clitest.Args{"type": "text", "text": "ok"}}
	case "elicitation/create":
		var form struct{ RequestedSchema formSchema }
		_ = json.Unmarshal(request.Params, &form) // the mock complains of missing fields
		content := clitest.Args{}
		for name, field := range form.RequestedSchema.Properties {
			if field.Default != nil {
				content[name] = field.Default
			} else if field.Type == "boolean" {
				content[name] = true
			}
		}
		return clitest.Args{"action": "accept", "content": content}
	}
	return clitest.Args{}
}
