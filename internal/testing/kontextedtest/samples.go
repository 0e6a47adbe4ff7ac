package kontextedtest

import "time"

func sampleNotebook() *notebook {
	book := &notebook{rows: 1}
	written := time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	guides := &folder{row: 1, id: "alphaguides", name: "guides", displayName: "Guides", updated: written}
	sample := func(id, name, title string, parent *folder, body string) *note {
		book.rows++
		return &note{row: book.rows, id: id, name: name, title: title, content: "# " + title + "\n\n" + body, folder: parent, updated: written}
	}
	book.workspaces = []*workspace{{
		notebook: book, slug: "alpha", name: "Alpha",
		folders: []*folder{guides},
		notes: []*note{
			sample("alphawelcome", "welcome", "Welcome to Alpha", nil,
				"Alpha is a small app that tells gardeners what to sow this week.\n"+
					"Start with the setup guide, then see the roadmap for what comes next.\n"),
			sample("alpharoadmap", "roadmap", "Alpha roadmap", nil,
				"- Spring: frost warnings, the evening before.\n"+
					"- Summer: a watering plan that follows the forecast.\n"+
					"- Autumn: seed swaps between neighbours.\n"),
			sample("alphasetup", "setup", "Setup guide", guides,
				"1. Run `make seed` to load the plant catalogue.\n"+
					"2. Run `make dev`, and pick a climate zone on the first page.\n"),
		},
	}, {
		notebook: book, slug: "beta", name: "Beta",
		notes: []*note{
			sample("betaplan", "beta-plan", "Beta plan", nil,
				"Only visible in beta: a bread timer that learns how warm the kitchen is.\n"),
		},
	}}
	return book
}
