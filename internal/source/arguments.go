package source

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// maxFaults keeps a long list of bad items from making an error of any length.
const maxFaults = 10

// Faults is all that is wrong with a call's arguments, so that one more call can
// mend it. No fault quotes a value: it may be private, and errors are logged.
type Faults []string

func (f Faults) Error() string { return strings.Join(f, "; ") }

func (f *Faults) add(path, problem string) {
	if len(*f) < maxFaults {
		*f = append(*f, strings.TrimSpace(path+" "+problem))
	}
}

func (s *shape) decodeArguments(raw json.RawMessage, args reflect.Value) error {
	given, err := rpc.ParseObject(raw)
	if err != nil {
		return Faults{"the arguments must be a JSON object"}
	}
	var f Faults
	if s.decodeObject(given, args, "", &f); f != nil {
		return f
	}
	return nil
}

// decodeObject matches names exactly, so that no other spelling can stand in for a
// pinned one.
func (s *shape) decodeObject(given rpc.Object, object reflect.Value, prefix string, f *Faults) {
	if s.strict {
		s.refuseUnknown(given, prefix, f)
	}
	for _, p := range s.properties {
		raw, field := given.Get(p.name), object.FieldByIndex(p.index)
		switch {
		case given.Has(p.name) && !p.isBlank(raw, field):
			if p.decode(raw, field, prefix+p.name, f) && p.required && p.kind == "array" && field.Len() == 0 {
				f.add(prefix+p.name, "must not be empty")
			}
		case p.fallback != nil:
			p.decode(p.fallback, field, prefix+p.name, f)
		case p.required && given.Has(p.name):
			f.add(prefix+p.name, cmp.Or(p.missing, "must not be empty"))
		case p.required:
			f.add(prefix+p.name, cmp.Or(p.missing, "is required"))
		}
	}
}

func (s *shape) refuseUnknown(given rpc.Object, prefix string, f *Faults) {
	for _, m := range given {
		absent := string(m.Value) == "null" || string(m.Value) == `""`
		if absent || slices.ContainsFunc(s.properties, func(p *property) bool { return p.name == m.Key }) {
			continue
		}
		var known []string
		for _, p := range s.properties {
			known = append(known, p.name)
		}
		taker := "this tool"
		if prefix != "" {
			taker = strings.TrimSuffix(prefix, ".")
		}
		f.add("", fmt.Sprintf("unknown argument %.40q; %s takes %s", m.Key, taker, strings.Join(known, ", ")))
		return
	}
}

// isBlank reports whether raw is text that counts as no value for field.
func (s *shape) isBlank(raw json.RawMessage, field reflect.Value) bool {
	switch {
	case s.kind == "array", field.Type() == reflect.TypeFor[*string]():
		return false
	case s.text == "exact":
		return string(raw) == `""`
	}
	text, isText := rpc.Unquote(raw)
	return isText && strings.TrimSpace(text) == ""
}

// decode stores raw in field, and reports whether it had the right shape.
func (s *shape) decode(raw json.RawMessage, field reflect.Value, path string, f *Faults) bool {
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	var ok bool
	switch s.kind {
	case "object":
		if text, isText := rpc.Unquote(raw); isText {
			raw = []byte(text)
		}
		given, err := rpc.ParseObject(raw)
		if ok = err == nil && given != nil; ok {
			s.decodeObject(given, field, path+".", f)
		}
	case "array":
		elements := elementsOf(raw)
		field.Set(reflect.MakeSlice(field.Type(), len(elements), len(elements)))
		for i, element := range elements {
			s.items.decode(element, field.Index(i), fmt.Sprintf("%s[%d]", path, i), f)
		}
		ok = true
	default:
		text, isScalar := Scalar(raw)
		ok = isScalar && s.decodeScalar(text, field)
	}
	if !ok {
		f.add(path, "must be "+s.expected())
	} else if err := ownCheck(field); err != nil {
		f.add(path, err.Error())
	}
	return ok
}

// ownCheck passes a decoded field through its type's Check or UnmarshalText, if it has one.
func ownCheck(field reflect.Value) error {
	switch own := field.Addr().Interface().(type) {
	case interface{ Check() error }:
		return own.Check()
	case encoding.TextUnmarshaler:
		return own.UnmarshalText([]byte(field.String()))
	}
	return nil
}

func (s *shape) decodeScalar(text string, field reflect.Value) bool {
	if s.kind == "string" && s.enum == nil {
		if s.text == "trim" {
			text = strings.TrimSpace(text)
		}
		field.SetString(text)
		return true
	}
	word := strings.ToLower(strings.TrimSpace(text))
	switch s.kind {
	case "string":
		field.SetString(word)
		return slices.Contains(s.enum, word)
	case "boolean":
		b, err := strconv.ParseBool(word)
		field.SetBool(b)
		return err == nil
	}
	n, err := strconv.ParseFloat(word, 64)
	least, noLeast := s.minimum.Float64()
	most, noMost := s.maximum.Float64()
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) || noLeast == nil && n < least || noMost == nil && n > most {
		return false
	}
	if s.kind == "number" {
		field.SetFloat(n)
		return true
	}
	// A huge count means "all". The bound lets a tool add two without overflow.
	field.SetInt(int64(max(-1e9, min(n, 1e9))))
	return n == math.Trunc(n)
}

func (s *shape) expected() string {
	noun := map[string]string{
		"string": "text", "object": "an object", "boolean": "true or false", "integer": "a whole number", "number": "a number",
	}[s.kind]
	switch {
	case s.enum != nil:
		return "one of " + string(rpc.Marshal(s.enum))
	case s.maximum != "":
		return fmt.Sprintf("%s from %s to %s", noun, s.minimum, s.maximum)
	case s.minimum != "":
		return fmt.Sprintf("%s, %s or more", noun, s.minimum)
	}
	return noun
}

// Scalar returns the text of a JSON string, number or boolean.
func Scalar(raw []byte) (text string, ok bool) {
	if len(raw) == 0 || strings.IndexByte("[{n", raw[0]) >= 0 {
		return "", false
	}
	if text, ok := rpc.Unquote(raw); ok {
		return text, true
	}
	return string(raw), true
}

// elementsOf returns the elements of a JSON array, or of one inside a string. Blank
// text has none, and any other value is its own only element.
func elementsOf(raw json.RawMessage) []json.RawMessage {
	array := raw
	if text, isText := rpc.Unquote(raw); isText {
		if array = []byte(strings.TrimSpace(text)); len(array) == 0 {
			return nil
		}
	}
	var elements []json.RawMessage
	if array[0] != '[' || json.Unmarshal(array, &elements) != nil {
		return []json.RawMessage{raw}
	}
	return elements
}
