package source

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func request(method, params string) *rpc.Request {
	return rpc.NewCall(method, rpc.AsObject([]byte(params)))
}

func sampleTools() *Toolset {
	type args struct {
		Count int `json:"count" default:"1"`
	}
	set := &Toolset{}
	Add(set, Tool{Name: "repeat", Effect: Changes, Strict: true, Docs: map[string]string{"count": "How often."}},
		func(_ context.Context, _ *Call, a args) (Result, error) {
			if a.Count < 0 {
				return Result{}, errors.New("too few")
			}
			text := strings.Repeat("é", a.Count)
			return Result{Text: text, Structured: Structured(map[string]string{"text": text})}, nil
		})
	return set
}

func TestAToolsetStandsAlone(t *testing.T) {
	set := sampleTools()
	want.Equal(t, "definition", string(set.Definitions()[0]),
		`{"annotations":{"destructiveHint":true,"idempotentHint":false,"openWorldHint":true,"readOnlyHint":false},"description":"",`+
			`"inputSchema":{"type":"object","properties":{"count":{"type":"integer","description":"How often.","default":1}},"additionalProperties":false},"name":"repeat"}`)
	for params, result := range map[string]string{
		`"arguments":{"count":"2","other":null}`:           `{"content":[{"type":"text","text":"éé"}],"structuredContent":{"text":"éé"}}`,
		`"_meta":{"` + rpc.MetaVersion + `":"2026-07-28"}`: `{"content":[{"type":"text","text":"é"}],"structuredContent":{"text":"é"},"resultType":"complete"}`,
		`"arguments":{"count":-1}`:                         `{"content":[{"type":"text","text":"Error: too few"}],"isError":true}`,
		`"arguments":{"Count":1}`:                          `{"content":[{"type":"text","text":"Error: unknown argument \"Count\"; this tool takes count"}],"isError":true}`,
	} {
		got, err := set.Call(t.Context(), request(rpc.CallTool, `{"name":"repeat",`+params+`}`), rpc.Nobody)
		if err != nil || string(got) != result {
			t.Errorf("%s gave %s, %v; want %s", params, got, err, result)
		}
	}
	_, err := set.Call(t.Context(), request(rpc.CallTool, `{"name":"Repeat"}`), rpc.Nobody)
	want.Equal(t, "an unknown tool's code", rpc.Code(err), jsonrpc.CodeInvalidParams)
}

func TestTheLimitFollowsTheClientUnlessSet(t *testing.T) {
	for _, tt := range []struct {
		client     string
		set, limit int
	}{
		{"", 0, 100_000}, {"my-script", 0, 100_000}, {"opencoder", 0, 100_000}, {"cursor-export", 0, 100_000},
		{"Roo Code", 0, 20_000}, {"claude-ai (via mcp-remote 0.1.29)", 0, 20_000},
		{"claude-code", 0, 20_000}, {"qwen-cli-mcp-client-notes", 0, 20_000}, {"Visual Studio Code - Insiders", 0, 20_000},
		{"claude-code", 50_000, 50_000}, {"my-script", 3_000, 3_000},
	} {
		set, req := sampleTools(), request(rpc.CallTool, `{"name":"repeat","arguments":{"count":100001}}`)
		set.Limit, req.Client = tt.set, tt.client
		raw, _ := set.Call(t.Context(), req, rpc.Nobody)
		result := rpc.AsObject(raw)
		text := rpc.Texts(result)[0]
		if tt.limit == AssistantLimit {
			want.Equal(t, "bytes for "+tt.client, (len(text)+1)/2, AssistantBytes/2)
		} else {
			want.Equal(t, "characters for "+tt.client, utf8.RuneCountInString(text), tt.limit)
		}
		want.Equal(t, "has structured content", result.Has("structuredContent"), false)
		want.Contains(t, text, "é\n\n[Cut at the limit of "+Thousands(tt.limit)+" characters. The user can raise --result-limit.]")
	}
}

func TestOnlyAHigherLimitLiftsThatOnLines(t *testing.T) {
	list := strings.Repeat("a\n", 2000)
	want.Equal(t, "lines", strings.Count(Cut(list, AssistantLimit, ""), "\n")+1, AssistantLines)
	want.Equal(t, "fits a higher limit", Fits(list, AssistantLimit+1), true)
}

func TestACutKeepsToTheLimitAndClosesItsCodeBlock(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"```\n", "~~~~\n", strings.Repeat("`", 300) + "\n", "é😀 word ", "\n"}
	for range 300 {
		var text strings.Builder
		for text.Len() < 3*MinLimit {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		if cut := Cut(text.String(), MinLimit, "Go on."); !Fits(cut, MinLimit) || Closed(cut) != cut || !strings.HasSuffix(cut, "Go on.]") {
			t.Fatalf("%q was cut to %q", text.String(), cut)
		}
	}
}

type listener struct {
	rpc.Peer
	heard []string
}

func (l *listener) Notify(_ string, params json.RawMessage) {
	l.heard = append(l.heard, string(params))
}

func TestProgressIsSparseAndOnlyOnRequest(t *testing.T) {
	set := &Toolset{}
	Add(set, Tool{Name: "slow", Effect: Reads}, func(_ context.Context, call *Call, _ struct{}) (Result, error) {
		for _, step := range []string{"a", "b", "c"} {
			call.Progress(step)
			time.Sleep(progressInterval / 2)
		}
		return Result{}, nil
	})
	for meta, heard := range map[string][]string{
		`{}`:                  nil,
		`{"progressToken":7}`: {`{"progressToken":7,"progress":1,"message":"a"}`, `{"progressToken":7,"progress":2,"message":"c"}`},
	} {
		synctest.Test(t, func(t *testing.T) {
			peer := &listener{}
			if _, err := set.Call(t.Context(), request(rpc.CallTool, `{"name":"slow","_meta":`+meta+`}`), peer); err != nil {
				t.Fatal(err)
			}
			want.Equal(t, meta, peer.heard, heard)
		})
	}
}

func TestAServerOffersOnlyWhatItHas(t *testing.T) {
	conn := (&Server{Name: "sample", Version: "1", Instructions: "Begin.", Tools: sampleTools()}).Open()
	const envelope = `,"resultType":"complete","ttlMs":0,"cacheScope":"private","_meta":{"` + rpc.MetaServerInfo + `":{"name":"sample","version":"1"}}}`
	for method, result := range map[string]string{
		rpc.Discover:     `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}},"instructions":"Begin."`,
		"resources/list": `{"resources":[]`,
	} {
		got, _ := conn.Handle(t.Context(), request(method, `{}`), rpc.Nobody)
		want.Equal(t, method, string(got), result+envelope)
	}
	_, err := conn.Handle(t.Context(), request("tasks/get", `{}`), rpc.Nobody)
	want.Equal(t, "an unknown method's code", rpc.Code(err), jsonrpc.CodeMethodNotFound)
	_, err = conn.Handle(t.Context(), request(rpc.ListTools, `{"cursor":"x"}`), rpc.Nobody)
	want.Equal(t, "an unknown cursor's code", rpc.Code(err), jsonrpc.CodeInvalidParams)
}
