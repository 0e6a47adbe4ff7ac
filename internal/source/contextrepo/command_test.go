package contextrepo_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kontexted/kontexted-mcp/internal/source/contextrepo"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

var writingTools = []string{
	"add_to_collection", "create_collection", "create_document", "create_prompt", "delete_collection", "delete_document", "delete_prompt",
	"remove_from_collection", "restore_document_version", "restore_prompt_version", "update_collection", "update_document", "update_prompt",
}

func TestDefaultAddress(t *testing.T) {
	want.Equal(t, "url", contextrepo.Kind.WithDefaults(nil)["url"], "https://api.contextrepo.com")
}

func TestReadOnlyWithholdsTheWrites(t *testing.T) {
	user, f := newUser(t)
	c := user.Connect("serve", "context-repo")
	offered := c.ToolNames()
	withheld := slices.DeleteFunc(user.Connect("serve", "context-repo", "--write").ToolNames(), func(name string) bool { return slices.Contains(offered, name) })
	if slices.Sort(withheld); len(offered) != 14 || !slices.Equal(withheld, writingTools) {
		t.Errorf("offered %v and withheld %v", offered, withheld)
	}
	if names := user.Connect("serve", "context-repo", "--write", "--deny-tool", "delete_*").ToolNames(); len(names) != 24 {
		t.Errorf("without the deletes, offered %v", names)
	}
	for _, s := range steps(t) {
		if slices.Contains(writingTools, s.tool) && !c.Call(s.tool, s.args).Failed() {
			t.Errorf("%s was let through", s.tool)
		}
	}
	f.Expect()
}

func TestLoginStoresAllThatServingNeeds(t *testing.T) {
	user, f := newUser(t)
	login := user.MustRun("login", "context-repo", "--alias", "variable", "--write")
	want.Contains(t, login.Stdout+login.Stderr, "owner@example.com (prompts.read, documents.read)")
	user.Unsetenv("CONTEXTREPO_API_KEY")
	piped := user.RunWithStdin(key+"\r\n", "login", "context-repo", "--alias", "piped", "--with-token", "--url", f.URL+"/")
	if piped.Code != 0 {
		t.Fatal(piped.Stderr)
	}
	f.Expect("GET /v1/user/me", "GET /v1/user/me")
	for alias, tools := range map[string]int{"variable": 27, "piped": 14} {
		c := user.Connect("--alias", alias)
		want.Contains(t, c.MustCall("get_user_info", nil).Text, "# Owner")
		if got := len(c.Tools()); got != tools {
			t.Errorf("%s has %d tools; want %d", alias, got, tools)
		}
	}
	shown := user.MustRun("show-config")
	if all := login.Stdout + login.Stderr + piped.Stdout + piped.Stderr + shown.Stdout + shown.Stderr; strings.Contains(all, "s3cr3t") {
		t.Errorf("the key is in:\n%s", all)
	}
}

func TestLoginSuitsAKeyWithFewScopes(t *testing.T) {
	user, f := newUser(t)
	forbidden := canned{Status: 403, Body: `{"message":"Missing scope"}`}
	f.Answer(forbidden, forbidden)
	user.MustRun("login", "context-repo", "--alias", "documents")
	f.Expect("GET /v1/user/me", "GET /v1/prompts?limit=1", "GET /v1/documents?limit=1")

	for _, replies := range [][]canned{{forbidden, forbidden, forbidden}, {{Body: "{}"}}} {
		f.Answer(replies...)
		if got := user.Run("login", "context-repo", "--alias", "unproved"); got.Code == 0 {
			t.Errorf("%+v passed for proof", replies)
		}
	}
}

func TestLoginAtAWrongAddress(t *testing.T) {
	user, f := newUser(t)
	want.Contains(t, user.Run("login", "context-repo", "--alias", "work", "--url", f.URL+"/v1").Stderr, "no Context Repo API", "--url")
}

func TestARefusedKeyIsNeitherShownNorStored(t *testing.T) {
	user, _ := newUser(t)
	user.Setenv("CONTEXTREPO_API_KEY", "wrong_s3cr3t")
	login := user.Run("login", "context-repo", "--alias", "work")
	want.Contains(t, login.Stderr, "Authentication failed: API key not found: [redacted]", "begin with gm_")
	want.Lacks(t, login.Stderr, "..")
	if stored := user.Run("show-config", "--alias", "work"); login.Code == 0 || stored.Code == 0 {
		t.Errorf("login exited with %d, and show-config with %d", login.Code, stored.Code)
	}
	c := user.Connect("serve", "context-repo", "--debug")
	want.Contains(t, c.Call("get_user_info", nil).Text, "Authentication failed")
	want.Contains(t, c.Request("prompts/list", nil).Text, "Authentication failed")
	want.Contains(t, c.Request("resources/read", object{"uri": "contextrepo://capabilities"}).Text, "Authentication failed")
	c.AwaitStderr("GET /v1/mcp/capabilities")
	if all := login.Stdout + login.Stderr + c.Stdout() + c.Stderr(); strings.Contains(all, "s3cr3t") {
		t.Errorf("the key is in:\n%s", all)
	}
}

