package guard_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/front"
	"github.com/kontexted/kontexted-mcp/internal/guard"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/servercache"
)

const fuzzTools = `{"tools":[
	{"name":"read","annotations":{"readOnlyHint":true},"inputSchema":{"properties":{"workspaceSlug":{"type":"string"}}}},
	{"name":"write","inputSchema":{"properties":{"workspaceSlug":{"type":"string"}}}}]}`

// members splits an object as a careless server might see it: every key, even a
// repeated one, by its letters alone.
func members(t *testing.T, raw []byte) map[string][]string {
	t.Helper()
	all, decoder := map[string][]string{}, json.NewDecoder(bytes.NewReader(raw))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		t.Fatalf("the server got %s in place of an object", raw)
	}
	for decoder.More() {
		key, _ := decoder.Token()
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			t.Fatalf("the server got %s: %v", raw, err)
		}
		folded := strings.ToLower(strings.ToUpper(key.(string)))
		all[folded] = append(all[folded], string(value))
	}
	return all
}

// forwarded sends input through the real front end and guard, checks that every
// reading of each call that arrives is the one allowed, and counts them.
func forwarded(t *testing.T, input string) int {
	t.Helper()
	var mu sync.Mutex
	var arrived []*rpc.Request
	log := slog.New(slog.DiscardHandler)
	g := guard.New(func(_ context.Context, req *rpc.Request, _ rpc.Peer) (json.RawMessage, error) {
		mu.Lock()
		defer mu.Unlock()
		if strings.Contains(strings.ToLower(req.Method), "call") {
			arrived = append(arrived, req)
		}
		return json.RawMessage(fuzzTools), nil
	}, &guard.Rules{Pins: map[string]string{"workspaceSlug": "alpha"}}, new(servercache.Cache).Tools(), log)
	var out bytes.Buffer
	if err := front.NewStdio(&out, log).Serve(t.Context(), strings.NewReader(input), g.Handle); err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(out.Bytes()) {
		if !json.Valid(line) || bytes.Contains(line, []byte("internal error")) {
			t.Errorf("%s was answered with %s", input, line)
		}
	}
	for _, req := range arrived {
		params := members(t, req.Params.JSON())
		if req.Method != "tools/call" || !slices.Equal(params["name"], []string{`"read"`}) || len(params["arguments"]) != 1 ||
			!slices.Equal(members(t, []byte(params["arguments"][0]))["workspaceslug"], []string{`"alpha"`}) {
			t.Errorf("%s reached the server as %s %s", input, req.Method, req.Params)
		}
	}
	return len(arrived)
}

// spelling returns a request, built from the tricks that could set two JSON
// decoders against each other.
func spelling(r *rand.Rand) string {
	pick := func(options ...string) string { // the first is the plain one
		if r.IntN(3) > 0 {
			return options[0]
		}
		return options[r.IntN(len(options))]
	}
	some := func(member func() string) string {
		parts := []string{member()}
		for r.IntN(3) == 0 {
			parts = append(parts, member())
		}
		return strings.Join(parts, ",")
	}
	arguments := func() string {
		return pick(`"arguments"`, `"Arguments"`, `"argument\u017f"`, `"\u0061rguments"`) + ":" + pick("{"+some(func() string {
			return pick(`"q"`, `"workspaceSlug"`, `"WORKSPACESLUG"`, `"workspace\u0053lug"`, `"wor\u212aspaceSlug"`) + ":" + pick(`"alpha"`, `"beta"`, `null`, `["beta"]`, `"\u0061lpha"`)
		})+"}", "null", "[]", `"{}"`)
	}
	name := func() string {
		return pick(`"name"`, `"NAME"`, `"n\u0061me"`) + ":" + pick(`"read"`, `"write"`, `"r\u0065ad"`, `["write"]`)
	}
	request := `{"jsonrpc":"2.0",` + pick(`"id":1,`, ``, `"id":null,`) +
		some(func() string {
			return pick(`"method"`, `"Method"`) + ":" + pick(`"tools/call"`, `"ping"`, `"TOOLS/CALL"`, `"tools\/call"`)
		}) + "," +
		some(func() string { return pick(`"params"`, `"Params"`) + ":{" + some(name) + "," + some(arguments) + "}" }) + "}"
	return pick(request, "["+request+"]", request+request)
}

func TestTheServerGetsWhatTheGuardJudged(t *testing.T) {
	t.Parallel()
	r, passed := rand.New(rand.NewPCG(1, 2)), 0
	const tries = 2000
	for range tries {
		passed += forwarded(t, spelling(r))
	}
	if passed < tries/20 || passed > tries/2 {
		t.Errorf("%d of %d spellings passed, so the test does not try both sides", passed, tries)
	}
}

func FuzzTheServerGetsWhatTheGuardJudged(f *testing.F) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 30 {
		f.Add(spelling(r))
	}
	f.Fuzz(func(t *testing.T, input string) { forwarded(t, input) })
}
