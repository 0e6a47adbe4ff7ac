package guard

import (
	"encoding/json"
	"slices"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// Definition returns the tool as an assistant sees it: without its pinned arguments,
// and mended. The TypeScript SDK rejects a whole list over one member of the wrong
// type, such as the null that Go and Python servers write for what is empty.
func (v Verdict) Definition() json.RawMessage {
	var pinned []string
	for _, pin := range v.pins {
		pinned = append(pinned, pin.Key)
	}
	definition := withoutMistyped(v.Tool.Definition, map[string]string{
		"title": "string", "description": "string", "outputSchema": "object", "annotations": "object", "execution": "object", "icons": "array", "_meta": "object",
	})
	definition = definition.With("inputSchema", v.Tool.inputWithout(pinned).JSON())
	if output := definition.Object("outputSchema"); output.Text("type") == "object" {
		output, _ = mendSchema(output)
		definition = definition.With("outputSchema", output.JSON())
	}
	if output := definition.Get("outputSchema"); output != nil && !compiles(output) {
		definition = definition.Without("outputSchema") // the tool works as well without one
	}
	if execution := definition.Object("execution"); execution != nil && !slices.Contains([]string{"required", "optional", "forbidden"}, execution.Text("taskSupport")) {
		definition = definition.With("execution", execution.Without("taskSupport").JSON())
	}
	if icons := definition.List("icons"); icons != nil {
		definition = definition.With("icons", rpc.Array(mendIcons(icons)))
	}
	annotations := withoutMistyped(definition.Object("annotations"), map[string]string{
		"title": "string", "readOnlyHint": "boolean", "destructiveHint": "boolean", "idempotentHint": "boolean", "openWorldHint": "boolean",
	})
	if !v.Writes { // without this, Codex will not run a tool unattended
		annotations = annotations.With("readOnlyHint", json.RawMessage("true"))
	}
	if annotations != nil {
		definition = definition.With("annotations", annotations.JSON())
	}
	return definition.JSON()
}

// withoutMistyped returns o less the members that lack the JSON type given for their key.
func withoutMistyped(o rpc.Object, types map[string]string) rpc.Object {
	return slices.DeleteFunc(slices.Clone(o), func(m rpc.Member) bool { return types[m.Key] != "" && typeOf(m.Value) != types[m.Key] })
}

func isNoString(raw json.RawMessage) bool { return typeOf(raw) != "string" }

func mendIcons(icons []json.RawMessage) (mended []json.RawMessage) {
	for _, raw := range icons {
		icon := withoutMistyped(rpc.AsObject(raw), map[string]string{"src": "string", "mimeType": "string", "sizes": "array"})
		if theme := icon.Text("theme"); theme != "light" && theme != "dark" {
			icon = icon.Without("theme")
		}
		if slices.ContainsFunc(icon.List("sizes"), isNoString) {
			icon = icon.Without("sizes")
		}
		if icon.Has("src") {
			mended = append(mended, icon.JSON())
		}
	}
	return mended
}

// mendSchema gives the schema of an object the form that MCP asks for, and reports
// whether it can describe an object at all.
func mendSchema(schema rpc.Object) (mended rpc.Object, isObject bool) {
	isObjectType := func(raw json.RawMessage) bool { name, _ := rpc.Unquote(raw); return name == "object" }
	if schema.Has("type") && !slices.ContainsFunc(oneOrMany(schema, "type"), isObjectType) {
		return schema, false
	}
	schema = withoutMistyped(schema, map[string]string{"properties": "object", "required": "array", "$schema": "string"}).With("type", rpc.Quote("object"))
	if properties := schema.Object("properties"); properties != nil {
		for i, property := range properties {
			if string(property.Value) == "false" {
				properties[i].Value = json.RawMessage(`{"not":{}}`)
			} else if typeOf(property.Value) != "object" {
				properties[i].Value = rpc.Empty
			}
		}
		schema = schema.With("properties", properties.JSON())
	}
	if required := schema.List("required"); required != nil {
		schema = schema.With("required", rpc.Array(slices.DeleteFunc(required, isNoString)))
	}
	return schema, true
}

// forLegacy drops an output schema that is not an object's, which only the modern era allows.
func forLegacy(definition json.RawMessage) json.RawMessage {
	if tool := rpc.AsObject(definition); tool.Has("outputSchema") && tool.Object("outputSchema").Text("type") != "object" {
		return tool.Without("outputSchema").JSON()
	}
	return definition
}
