package guard_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

var reads = []string{"getWorkspaceTree", "searchNotesByQuery", "getNoteById"}

func loggedIn(t *testing.T, options kontextedtest.Options, flags ...string) (*kontextedtest.Server, *clitest.User) {
	t.Helper()
	server, u := kontextedtest.New(t, options), clitest.NewUser(t)
	u.Login(server, flags...)
	server.Forget()
	return server, u
}

func tool(name, properties string, annotations map[string]any) kontextedtest.Tool {
	return kontextedtest.Tool{Name: name, Annotations: annotations, InputSchema: json.RawMessage(`{"type":"object","properties":{` + properties + `}}`)}
}

var readOnly = map[string]any{"readOnlyHint": true}

func TestTheWorkspaceIsHiddenAndPinned(t *testing.T) {
	t.Parallel()
	server, u := loggedIn(t, kontextedtest.Options{PageSize: 2}, "--write")
	client := u.Connect("--alias", "alpha")
	want.Contains(t, client.MustCall("getWorkspaceTree", nil).Text, "alphawelcome") // before any tools/list
	client.MustCall("getWorkspaceTree", clitest.Args{"workspaceSlug": "alpha"})
	refused := client.Call("getWorkspaceTree", clitest.Args{"workspaceSlug": "beta"})
	want.Equal(t, "isError", refused.IsError, true)
	want.Contains(t, refused.Text, `held to the workspace "alpha"`)
	want.Equal(t, "calls that arrived", len(server.Calls()), 2)

	want.Equal(t, "tools", len(client.Tools()), 14)
	want.Lacks(t, string(client.Request("tools/list", nil).Result), "workspaceSlug")
}

func TestWhichToolsAreOffered(t *testing.T) {
	t.Parallel()
	extra := []kontextedtest.Tool{
		tool("hinted", ``, readOnly),
		tool("list/things", ``, map[string]any{"title": "Things"}),
		tool("listAndPurge", ``, map[string]any{"readOnlyHint": false}),
		tool("listAndWipe", ``, map[string]any{"destructiveHint": true}),
		tool("quoted", ``, map[string]any{"readOnlyHint": "true", "ReadOnlyHint": true}),
		tool("badHeader", `"a":{"type":"number","x-mcp-header":"A"}`, readOnly),
		tool("twin", ``, readOnly), tool("twin", ``, nil),
	}
	for _, tt := range []struct {
		login, run string
		offered    []string
	}{
		{"", "", append(reads[:3:3], "hinted")},
		{"--write", "--write-off", append(reads[:3:3], "hinted")},
		{"--read-tool list*", "", append(reads[:3:3], "hinted", "list/things")},
		{"--allow-tool get* --allow-tool createNote", "", []string{"getWorkspaceTree", "getNoteById"}},
		{"--allow-tool *Note* --deny-tool create* --deny-tool search*", "--write", []string{"getNoteById", "updateNoteContent"}},
		{"--pin limit=many", "", []string{"getWorkspaceTree", "getNoteById", "hinted"}},
	} {
		t.Run(tt.login+" then "+tt.run, func(t *testing.T) {
			t.Parallel()
			server, u := loggedIn(t, kontextedtest.Options{ExtraTools: extra, NoSync: true}, strings.Fields(tt.login)...)
			client := u.Connect(strings.Fields("--alias alpha " + tt.run)...)
			want.Equal(t, "listed", client.ToolNames(), tt.offered)
			for _, tool := range server.Tools() {
				client.Call(tool.Name, nil)
			}
			var arrived []string
			for _, request := range server.Received("tools/call") {
				arrived = append(arrived, request.Message.Tool)
			}
			want.Equal(t, "callable", arrived, tt.offered)
		})
	}
}

func TestTheAdviceForAWithheldNoteToolCostsNoOtherTool(t *testing.T) {
	t.Parallel()
	_, u := loggedIn(t, kontextedtest.Options{}, "--write", "--deny-tool", "create*")
	offered := func() []string { return slices.Sorted(slices.Values(u.Connect("--alias", "alpha").ToolNames())) }
	wanted := append(offered(), "undoNote")
	slices.Sort(wanted)
	want.Contains(t, u.MustRun("tools", "--alias", "alpha").Stdout, "--allow-tool '*' --allow-tool undoNote")

	u.MustRun("set", "--alias", "alpha", "--allow-tool", "*", "--allow-tool", "undoNote")
	want.Equal(t, "tools", offered(), wanted)
	want.Contains(t, u.MustRun("tools", "--alias", "alpha").Stdout, "adding its exact name to --allow-tool")
}

