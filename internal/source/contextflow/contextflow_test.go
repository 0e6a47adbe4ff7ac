package contextflow_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/contextflow"
	"github.com/kontexted/kontexted-mcp/internal/testing/hostedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

type canned = hostedtest.Canned

const twoFragments = "### [1] src/auth.ts (L10–12) · 88% match · typescript\n```typescript\nrenew(session)\n```\n\n" +
	"### [2] README.md (L1–3) · 63% match\n````\n```sh\nmake\n```\n````"

func TestDefaultAddress(t *testing.T) {
	want.Equal(t, "url", contextflow.Kind.WithDefaults(nil)["url"], "https://backend2-contextflow.frogland.tech")
}

func TestToolList(t *testing.T) {
	c, service := serve(t, asCoded)
	hostedtest.SnapshotTools(t, c.Request("tools/list", nil).Result)
	service.Expect()
}

func TestInfoAndSearch(t *testing.T) {
	for name, e := range map[string]edition{"as coded": asCoded, "as documented": asDocumented} {
		t.Run(name, func(t *testing.T) {
			c, service := serve(t, e)
			want.Equal(t, "info", c.MustCall("get_context_info", nil).Text,
				"Snapshot: shop\nBranch: main\nStatus: ready\nFiles indexed: 312\nVectorized chunks: 1,847\nDescription: The shop\nCreated: 2026-03-31T10:00:00Z")
			want.Equal(t, "search", c.MustCall("search_context", object{"query": "renew"}).Text, "Found 2 relevant fragments (42ms):\n\n"+twoFragments)
			want.Contains(t, c.MustCall("search_context", object{"query": "x", "top_k": "20", "threshold": 0, "extra": 1}).Text, "Found 3 ")
			want.Contains(t, c.MustCall("search_context", object{"query": "x", "top_k": nil, "threshold": 1}).Text,
				"No relevant code fragments found for this query.\n", "lower threshold", "get_context_info")
			service.Expect("GET "+route,
				"POST "+route+`/query {"query":"renew","threshold":0.45,"topK":6}`,
				"POST "+route+`/query {"query":"x","threshold":0,"topK":20}`,
				"POST "+route+`/query {"query":"x","threshold":1,"topK":6}`)
		})
	}
}

func TestAskUsesChat(t *testing.T) {
	c, service := serve(t, asDocumented)
	want.Equal(t, "answer", c.MustCall("ask_context", object{"question": "How?"}).Text, "By renew.\n\n**Sources used:**\n"+
		"  1. `src/auth.ts` L10–12 (88% match)\n  2. `README.md` L1–3 (63% match)\n  3. `main.go` L5–5 (35% match)\n\n_Generated in 900ms_")
	service.Expect("POST " + route + `/chat {"question":"How?","topK":8}`)

	service.Answer(canned{Body: "{\"answer\":\"So:\\n```go\\nrun()\",\"processingTimeMs\":7}"})
	want.Equal(t, "open fence", c.MustCall("ask_context", object{"question": "How?"}).Text, "So:\n```go\nrun()\n```\n\n_Generated in 7ms_")
}

func TestAskFallsBackToFragments(t *testing.T) {
	c, service := serve(t, asCoded)
	for _, chat := range [][]canned{nil, {{Status: 405}}, {{Status: 400}}, {{Body: `{"answer":" "}`}}, {{Body: `{"results":[]}`}}, {{Body: "<html>"}}} {
		service.Answer(chat...)
		want.Contains(t, c.MustCall("ask_context", object{"question": "How?", "top_k": 3}).Text,
			"Found 3 relevant fragments for \"How?\" (42ms):\n\n"+twoFragments, "no written answer")
		service.Expect("POST "+route+`/chat {"question":"How?","topK":3}`, "POST "+route+`/query {"query":"How?","threshold":0.3,"topK":3}`)
	}
	service.Answer(canned{Status: 404}, canned{Body: `{"results":[]}`})
	want.Contains(t, c.MustCall("ask_context", object{"question": "How?"}).Text, "No relevant code fragments found for this question.\n")
}

