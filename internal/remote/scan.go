package remote

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// maxDepth is as deep as the official Go client reads: more would end its connection to us.
const maxDepth = 1000

// decode splits a JSON-RPC message as rpc.ParseObject does, and bounds its depth.
//
// A large result is nearly all text, which a JSON library decodes rune by rune. So
// this pass checks the strings itself, at over twice that speed, and leaves the
// grammar to the library, which gets the message with its strings emptied.
func decode(data []byte) (rpc.Object, error) {
	message, skeleton := make(rpc.Object, 0, 3), make([]byte, 0, 128)
	var key []byte
	depth, start := 0, 0 // start is where the value of key begins, or 0 before that
	for i := 0; i < len(data); i++ {
		c := data[i]
		skeleton = append(skeleton, c)
		if depth == 1 && start > 0 && (c == ',' || c == '}') {
			if name, _ := rpc.Unquote(key); slices.Contains([]string{"id", "method", "params", "result", "error"}, name) {
				message = message.With(name, slices.Clip(bytes.Trim(data[start:i], whiteSpace)))
			}
			start = 0
		}
		switch c {
		case '"':
			end := closingQuote(data, i+1)
			if end < 0 {
				return nil, errNotJSONRPC
			}
			if start == 0 {
				key = data[i : end+1]
			}
			skeleton, i = append(skeleton, '"'), end
		case ':':
			if depth == 1 {
				start = i + 1
			}
		case '{', '[':
			if depth++; depth > maxDepth {
				return nil, errTooDeep
			}
		case '}', ']':
			depth--
		}
	}
	if all := jsontext.Value(skeleton); all.Kind() != '{' || !all.IsValid(jsontext.AllowDuplicateNames(true)) {
		return nil, errNotJSONRPC
	}
	return message, nil
}

// closingQuote returns the index of the quote that ends the string whose text begins
// at data[i], or -1 if the string is not valid. Invalid UTF-8 is let through.
func closingQuote(data []byte, i int) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for i < len(data) {
		// Skip eight bytes at a time to a quote, a backslash or a control character.
		// Subtracting n from each byte sets the high bit of the first that is below n.
		for ; i+8 <= len(data); i += 8 {
			w := binary.LittleEndian.Uint64(data[i:])
			if found := (((w ^ '"'*ones) - ones) | ((w ^ '\\'*ones) - ones) | (w - ' '*ones)) &^ w & highBits; found != 0 {
				i += bits.TrailingZeros64(found) / 8
				break
			}
		}
		switch rest := data[i:]; {
		case len(rest) == 0 || rest[0] < ' ':
			return -1
		case rest[0] == '"':
			return i
		case rest[0] != '\\':
			i++
		case len(rest) > 1 && isEscape[rest[1]]:
			i += 2
		case len(rest) > 5 && rest[1] == 'u' && isHex[rest[2]] && isHex[rest[3]] && isHex[rest[4]] && isHex[rest[5]]:
			i += 6
		default:
			return -1
		}
	}
	return -1
}

var isEscape, isHex = byteSet(`"\/bfnrt`), byteSet("0123456789abcdefABCDEF")

func byteSet(members string) (set [256]bool) {
	for _, c := range []byte(members) {
		set[c] = true
	}
	return set
}
