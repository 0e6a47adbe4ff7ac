package guard

import (
	"bytes"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// maxSchemaDepth bounds the work of looking at one schema.
const maxSchemaDepth = 64

// keywordTypes gives the JSON types that a keyword's value may have.
var keywordTypes = map[string]string{
	"type": "string array", "$ref": "string", "format": "string", "pattern": "string", "uniqueItems": "boolean", "nullable": "boolean",
	"required": "array", "enum": "array", "allOf": "array", "anyOf": "array", "oneOf": "array",
	"properties": "object", "patternProperties": "object", "dependencies": "object",
	"minimum": "integer number", "maximum": "integer number", "exclusiveMinimum": "integer number", "exclusiveMaximum": "integer number", "multipleOf": "integer number",
	"minLength": "integer number", "maxLength": "integer number", "minItems": "integer number", "maxItems": "integer number",
	"minProperties": "integer number", "maxProperties": "integer number",
}

// doubtfulKeywords are rare, and make the SDK fail in more ways than are worth telling apart.
var doubtfulKeywords = []string{"id", "$async", "$anchor", "$dynamicAnchor", "formatMinimum", "formatMaximum", "formatExclusiveMinimum", "formatExclusiveMaximum"}

// compiles reports whether a client can surely make a validator of an output schema.
// The TypeScript SDK does that as it lists the tools, and one failure costs them all.
func compiles(output json.RawMessage) bool {
	// An $id further in changes what a $ref means, and can clash with another tool's.
	root := rpc.AsObject(output)
	if id, err := url.Parse(root.Text("$id")); err == nil && id.String() != "" {
		root = root.Without("$id")
	}
	if bytes.Contains(root.JSON(), []byte(`"$id"`)) {
		return false
	}
	checked := map[string]bool{} // by their JSON
	var targets []string         // of each $ref, which must be among those
	var broken func(raw json.RawMessage, depth int) bool
	broken = func(raw json.RawMessage, depth int) bool {
		if kind := typeOf(raw); kind != "object" || depth == maxSchemaDepth {
			return kind != "boolean"
		}
		schema := rpc.AsObject(raw)
		checked[string(schema.JSON())] = true
		if schema.Has("$ref") && schema.Text("$ref") != "#" {
			if !refEnds(root, schema) {
				return true
			}
			targets = append(targets, string(resolve(root, schema).JSON()))
		}
		return hasBadKeyword(schema) || slices.ContainsFunc(subschemas(schema), func(part json.RawMessage) bool { return broken(part, depth+1) })
	}
	return !broken(root.JSON(), 0) && !slices.ContainsFunc(targets, func(target string) bool { return !checked[target] })
}

// refEnds reports whether schema's $ref leads, perhaps through others, to a schema that has none.
func refEnds(root, schema rpc.Object) bool {
	for range maxSchemaDepth {
		if schema = resolve(root, schema); !schema.Has("$ref") {
			return schema != nil
		}
	}
	return false
}

func hasBadKeyword(schema rpc.Object) bool {
	bad := func(m rpc.Member) bool {
		return slices.Contains(doubtfulKeywords, m.Key) || keywordTypes[m.Key] != "" && !strings.Contains(keywordTypes[m.Key], typeOf(m.Value))
	}
	unknown := func(name json.RawMessage) bool {
		return !slices.Contains([]string{`"object"`, `"array"`, `"string"`, `"number"`, `"integer"`, `"boolean"`, `"null"`}, string(name))
	}
	types := oneOrMany(schema, "type")
	return slices.ContainsFunc(schema, bad) || slices.ContainsFunc(types, unknown) ||
		!isJavaScriptPattern(schema.Text("pattern")) ||
		slices.ContainsFunc(schema.Object("patternProperties"), func(m rpc.Member) bool { return !isJavaScriptPattern(m.Key) }) ||
		schema.Has("enum") && len(schema.List("enum")) == 0 ||
		schema.Has("nullable") && (len(types) == 0 || !schema.IsTrue("nullable") && bytes.Contains(schema.Get("type"), []byte("null"))) // OpenAPI's
}

// subschemas returns the schemas directly within schema.
func subschemas(schema rpc.Object) (parts []json.RawMessage) {
	for _, m := range schema {
		switch m.Key {
		case "properties", "patternProperties", "dependencies", "dependentSchemas", "$defs", "definitions":
			for _, named := range rpc.AsObject(m.Value) {
				if m.Key != "dependencies" || typeOf(named.Value) != "array" { // that would list names
					parts = append(parts, named.Value)
				}
			}
		case "allOf", "anyOf", "oneOf", "items", "prefixItems":
			parts = append(parts, oneOrMany(schema, m.Key)...)
		case "additionalProperties", "additionalItems", "unevaluatedProperties", "unevaluatedItems", "propertyNames", "contains", "not", "if", "then", "else":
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
