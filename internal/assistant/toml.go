package assistant

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// tomlFormat splices its edits into the text, since encoding would drop comments.
// Its sections are one key deep.
type tomlFormat struct{}

func (tomlFormat) decode(text string) (map[string]any, error) {
	var root map[string]any
	err := toml.Unmarshal([]byte(text), &root)
	if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := decodeErr.Position()
		reason, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "toml: "), ": strconv") // which quotes the value
		return nil, fmt.Errorf("it is not valid TOML (line %d, column %d: %s)", line, column, reason)
	} else if err != nil {
		return nil, errors.New("it is not valid TOML")
	}
	return root, nil
}

func (tomlFormat) add(text string, section []string, name string, fields []field) (string, error) {
	key := section[0]
	if err := checkNotInline(scanTOML(text), key); err != nil {
		return "", err
	}
	if strings.Contains(name, ".") {
		name = quote(name)
	}
	lineEnd := lineEndOf(text)
	lines := []string{"[" + key + "." + name + "]"}
	for _, f := range fields {
		lines = append(lines, f.key+" = "+f.value)
	}
	table := strings.Join(lines, lineEnd)
	if text == "" {
		return table + lineEnd, nil
	}
	at := skipLineEndBack(text, len(text))
	return splice(text, at, at, lineEnd+lineEnd+table), nil
}

func (tomlFormat) set(text string, section []string, name string, f field) (string, error) {
	key, statements := section[0], scanTOML(text)
	if old, ok := findPair(statements, key, name, f.key); ok {
		return splice(text, old.value, old.end, f.value), nil
	}
	command, ok := findPair(statements, key, name, "command")
	if !ok {
		return "", fmt.Errorf("its entry %q has no command", name)
	}
	// The new key goes beside "command", with the same dotted prefix if that has one.
	pair := text[command.start:command.lastKey] + f.key + " = " + f.value
	if command.inline {
		return splice(text, command.end, command.end, ", "+pair), nil
	}
	at := endOfLine(text, command.end)
	return splice(text, at, at, lineEndOf(text)+indentAt(text, command.start)+pair), nil
}

// prepend puts f's value first in the entry's list of that key, which it makes if need be.
func (t tomlFormat) prepend(text string, section []string, name string, f field) (string, error) {
	list, ok := findPair(scanTOML(text), section[0], name, f.key)
	switch {
	case !ok:
		return t.set(text, section, name, field{f.key, "[" + f.value + "]"})
	case text[list.value] != '[':
		return "", fmt.Errorf("the %s of its entry %q is not a list", f.key, name)
	case text[list.value+1] != ']':
		f.value += ","
		if !strings.ContainsRune(whitespace, rune(text[list.value+1])) {
			f.value += " "
		}
	}
	return splice(text, list.value+1, list.value+1, f.value), nil
}

// remove deletes the lines of the entry and of its tables, such as env. Comments
// on lines of their own stay.
func (tomlFormat) remove(text string, section []string, name string) (string, error) {
	key, statements := section[0], scanTOML(text)
	if err := checkNotInline(statements, key); err != nil {
		return "", err
	}
	for _, s := range slices.Backward(statements) {
		if s.inline || len(s.path) < 2 || s.path[0] != key || s.path[1] != name {
			continue
		}
		lineStart, end := strings.LastIndexByte(text[:s.start], '\n')+1, endOfLine(text, s.end)
		start := skipLineEndBack(text, lineStart)
		if s.header {
			start = skipLineEndBack(text, start) // the blank line above, if there is one
		}
		if lineStart == 0 {
			end = skipLineEnd(text, end)
		}
		text = splice(text, start, end, "")
	}
	return text, nil
}

func checkNotInline(statements []statement, key string) error {
	if _, ok := findPair(statements, key); ok {
		return fmt.Errorf("its %q is an inline table; write each server as a [%s.NAME] table", key, key)
	}
	return nil
}

func endOfLine(text string, at int) int {
	if n := strings.IndexAny(text[at:], lineEnds); n >= 0 {
		return at + n
	}
	return len(text)
}

// A statement is a table's header, or a key with its value.
type statement struct {
	path           []string // from the root of the document
	header, inline bool
	// The offsets of the first and last parts of its key, of its value, and of its end.
	start, lastKey, value, end int
}

func findPair(statements []statement, path ...string) (statement, bool) {
	for _, s := range statements {
		if !s.header && slices.Equal(s.path, path) {
			return s, true
		}
	}
	return statement{}, false
}

func scanTOML(text string) []statement {
	var (
		parser     unstable.Parser
		table      []string
		statements []statement
	)
	parser.Reset([]byte(text))
	for parser.NextExpression() {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			statements = appendPair(statements, text, table, node, false)
		} else {
			header := scanKey(nil, node)
			header.header, table = true, header.path
			statements = append(statements, header)
		}
	}
	return statements
}

func appendPair(statements []statement, text string, table []string, node *unstable.Node, inline bool) []statement {
	pair := scanKey(table, node)
	pair.inline = inline
	pair.value = skipBlanks(text, skipBlanks(text, pair.end)+len("="))
	pair.end = int(node.Raw.Offset + node.Raw.Length)
	statements = append(statements, pair)
	if value := node.Value(); value.Kind == unstable.InlineTable {
		for children := value.Children(); children.Next(); {
			statements = appendPair(statements, text, pair.path, children.Node(), true)
		}
	}
	return statements
}

// scanKey returns a statement that ends with the node's key.
func scanKey(table []string, node *unstable.Node) statement {
	s := statement{path: slices.Clone(table)}
	for parts := node.Key(); parts.Next(); {
		part := parts.Node()
		s.lastKey, s.end = int(part.Raw.Offset), int(part.Raw.Offset+part.Raw.Length)
		if len(s.path) == len(table) {
			s.start = s.lastKey
		}
		s.path = append(s.path, string(part.Data))
	}
	return s
}
