package remote

import (
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestAModernRequestNamesItsSubject(t *testing.T) {
	params := rpc.AsObject([]byte(`{"name":"é","uri":"file:///a","taskId":"t-1","_meta":{"` + rpc.MetaVersion + `":"` + rpc.Modern + `"}}`))
	for method, name := range map[string]string{
		rpc.CallTool: "=?base64?w6k=?=", "prompts/get": "=?base64?w6k=?=", "resources/read": "file:///a",
		"tasks/get": "t-1", "tasks/update": "t-1", "tasks/cancel": "t-1", rpc.ListTools: "",
	} {
		header := modernHeaders(rpc.NewCall(method, params))
		want.Equal(t, method, header.Get("Mcp-Method")+" "+header.Get("Mcp-Name"), method+" "+name)
	}
}
