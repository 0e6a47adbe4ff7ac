package hosted

import (
	"fmt"

	"github.com/kontexted/kontexted-mcp/internal/source"
)

// A Page is the argument of a tool whose reply is a list of any length.
type Page struct {
	Offset int `json:"offset,omitzero" min:"0" doc:"Items to skip, when an earlier result was cut and gave this number."`
}

// Show lays out as many of a reply's items as fit in limit, and says how to go on.
// Layout gets the range to show; it is empty only if total is 0.
func (p Page) Show(limit, total int, layout func(from, to int) string) string {
	if p.Offset > 0 && p.Offset >= total {
		return fmt.Sprintf("There is nothing at offset %d, as the reply has %d items. Leave offset out, or at 0, with a new cursor or query.", p.Offset, total)
	}
	return Whole(limit, total-p.Offset, func(n int) string { return layout(p.Offset, p.Offset+n) }, func(n int) string {
		return fmt.Sprintf("For the other %d, call again with the same arguments and offset=%d.", total-p.Offset-n, p.Offset+n)
	})
}

// Whole lays out as many whole items as fit in limit, or else the first alone, which
// the toolset then gives in parts. If it shows fewer than total, rest says how to get
// those after the first n.
func Whole(limit, total int, layout, rest func(n int) string) string {
	result, _ := source.Fit(limit, total, func(n int) source.Result {
		if n == total {
			return source.Result{Text: layout(n)}
		}
		return source.Result{Text: Paragraphs(layout(n), source.CutNote(limit, rest(n)))}
	})
	return result.Text
}
