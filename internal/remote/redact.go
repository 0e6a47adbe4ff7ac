package remote

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
)

// shortestSecret keeps a header value such as "2" from garbling every message.
const shortestSecret = 6

func (x *exchange) secrets() []string {
	secrets := slices.DeleteFunc(slices.Clone(x.session.Secrets()), func(s string) bool { return len(s) < shortestSecret })
	for _, cookie := range x.jar.Cookies(x.session.Endpoint) {
		if len(cookie.Value) >= 2*shortestSecret { // a long one may stand for a login
			secrets = append(secrets, cookie.Value)
		}
	}
	return secrets
}

func (x *exchange) redactError(wire *jsonrpc.Error) error {
	secrets := x.secrets()
	return &jsonrpc.Error{Code: wire.Code, Message: sanitize.Redact(wire.Message, secrets...), Data: redactJSON(wire.Data, secrets...)}
}

// redactToken hides the bearer token alone. Other secrets, such as a header that
// names a tenant, may rightly occur in the user's data.
func (x *exchange) redactToken(raw json.RawMessage) json.RawMessage {
	if len(x.token) < 2*shortestSecret || !contains(raw, x.token) {
		return raw
	}
	return redactJSON(raw, x.token)
}

// contains is bytes.Contains, but first looks for text from its first capital letter
// or digit on. In prose those are rare, which makes a search several times faster.
func contains(raw []byte, text string) bool {
	rare := max(0, strings.IndexFunc(text, func(r rune) bool { return unicode.IsUpper(r) || unicode.IsDigit(r) }))
	return bytes.Contains(raw, []byte(text[rare:])) && bytes.Contains(raw, []byte(text))
}

// redactJSON hides secrets in each string and number by itself, so that raw keeps
// its shape and no escape disguises one. Everything else keeps its bytes.
func redactJSON(raw json.RawMessage, secrets ...string) json.RawMessage {
	redactor := sanitize.Redactor(secrets...)
	tokens := newDecoder(raw)
	var redacted json.RawMessage
	for copied := 0; ; {
		start := int(tokens.InputOffset())
		token, err := tokens.ReadToken()
		if err != nil { // the end, or nesting too deep to follow
			return append(append(redacted, raw[copied:start]...), redactor.Replace(string(raw[start:]))...)
		}
		if token.Kind() != '"' && token.Kind() != '0' {
			continue
		}
		text, end := token.String(), int(tokens.InputOffset())
		if hidden := redactor.Replace(text); hidden != text {
			start = end - len(bytes.TrimLeft(raw[start:end], ",:"+whiteSpace))
			redacted, copied = append(append(redacted, raw[copied:start]...), rpc.Quote(hidden)...), end
		}
	}
}
