package front

import (
	"net/http"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// legacyOnly lists the methods that the modern era removed. It answers them as unknown.
var legacyOnly = []string{rpc.Initialize, rpc.Ping, "logging/setLevel", "resources/subscribe", "resources/unsubscribe"}

// checkHeaders makes sure that a gateway which routes by the headers saw the
// request that the body holds, and reports whether that is a modern one.
func checkHeaders(header http.Header, req *rpc.Request) (modern bool, err error) {
	params, version := req.Params, header.Get(rpc.VersionHeader)
	meta, modern := rpc.ModernMeta(params)
	switch {
	case !modern && (version == "" || rpc.IsLegacy(version) || req.Method == rpc.Initialize):
		return false, nil
	case !modern && version == rpc.Modern:
		return true, rpc.Errorf(jsonrpc.CodeInvalidParams, "_meta lacks %s", rpc.MetaVersion)
	case !modern:
		return true, rpc.UnsupportedVersion(version)
	}
	want := map[string]string{rpc.VersionHeader: meta.Text(rpc.MetaVersion), "Mcp-Method": req.Method}
	switch req.Method {
	case rpc.CallTool, "prompts/get":
		want["Mcp-Name"] = params.Text("name")
	case "resources/read":
		want["Mcp-Name"] = params.Text("uri")
	case "tasks/get", "tasks/update", "tasks/cancel":
		if header["Mcp-Name"] != nil { // a gateway cannot have routed by one that is missing
			want["Mcp-Name"] = params.Text("taskId")
		}
	}
	for name, value := range want {
		if sent := header.Values(name); len(sent) != 1 || rpc.ParseHeaderValue(sent[0]) != value {
			return true, rpc.Errorf(rpc.CodeHeaderMismatch, "the %s header is missing or does not match the body", name)
		}
	}
	if err = rpc.CheckMeta(meta); err == nil && slices.Contains(legacyOnly, req.Method) {
		err = rpc.Errorf(jsonrpc.CodeMethodNotFound, "revision %s has no method %s", rpc.Modern, req.Method)
	}
	return true, err
}

// statusOf returns the HTTP status that the modern era gives an error. In the
// legacy era every answer is a 200.
func statusOf(modern bool, err error) int {
	switch code := rpc.Code(err); {
	case modern && code == jsonrpc.CodeMethodNotFound:
		return http.StatusNotFound
	case modern && rpc.IsModernCode(code):
		return http.StatusBadRequest
	}
	return http.StatusOK
}
