package source

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// A shape is what a Go type and its tags say about a JSON value. It gives both the
// schema that a client sees and the rules that arguments are read by.
type shape struct {
	kind       string // a type of JSON Schema
	items      *shape
	properties []*property
	strict     bool // refuses unknown properties
	nullable   bool // a pointer or a slice, which encodes as null when nil

	doc, text, missing string
	enum               []string
	minimum, maximum   json.Number
	fallback           json.RawMessage
}

// A property is one field of a struct.
type property struct {
	*shape
	name     string
	index    []int
	required bool
}

func shapeOf(t reflect.Type, strict bool) *shape {
	switch t.Kind() {
	case reflect.Pointer:
		s := shapeOf(t.Elem(), strict)
		s.nullable = true
		return s
	case reflect.Slice:
		return &shape{kind: "array", nullable: true, items: shapeOf(t.Elem(), strict)}
	case reflect.Bool:
		return &shape{kind: "boolean"}
	case reflect.Int:
		return &shape{kind: "integer"}
	case reflect.Float64:
		return &shape{kind: "number"}
	case reflect.String:
		return &shape{kind: "string"}
	}
	object := &shape{kind: "object", strict: strict}
	for _, field := range reflect.VisibleFields(t) {
		if !field.Anonymous && field.IsExported() {
			object.properties = append(object.properties, propertyOf(field, strict))
		}
	}
	return object
}

func propertyOf(field reflect.StructField, strict bool) *property {
	tag := field.Tag.Get
	name, option, _ := strings.Cut(tag("json"), ",")
	p := &property{shape: shapeOf(field.Type, strict), name: name, index: field.Index, required: option == "" && tag("default") == ""}
	p.doc, p.text, p.minimum, p.maximum = tag("doc"), tag("text"), json.Number(tag("min")), json.Number(tag("max"))
	p.missing = tag("missing")
	if tag("default") != "" {
		p.fallback = json.RawMessage(tag("default"))
	}
	if tag("enum") != "" {
		p.enum = strings.Split(tag("enum"), ",")
	}
	return p
}

// schema returns s in JSON Schema. Only that of output mentions null.
func (s *shape) schema(output bool) json.RawMessage {
	schema := struct {
		Type       any             `json:"type"`
		Properties json.RawMessage `json:"properties,omitempty"`
		Items      json.RawMessage `json:"items,omitempty"`
		Doc        string          `json:"description,omitempty"`
		Default    json.RawMessage `json:"default,omitempty"`
		Enum       []string        `json:"enum,omitempty"`
		Minimum    json.Number     `json:"minimum,omitempty"`
		Maximum    json.Number     `json:"maximum,omitempty"`
		Required   []string        `json:"required,omitempty"`
		Additional *bool           `json:"additionalProperties,omitempty"`
	}{Type: s.kind, Doc: s.doc, Default: s.fallback, Enum: s.enum, Minimum: s.minimum, Maximum: s.maximum}
	if output && s.nullable {
		schema.Type = []string{"null", s.kind}
	}
	switch s.kind {
	case "array":
		schema.Items = s.items.schema(output)
	case "object":
		var properties rpc.Object
		for _, p := range s.properties {
			properties = append(properties, rpc.Member{Key: p.name, Value: p.schema(output)})
			if p.required {
				schema.Required = append(schema.Required, p.name)
			}
		}
		if schema.Properties = properties.JSON(); s.strict {
			schema.Additional = new(false)
		}
	}
	return rpc.Marshal(schema)
}
