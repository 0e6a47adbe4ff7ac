package search

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"
)

// maxLabels bounds the work that one front matter can cause.
const maxLabels = 200

// frontMatter is the YAML or TOML block that opens a text.
type frontMatter struct {
	end    int // where the Markdown starts, past any byte-order mark
	title  string
	labels []string // aliases and tags
}

// readFrontMatter accepts a block that does not parse: a slip in it should not turn
// it into a heading.
func readFrontMatter(text string) frontMatter {
	none := frontMatter{end: len(text) - len(strings.TrimPrefix(text, "\uFEFF"))}
	opening, rest, _ := strings.Cut(text[none.end:], "\n")
	fence := strings.TrimRight(opening, " \t\r")
	separator, unmarshal := ":", yaml.Unmarshal
	if fence == "+++" {
		separator, unmarshal = "=", toml.Unmarshal
	} else if fence != "---" {
		return none
	}
	found, keyed := frontMatter{end: len(text) - len(rest)}, false
	for line := range strings.Lines(rest) {
		start := found.end
		found.end += len(line)
		line = strings.TrimRight(line, " \t\r\n")
		key, value, isKey := strings.Cut(line, separator)
		first, _ := utf8.DecodeRuneInString(line)
		switch {
		case line == fence || line == "...":
			return found
		case line == "" || first == '#':
			continue
		case fence == "---" && !isKey && (!keyed || unicode.IsLetter(first)):
			return none // a rule, with prose under it
		}
		keyed, key = true, strings.TrimRight(key, " ")
		switch strings.ToLower(key) {
		case "title":
			if found.title == "" {
				var parsed map[string]string
				_ = unmarshal(member(text[start:]), &parsed) // then the line is taken as it stands
				found.title = clip(oneLine(cmp.Or(parsed[key], strings.Trim(value, ` "'`))), maxHeading)
			}
		case "aliases", "alias", "tags", "tag":
			if len(found.labels) < maxLabels {
				var parsed map[string]any
				_ = unmarshal(member(text[start:]), &parsed) // as above
				found.labels = append(found.labels, labels(parsed[key], value)...)
			}
		}
	}
	return none
}

// labels returns the items of a list, or else the parts of line between its commas.
func labels(parsed any, line string) (items []string) {
	list, ok := parsed.([]any)
	if !ok {
		return strings.Split(clip(line, maxHeading), ",")
	}
	for _, item := range list {
		if item != nil {
			items = append(items, clip(fmt.Sprint(item), maxHeading))
		}
	}
	return items
}

// member returns the first line of text and those that continue its value.
func member(text string) []byte {
	text = clip(text, 4*maxHeading)
	end := 0
	for line := range strings.Lines(text) {
		if end > 0 && !isBlank(line[0]) && line[0] != ']' && !strings.HasPrefix(line, "- ") {
			break
		}
		end += len(line)
	}
	return []byte(text[:end])
}
