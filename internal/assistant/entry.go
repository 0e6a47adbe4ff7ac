package assistant

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// BareProgram is the program's name, for a file that is shared between machines.
const BareProgram = "kontexted-mcp"

// BusVariable leads a program to the session's D-Bus, and so to a Linux keyring.
const BusVariable = "DBUS_SESSION_BUS_ADDRESS"

// An Entry tells a client how to start this program.
type Entry struct {
	Name    string
	Program string
	// RunnerArgs come before Args, if Program is a package runner such as npx.
	RunnerArgs []string
	Args       []string
	// Variables are those that the entry hands to the program by name.
	Variables []string
	Disabled  bool
}

func (e Entry) command() []string { return slices.Concat([]string{e.Program}, e.RunnerArgs, e.Args) }

// A field is one key of an entry. Its value is written alike in JSON and TOML.
type field struct{ key, value string }

// fields returns the keys that are ours to write. Any other is the user's.
func (c Client) fields(e Entry) []field {
	var fields []field
	if c.kind != "" {
		fields = append(fields, field{"type", quote(c.kind)})
	}
	if c.oneArray {
		return append(fields, field{"command", quoteList(e.command())})
	}
	return append(fields, field{"command", quote(e.Program)}, field{"args", quoteList(e.command()[1:])})
}

// newFields adds the keys that a new entry starts with, and the user may change.
func (c Client) newFields(e Entry, section []string) []field {
	fields := c.fields(e)
	switch nested := len(section) > 1; {
	case c.oneArray && !nested:
		fields = append(fields, field{"enabled", strconv.FormatBool(!e.Disabled)})
	case c.oneArray && e.Disabled:
		fields = append(fields, field{"disabled", "true"})
	}
	if c.passKey != "" && len(e.Variables) > 0 {
		fields = append(fields, field{c.passKey, quoteList(e.Variables)})
	}
	return fields
}

// Snippet returns a whole configuration file that holds only e.
func (c Client) Snippet(e Entry) string {
	section := []string{c.key}
	text, _ := c.format.add("", section, e.Name, c.newFields(e, section)) // an empty file takes any entry
	return text
}

// decodeEntry reads an entry as the client would. Program is empty if it starts none.
func (c Client) decodeEntry(name string, value any) Entry {
	keys, _ := value.(map[string]any)
	command := words(keys["command"])
	if !c.oneArray {
		command = append(command, words(keys["args"])...)
	}
	if keys["command"] == nil || len(command) == 0 {
		return Entry{Name: name}
	}
	e := Entry{Name: name, Program: command[0], Args: command[1:], Disabled: keys["enabled"] == false || keys["disabled"] == true}
	if n := runnerWords(command); n > 0 {
		e.RunnerArgs, e.Args = command[1:n], command[n:]
	}
	e.Variables = slices.Sorted(maps.Keys(child(keys, "env")))
	if passed, ok := keys[c.passKey].([]any); ok && c.passKey != "" {
		for _, item := range passed {
			if table, ok := item.(map[string]any); ok {
				item = table["name"]
			}
			e.Variables = append(e.Variables, words(item)...)
		}
	}
	return e
}

// Withholds reports whether the client would keep one of its variables from e.
func (c Client) Withholds(e Entry, variable string) bool {
	return c.strips && !slices.Contains(e.Variables, variable)
}

// PassesVariables reports whether the client can be asked for Entry.Variables.
func (c Client) PassesVariables() bool { return c.passKey != "" }

func words(value any) []string {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	var words []string
	for _, item := range list {
		if word, ok := item.(string); ok {
			words = append(words, word)
		}
	}
	return words
}

// isOurs reports whether the entry starts this program, wherever it is or was
// installed. self is this program's path, in case it was renamed.
func (e Entry) isOurs(self string) bool {
	return e.RunnerArgs != nil || commandName(e.Program) == BareProgram || e.Program == self && filepath.IsAbs(self)
}

// commandName returns the name by which a shell would find program. The ways of
// Windows count everywhere, since a project's file may come from another system.
func commandName(program string) string {
	base := strings.ToLower(program[strings.LastIndexAny(program, `/\`)+1:])
	return strings.TrimSuffix(strings.TrimSuffix(base, ".exe"), ".cmd")
}

// literal writes a string, or a decoded list of them, the way that fields does.
func literal(value any) string {
	if list, ok := value.([]any); ok {
		items := make([]string, len(list))
		for i, item := range list {
			items[i] = literal(item)
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // what cannot be encoded is none of our values, and compares as ""
	return strings.TrimSuffix(text.String(), "\n")
}

func quote(s string) string { return literal(s) }

func quoteList(words []string) string {
	list := make([]any, len(words))
	for i, word := range words {
		list[i] = word
	}
	return literal(list)
}
