package guard

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

const annotation = "x-mcp-header"

// A mirror is an argument that the modern era repeats in an HTTP header.
type mirror struct {
	header string
	path   []string
}

// headers returns the Mcp-Param-* headers for a call with these arguments.
func (t *Tool) headers(arguments rpc.Object) http.Header {
	if len(t.mirrors) == 0 {
		return nil
	}
	header := http.Header{}
	for _, m := range t.mirrors {
		if text, ok := m.value(arguments); ok {
			header.Set(m.header, rpc.HeaderValue(text))
		}
	}
	return header
}

// checkHeaders compares the Mcp-Param-* headers of a caller with its arguments,
// apart from the pinned ones, whose schemas the caller never saw.
func (t *Tool) checkHeaders(header http.Header, arguments rpc.Object, pins map[string]string) error {
	for _, m := range t.mirrors {
		if _, pinned := pins[m.path[0]]; pinned {
			continue
		}
		want, present := m.value(arguments)
		if sent := header.Values(m.header); present != (len(sent) == 1) || present && rpc.ParseHeaderValue(sent[0]) != want {
			return rpc.Errorf(rpc.CodeHeaderMismatch, "the %s header does not match the argument %s", m.header, strings.Join(m.path, "."))
		}
	}
	return nil
}

func (m mirror) value(arguments rpc.Object) (string, bool) {
	last := len(m.path) - 1
	for _, step := range m.path[:last] {
		arguments = arguments.Object(step)
	}
	if !arguments.Has(m.path[last]) {
		return "", false
	}
	raw := arguments.Get(m.path[last])
	switch typeOf(raw) {
	case "string":
		return rpc.Unquote(raw)
	case "integer", "boolean":
		return string(raw), true
	case "number": // 42.0 is an integer too
		n, err := strconv.ParseFloat(string(raw), 64)
		return strconv.FormatFloat(n, 'f', -1, 64), err == nil && n == math.Trunc(n)
	}
	return "", false
}

// findMirrors applies the rules of "Custom Headers from Tool Parameters" in the
// specification of Streamable HTTP.
func findMirrors(inputSchema json.RawMessage) ([]mirror, error) {
	if !bytes.Contains(inputSchema, []byte(annotation)) {
		return nil, nil
	}
	var root any
	if err := json.Unmarshal(inputSchema, &root); err != nil {
		return nil, err
	}
	var mirrors []mirror
	var visit func(node any, path []string, reachable bool) error
	visit = func(node any, path []string, reachable bool) error {
		var errs []error
		parts, _ := node.([]any)
		for _, part := range parts {
			errs = append(errs, visit(part, nil, false))
		}
		schema, _ := node.(map[string]any)
		for _, keyword := range slices.Sorted(maps.Keys(schema)) {
			switch keyword {
			case annotation:
				m, err := newMirror(schema, path, reachable, mirrors)
				mirrors, errs = append(mirrors, m), append(errs, err)
			case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
				named, _ := schema[keyword].(map[string]any)
				for _, name := range slices.Sorted(maps.Keys(named)) {
					errs = append(errs, visit(named[name], append(slices.Clip(path), name), reachable && keyword == "properties"))
				}
			case "const", "default", "enum", "examples": // data, not schemas
			default:
				errs = append(errs, visit(schema[keyword], nil, false))
			}
		}
		return cmp.Or(errs...)
	}
	if err := visit(root, nil, true); err != nil {
		return nil, fmt.Errorf("its %s is invalid: %w", annotation, err)
	}
	return mirrors, nil
}

func newMirror(schema map[string]any, path []string, reachable bool, others []mirror) (mirror, error) {
	name, _ := schema[annotation].(string)
	m := mirror{header: http.CanonicalHeaderKey("Mcp-Param-" + name), path: path}
	types, listed := schema["type"].([]any)
	if !listed {
		types = []any{schema["type"]}
	}
	types = slices.DeleteFunc(types, func(t any) bool { return listed && t == "null" })
	switch {
	case !reachable || len(path) == 0:
		return m, errors.New("it is not on a plain property")
	case !rpc.IsHeaderName(name):
		return m, fmt.Errorf("%q is not a header name", name)
	case len(types) != 1 || types[0] != "string" && types[0] != "integer" && types[0] != "boolean":
		return m, fmt.Errorf("%q is not on a string, an integer or a boolean", name)
	case slices.ContainsFunc(others, func(other mirror) bool { return other.header == m.header }):
		return m, fmt.Errorf("%q is used twice", name)
	}
	return m, nil
}
