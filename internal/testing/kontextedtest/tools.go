package kontextedtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
)

// A parameter is one argument of a Kontexted tool. All but limit are strings.
type parameter struct {
	name, description string
	optional          bool
}

const (
	limitParameter = "limit"
	maxLimit       = 50
)

// arguments have passed their parameters' checks.
type arguments map[string]any

func (a arguments) text(name string) string {
	text, _ := a[name].(string)
	return text
}

// An outcome is a tool's success.
type outcome struct {
	headline string
	data     any
	body     *string // the second text block, if that is not data as JSON
}

// An operation is one of Kontexted's own tools.
type operation struct {
	name, title, description string
	writes                   bool
	parameters               []parameter
	run                      func(*workspace, arguments) (outcome, refusal)
}

func operations(legacy bool) []operation {
	reads := []operation{{
		name: "getWorkspaceTree", title: "Workspace outline", run: (*workspace).tree,
		description: "List the folders and notes of a workspace.",
	}, {
		name: "searchNotesByQuery", title: "Find notes", run: (*workspace).search,
		description: "Find notes by their name or title.",
		parameters:  []parameter{{"query", "Text to look for", false}, {limitParameter, "Most notes to return; 20 if left out", true}},
	}, {
		name: "getNoteById", title: "Read a note", run: (*workspace).read,
		description: "Return one note with its body.",
		parameters:  []parameter{{"notePublicId", "Which note to read", false}},
	}}
	name := parameter{"name", "Identifier without spaces", false}
	createFolder := operation{
		name: "createFolder", title: "Add a folder", run: (*workspace).createFolder, writes: true,
		description: "Add a folder to a workspace.",
		parameters:  []parameter{name, {"displayName", "Label shown to people", false}, {"parentPublicId", "Enclosing folder", true}},
	}
	createNote := operation{
		name: "createNote", title: "Add a note", run: (*workspace).createNote, writes: true,
		description: "Add a note to a workspace.",
		parameters: []parameter{
			name, {"title", "Heading shown to people", false},
			{"folderPublicId", "Enclosing folder", true}, {"content", "Markdown body", true},
		},
	}
	if legacy {
		createFolder.parameters = []parameter{name, {"parentFolderPublicId", "Enclosing folder", true}}
		createNote.parameters = createNote.parameters[1:]
		return append(reads, createFolder, createNote)
	}
	return append(reads, createFolder, createNote, operation{
		name: "updateNoteContent", title: "Replace a note's body", run: (*workspace).update, writes: true,
		description: "Overwrite the whole body of a note.",
		parameters:  []parameter{{"notePublicId", "Which note to overwrite", false}, {"content", "The new Markdown body", false}},
	})
}

// tools returns Kontexted's tools. None has annotations, and each requires workspaceSlug.
func (n *notebook) tools(legacy bool) []Tool {
	var tools []Tool
	for _, op := range operations(legacy) {
		op.parameters = slices.Insert(op.parameters, 0, parameter{"workspaceSlug", "Which workspace to use", false})
		tool := Tool{
			Name: op.name, Title: op.title, Description: op.description, InputSchema: op.schema(),
			Execution: object{"taskSupport": "forbidden"},
			Run:       func(args map[string]any) json.RawMessage { return n.run(op, args) },
		}
		if legacy {
			tool.OutputSchema = json.RawMessage(`{"type":"object"}`)
		}
		tools = append(tools, tool)
	}
	return tools
}

func (op operation) schema() json.RawMessage {
	properties, required := object{}, []string{}
	for _, p := range op.parameters {
		properties[p.name] = object{"type": "string", "description": p.description}
		if p.name == limitParameter {
			properties[p.name] = object{"type": "integer", "exclusiveMinimum": 0, "maximum": maxLimit, "description": p.description}
		}
		if !p.optional {
			required = append(required, p.name)
		}
	}
	return encode(object{"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "properties": properties, "required": required})
}

func (p parameter) accepts(args arguments) bool {
	switch value := args[p.name].(type) {
	case string:
		return p.name != limitParameter && (value != "" || p.name != "query")
	case float64:
		return p.name == limitParameter && value == math.Trunc(value) && value >= 1 && value <= maxLimit
	}
	_, present := args[p.name]
	return p.optional && !present
}

func (n *notebook) run(op operation, args arguments) json.RawMessage {
	for _, p := range op.parameters {
		if !p.accepts(args) {
			return failure(fmt.Sprintf("MCP error -32602: Input validation error: Invalid arguments for tool %s: %s", op.name, p.name))
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	var done outcome
	w, refused := n.open(args.text("workspaceSlug"))
	if refused == "" {
		done, refused = op.run(w, args)
	}
	// Reads and writes punctuate the same failure differently.
	switch {
	case refused != "" && op.writes:
		return failure("Error: " + string(refused))
	case refused != "":
		return failure(string(refused) + ".")
	}
	var indented bytes.Buffer
	_ = json.Indent(&indented, encode(done.data), "", "  ") // encode gives valid JSON
	body := cmp.Or(done.body, new(indented.String()))
	return encode(object{"content": blocks(done.headline, *body), "structuredContent": done.data})
}

func isSlug(slug string) bool {
	return slug != "" && len(slug) <= 100 && strings.Trim(slug, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}
