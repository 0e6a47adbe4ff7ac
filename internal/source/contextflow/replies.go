package contextflow

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/hosted"
)

// The service's client and its documentation spell the counts and the time
// differently, and either may be what is live, so the replies here take both.

type info struct {
	Name, Branch, Status, Description, CreatedAt hosted.Value
	TotalFiles, FilesCount                       hosted.Value
	TotalChunks, ChunksCount                     hosted.Value
}

func (i info) render() string {
	return hosted.Lines(
		i.Name.Between("Snapshot: ", ""),
		i.Branch.Between("Branch: ", ""),
		i.Status.Between("Status: ", ""),
		grouped(cmp.Or(i.TotalFiles, i.FilesCount)).Between("Files indexed: ", ""),
		grouped(cmp.Or(i.TotalChunks, i.ChunksCount)).Between("Vectorized chunks: ", ""),
		i.Description.Between("Description: ", ""),
		i.CreatedAt.Between("Created: ", ""),
	)
}

// grouped writes 1847 as 1,847.
func grouped(count hosted.Value) hosted.Value {
	if n, err := strconv.Atoi(string(count)); err == nil && n >= 0 {
		return hosted.Value(source.Thousands(n))
	}
	return count
}

type timing struct{ ProcessingTimeMs, ProcessingTime hosted.Value }

func (t timing) milliseconds() hosted.Value { return cmp.Or(t.ProcessingTimeMs, t.ProcessingTime) }

type fragment struct {
	FilePath, Language, StartLine, EndLine, Content, Similarity hosted.Value
}

func (f fragment) lines() string {
	return hosted.Wrap("L", hosted.Join("–", f.StartLine.Line(), f.EndLine.Line()), "")
}

func (f fragment) match() string {
	similarity, ok := f.Similarity.Number()
	if !ok {
		return ""
	}
	return fmt.Sprintf("%.0f%% match", math.Round(similarity*100))
}

type matches struct {
	timing
	Results []fragment
}

func (m matches) render(subject string, from, to int) string {
	return hosted.Paragraphs(
		fmt.Sprintf("Found %d relevant fragments%s%s:", len(m.Results), subject, m.milliseconds().Between(" (", "ms)")),
		hosted.Each("\n\n", m.Results[from:to], func(n int, f fragment) string {
			place := hosted.Join(" ", fmt.Sprintf("### [%d]", from+n), f.FilePath.Line(), hosted.Wrap("(", f.lines(), ")"))
			return hosted.Lines(hosted.Join(" · ", place, f.match(), f.Language.Line()), source.Fence(f.Language.Line(), string(f.Content)))
		}),
	)
}

type answer struct {
	timing
	Answer hosted.Value
	Chunks []fragment
}

func (a answer) render() string {
	sources := hosted.Each("\n", a.Chunks, func(n int, f fragment) string {
		return hosted.Wrap(fmt.Sprintf("  %d. ", n), hosted.Join(" ", f.FilePath.Between("`", "`"), f.lines(), hosted.Wrap("(", f.match(), ")")), "")
	})
	return hosted.Paragraphs(
		source.Closed(strings.TrimRight(string(a.Answer), "\r\n")),
		hosted.Wrap("**Sources used:**\n", sources, ""),
		a.milliseconds().Between("_Generated in ", "ms_"),
	)
}
