//go:build interop

package interop_test

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
)

// TestEverything relays the protocol's reference server, which speaks the legacy
// era, to go-sdk's client.
func TestEverything(t *testing.T) {
	t.Parallel()
	const name = "@modelcontextprotocol/server-everything"
	script := filepath.Join(npmModules(t, name+"@2026.8.31"), name, "dist", "index.js")
	for transport, path := range map[string]string{"streamableHttp": "/mcp", "sse": "/sse"} {
		t.Run(transport, func(t *testing.T) {
			server, user := startNodeServer(t, "--import", "./testdata/announce.mjs", script, transport), clitest.NewUser(t)
			user.MustRun("login", "--url", server.url+path, "--alias", "everything", "--write")
			for _, version := range []string{rpc.Legacy, rpc.Modern} {
				t.Run(version, func(t *testing.T) {
					a := connectAssistant(t, user, version)
					t.Run("tools", a.tools)
					t.Run("progress", a.progress)
					t.Run("prompts", a.prompts)
					t.Run("resources", a.resources)
					t.Run("the server's own requests", a.serverRequests)
				})
			}
			t.Run("read-only", func(t *testing.T) {
				names := user.Connect("--alias", "everything", "--write-off").ToolNames()
				if !slices.Contains(names, "echo") || slices.Contains(names, "toggle-simulated-logging") {
					t.Errorf("tools = %v; want those annotated as reads, and no others", names)
				}
			})
		})
	}
}

// An sdkAssistant is go-sdk's client on the proxy's stdio.
type sdkAssistant struct {
	*mcp.ClientSession
	ctx     context.Context
	steps   atomic.Int64 // progress notifications
	updated atomic.Value // the last resource that was said to have changed
}

//nolint:staticcheck // sampling and roots are deprecated, and legacy servers still use them
func connectAssistant(t *testing.T, user *clitest.User, version string) *sdkAssistant {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	a := &sdkAssistant{ctx: ctx}
	client := mcp.NewClient(&mcp.Implementation{Name: "interop", Version: "1"}, &mcp.ClientOptions{
		CreateMessageHandler: func(_ context.Context, r *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			asked := r.Params.Messages[0].Content.(*mcp.TextContent).Text
			return &mcp.CreateMessageResult{Role: "assistant", Model: "shouter", Content: &mcp.TextContent{Text: strings.ToUpper(asked)}}, nil
		},
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "typed into the form"}}, nil
		},
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
			if r.Params.ProgressToken == "ours" {
				a.steps.Add(1)
			}
		},
		ResourceUpdatedHandler: func(_ context.Context, r *mcp.ResourceUpdatedNotificationRequest) { a.updated.Store(r.Params.URI) },
	})
	client.AddRoots(&mcp.Root{URI: "file:///project", Name: "project"})

	proxy := user.Command("--alias", "everything")
	proxy.Stderr = t.Output()
	var err error
	a.ClientSession, err = client.Connect(ctx, &mcp.CommandTransport{Command: proxy}, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { a.Close() })
	if got := a.InitializeResult(); got.ProtocolVersion != version || !strings.Contains(got.Instructions, "Everything") {
		t.Fatalf("connected at %s, with the instructions %.60q; want %s and the server's own", got.ProtocolVersion, got.Instructions, version)
	}
	return a
}

// answered returns a check that a request succeeded, and that its result, as JSON, holds wanted.
func answered(t *testing.T, wanted ...string) func(result any, err error) {
	return func(result any, err error) {
		t.Helper()
		if err != nil {
			t.Errorf("wanting %q: %v", wanted, err)
			return
		}
		text, _ := json.Marshal(result) // it has just been decoded
		wantText(t, "the result", string(text), wanted...)
	}
}

func (a *sdkAssistant) call(tool string, arguments clitest.Args) (*mcp.CallToolResult, error) {
	return a.CallTool(a.ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
}

func (a *sdkAssistant) tools(t *testing.T) {
	answered(t, `"echo"`, `"outputSchema"`, `"readOnlyHint":true`)(a.ListTools(a.ctx, nil))
	answered(t, "Echo: café ☕")(a.call("echo", clitest.Args{"message": "café ☕"}))
	answered(t, `"mimeType":"image/png"`)(a.call("get-tiny-image", clitest.Args{}))
	answered(t, `"structuredContent":{`, `"humidity":`)(a.call("get-structured-content", clitest.Args{"location": "Chicago"}))
	answered(t, `"isError":true`)(a.call("get-sum", clitest.Args{"a": "one"}))
}

func (a *sdkAssistant) progress(t *testing.T) {
	params := &mcp.CallToolParams{Name: "trigger-long-running-operation", Arguments: clitest.Args{"duration": 0.3, "steps": 3}}
	params.SetProgressToken("ours")
	answered(t, "operation completed")(a.CallTool(a.ctx, params))
	clitest.Eventually(t, "three progress notifications", func() bool { return a.steps.Load() == 3 })
}

func (a *sdkAssistant) prompts(t *testing.T) {
	answered(t, "simple-prompt", "args-prompt")(a.ListPrompts(a.ctx, nil))
	answered(t, "weather in Oslo")(a.GetPrompt(a.ctx, &mcp.GetPromptParams{Name: "args-prompt", Arguments: map[string]string{"city": "Oslo"}}))
	answered(t, `["Engineering"]`)(a.Complete(a.ctx, &mcp.CompleteParams{
		Ref:      &mcp.CompleteReference{Type: "ref/prompt", Name: "completable-prompt"},
		Argument: mcp.CompleteParamsArgument{Name: "department", Value: "Eng"},
	}))
}

func (a *sdkAssistant) resources(t *testing.T) {
	const uri = "demo://resource/dynamic/text/7"
	answered(t, "demo://resource/static/document/")(a.ListResources(a.ctx, nil))
	answered(t, "{resourceId}")(a.ListResourceTemplates(a.ctx, nil))
	answered(t, uri, "Resource 7")(a.ReadResource(a.ctx, &mcp.ReadResourceParams{URI: uri}))

	if err := a.Subscribe(a.ctx, &mcp.SubscribeParams{URI: uri}); err != nil {
		t.Fatal(err)
	}
	answered(t, "Started")(a.call("toggle-subscriber-updates", clitest.Args{}))
	clitest.Eventually(t, "news of the subscribed resource", func() bool { return a.updated.Load() == uri })
}

func (a *sdkAssistant) serverRequests(t *testing.T) {
	answered(t, "SAY THIS LOUDLY", "shouter")(a.call("trigger-sampling-request", clitest.Args{"prompt": "say this loudly"}))
	answered(t, "Name: typed into the form")(a.call("trigger-elicitation-request", clitest.Args{}))
	answered(t, "file:///project")(a.call("get-roots-list", clitest.Args{}))
}
