package chroma

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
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

func (x *index) searchResult(chunks []chunk, notes []string) source.Result {
	const rest = "Ask for fewer excerpts, or read a file with read_file."
	if len(chunks) == 0 {
		return answer("No relevant repository content was found.\n\n"+strings.Join(notes, "\n"), rest, excerpts{[]excerpt{}, notes})
	}
	text, shown := x.layOut(chunks)
	for i := range shown {
		shown[i].Distance = &chunks[i].distance
	}
	if len(shown) < len(chunks) {
		notes = append(notes, fmt.Sprintf("Note: %d more did not fit the limit of 100,000 characters. Narrow the search to see them.", len(chunks)-len(shown)))
	}
	heading := fmt.Sprintf("Found %s, ranked by semantic relevance.", plural(len(shown), "relevant repository excerpt"))
	return answer(paragraphs(heading, notes)+text, rest, excerpts{shown, notes})
}

func answer(text, rest string, structured any) source.Result {
	return source.Result{Text: text, Rest: rest, Structured: rpc.Marshal(structured)}
}

func paragraphs(first string, others []string) string {
	return strings.Join(append([]string{first}, others...), "\n\n")
}

// layOut returns as many of chunks as fit one result, as Markdown and as data.
// The first is always among them, cut if it has to be.
func (x *index) layOut(chunks []chunk) (string, []excerpt) {
	const room = source.MaxText - 5000 // leaves enough for a heading and notes
	var text strings.Builder
	var shown []excerpt
	used := 0
	for i, c := range chunks {
		if utf8.RuneCountInString(c.text) > room {
			c.text = string([]rune(c.text)[:room]) + "\n[Cut at the limit of 100,000 characters. The link has the rest.]"
		}
		e := excerpt{place: x.place(c.metadata), Section: c.Section, Symbol: c.Symbol, Language: c.fenceLanguage(), Text: c.text, RerankScore: c.score}
		for _, m := range c.copies {
			e.AlsoIn = append(e.AlsoIn, x.place(m))
		}
		block := fmt.Sprintf("\n\n---\n\n### %d\n\n%s", i+1, c.markdown(e.URL))
		if used += utf8.RuneCountInString(block); i > 0 && used > room {
			break
		}
		text.WriteString(block)
		shown = append(shown, e)
	}
	return text.String() + "\n", shown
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
