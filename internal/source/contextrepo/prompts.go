package contextrepo

import (
	"net/url"

	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/hosted"
)

type prompt struct {
	record
	IsPublic  value
	Variables []variable
}

type variable struct{ Name, Description value }

type promptRef struct {
	ID id `json:"promptId" doc:"From search_prompts or find_items."`
}

func (p promptRef) target() (noun, id) { return prompts, p.ID }

func (r *repo) addPromptTools() {
	type searchArgs struct {
		Search string `json:"search,omitzero" doc:"Keywords to look for. Leave out to list every prompt."`
		listing
	}
	add(r, tool("search_prompts", reads, "List saved prompts, optionally by keyword or tag: titles, descriptions and ids, without content. To search by meaning, use find_items."),
		func(a searchArgs) request { return a.request(prompts, url.Values{"q": {a.Search}}) },
		func(a searchArgs, got reply[[]prompt]) string {
			return renderList(a.Page, prompts, "search_prompts", got, func(p prompt) string {
				return row(words(bold(p.Title), p.CurrentVersion.Between("(v", ")")), p.Description.Line(), p.id().Between("ID: ", ""))
			})
		})

	type readArgs struct {
		promptRef
		window
	}
	add(r, tool("read_prompt", reads, "Read one prompt's full content, tags and variables."),
		func(a readArgs) request { return get(routeOf(a), nil) },
		func(a readArgs, got reply[prompt]) string {
			return a.show(got.limit, got.Data.Content, got.Data.layout)
		})

	type createArgs struct {
		Title       string  `json:"title" doc:"A short name."`
		Description *string `json:"description" doc:"What the prompt is for."`
		Content     *string `json:"content" doc:"The prompt's text. Write ${name} where a value is to be filled in."`
		Engine      string  `json:"engine,omitzero" doc:"Obsolete; leave out."`
		firstTags
	}
	add(r, tool("create_prompt", adds, "Save a new reusable prompt. For reference material, use create_document."),
		func(a createArgs) request {
			return post(prompts.route(), struct {
				createArgs
				Parameters struct{}    `json:"parameters"`
				Variables  [0]variable `json:"variables"`
			}{createArgs: a})
		},
		func(_ createArgs, got reply[record]) string { return renderCreated(prompts, got.Data) })

	type changes struct {
		Title       *string `json:"title,omitzero" doc:"A new title."`
		Description *string `json:"description,omitzero" doc:"A new description."`
		revision
	}
	type updateArgs struct {
		promptRef
		changes
	}
	add(r, tool("update_prompt", overwrites, "Change a prompt. Only the fields given change, and only new content makes a new version."),
		func(a updateArgs) request { return patch(routeOf(a), a.changes) },
		func(a updateArgs, got reply[record]) string { return renderUpdated(prompts, got.Data, a.changes) })

	addDelete[promptRef](r, "delete_prompt", "Delete a prompt and its whole version history. This cannot be undone.")
	type versionsArgs struct {
		promptRef
		history
	}
	addVersions[versionsArgs](r, "get_prompt_versions", "List a prompt's versions, newest first, with the ids that restore_prompt_version takes.")

	type restoreArgs struct {
		promptRef
		versionRef
	}
	add(r, tool("restore_prompt_version", adds, "Make an earlier version of a prompt current again. This adds a version and removes none."),
		func(a restoreArgs) request { return post(routeOf(a)+"/restore", a.versionRef) },
		func(_ restoreArgs, got reply[record]) string { return renderRestored(prompts, got.Data) })
}

func (p prompt) layout(content string) string {
	variables := hosted.Each("\n", p.Variables, func(_ int, v variable) string {
		return hosted.Wrap("- ", hosted.Join(" - ", v.Name.Between("`${", "}`"), v.Description.Line()), "")
	})
	return paragraphs(
		p.Title.Between("# ", ""),
		lines(field("Description", p.Description), field("Version", p.CurrentVersion), field("Public", map[value]value{"true": "Yes", "false": "No"}[p.IsPublic])),
		field("Tags", p.Tags),
		"## Content", source.Fence("", content),
		hosted.Wrap("## Variables\n\n", variables, ""),
	)
}
