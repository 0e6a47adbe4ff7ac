//go:build assistants && linux

package assistants_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

const question = "Which bed shall be sown?"

// elicit has the model call a tool of a legacy server, which asks the user to fill in
// a form with fields. It returns what the server makes of the answer.
func elicit(s *session, fields object, flags ...string) string {
	s.t.Helper()
	var runs atomic.Int64
	server := mcp.NewServer(&mcp.Implementation{Name: "garden"}, &mcp.ServerOptions{SupportedProtocolVersions: []string{"2025-11-25"}})
	sow := &mcp.Tool{Name: "planSowing", InputSchema: object{"type": "object"}, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
	server.AddTool(sow, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		runs.Add(1)
		answer, err := req.Session.Elicit(ctx, &mcp.ElicitParams{Message: question, RequestedSchema: object{"type": "object", "properties": fields}})
		if err != nil {
			return nil, err
		}
		text := "the user chose " + answer.Action + " with " + encode(answer.Content)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	defer web.Close()
	defer web.CloseClientConnections()

	s.MustRun("login", "--url", web.URL+"/mcp", "--alias", "prod", "--store", "keyring")
	s.install()
	results := s.converse([]call{{"planSowing", object{}}}, flags...)
	want.Equal(s.t, "runs of the tool", runs.Load(), 1)
	return results[0]
}

// Without a terminal, Claude Code lets a hook see the form and answer it.
func TestClaudeCodeAnswersALegacyServer(t *testing.T) {
	isolated(t, claudeCode, func(s *session) {
		s.save("answer", encode(object{"hookSpecificOutput": object{"hookEventName": "Elicitation", "action": "accept", "content": object{"bed": "north"}}}))
		s.save(".claude/settings.json", `{"hooks": {"Elicitation": [{"hooks": [{"type": "command", "command": "cat >~/asked; cat ~/answer"}]}]}}`)
		want.Contains(t, elicit(s, object{"bed": object{"type": "string"}}), `the user chose accept with {"bed":"north"}`)
		asked, err := os.ReadFile(filepath.Join(s.Home, "asked"))
		must(t, err)
		want.Contains(t, string(asked), question)
	})
}

// Without a terminal, Codex accepts only a form that has no fields, and only when it asks for no approvals.
func TestCodexAnswersALegacyServer(t *testing.T) {
	isolated(t, codex, func(s *session) {
		want.Contains(t, elicit(s, object{}, "--dangerously-bypass-approvals-and-sandbox"), "the user chose accept")
	})
}