func TestAskSearchesWhenChatIsBroken(t *testing.T) {
	c, service := serve(t, asDocumented)
	for _, status := range []int{403, 500} {
		service.Answer(slices.Repeat([]canned{{Match: "POST " + route + "/chat", Status: status, RetryAfter: "0"}}, 3)...)
		want.Contains(t, c.MustCall("ask_context", object{"question": "How?"}).Text, twoFragments, fmt.Sprintf("no written answer (HTTP %d)", status))
	}
}

func TestAskReportsWhatASearchWouldMeetToo(t *testing.T) {
	c, service := serve(t, asDocumented)
	service.Answer(canned{Status: 429, RetryAfter: "60"})
	want.Contains(t, c.Call("ask_context", object{"question": "How?"}).Text, "Error: Rate limit exceeded")
	want.Equal(t, "requests", len(service.Requests()), 1)

	private := canned{Status: 403, Body: `{"error":"Snapshot is private"}`}
	service.Answer(private, private)
	want.Contains(t, c.Call("ask_context", object{"question": "How?"}).Text, "Error: Permission denied: Snapshot is private", "CONTEXTFLOW_TOKEN")
}

func TestAnotherReplyIsNotAnEmptySearch(t *testing.T) {
	c, service := serve(t, asCoded)
	service.Answer(canned{Body: `{"data":{"results":[{"content":"x"}]}}`})
	want.Contains(t, c.Call("search_context", object{"query": "x"}).Text, "Error: the reply is not the result of a search")
}

func TestBadArgumentsSendNothing(t *testing.T) {
	c, service := serve(t, asDocumented)
	for _, tt := range []struct {
		tool string
		args object
		want string
	}{
		{"search_context", object{"query": " "}, "query must not be empty"},
		{"search_context", object{"query": "x", "top_k": 0}, "top_k must be a whole number from 1 to 20"},
		{"search_context", object{"query": "x", "top_k": 21}, "top_k must be a whole number from 1 to 20"},
		{"search_context", object{"query": "x", "threshold": 1.1}, "threshold must be a number from 0 to 1"},
		{"ask_context", nil, "question is required"},
		{"ask_context", object{"question": "x", "top_k": 2}, "top_k must be a whole number from 3 to 12"},
		{"ask_context", object{"question": "x", "top_k": 13}, "top_k must be a whole number from 3 to 12"},
	} {
		if got := c.Call(tt.tool, tt.args); !got.IsError || got.Text != "Error: "+tt.want {
			t.Errorf("%s %v gave %q; want %q", tt.tool, tt.args, got.Text, tt.want)
		}
	}
	service.Expect()
}

func TestMissingFieldsLeaveNoTrace(t *testing.T) {
	c, service := serve(t, asDocumented)
	service.Answer(
		canned{Body: `{"name":"shop","branch":null,"totalFiles":0,"chunksCount":1234567}`},
		canned{Body: `{"results":[{"content":"x"}]}`},
		canned{Body: `{"answer":"Yes.","chunks":[{"filePath":"a.go"}]}`},
	)
	want.Equal(t, "info", c.MustCall("get_context_info", nil).Text, "Snapshot: shop\nFiles indexed: 0\nVectorized chunks: 1,234,567")
	want.Equal(t, "search", c.MustCall("search_context", object{"query": "x"}).Text, "Found 1 relevant fragments:\n\n### [1]\n```\nx\n```")
	want.Equal(t, "ask", c.MustCall("ask_context", object{"question": "x"}).Text, "Yes.\n\n**Sources used:**\n  1. `a.go`")
}

