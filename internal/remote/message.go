package remote

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// maxDepth is as deep as the official Go client reads: more would end its connection to us.
const maxDepth = 1000

var (
	errTooDeep    = errors.New("the server's answer is nested past the limit of 1,000 levels")
	errNotJSONRPC = errors.New("the server's answer cannot be used: it is not a JSON-RPC message")

	envelope = rpc.Object{}.With("jsonrpc", rpc.Quote("2.0"))
)

// decode splits a JSON-RPC message as rpc.ParseObject does, and bounds its depth in the same pass.
func decode(data []byte) (rpc.Object, error) {
	tokens := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var message rpc.Object
	for key, start := "", int64(0); ; { // start is 0 between members
		token, err := tokens.ReadToken()
		switch depth, end := tokens.StackDepth(), tokens.InputOffset(); {
		case depth > maxDepth:
			return nil, errTooDeep
		case err == nil && depth == 0 && token.Kind() == '}' && len(bytes.TrimLeft(data[end:], " \t\r\n")) == 0:
			return message, nil
		case err != nil || depth == 0: // err quotes a piece, perhaps half a secret
			return nil, errNotJSONRPC
		case depth == 1 && start == 0 && token.Kind() == '"':
			key, start = token.String(), end
		case depth == 1 && start > 0:
			if slices.Contains([]string{"id", "method", "params", "result", "error"}, key) {
				message = message.With(key, bytes.TrimLeft(data[start:end:end], ": \t\r\n"))
			}
			start = 0
		}
	}
}

// answers reports whether message is the response to the call with the given id.
func answers(message rpc.Object, id json.RawMessage) bool {
	return !message.Has("method") && sameID(message.Get("id"), id)
}

func sameID(a, b json.RawMessage) bool {
	return b != nil && (bytes.Equal(a, b) || idKey(a) == idKey(b))
}

// idKey gives one spelling to an id of ours, such as 7, which some servers send back
// as "7" or 7.0. Ours are all numbers, so no other request can be meant.
func idKey(id json.RawMessage) string {
	text := strings.Trim(string(id), `"`)
	if n, err := strconv.ParseFloat(text, 64); err == nil {
		return strconv.FormatFloat(n, 'f', -1, 64)
	}
	return text
}
