package assistant

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// jsonFormat is JSON, with comments and trailing commas. hujson finds the places,
// and edits are spliced into the text, because its own would reformat the file.
type jsonFormat struct{}

func (jsonFormat) decode(text string) (map[string]any, error) {
	root, err := parseJSON(withRoot(text))
	if err != nil {
		return nil, err
	}
	root.Standardize()
	decoder := json.NewDecoder(bytes.NewReader(root.Pack()))
	decoder.UseNumber()
	var members map[string]any
	return members, decoder.Decode(&members)
}

func (jsonFormat) add(text string, section []string, name string, fields []field) (string, error) {
	text = withRoot(text)
	root, err := objectAt(text)
	if err != nil {
		return "", err
	}
	if i, err := root.index(section[0]); err != nil {
		return "", err
	} else if i < 0 {
		text = root.append(section[0], func(layout) string { return "{}" })
	}
	entries, err := objectAt(text, section...)
	if err != nil {
		return "", err
	}
	return entries.append(name, func(l layout) string { return l.object(fields) }), nil
}

func (jsonFormat) set(text string, section []string, name string, f field) (string, error) {
	entry, err := objectAt(text, slices.Concat(section, []string{name})...)
	if err != nil {
		return "", err
	}
	i, err := entry.index(f.key)
	if err != nil {
		return "", err
	}
	if i < 0 {
		return entry.append(f.key, func(layout) string { return f.value }), nil
	}
	old := entry.members[i].Value
	return splice(text, old.StartOffset, old.EndOffset, f.value), nil
}

func (jsonFormat) remove(text string, section []string, name string) (string, error) {
	entries, err := objectAt(text, section...)
	if err != nil {
		return "", err
	}
	i, err := entries.index(name)
	if err != nil {
		return "", err
	}
	return entries.delete(i), nil
}

func parseJSON(text string) (hujson.Value, error) {
	// hujson ends a line comment only at "\n". This copy has one wherever a line
	// ends, at the same offsets.
	data := []byte(text + "\n")
	for i := range len(text) {
		if data[i] == '\r' && data[i+1] != '\n' {
			data[i] = '\n'
		}
	}
	root, err := hujson.Parse(data)
	if err != nil {
		reason := strings.TrimPrefix(err.Error(), "hujson: ")
		if place, _, quotesValue := strings.Cut(reason, "invalid literal"); quotesValue {
			reason = place + "invalid value"
		}
		return root, fmt.Errorf("it is not valid JSON (%s)", reason)
	}
	if root.Value.Kind() != '{' {
		return root, errors.New("it is not a JSON object")
	}
	return root, nil
}

// withRoot adds an empty object to a text that has only comments, or nothing.
func withRoot(text string) string {
	rooted, lineEnd := text, lineEndOf(text)
	if text != "" && skipLineEndBack(text, len(text)) == len(text) {
		rooted += lineEnd
	}
	rooted += "{}" + lineEnd
	if _, err := parseJSON(rooted); err != nil {
		return text
	}
	return rooted
}

// An object is one JSON object within a text.
type object struct {
	text        string
	open, close int // the offsets of its braces
	members     []hujson.ObjectMember
	step        string // one level of the file's indentation
	oneLineFile bool
}

// objectAt returns the object at a path that decode has shown to lead to one.
func objectAt(text string, path ...string) (object, error) {
	root, err := parseJSON(text)
	if err != nil {
		return object{}, err
	}
	o := object{text: text, step: "  "}
	o.enter(root)
	if len(o.members) > 0 {
		o.oneLineFile = !strings.ContainsAny(text[o.open:o.close], lineEnds)
		if first := o.members[0].Name.StartOffset; o.startsLine(first) {
			o.step = strings.TrimPrefix(indentAt(text, first), indentAt(text, o.open))
		}
	}
	for _, name := range path {
		i, err := o.index(name)
		if err != nil {
			return object{}, err
		}
		o.enter(o.members[i].Value)
	}
	return o, nil
}

func (o *object) enter(v hujson.Value) {
	o.open, o.close, o.members = v.StartOffset, v.EndOffset-1, v.Value.(*hujson.Object).Members
}

