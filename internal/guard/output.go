package guard

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// maxSchemaDepth bounds the work of looking at one schema.
const maxSchemaDepth = 64

// keywordTypes gives the JSON types that a keyword's value may have.
var keywordTypes = map[string]string{
	"type": "string array", "$ref": "string", "format": "string", "pattern": "string", "uniqueItems": "boolean", "nullable": "boolean",
	"required": "array", "enum": "array", "allOf": "array", "anyOf": "array", "oneOf": "array", "properties": "object", "patternProperties": "object",
	"minimum": "integer number", "maximum": "integer number", "exclusiveMinimum": "integer number", "exclusiveMaximum": "integer number", "multipleOf": "integer number",
	"minLength": "integer number", "maxLength": "integer number", "minItems": "integer number", "maxItems": "integer number",
	"minProperties": "integer number", "maxProperties": "integer number",
}

// compiles reports whether a client can make a validator of an output schema. The
// TypeScript SDK does that as it lists the tools, and one failure costs them all.
// Patterns are not checked, as Go reads another dialect.
func compiles(output json.RawMessage) bool {
	root, namesItsParts := rpc.AsObject(output), bytes.Contains(output, []byte(`"$id"`)) || bytes.Contains(output, []byte(`"$anchor"`))
	var broken func(raw json.RawMessage, depth int) bool
	broken = func(raw json.RawMessage, depth int) bool {
		if kind := typeOf(raw); kind != "object" || depth == maxSchemaDepth {
			return kind != "object" && kind != "boolean"
		}
		schema := rpc.AsObject(raw)
		if schema.Has("$ref") && schema.Text("$ref") != "#" && !namesItsParts && resolve(root, schema) == nil {
			return true
		}
		return hasBadKeyword(schema) || slices.ContainsFunc(subschemas(schema), func(part json.RawMessage) bool { return broken(part, depth+1) })
	}
	return !broken(output, 0)
}

func hasBadKeyword(schema rpc.Object) bool {
	mistyped := func(m rpc.Member) bool {
		return keywordTypes[m.Key] != "" && !strings.Contains(keywordTypes[m.Key], typeOf(m.Value))
	}
	unknown := func(name json.RawMessage) bool {
		return !slices.Contains([]string{`"object"`, `"array"`, `"string"`, `"number"`, `"integer"`, `"boolean"`, `"null"`}, string(name))
	}
	return slices.ContainsFunc(schema, mistyped) || slices.ContainsFunc(oneOrMany(schema, "type"), unknown) ||
		schema.Has("enum") && len(schema.List("enum")) == 0 ||
		schema.Has("nullable") && !schema.Has("type") || // OpenAPI's
		schema.Get("id") != nil // draft 4's
}

// subschemas returns the schemas directly within schema.
func subschemas(schema rpc.Object) (parts []json.RawMessage) {
	for _, m := range schema {
		switch m.Key {
		case "properties", "patternProperties", "$defs", "definitions":
			for _, named := range rpc.AsObject(m.Value) {
				parts = append(parts, named.Value)
			}
		case "allOf", "anyOf", "oneOf", "items":
			parts = append(parts, oneOrMany(schema, m.Key)...)
		case "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else":
			parts = append(parts, m.Value)
		}
	}
	return parts
}

// oneOrMany returns the elements of a keyword's value, or the value if that is no array.
func oneOrMany(schema rpc.Object, keyword string) []json.RawMessage {
	if value := schema.Get(keyword); value != nil && typeOf(value) != "array" {
		return []json.RawMessage{value}
	}
	return schema.List(keyword)
}