func TestSearchIsRetriedAndBounded(t *testing.T) {
	c, service := serve(t, asCoded)
	service.Answer(canned{Status: 429, RetryAfter: "0"}, canned{Status: 503, RetryAfter: "0"},
		canned{Body: `{"results":[{"content":"` + strings.Repeat("x", 2*source.MaxText) + `"}]}`})
	got := c.MustCall("search_context", object{"query": "x"}).Text
	want.Contains(t, got, "x\n```\n\n[Cut at the limit", `resume="`)
	if len(got) > source.MaxText {
		t.Errorf("the result has %d characters", len(got))
	}
}

func TestTokenAppearsInNoErrorOrLog(t *testing.T) {
	user, service := newUser(t, asDocumented)
	user.Setenv("CONTEXTFLOW_TOKEN", "s3cr3t/other")
	c := user.Connect("serve", "contextflow", "--debug")
	for _, tt := range []struct {
		replies []canned
		want    string
	}{
		{nil, "Error: Resource not found. No snapshot [redacted] at /context/[redacted]/query. Check that the snapshot"},
		{slices.Repeat([]canned{{HangUp: true}}, 3), "Error: Network error: "},
		{[]canned{{Status: 404}, {Status: 401, Body: `{"message":"bad \u00733cr3t/other"}`}}, "Error: Authentication failed: bad [redacted]."},
	} {
		service.Answer(tt.replies...)
		want.Contains(t, c.Call("ask_context", object{"question": "x"}).Text, tt.want)
	}
	login := user.Run("login", "contextflow", "--alias", "shop")
	want.Contains(t, login.Stderr, "No snapshot")
	want.Contains(t, c.Stderr(), "asking about the snapshot")
	if all := c.Stdout() + c.Stderr() + login.Stdout + login.Stderr; strings.Contains(all, "s3cr3t") || login.Code == 0 {
		t.Errorf("login exited with %d, and the output was:\n%s", login.Code, all)
	}
}

func TestLoginStoresAllThatServingNeeds(t *testing.T) {
	user, service := newUser(t, asCoded)
	login := user.MustRun("login", "contextflow", "--alias", "variable")
	want.Contains(t, login.Stdout+login.Stderr, "snapshot shop, branch main, ready")
	user.Unsetenv("CONTEXTFLOW_TOKEN")
	if piped := user.RunWithStdin(token+"\r\n", "login", "contextflow", "--alias", "piped", "--with-token", "--url", service.URL+"/"); piped.Code != 0 {
		t.Fatal(piped.Stderr)
	}
	service.Expect("GET "+route, "GET "+route)
	for _, alias := range []string{"variable", "piped"} {
		want.Contains(t, user.Connect("--alias", alias).MustCall("get_context_info", nil).Text, "Snapshot: shop")
	}
	if shown := user.MustRun("show-config"); strings.Contains(shown.Stdout+shown.Stderr, "s3cr3t") || !strings.Contains(shown.Stdout, service.URL) {
		t.Errorf("show-config printed:\n%s", shown.Stdout)
	}
}

func TestUnusableTokenIsAnImmediateError(t *testing.T) {
	user, service := newUser(t, asCoded)
	for _, value := range []string{"", " ", ".."} {
		user.Setenv("CONTEXTFLOW_TOKEN", value)
		if got := user.Run("serve", "contextflow"); got.Code != 2 || got.Stdout != "" || !strings.Contains(got.Stderr, "CONTEXTFLOW_TOKEN") {
			t.Errorf("the token %q gave %+v", value, got)
		}
	}
	service.Expect()
}

func TestAnAssistantGetsEveryFragmentWhole(t *testing.T) {
	user, service := newUser(t, asCoded)
	var fragments []object
	var ends []string
	for i := range 12 {
		ends = append(ends, fmt.Sprintf("end%d\n```", i))
		fragments = append(fragments, object{"content": strings.Repeat("é", 2000) + fmt.Sprint("end", i)})
	}
	found := canned{Body: string(rpc.Marshal(object{"results": fragments}))}
	service.Answer(found, found, found, canned{Body: "{}"}, found)
	c := hostedtest.ConnectAssistant(t, user, "serve", "contextflow")
	want.Equal(t, "fragments", hostedtest.Matches("end.*\n```", c.ReadAll("search_context", object{"query": "x"})...), ends)
	want.Contains(t, c.MustCall("ask_context", object{"question": "x"}).Text, "end3\n```\n\nThe service gave no", "top_k=8, threshold=0.3 and offset=4")
}

