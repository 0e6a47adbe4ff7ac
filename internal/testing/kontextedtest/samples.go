package kontextedtest

import "time"

func sampleNotebook() *notebook {
	sample := func(id, name, title, folder, body string) *note {
		written := time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
		return &note{summary{id, name, title, orNull(folder)}, "# " + title + "\n\n" + body, written}
	}
	return &notebook{workspaces: []*workspace{{
		slug: "alpha", name: "Alpha",
		folders: []folder{{ID: "alphaguides", Name: "guides", DisplayName: "Guides"}},
		notes: []*note{
			sample("alphawelcome", "welcome", "Welcome to Alpha", "",
				"Alpha is a small app that tells gardeners what to sow this week.\n"+
					"Start with the setup guide, then see the roadmap for what comes next.\n"),
			sample("alpharoadmap", "roadmap", "Alpha roadmap", "",
				"- Spring: frost warnings, the evening before.\n"+
					"- Summer: a watering plan that follows the forecast.\n"+
					"- Autumn: seed swaps between neighbours.\n"),
			sample("alphasetup", "setup", "Setup guide", "alphaguides",
				"1. Run `make seed` to load the plant catalogue.\n"+
					"2. Run `make dev`, and pick a climate zone on the first page.\n"),
		},
	}, {
		slug: "beta", name: "Beta",
		notes: []*note{
			sample("betaplan", "beta-plan", "Beta plan", "",
				"Only visible in beta: a bread timer that learns how warm the kitchen is.\n"),
		},
	}}}
}
