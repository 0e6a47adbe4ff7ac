package remote

import (
	"bytes"
	"encoding/json"
	"errors"
	"iter"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

const whiteSpace = " \t\r\n"

var (
	errTooDeep    = errors.New("the server's answer is nested past the limit of 1,000 levels")
	errNotJSONRPC = errors.New("the server's answer cannot be used: it is not a JSON-RPC message")

	envelope = rpc.Object{}.With("jsonrpc", rpc.Quote("2.0"))
)

// decodeAll yields the message in data, or each of a batch, which revision 2025-03-26
// allows. It ends after an error.
func decodeAll(data []byte) iter.Seq2[rpc.Object, error] {
	return func(yield func(rpc.Object, error) bool) {
		if !bytes.HasPrefix(bytes.TrimLeft(data, whiteSpace), []byte("[")) {
			yield(decode(data))
			return
		}
		elements := newDecoder(data)
		_, _ = elements.ReadToken() // the bracket
		for elements.PeekKind() != ']' {
			element, _ := elements.ReadValue() // decode refuses what is left of a bad one
			if message, err := decode(element.Clone()); !yield(message, err) || err != nil {
				return
			}
		}
	}
}

func newDecoder(data []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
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
