package markdown

import (
	"cmp"

	"github.com/kontexted/kontexted-mcp/internal/source"
)

func (l *library) server(cfg source.Config) *source.Server {
	instructions := "Reads Markdown documents from git repositories; name one in repository_url with each call."
	if home := cmp.Or(l.dir, l.own.URL); home != "" {
		instructions = "Reads the Markdown documents in " + home + "."
	}
	instructions += " To answer a question, start with search_markdown_sections, then read the lines that it names with get_file_content."
	readable := "Any text file in a repository can be read."
	if l.dir != "" {
		readable = "From the folder, only Markdown files can be read."
	}

	tools := &source.Toolset{Limit: cfg.ResultLimit}
	source.Add(tools, l.tool("search_markdown_sections", "Search by topic",
		"Find the sections of the Markdown documents that best answer a question or cover a topic. Use this first, unless you need every line with an exact string. "+
			"Words match in any order and form, and headings, names and tags count extra. Returns sections best first, each with an excerpt and the lines to pass to get_file_content.",
	), handler(l, l.searchSections))
	source.Add(tools, l.tool("search_markdown_content", "Search for exact text",
		"Find every line of the Markdown files that contains an exact string, such as an identifier, an error message or a URL. "+
			"There are no wildcards and no ranking: for a question or a topic, use search_markdown_sections. Returns lines with their numbers, by file, and totals.",
	), handler(l, l.search))
	source.Add(tools, l.tool("get_file_content", "Read a file",
		"Read one file, a section of it, a range of its lines or its outline, by a path from a search or from get_markdown_files. "+readable,
	), handler(l, l.read))
	source.Add(tools, l.tool("get_markdown_files", "List files",
		"List the paths of the Markdown files (.md, .markdown, .mdx), in order. Use it to see what there is or to find a file by name; to find content, use a search.",
	), handler(l, l.list))
	return &source.Server{Name: "kontexted-mcp", Title: "Markdown", Version: cfg.Version, Instructions: instructions, Tools: tools, Proof: l.prove}
}

// tool describes a tool, with the arguments that several share.
func (l *library) tool(name, title, description string) source.Tool {
	repository := "Another git repository's https or ssh address. Leave it out to read the configured one."
	switch {
	case l.held:
		repository = "Leave this out: only the configured documents can be read."
	case l.dir == "" && l.own.URL == "":
		repository = "The git repository's https or ssh address. Give it with every call: none is configured."
	}
	return source.Tool{Name: name, Title: title, Description: description, Effect: source.Reads, Docs: map[string]string{
		"repository_url": repository,
		"path_filter": `Keep only some paths, matching case: "docs/" is a folder at any depth; ` +
			`with a star, as in "docs/*.md", the whole path must match and * spans folders; anything else is a substring.`,
	}}
}