func TestAPinIsTypedByEachToolsSchema(t *testing.T) {
	t.Parallel()
	server, u := loggedIn(t, kontextedtest.Options{ExtraTools: []kontextedtest.Tool{
		tool("number", `"project":{"type":"integer"}`, readOnly),
		tool("text", `"project":{"type":"string"}`, readOnly),
		{Name: "referred", Annotations: readOnly, InputSchema: json.RawMessage(
			`{"type":"object","$ref":"#/$defs/in","$defs":{"in":{"anyOf":[{"properties":{"project":{"enum":[42,43]}},"required":["project"]}]}}}`)},
		tool("none", ``, readOnly),
	}}, "--pin", "project=42")
	client := u.Connect("--alias", "alpha")
	for name, arguments := range map[string]string{"number": `{"project":42}`, "text": `{"project":"42"}`, "referred": `{"project":42}`, "none": `{}`} {
		server.Forget()
		client.MustCall(name, clitest.Args{})
		want.Contains(t, client.Call(name, clitest.Args{"project": 43}).Text, `fixes project to "42"`)
		calls := server.Received("tools/call")
		want.Equal(t, "calls that arrived", len(calls), 1)
		want.Contains(t, calls[0].Body, `"arguments":`+arguments)
	}
}

func TestAPinReachesAnArgumentWhereverTheSchemaPutsIt(t *testing.T) {
	t.Parallel()
	const project = `{"properties":{"project":{"type":"integer"}},"required":["project"]}`
	var tools []kontextedtest.Tool
	for name, schema := range map[string]string{
		"encoded": `"$ref":"#/definitions/In%3CT%3E","definitions":{"In<T>":` + project + `}`,
		"indexed": `"properties":{"n":{"anyOf":[{"type":"null"},{"type":"integer"}]},"project":{"$ref":"#/properties/n/anyOf/1"}}`,
		"branch":  `"if":{"required":["all"]},"else":` + project,
		"anchor":  `"$ref":"#in","$defs":{"in":{"$anchor":"in","allOf":[` + project + `]}}`,
	} {
		tools = append(tools, kontextedtest.Tool{Name: name, Annotations: readOnly, InputSchema: json.RawMessage(`{"type":"object",` + schema + `}`)})
	}
	server, u := loggedIn(t, kontextedtest.Options{ExtraTools: tools}, "--pin", "project=42", "--deny-tool", "*[A-Z]*")
	client := u.Connect("--alias", "alpha")
	for i, name := range []string{"encoded", "indexed", "branch"} {
		client.MustCall(name, nil)
		want.Contains(t, server.Received("tools/call")[i].Body, `"arguments":{"project":42}`)
	}
	want.Contains(t, client.Call("anchor", nil).Text, "withheld", "$ref that cannot be followed")
	want.Equal(t, "calls that arrived", len(server.Received("tools/call")), 3)
	want.Contains(t, string(client.Request("tools/list", nil).Result), `"else":{"properties":{}}`, `"allOf":[{"properties":{}}]`)
}

