package guard

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted"
)

// A Tool is one entry of a source's list.
type Tool struct {
	Name       string
	Definition rpc.Object // as the source gave it
	// Local means that the tool is one of the note tools, which we add to the server's.
	Local bool
	// Fault says why no client can use the tool, if none can.
	Fault error

	// opaque means that the schema has a $ref which cannot be followed, and so may
	// describe more arguments than Declares knows of.
	opaque    bool
	standsFor []*Tool               // the server's tools whose work a Local one can do
	input     rpc.Object            // the input schema, mended
	arguments map[string]rpc.Object // their schemas
	mirrors   []mirror
}

func newTool(raw json.RawMessage) (t *Tool) {
	t = &Tool{Definition: rpc.AsObject(raw), arguments: map[string]rpc.Object{}}
	t.Name = t.Definition.Text("name")
	defer rpc.Recover(&t.Fault) // one odd schema must not cost the whole list
	root, isObject := mendSchema(t.Definition.Object("inputSchema"))
	if t.input = root; !isObject {
		t.Fault = errors.New("its input schema does not describe an object, so assistants would reject the whole list")
		return t
	}
	_, t.Fault = walk(root, func(schema rpc.Object) (rpc.Object, bool) {
		t.opaque = t.opaque || schema.Has("$ref") && resolve(root, schema) == nil
		for _, property := range schema.Object("properties") {
			if t.arguments[property.Key] == nil {
				t.arguments[property.Key] = rpc.AsObject(property.Value)
			}
		}
		for _, required := range schema.List("required") {
			if name, ok := rpc.Unquote(required); ok && !t.Declares(name) {
				t.arguments[name] = nil
			}
		}
		return schema, false
	})
	if t.Fault == nil {
		t.mirrors, t.Fault = findMirrors(t.Definition.Get("inputSchema"))
	}
	if t.Name == "" {
		t.Fault = errors.New("it has no name")
	}
	return t
}

// makeLocal marks t as a note tool, and finds the tools that it stands for among listed.
func (t *Tool) makeLocal(listed map[string]*Tool) {
	t.Local = true
	for _, name := range kontexted.StandsFor(t.Name) {
		t.standsFor = append(t.standsFor, cmp.Or(listed[name], &Tool{Name: name}))
	}
}

// Declares reports whether the tool takes an argument of that name.
func (t *Tool) Declares(name string) bool {
	_, ok := t.arguments[name]
	return ok
}

// Arguments returns the names that the tool declares, sorted.
func (t *Tool) Arguments() []string { return slices.Sorted(maps.Keys(t.arguments)) }

// inputWithout returns the tool's input schema, less the named arguments.
func (t *Tool) inputWithout(names []string) rpc.Object {
	isNamed := func(raw json.RawMessage) bool {
		name, _ := rpc.Unquote(raw)
		return slices.Contains(names, name)
	}
	schema, _ := walk(t.input, func(schema rpc.Object) (rpc.Object, bool) {
		properties, required, changed := schema.Object("properties"), schema.List("required"), false
		if kept := properties.Without(names...); len(kept) < len(properties) {
			schema, changed = schema.With("properties", kept.JSON()), true
		}
		if kept := slices.DeleteFunc(slices.Clone(required), isNamed); len(kept) < len(required) {
			schema, changed = schema.With("required", rpc.Array(kept)), true
			if len(kept) == 0 {
				schema = schema.Without("required") // older drafts forbid an empty list
			}
		}
		return schema, changed
	})
	return schema
}

// Value reads text as the type that the tool's schema gives the argument. It is a
// string where that is allowed, and where the schema does not say.
func (t *Tool) Value(name, text string) (json.RawMessage, error) {
	types := t.types(t.arguments[name], 2)
	if len(types) == 0 || slices.Contains(types, "string") {
		return rpc.Quote(text), nil
	}
	if slices.Contains(types, "boolean") && (strings.EqualFold(text, "true") || strings.EqualFold(text, "false")) {
		text = strings.ToLower(text)
	}
	var value bytes.Buffer
	if json.Compact(&value, []byte(text)) == nil {
		found := typeOf(value.Bytes())
		if slices.Contains(types, found) || found == "integer" && slices.Contains(types, "number") {
			return value.Bytes(), nil
		}
	}
	return nil, fmt.Errorf("%s takes a JSON %s, which %q is not", name, strings.Join(slices.Compact(types), " or "), text)
}
