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

// longString is the length from which a string is worth a second core.
const longString = 64 << 10

// closingQuote returns the index of the quote that ends the string whose text begins
// at data[start], or -1 if the string is not valid. Invalid UTF-8 is let through.
func closingQuote(data []byte, start int) int {
	limit := min(start+longString, len(data))
	i := skipText(data, start, limit)
	for i >= limit && i < len(data) {
		// The string may end anywhere, so look ahead only in proportion to what it has been.
		limit = i + min(16*(i-start), len(data)-i)
		i = skipTextInHalves(data, i, limit)
	}
	if i == len(data) || data[i] != '"' {
		return -1
	}
	return i
}

// skipTextInHalves is skipText on two cores.
func skipTextInHalves(data []byte, i, limit int) int {
	middle := i + (limit-i)/2
	for middle < limit && data[middle-1] == '\\' { // or the second half could begin with an escaped quote
		middle++
	}
	second := make(chan int, 1)
	go func() { second <- skipText(data, middle, limit) }()
	first, rest := skipText(data, i, middle), <-second
	if first < middle {
		return first
	}
	return max(first, rest)
}

// skipText passes over a string's characters and escapes from data[i], and returns
// where it stopped: at a quote, at a flaw, or on reaching limit. An escape may take it
// a little past that.
func skipText(data []byte, i, limit int) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for {
		// Skip eight bytes at a time to a quote, a backslash or a control character.
		// Subtracting n from each byte sets the high bit of the first that is below n,
		// and flipping one bit makes the quote the next after the control characters.
		for ; i+8 <= limit; i += 8 {
			w := binary.LittleEndian.Uint64(data[i:])
			if found := (((w ^ 2*ones) - '!'*ones) | ((w ^ '\\'*ones) - ones)) &^ w & highBits; found != 0 {
				i += bits.TrailingZeros64(found) / 8
				break
			}
		}
		switch rest := data[i:]; {
		case i >= limit || rest[0] < ' ' || rest[0] == '"':
			return i
		case rest[0] != '\\':
			i++
		case len(rest) > 1 && isEscape[rest[1]]:
			i += 2
		case len(rest) > 5 && rest[1] == 'u' && isHex[rest[2]] && isHex[rest[3]] && isHex[rest[4]] && isHex[rest[5]]:
			i += 6
		default:
			return i
		}
	}
}

var isEscape, isHex = byteSet(`"\/bfnrt`), byteSet("0123456789abcdefABCDEF")

func byteSet(members string) (set [256]bool) {
	for _, c := range []byte(members) {
		set[c] = true
	}
	return set
}
