package rpc

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// Methods that more than one stage acts on.
const (
	Initialize   = "initialize"
	Initialized  = "notifications/initialized"
	Discover     = "server/discover"
	Ping         = "ping"
	ListTools    = "tools/list"
	CallTool     = "tools/call"
	Listen       = "subscriptions/listen"
	Cancelled    = "notifications/cancelled"
	Acknowledged = "notifications/subscriptions/acknowledged"
	ToolsChanged = "notifications/tools/list_changed"

	SetLevel    = "logging/setLevel"
	Subscribe   = "resources/subscribe"
	Unsubscribe = "resources/unsubscribe"
)

// Methods of our own, which pass between stages and never leave the process.
const (
	// Watch is a request that lasts as long as its context. Its peer gets whatever the
	// source sends unasked, across outages and sessions.
	Watch = "kontexted-mcp/watch"
	// ToolsOutdated is a notification that the tools may have changed, although the
	// source has not said so: it was out of touch, say.
	ToolsOutdated = "kontexted-mcp/tools_outdated"
	// ToolsListed is a notification that calls are now judged by a fresh list of tools,
	// or by another login's, which may not be the one that the assistant has.
	ToolsListed = "kontexted-mcp/tools_listed"
)

// The newest revision of each era. Legacy revisions open with a handshake; in
// modern ones every request stands alone.
const (
	Legacy = "2025-11-25"
	Modern = "2026-07-28"
)

// Versions lists the revisions that we speak, newest first.
var Versions = []string{Modern, Legacy, "2025-06-18", "2025-03-26", "2024-11-05"}

// IsLegacy reports whether version is a legacy revision that we speak.
func IsLegacy(version string) bool { return slices.Contains(Versions[1:], version) }

// VersionHeader is the HTTP header that names the revision.
const VersionHeader = "Mcp-Protocol-Version"

// UnsupportedVersion returns the error for a revision that we do not speak.
func UnsupportedVersion(requested string) error {
	err := Errorf(CodeUnsupportedVersion, "unsupported protocol version")
	err.Data = Object{}.With("supported", Marshal(Versions)).With("requested", Quote(requested)).JSON()
	return err
}

// Keys of _meta in the modern era.
const (
	MetaVersion      = "io.modelcontextprotocol/protocolVersion"
	MetaClientInfo   = "io.modelcontextprotocol/clientInfo"
	MetaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	MetaLogLevel     = "io.modelcontextprotocol/logLevel"
	MetaServerInfo   = "io.modelcontextprotocol/serverInfo"
	MetaSubscription = "io.modelcontextprotocol/subscriptionId"
)

// WithoutMeta returns o less the given keys of its _meta.
func WithoutMeta(o Object, keys ...string) Object {
	if meta := o.Object("_meta").Without(keys...); len(meta) > 0 {
		return o.With("_meta", meta.JSON())
	}
	return o.Without("_meta")
}

// WithoutTasks returns a client's or a server's capabilities less tasks, which differ
// too much between the eras to be translated.
func WithoutTasks(capabilities Object) Object {
	if capabilities.Has("extensions") {
		capabilities = capabilities.With("extensions", capabilities.Object("extensions").Without("io.modelcontextprotocol/tasks").JSON())
	}
	return capabilities.Without("tasks")
}

// InputCapabilities gives, for each request that a server may send, the capability
// that a client must have for it.
var InputCapabilities = map[string]string{"elicitation/create": "elicitation", "sampling/createMessage": "sampling", "roots/list": "roots"}

// TakesInputRequests reports whether a client's capabilities include one of those.
func TakesInputRequests(capabilities Object) bool {
	return capabilities.Has("elicitation") || capabilities.Has("sampling") || capabilities.Has("roots")
}

// Error codes of the modern era.
const (
	CodeHeaderMismatch     = -32020
	CodeMissingCapability  = -32021
	CodeUnsupportedVersion = -32022
)

// IsModernCode reports whether code is one of those.
func IsModernCode(code int64) bool {
	return code <= CodeHeaderMismatch && code >= CodeUnsupportedVersion
}

// Empty is the result of a request that has nothing to say.
var Empty = json.RawMessage(`{}`)

// ModernMeta returns the _meta of params if that makes the request a modern one.
func ModernMeta(params Object) (Object, bool) {
	meta := params.Object("_meta")
	if version := meta.Text(MetaVersion); version == "" || IsLegacy(version) {
		return nil, false
	}
	return meta, true
}

// CheckMeta returns the error for a modern request that we cannot serve.
func CheckMeta(meta Object) error {
	if version := meta.Text(MetaVersion); version != Modern {
		return UnsupportedVersion(version)
	}
	if !meta.Has(MetaCapabilities) {
		return Errorf(jsonrpc.CodeInvalidParams, "_meta lacks %s", MetaCapabilities)
	}
	return nil
}

// ErrUnknownState refuses a modern request that goes on with a call which is not open.
var ErrUnknownState = Errorf(jsonrpc.CodeInvalidParams, "the requestState is unknown, already used or expired; nothing was sent")

// Complete is the resultType of an ordinary modern result.
var Complete = Quote("complete")

// Uncacheable returns a modern result that no one may keep or share, since it
// depends on the profile.
func Uncacheable(result Object) Object {
	return result.With("resultType", Complete).With("ttlMs", json.RawMessage("0")).With("cacheScope", Quote("private"))
}

// HeaderValue spells text for an Mcp-Name or Mcp-Param-* header.
func HeaderValue(text string) string {
	plain := text == strings.TrimSpace(text) && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	looksEncoded := strings.HasPrefix(text, "=?base64?") && strings.HasSuffix(text, "?=")
	if plain && !looksEncoded {
		return text
	}
	return "=?base64?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
}

// ParseHeaderValue undoes HeaderValue.
func ParseHeaderValue(value string) string {
	inner, prefixed := strings.CutPrefix(value, "=?base64?")
	inner, suffixed := strings.CutSuffix(inner, "?=")
	if text, err := base64.StdEncoding.DecodeString(inner); prefixed && suffixed && err == nil {
		return string(text)
	}
	return value
}

// IsHeaderName reports whether name is a token, as RFC 9110 section 5.1 demands.
func IsHeaderName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

// Texts returns the text blocks of a tool's result.
func Texts(result Object) []string {
	var texts []string
	for _, raw := range result.List("content") {
		if block := AsObject(raw); block.Text("type") == "text" {
			texts = append(texts, block.Text("text"))
		}
	}
	return texts
}