func TestNoSpellingGetsPast(t *testing.T) {
	t.Parallel()
	server, u := loggedIn(t, kontextedtest.Options{})
	client := u.Connect("--alias", "alpha")
	const write, other = `"name":"createNote","arguments":{"name":"n","title":"N"}`, `"name":"getWorkspaceTree","arguments":`
	var requests []string
	for _, rest := range []string{
		`"method":"tools/call","params":{` + write + `}`,
		`"method":"ping","method":"tools\/call","params":{` + write + `}`,
		`"method":"Tools/Call","params":{` + write + `}`,
		`"method":"tools/call ","params":{` + write + `}`,
		`"method":"notifications/initialized","params":{` + write + `}`,
		`"method":"admin/reset"`,
		`"method":"tools/call","params":["createNote",{}]`,
		`"method":"tools/call","params":{"name":"getNoteById",` + write + `}`,
		`"method":"tools/call","params":{"name":"getWorkspaceTree","Name":"createNote"}`,
		`"method":"tools/call","params":{"name":"getWorkspaceTree","n\u0061me":"createNote"}`,
		`"method":"tools/call","params":{"name":"getWorkspaceTree","ARGUMENTS":{"workspaceSlug":"beta"}}`,
		`"method":"tools/call","params":{` + other + `"{\"workspaceSlug\":\"beta\"}"}`,
		`"method":"tools/call","params":{` + other + `{"workspace\u0053lug":"beta"}}`,
		`"method":"tools/call","params":{` + other + `{"wor\u212aspaceslug":"beta"}}`,
		`"method":"tools/call","params":{` + other + `{"workspaceSlug":"alpha","workspaceSlug":["beta"]}}`,
	} {
		id := 100 + len(requests)
		requests = append(requests, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,%s}`, id, rest))
		client.Send(`{"jsonrpc":"2.0",` + rest + `}`)
		client.Send(requests[len(requests)-1])
		if answer := client.Answer(id); !answer.Failed() {
			t.Errorf("%s was answered with %s", rest, answer.Result)
		}
	}
	client.Send("[" + strings.Join(requests, ",") + "]")
	client.CloseStdin()
	client.Wait()
	want.Equal(t, "answers", len(client.Messages()), 1+2*len(requests))
	for _, request := range server.Requests() {
		if !slices.Contains([]string{"", "initialize", "notifications/initialized", "tools/list"}, request.Message.Method) || strings.Contains(request.Body, "createNote") {
			t.Errorf("the server got %s", request.Body)
		}
	}
}

func TestAnUnknownMethodPassesOnlyWithoutRestrictions(t *testing.T) {
	t.Parallel()
	server, u := kontextedtest.New(t, kontextedtest.Options{}), clitest.NewUser(t)
	u.Setenv("KONTEXTED_TOKEN", server.Mint())
	for flags, arrives := range map[string]int{"--write": 1, "": 0, "--write --workspace alpha": 0, "--write --deny-tool x": 0} {
		server.Forget()
		client := u.Connect(strings.Fields("serve mcp --url " + server.URL + " " + flags)...)
		client.Request("vendor/reindex", nil)
		client.Request("resources/list", nil)
		want.Equal(t, "with "+flags, []int{len(server.Received("vendor/reindex")), len(server.Received("resources/list"))}, []int{arrives, 1})
	}
}

func TestChangedToolsAreJudgedAfresh(t *testing.T) {
	t.Parallel()
	server, u := loggedIn(t, kontextedtest.Options{Sessions: true})
	server.SetTools(tool("sync", ``, readOnly))
	client := u.Connect("--alias", "alpha")
	client.MustCall("sync", nil)
	clitest.Eventually(t, "the stream", func() bool { return server.Streams() == 1 })

	server.SetTools(tool("sync", ``, nil))
	client.Await("notifications/tools/list_changed")
	want.Contains(t, client.Call("sync", nil).Text, "--write")

	server.SetTools(tool("sync", ``, readOnly))
	client.Await("notifications/tools/list_changed")
	client.MustCall("sync", nil)

	server.Stop() // and it comes back changed, without a word
	server.SetTools(tool("sync", ``, nil))
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	want.Contains(t, client.Call("sync", nil).Text, "--write")
	want.Equal(t, "calls that ran", len(server.Calls()), 2)
}

func TestTheLimitOnTools(t *testing.T) {
	t.Parallel()
	// With a stored profile, a list that is slow to come would give way to the remembered one.
	server, u := kontextedtest.New(t, kontextedtest.Options{PageSize: 4000}), clitest.NewUser(t)
	u.Setenv("KONTEXTED_TOKEN", server.Mint())
	tools := make([]kontextedtest.Tool, 10_001)
	for i := range tools {
		tools[i] = kontextedtest.Tool{Name: fmt.Sprint("t", i)}
	}
	server.SetTools(tools...)
	client := u.Connect("serve", "mcp", "--url", server.URL, "--write")
	want.Contains(t, client.Request("tools/list", nil).Text, "limit of 10,000 tools")
	server.SetTools(tools[1:]...)
	want.Equal(t, "tools", len(client.Tools()), 10_000)
}
