//go:build interop

package interop_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

// The TypeScript SDK compiles every output schema as it lists the tools, and one
// that it cannot compile costs them all.
func TestTheTypeScriptSDKListsToolsWhateverTheirOutputSchemas(t *testing.T) {
	t.Parallel()
	pattern := func(text string) string { return `{"type":"string","pattern":` + string(rpc.Quote(text)) + `}` }
	sound := pattern(`^(?!-)[\w.-]+$`)
	properties := []string{
		sound, pattern(`(?P<n>a)`), pattern(`(?i)a`), pattern(`a\-b`), pattern(`\Aa\Z`),
		`{"patternProperties":{"(?i)a":{"type":"string"}}}`,
		`{"items":[{}],"additionalItems":` + pattern(`(?i)a`) + `}`,
		`{"dependencies":{"b":` + pattern(`(?i)a`) + `}}`,
		`{"$ref":"#/properties/a/own","own":` + pattern(`(?i)a`) + `}`,
		`{"$id":"a","items":{"$ref":"gone"}}`,
		`{"anyOf":[{"$id":"twin"},{"$id":"twin"}]}`, `{"$id":"a","$ref":"a"}`, `{"$id":"a","$ref":"#"}`,
		`{"$ref":"#/properties/a/not","not":{"$ref":"#/properties/a"}}`,
		`{"$ref":"#/properties/a/$defs/b","$defs":{"b":{"$ref":"#/properties/a/$defs/c"},"c":{}}}`,
		pattern(`[\p{Extended_Pictographic}\p{Emoji_Component}\p{Regional_Indicator}]`),
		`{"$ref":"#/properties/a"}`, `{"$anchor":"a b"}`, `{"formatMinimum":"1"}`, `{"dependencies":null}`, `{"type":"null","nullable":false}`,
		strings.Repeat(`{"items":`, 70) + pattern(`(?i)a`) + strings.Repeat(`}`, 70),
	}
	random := rand.New(rand.NewPCG(1, 2))
	pieces := strings.Fields(`a z 0 é 😀 - - , . ^ $ | * + ? {2} {2,} {3,1} {,2} { } ( ( ) ) ) (?: (?= (?<! (?<n> (?i) [ [ [^ ] ] ] [a-z] ` +
		`\ \d \w \b \B \- \. \/ \_ \1 \0 \n \x41 \x4 \u00e9 \ud83d \ude00 \p{L} \p{Greek} \pL \k<n> \z`)
	for range 8000 {
		var drawn strings.Builder
		for range 1 + random.IntN(5) {
			drawn.WriteString(pieces[random.IntN(len(pieces))])
		}
		text := drawn.String()
		properties = append(properties, pattern([]string{text, "[" + text + "]", "(?=" + text + ")"}[random.IntN(3)]))
	}

	server := mcp.NewServer(&mcp.Implementation{Name: "schemas", Version: "1"}, nil)
	for i, property := range properties {
		server.AddTool(&mcp.Tool{
			Name: fmt.Sprintf("t%05d", i), InputSchema: json.RawMessage(`{"type":"object"}`),
			OutputSchema: json.RawMessage(`{"type":"object","properties":{"a":` + property + `}}`),
		}, nil)
	}
	upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(upstream.Close)
	user := clitest.NewUser(t)
	user.MustRun("login", "--url", upstream.URL+"/mcp", "--alias", "schemas", "--write")

	client := exec.CommandContext(t.Context(), "node", "testdata/list-tools.mjs", npmModules(t, "@modelcontextprotocol/sdk@1.32.3"), clitest.Binary(), "--alias", "schemas")
	client.Env, client.Stderr = user.Environ(), t.Output()
	output, err := client.Output()
	if err != nil {
		t.Fatal(err)
	}
	tools := rpc.AsObject(output).List("tools")
	want.Equal(t, "tools", len(tools), len(properties))
	want.Contains(t, string(tools[0]), `"outputSchema"`, "(?!-)")
	t.Logf("%d of %d output schemas were kept", strings.Count(string(output), `"outputSchema"`), len(tools))
}