func TestAnAssistantReadsALongAnswerFromOneRequest(t *testing.T) {
	user, service := newUser(t, asDocumented)
	c := hostedtest.ConnectAssistant(t, user, "serve", "contextflow")
	// The second is within the limit in characters, but not in bytes.
	for _, answer := range []string{strings.Repeat("é", 50_000), strings.Repeat("é", 15_000)} {
		service.Answer(canned{Body: `{"answer":"` + answer + `","chunks":[{"filePath":"a.go"}]}`})
		parts := c.ReadAll("ask_context", object{"question": "x"})
		want.Equal(t, "bytes read", len(strings.Join(hostedtest.Matches("é+", parts...), "")), len(answer))
		want.Contains(t, parts[len(parts)-1].Text, "`a.go`", "last part")
		want.Equal(t, "requests", len(service.Requests()), 1)
	}
	want.Contains(t, c.Call("ask_context", object{"question": "x", "resume": "old-5"}).Text, "Error: no result is kept", "leave resume out")
	service.Expect()
	want.Contains(t, c.MustCall("ask_context", object{"question": "x", "resume": " "}).Text, "By renew.")
}

func TestThePartsOfAnAnswerJoinToTheWhole(t *testing.T) {
	user, service := newUser(t, asDocumented)
	long := canned{Body: string(rpc.Marshal(object{"answer": strings.Repeat("Línea 😀 日本語\n\n", 2000) + strings.Repeat("é", 15_000)}))}
	service.Answer(long, long)
	whole := user.Connect("serve", "contextflow").MustCall("ask_context", object{"question": "x"}).Text
	var joined strings.Builder
	for _, part := range hostedtest.ConnectAssistant(t, user, "serve", "contextflow").ReadAll("ask_context", object{"question": "x"}) {
		joined.WriteString(part.Text[:strings.LastIndex(part.Text, "\n\n[")])
	}
	want.Equal(t, "the parts are the whole", joined.String() == whole, true)
}

func TestOnlyTheSameCallResumesAResult(t *testing.T) {
	user, service := newUser(t, asDocumented)
	c := hostedtest.ConnectAssistant(t, user, "serve", "contextflow")
	service.Answer(canned{Body: `{"answer":"` + strings.Repeat("é", 15_000) + `"}`})
	_, resume, _ := strings.Cut(strings.TrimSuffix(c.MustCall("ask_context", object{"question": "x"}).Text, `".]`), `resume="`)
	want.Contains(t, c.Call("ask_context", object{"question": "y", "resume": resume}).Text, "belongs to another call")
	want.Contains(t, c.Call("get_context_info", object{"resume": resume}).Text, "belongs to another call")
	want.Contains(t, c.MustCall("ask_context", object{"resume": resume, "top_k": "8", "question": "x"}).Text, "last part")
}

func TestAnAssistantReadsOnPastALongFragment(t *testing.T) {
	user, service := newUser(t, asCoded)
	long := strings.Repeat("é", 25_000)
	found := canned{Body: string(rpc.Marshal(object{"results": []object{{"content": "α"}, {"content": long}, {"content": "ω"}}}))}
	service.Answer(found, found, found)
	parts := hostedtest.ConnectAssistant(t, user, "serve", "contextflow").ReadAll("search_context", object{"query": "x"})
	want.Equal(t, "fragments", strings.Join(hostedtest.Matches("[αéω]+", parts...), ""), "α"+long+"ω")
}
