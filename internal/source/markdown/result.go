package markdown

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/source/markdown/files"
)

// An origin opens every result.
type origin struct {
	Repository string `json:"repository"`
	Branch     string `json:"branch"`
	Commit     string `json:"commit,omitempty"`
}

// A remark closes every result, and is empty when there is nothing to add.
type remark struct {
	Skipped   []files.Problem `json:"skipped,omitempty"`
	Truncated bool            `json:"truncated,omitempty"`
	Note      string          `json:"note,omitempty"`
}

func (r *remark) add(sentence string) { r.Note = strings.TrimSpace(r.Note + " " + sentence) }

// cut says that the result is not all there is, and how to get the rest.
func (r *remark) cut(format string, args ...any) {
	r.Truncated = true
	r.add(fmt.Sprintf(format, args...))
}

// skip reports the problems with paths that are wanted, in a twentieth of the result at most.
func (r *remark) skip(c *call, problems []files.Problem, wanted func(string) bool) {
	space, unlisted := c.share(20), 0
	for _, p := range problems {
		switch {
		case !wanted(p.Path):
		case space.take(`    {|      "file_path": "",|      "reason": ""|    },|`, p.Path, p.Reason):
			r.Skipped = append(r.Skipped, p)
		default:
			unlisted++
		}
	}
	if unlisted > 0 {
		r.add(fmt.Sprintf("Besides those under skipped, %s could not be read.", plural(unlisted, "file")))
	}
}

// warn names the first file that has a flaw, and counts the others.
func (r *remark) warn(flawed []files.Problem) {
	if len(flawed) > 0 {
		r.add(fmt.Sprintf("%.300s %s.", flawed[0].Path, flawed[0].Reason))
	}
	if len(flawed) > 1 {
		r.add(fmt.Sprintf("In all, %d files need saving as UTF-8 with LF or CRLF line ends.", len(flawed)))
	}
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// encode spells a result as Context Bank does.
func encode(result any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(result) // our results hold only strings and finite numbers
	return strings.TrimSuffix(text.String(), "\n")
}

// skipCharacters returns text without its first n characters.
func skipCharacters(text string, n int) string {
	for i := range text {
		if n--; n < 0 {
			return text[i:]
		}
	}
	return ""
}
