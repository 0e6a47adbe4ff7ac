package guard

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// walk applies edit to each schema that describes the arguments object itself:
// the root, its alternatives and branches, and what those refer to. An edited
// definition is inlined, since other parts of the schema may share it.
func walk(root rpc.Object, edit func(rpc.Object) (rpc.Object, bool)) (rpc.Object, error) {
	budget := 256
	var visit func(rpc.Object) (rpc.Object, bool)
	visit = func(schema rpc.Object) (rpc.Object, bool) {
		if budget--; budget < 0 {
			return schema, false
		}
		schema, changed := edit(schema)
		for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
			parts := schema.List(keyword)
			for i := range parts {
				if part, edited := visit(rpc.AsObject(parts[i])); edited {
					parts[i] = part.JSON()
					schema, changed = schema.With(keyword, rpc.Array(parts)), true
				}
			}
		}
		for _, keyword := range []string{"then", "else"} {
			if branch := schema.Object(keyword); branch != nil {
				if part, edited := visit(branch); edited {
					schema, changed = schema.With(keyword, part.JSON()), true
				}
			}
		}
		if target := resolve(root, schema); target != nil {
			if part, edited := visit(target); edited {
				schema, changed = schema.Without("$ref").With("allOf", rpc.Array(append(schema.List("allOf"), part.JSON()))), true
			}
		}
		return schema, changed
	}
	schema, _ := visit(root)
	if budget < 0 {
		return nil, errors.New("its input schema is circular or has too many alternatives")
	}
	return schema, nil
}

// resolve returns what schema's $ref points to within root, or nil.
func resolve(root, schema rpc.Object) rpc.Object {
	fragment, local := strings.CutPrefix(schema.Text("$ref"), "#/")
	pointer, err := url.PathUnescape(fragment)
	if !local || err != nil {
		return nil
	}
	var list []json.RawMessage // if the last step led to an array
	for step := range strings.SplitSeq(pointer, "/") {
		if i, err := strconv.Atoi(step); err == nil && 0 <= i && i < len(list) {
			root, list = rpc.AsObject(list[i]), nil
			continue
		}
		key := strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")
		root, list = root.Object(key), root.List(key)
	}
	return root
}

func (t *Tool) types(schema rpc.Object, depth int) []string {
	var types []string
	for _, raw := range oneOrMany(schema, "type") {
		if name, ok := rpc.Unquote(raw); ok {
			types = append(types, name)
		}
	}
	if len(types) > 0 || depth < 0 {
		return types
	}
	for _, raw := range append(schema.List("enum"), schema.Get("const")) {
		if raw != nil {
			types = append(types, typeOf(raw))
		}
	}
	for _, raw := range slices.Concat(schema.List("anyOf"), schema.List("oneOf"), schema.List("allOf")) {
		types = append(types, t.types(rpc.AsObject(raw), depth-1)...)
	}
	if schema.Has("$ref") {
		types = append(types, t.types(resolve(t.input, schema), depth-1)...)
	}
	return types
}

// typeOf names the JSON Schema type of a valid value.
func typeOf(raw json.RawMessage) string {
	switch raw[0] {
	case '"':
		return "string"
	case '{':
		return "object"
	case '[':
		return "array"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	if bytes.ContainsAny(raw, ".eE") {
		return "number"
	}
	return "integer"
}