func TestUnusableKeyIsAnImmediateError(t *testing.T) {
	user, f := newUser(t)
	for _, value := range []string{"", "gm_a\nb"} {
		user.Setenv("CONTEXTREPO_API_KEY", value)
		for _, args := range [][]string{{"serve", "context-repo"}, {"login", "context-repo", "--alias", "work"}} {
			if got := user.Run(args...); got.Code != 2 || got.Stdout != "" || !strings.Contains(got.Stderr, "CONTEXTREPO_API_KEY") {
				t.Errorf("%v with the key %q gave %+v", args, value, got)
			}
		}
	}
	f.Expect()
}

func TestPrompts(t *testing.T) {
	user, f := newUser(t)
	c := user.Connect("serve", "context-repo")
	want.Contains(t, string(c.Request("prompts/list", nil).Result), `"prompts":[]`)
	f.Edit(func() {
		f.create("prompts", object{
			"title": "Review", "description": "Checks code", "content": "Review ${file} in ${ language }; ${file}, ${PORT:-80}.",
			"variables": []object{{"name": "language", "description": "Its language"}},
		})
		for range 249 {
			f.create("prompts", object{"title": "More", "content": "Text"})
		}
	})
	f.Requests()
	var list mcp.ListPromptsResult
	if err := json.Unmarshal(c.Request("prompts/list", nil).Result, &list); err != nil || len(list.Prompts) != 250 || list.NextCursor != "" {
		t.Fatalf("listed %d prompts and the cursor %q: %v", len(list.Prompts), list.NextCursor, err)
	}
	if n := len(f.Requests()); n > 3+60 {
		t.Errorf("listing took %d requests", n)
	}
	first, _ := json.Marshal(list.Prompts[0])
	want.Equal(t, "prompt", string(first),
		`{"arguments":[{"name":"language","description":"Its language"},{"name":"file"}],"description":"Review — Checks code","name":"p1","title":"Review"}`)

	want.Contains(t, string(c.Request("prompts/get", object{"name": "p1", "arguments": object{"file": "${language}.go", "language": "Go"}}).Result),
		`"description":"Review"`, `"role":"user"`, `"text":"Review ${language}.go in Go; ${language}.go, ${PORT:-80}."`)
	want.Contains(t, string(c.Request("prompts/get", object{"name": "p1"}).Result), `"text":"Review ${file} in ${ language }; `)
	f.Requests()
	for _, name := range []string{"../documents/d1", "", "p999"} {
		if got := c.Request("prompts/get", object{"name": name}); got.Error == nil || got.Error.Code != jsonrpc.CodeInvalidParams {
			t.Errorf("the name %q gave %+v", name, got)
		}
	}
	if got := c.Request("prompts/get", nil); got.Error == nil {
		t.Errorf("no parameters gave %s", got.Result)
	}
	f.Expect("GET /v1/prompts/p999")
}

func TestListingReadsEachVersionOnce(t *testing.T) {
	c, f := serve(t)
	const list, read = "GET /v1/prompts?limit=100", "GET /v1/prompts/p1"
	f.Edit(func() { f.create("prompts", object{"content": "${old}"}) })
	for range 2 {
		want.Contains(t, string(c.Request("prompts/list", nil).Result), `"arguments":[{"name":"old"}]`)
	}
	f.Expect(list, read, list)
	f.Edit(func() { f.update(f.find("prompts", "p1"), object{"content": "${new}"}) })
	want.Contains(t, string(c.Request("prompts/list", nil).Result), `"arguments":[{"name":"new"}]`)
	f.Expect(list, read)
}

func TestAVeryLongPromptListGoesOnByCursor(t *testing.T) {
	c, f := serve(t)
	var pages []canned
	for i := range 51 {
		pages = append(pages, canned{Body: fmt.Sprintf(`{"data":[{"id":"p%d","content":"x"}],"pagination":{"cursor":"after%[1]d","hasMore":%t}}`, i, i < 50)})
	}
	f.Answer(pages...)
	want.Contains(t, string(c.Request("prompts/list", nil).Result), `"name":"p49"`, `"nextCursor":"after49"`)
	f.Requests()
	want.Contains(t, string(c.Request("prompts/list", object{"cursor": "after49"}).Result), `"name":"p50"`)
	f.Expect("GET /v1/prompts?cursor=after49&limit=100")
}

func TestResource(t *testing.T) {
	user, f := newUser(t)
	c := user.Start("serve", "context-repo")
	want.Contains(t, string(c.Initialize().Result), `"prompts":{`, `"resources":{`, `"tools":{`, `"name":"context-repo"`)
	want.Contains(t, string(c.Request("resources/list", nil).Result), `"uri":"contextrepo://capabilities"`)
	f.Expect()
	want.Contains(t, string(c.Request("resources/read", object{"uri": "contextrepo://capabilities"}).Result),
		`"mimeType":"application/json"`, `"text":"{\n  \"data\": {\n    \"version\": 1\n  }\n}"`)
}
