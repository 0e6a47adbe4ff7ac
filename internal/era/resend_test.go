package era_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestAWriteIsSentAgainOnlyOnAModernServersWord(t *testing.T) {
	t.Parallel()
	for _, code := range []int{rpc.CodeHeaderMismatch, rpc.CodeMissingCapability, rpc.CodeUnsupportedVersion} {
		for era, newScript := range map[string]func() *script{"legacy": legacyScript, "modern": modernScript} {
			t.Run(fmt.Sprint(code, " from a ", era, " server"), func(t *testing.T) {
				s := newScript()
				s.replies[rpc.CallTool] = fixed(fmt.Sprintf(`"error":{"code":%d,"message":"its own words"}`, code))
				client := s.proxy(t)
				client.Initialize()
				want.Equal(t, "the error", client.Call("t", nil).Text, "its own words")
				sent := 1
				if era == "modern" && code != rpc.CodeMissingCapability {
					sent = 2
				}
				want.Equal(t, "calls", len(s.requests(rpc.CallTool)), sent)
			})
		}
	}
}

func TestACallThatHasAskedForInputDoesNotStartAgain(t *testing.T) {
	s := modernScript()
	s.replies[rpc.CallTool] = func(params rpc.Object, _ func(string, string)) string {
		if params.Has("requestState") {
			return `"error":{"code":-32020,"message":"mismatch"}`
		}
		return `"result":{"resultType":"input_required","requestState":"half done"}`
	}
	client := s.proxy(t)
	client.Initialize()
	want.Contains(t, client.Call("t", nil).Text, "mismatch")
	want.Equal(t, "rounds", len(s.requests(rpc.CallTool)), 2)
}

func TestExtensionsCrossBetweenErasButTasksDoNot(t *testing.T) {
	t.Parallel()
	const ui, tasks = "io.modelcontextprotocol/ui", "io.modelcontextprotocol/tasks"
	offered := clitest.Args{"tasks": clitest.Args{}, "extensions": clitest.Args{ui: clitest.Args{"mimeTypes": []string{"text/html"}}, tasks: clitest.Args{}}}
	const theirs = `"capabilities":{"tools":{},"tasks":{},"extensions":{"` + ui + `":{},"` + tasks + `":{}}}`

	t.Run("to a legacy server", func(t *testing.T) {
		s := legacyScript()
		s.replies[rpc.Initialize] = fixed(`"result":{"protocolVersion":"2025-11-25",` + theirs + `}`)
		answer := s.proxy(t).Request(rpc.Discover, clitest.Args{"_meta": clitest.Args{rpc.MetaVersion: rpc.Modern, rpc.MetaCapabilities: offered}})
		want.Contains(t, s.requests(rpc.Initialize)[0], `"`+ui+`":{"mimeTypes":["text/html"]}`)
		want.Contains(t, string(answer.Result), ui)
		want.Lacks(t, s.requests(rpc.Initialize)[0]+string(answer.Result), "tasks")
	})
	t.Run("to a modern server", func(t *testing.T) {
		s := modernScript()
		s.replies[rpc.Discover] = fixed(`"result":{"supportedVersions":["2026-07-28"],` + theirs + `}`)
		client := s.proxy(t)
		answer := client.Request(rpc.Initialize, clitest.Args{"protocolVersion": rpc.Legacy, "capabilities": offered})
		client.MustCall("t", nil)
		want.Contains(t, s.requests(rpc.CallTool)[0], `"`+ui+`":{"mimeTypes":["text/html"]}`)
		want.Contains(t, string(answer.Result), ui, `"tools":{"listChanged":true}`)
		want.Lacks(t, s.requests(rpc.CallTool)[0]+string(answer.Result), "tasks")
	})
}

func TestAnEmptyCursorEndsOnlyALegacyList(t *testing.T) {
	t.Parallel()
	for era, tt := range map[string]struct {
		script *script
		tools  []string
	}{"legacy": {legacyScript(), []string{"first"}}, "modern": {modernScript(), []string{"first", "second"}}} {
		t.Run(era, func(t *testing.T) {
			tt.script.replies[rpc.ListTools] = func(params rpc.Object, _ func(string, string)) string {
				if params.Has("cursor") {
					return `"result":{"tools":[{"name":"second"}]}`
				}
				return `"result":{"tools":[{"name":"first"}],"nextCursor":""}`
			}
			tt.script.replies["prompts/list"] = fixed(`"result":{"prompts":[],"nextCursor":""}`)
			client := tt.script.proxy(t)
			prompts := client.Request("prompts/list", modern(clitest.Args{}))
			want.Equal(t, "a modern client is told to go on", rpc.AsObject(prompts.Result).Has("nextCursor"), era == "modern")
			want.Equal(t, "tools", client.ToolNames(), tt.tools)
		})
	}
}

func TestAGreetingOfListChangedHoldsUpNoHTTPCaller(t *testing.T) {
	t.Parallel()
	s := legacyScript()
	s.replies[rpc.Initialize] = func(_ rpc.Object, notify func(string, string)) string {
		notify(rpc.ToolsChanged, "{}")
		return `"result":{"protocolVersion":"2025-11-25",` + capabilities + `}`
	}
	endpoint := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Mcp-Session-Id", "one for each caller")
		s.ServeHTTP(w, r)
	}))
	address, _ := clitest.NewUser(t).ServeHTTP("serve", "mcp", "--url", endpoint, "--read-tool", "t", "--http-no-auth")
	a := connect(t, &mcp.StreamableClientTransport{Endpoint: address}, rpc.Legacy)
	want.Equal(t, "the call failed", must(a.CallTool(t.Context(), &mcp.CallToolParams{Name: "t"}))(t).IsError, false)
	want.Equal(t, "lists and calls", []int{len(s.requests(rpc.ListTools)), len(s.requests(rpc.CallTool))}, []int{1, 1})
}

func TestAStateThatIsNotOursNeverReachesALegacyServer(t *testing.T) {
	s := legacyScript()
	answer := s.proxy(t).Request(rpc.CallTool, modern(clitest.Args{"name": "t", "requestState": "from elsewhere"}))
	want.Contains(t, answer.Text, "requestState is unknown")
	want.Equal(t, "calls", len(s.requests(rpc.CallTool)), 0)
}