// index finds a member, or returns -1. Clients differ on which of two they read.
func (o object) index(name string) (int, error) {
	found := -1
	for i, m := range o.members {
		if m.Name.Value.(hujson.Literal).String() != name {
			continue
		}
		if found >= 0 {
			return 0, fmt.Errorf("it has the key %q twice; merge the two", name)
		}
		found = i
	}
	return found, nil
}

// comma returns the offset of the comma after a member, if it has one.
func (o object) comma(i int) (at int, ok bool) {
	v := o.members[i].Value
	at = v.EndOffset + len(v.AfterExtra)
	return at, o.text[at] == ','
}

func (o object) startsLine(at int) bool {
	at = skipBlanksBack(o.text, at)
	return skipLineEndBack(o.text, at) < at
}

func (o object) isBlank(start, end int) bool {
	return strings.Trim(o.text[start:end], whitespace) == ""
}

// A layout says how to write a value. The zero layout keeps to one line.
type layout struct {
	newLine string // a line end, and the indentation of the value's first line
	step    string
}

func (l layout) object(fields []field) string {
	members := make([]string, len(fields))
	for i, f := range fields {
		members[i] = quote(f.key) + ": " + f.value
	}
	if l.newLine == "" {
		return "{" + strings.Join(members, ", ") + "}"
	}
	inner := l.newLine + l.step
	return "{" + inner + strings.Join(members, ","+inner) + l.newLine + "}"
}

// append returns the text with a last member added, after any comments, so that
// those stay beside what they describe.
func (o object) append(name string, value func(layout) string) string {
	lineEnd, outer := lineEndOf(o.text), indentAt(o.text, o.open)
	lines := layout{lineEnd + outer + o.step, o.step}
	last := len(o.members) - 1
	if last >= 0 && o.startsLine(o.members[last].Name.StartOffset) {
		lines.newLine = lineEnd + indentAt(o.text, o.members[last].Name.StartOffset)
	}

	contentEnd := len(strings.TrimRight(o.text[:o.close], whitespace))
	empty := contentEnd == o.open+1
	at := skipBlanks(o.text, contentEnd)
	member := quote(name) + ": "
	switch closesOnSameLine := at == o.close; {
	case empty && o.oneLineFile:
		at, member = contentEnd, member+value(layout{})
	case empty && closesOnSameLine:
		member = lines.newLine + member + value(lines) + lineEnd + outer
	case empty:
		// The blank line lets delete tell these braces from a pair on one line.
		member = lines.newLine + member + value(lines) + lineEnd
	case closesOnSameLine:
		at, member = contentEnd, " "+member+value(layout{})
	default:
		member = lines.newLine + member + value(lines)
	}

	if last < 0 {
		return splice(o.text, at, at, member)
	}
	if _, trailing := o.comma(last); trailing {
		return splice(o.text, at, at, member+",")
	}
	end := o.members[last].Value.EndOffset
	return splice(splice(o.text, at, at, member), end, end, ",")
}

// delete returns the text without a member. Comments outside the member stay.
func (o object) delete(i int) string {
	text := o.text
	start, end := o.members[i].Name.StartOffset, o.members[i].Value.EndOffset
	alone := o.isBlank(o.open+1, start) && o.isBlank(end, o.close)
	comma, hasComma := o.comma(i)
	if hasComma {
		text = splice(text, comma, comma+1, "")
	}

	after := skipBlanks(text, end)
	switch endsLine := skipLineEnd(text, after) > after; {
	case o.startsLine(start) && endsLine:
		start, end = skipLineEndBack(text, skipBlanksBack(text, start)), after
		if alone {
			end = skipBlanks(text, skipLineEnd(text, end))
		}
	case o.startsLine(start), i == 0 && len(o.members) > 1:
		end = after
	default:
		start = skipBlanksBack(text, start)
	}
	text = splice(text, start, end, "")

	if !hasComma && i > 0 {
		comma, _ = o.comma(i - 1)
		text = splice(text, comma, comma+1, "")
	}
	return text
}
