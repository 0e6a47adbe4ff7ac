package chroma

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/internal/source"
)

// Some assistants show the model only a result's text, and others only its
// structured content, so each has to stand alone.
type excerpts struct {
	Excerpts []excerpt `json:"excerpts"`
	Notes    []string  `json:"notes,omitempty"`
}

type excerpt struct {
	place
	Section     string   `json:"section,omitempty"`
	Symbol      string   `json:"symbol,omitempty"`
	Language    string   `json:"language,omitempty"`
	Text        string   `json:"text"`
	Distance    *float64 `json:"distance,omitempty" doc:"from the query, in the collection's metric; lower is nearer"`
	RerankScore *float64 `json:"rerank_score,omitempty" doc:"higher is more relevant"`
	AlsoIn      []place  `json:"also_in,omitempty" doc:"other files among the candidates that have the same text"`
}

type place struct {
	Source    string `json:"source"`
	Path      string `json:"path"`
	StartLine int    `json:"start_line,omitempty"`
	EndLine   int    `json:"end_line,omitempty"`
	Commit    string `json:"commit,omitempty"`
	URL       string `json:"url,omitempty"`
}

func (x *index) place(m metadata) place {
	return place{Source: m.name(), Path: m.Path, StartLine: int(m.StartLine), EndLine: int(m.EndLine), Commit: m.Commit, URL: m.link(x.linkBase)}
}

// A frame returns the heading of a result that shows n chunks, and the notes in that
// heading. If cutAt is not 0, the only chunk shown ends after that many characters.
type frame func(n, cutAt int) (heading string, notes []string)

// layOut returns as many of chunks as fit one result, as Markdown and as data. The
// first is always among them, cut if it has to be.
func (x *index) layOut(limit int, chunks []chunk, around frame) source.Result {
	result, fits := source.Fit(limit, len(chunks), func(n int) source.Result { return x.render(chunks[:n], 0, around) })
	if fits {
		return result
	}
	first, text := chunks[0], chunks[0].text
	first.copies = nil
	length := utf8.RuneCountInString(text)
	result, _ = source.Fit(limit, length, func(keep int) source.Result {
		first.text = source.Head(text, keep)
		if keep == length {
			keep = 0
		}
		return x.render([]chunk{first}, keep, around)
	})
	return result
}

func (x *index) render(chunks []chunk, cutAt int, around frame) source.Result {
	heading, notes := around(len(chunks), cutAt)
	var text strings.Builder
	text.WriteString(heading)
	shown := make([]excerpt, len(chunks))
	for i, c := range chunks {
		shown[i] = excerpt{
			place: x.place(c.metadata), Section: c.Section, Symbol: c.Symbol, Language: c.fenceLanguage(), Text: c.text, Distance: c.distance, RerankScore: c.score,
		}
		for _, m := range c.copies {
			shown[i].AlsoIn = append(shown[i].AlsoIn, x.place(m))
		}
		fmt.Fprintf(&text, "\n\n---\n\n### %d\n\n%s", i+1, c.markdown(shown[i].URL))
	}
	text.WriteByte('\n')
	return source.Result{Text: text.String(), Structured: source.Structured(excerpts{shown, notes})}
}

// nothingFound returns a result that has only notes, which are cut if they have to be.
func nothingFound(limit int, heading string, notes []string, structured func(notes []string) any) source.Result {
	result, _ := source.Fit(limit, limit, func(n int) source.Result {
		var short []string
		for _, note := range notes {
			short = append(short, sanitize.OneLine(note, n))
		}
		return source.Result{Text: heading + strings.Join(short, "\n"), Structured: source.Structured(structured(short))}
	})
	return result
}

func (c chunk) markdown(link string) string {
	var details, context, copies []string
	if link != "" {
		details = append(details, fmt.Sprintf("Source: [%s](%s)", linkText(c.Path), link))
	}
	if c.Section != "" {
		context = append(context, "section "+code(c.Section))
	}
	if c.Symbol != "" {
		context = append(context, "symbol "+code(c.Symbol))
	}
	if context != nil {
		details = append(details, "Context: "+strings.Join(context, " · "))
	}
	for _, m := range c.copies {
		copies = append(copies, code(m.name()+":"+m.Path+m.anchor()))
	}
	if copies != nil {
		details = append(details, "Also in: "+some(copies, 10))
	}
	text := fmt.Sprintf("**Repo:** %s\n**File:** %s\n\n", code(c.name()), code(c.Path+c.anchor()))
	if details != nil {
		text += strings.Join(details, "\n") + "\n\n"
	}
	return text + source.Fence(c.fenceLanguage(), c.text)
}

// code returns text as a Markdown code span. A backslash escapes nothing in one,
// so the delimiter has to be longer than any run of backticks inside.
func code(text string) string {
	text = oneLine(text)
	delimiter := "`"
	for strings.Contains(text, delimiter) {
		delimiter += "`"
	}
	if text == "" || text[0] == '`' || text[len(text)-1] == '`' {
		text = " " + text + " "
	}
	return delimiter + text + delimiter
}

// linkText escapes what could end a link's text early, or open a tag in it.
func linkText(text string) string {
	var escaped strings.Builder
	for _, r := range oneLine(text) {
		if strings.ContainsRune("\\[]`<", r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}

func oneLine(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r", " "), "\n", " ")
}

// some lists the first n items, and counts the others.
func some(items []string, n int) string {
	if len(items) > n {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:n], ", "), len(items)-n)
	}
	return strings.Join(items, ", ")
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
