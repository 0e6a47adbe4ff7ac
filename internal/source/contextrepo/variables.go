package contextrepo

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
)

var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{[^${}\n]+\}`) })

func nameIn(placeholder string) string {
	return strings.TrimSpace(placeholder[len("${") : len(placeholder)-len("}")])
}

type promptArgument struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

// arguments returns the variables that p declares, then its other placeholders.
// None is required: a prompt that shows a shell script must stay usable as it is.
func (p prompt) arguments() []promptArgument {
	var arguments []promptArgument
	seen := map[string]bool{"": true}
	offer := func(name, description string) {
		if !seen[name] {
			seen[name] = true
			arguments = append(arguments, promptArgument{Name: name, Description: description})
		}
	}
	for _, v := range p.Variables {
		offer(strings.TrimSpace(string(v.Name)), v.Description.Line())
	}
	for _, found := range placeholder().FindAllString(string(p.Content), -1) {
		if name := nameIn(found); !strings.ContainsFunc(name, isCode) {
			offer(name, "")
		}
	}
	return arguments
}

// isCode tells an expression, such as ${a + b} or ${PORT:-80}, from a name.
func isCode(r rune) bool {
	return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && !strings.ContainsRune("_-. ", r)
}

// fill replaces each placeholder that has a value, in one pass, so that a value is
// never itself searched for placeholders.
func fill(content string, values map[string]string) string {
	return placeholder().ReplaceAllStringFunc(content, func(found string) string {
		if value, ok := values[nameIn(found)]; ok {
			return value
		}
		return found
	})
}
