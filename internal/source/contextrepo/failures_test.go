package contextrepo_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/rest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestErrorsGiveTheReasonAndWhatToDo(t *testing.T) {
	c, f := serve(t)
	long := strings.Repeat("x", 5000)
	for _, tt := range []struct {
		reply canned
		want  string
	}{
		{canned{Status: 401, Body: `{"error":{"message":"API key not found"}}`}, "Authentication failed: API key not found. Check the key"},
		{canned{Status: 403, Body: `{"message":"Needs prompts.read."}`}, "Permission denied: Needs prompts.read. Use a key with the scope"},
		{canned{Status: 404, Body: `{"error":"No such prompt"}`}, "Resource not found. No such prompt. Check the id"},
		{canned{Status: 400, Body: `{"error":{"message":"Invalid","details":{"id":"short"}}}`}, `Invalid: {"id":"short"} (status 400). Correct the arguments`},
		{canned{Status: 400, Body: `{"error":{"message":"Invalid","details":["` + long + `"]}}`}, `Invalid: ["xxx`},
		{canned{Status: 403, Body: `{"message": "Needs \"a\"", "stack": "` + long + `"}`}, `Permission denied: Needs "a". Use a key`},
		{canned{Status: 403, Body: `{"error": {"message": "` + long + `"}}`}, "Permission denied: xxx"},
		{canned{Body: strings.Repeat(" ", rest.MaxReply+1)}, "The reply is over the limit of 16 MiB. Ask for less at once."},
		{canned{Status: 413, Body: "<html>nginx</html>"}, "Request Entity Too Large (status 413). Send less"},
		{canned{Status: 429, RetryAfter: "60", Body: `{"message":"Slow down"}`}, "Rate limit exceeded. Slow down. Try again in 1m0s."},
		{canned{Status: 503, RetryAfter: "0", Body: "overloaded"}, "Server error (status 503). overloaded. Try again later."},
		{canned{Body: "<html>"}, "The reply is not the JSON expected. Check"},
		{canned{Body: `{"data":null}`}, "the reply to GET /v1/prompts/p1 lacks the data expected"},
	} {
		f.Answer(tt.reply, tt.reply, tt.reply)
		if got := c.Call("read_prompt", object{"promptId": "p1"}); !got.IsError || !strings.HasPrefix(got.Text, "Error: "+tt.want) {
			t.Errorf("%d %.80q gave %q; want %q", tt.reply.Status, tt.reply.Body, got.Text, tt.want)
		}
	}
}

func TestOnlyA404MeansAlreadyDeleted(t *testing.T) {
	c, f := serve(t)
	for _, reply := range []canned{{Status: 401, Body: `{"message":"API key not found"}`}, {Status: 500, Body: "not found"}, {Body: "<html>"}} {
		f.Answer(reply)
		if got := c.Call("delete_prompt", object{"promptId": "p1"}); !got.IsError {
			t.Errorf("%+v gave %q", reply, got.Text)
		}
	}
	f.Answer(canned{Status: 404})
	want.Equal(t, "404", c.MustCall("delete_collection", object{"collectionId": "c1"}).Text, "Collection c1 was already deleted (no-op).")
}

func TestReadsAreRetriedAndWritesNever(t *testing.T) {
	c, f := serve(t)
	for _, s := range steps(t) {
		isWrite := slices.Contains(writingTools, s.tool)
		faults := []canned{{Status: 429, RetryAfter: "0"}, {Status: 502, RetryAfter: "0"}}
		if isWrite {
			faults = append(faults, canned{HangUp: true})
		}
		for _, fault := range faults {
			f.Answer(slices.Repeat([]canned{fault}, 5)...)
			got := c.Call(s.tool, s.args)
			sent := slices.DeleteFunc(f.Requests(), func(r string) bool { return strings.HasPrefix(r, "POST /v1/pd/session") })
			if want := map[bool]int{true: 1, false: 3}[isWrite]; len(sent) != want || !got.IsError {
				t.Errorf("%s met %+v, sent %q and gave %q; want %d requests and an error", s.tool, fault, sent, got.Text, want)
			}
			if warnings := strings.Count(got.Text, "may have been carried out"); (warnings == 1) != (isWrite && fault.Status != 429) {
				t.Errorf("%s met %+v and gave %q", s.tool, fault, got.Text)
			}
		}
	}
	f.Answer(canned{HangUp: true}, canned{Body: `{"data":{"answer":"Yes."}}`})
	want.Contains(t, c.MustCall("reason", object{"query": "x"}).Text, "Yes.")
}

func TestAWriteSucceedsWhateverItsReplyLacks(t *testing.T) {
	c, f := serve(t)
	f.Answer(canned{Status: 204})
	want.Equal(t, "result", c.MustCall("create_collection", object{"name": "a"}).Text, "Successfully created collection")
}
