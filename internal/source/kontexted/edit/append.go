package edit

import (
	"regexp"
	"strings"
	"sync"
)

// blockLine matches the start of a list item, a table row or a quoted line.
var blockLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*(?:([-*+]|\d+[.)])\s|(\|)|(>))`)
})

// closingRule matches a horizontal rule, after a blank line, that ends a text.
var closingRule = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\n((?:[ \t]*\r?\n)+ {0,3}(?:-{3,}|\*{3,}|_{3,})[ \t]*\r?\n)$`)
})

// BeforeRule returns where to append to the section that ends at offset. A rule
// there parts it from the next section, so what is added belongs above the rule.
func BeforeRule(text string, offset int) int {
	if match := closingRule().FindStringSubmatch(text[:offset]); match != nil {
		return offset - len(match[1])
	}
	return offset
}

// Append inserts addition as whole lines at offset, which is the start of a line or
// the end of text. It continues a list, table or quotation that ends there, and
// otherwise begins a paragraph.
func Append(text string, offset int, addition string) string {
	before, after := text[:offset], text[offset:]
	addition = strings.TrimRight(withLF(addition), "\n") + "\n"
	// Callers cannot know how the text ends, so the line ends that they put first do not count.
	if addition = strings.TrimLeft(addition, "\n"); needsBlankLine(withLF(before), addition) {
		addition = "\n" + addition
	}
	if before != "" && !strings.HasSuffix(before, "\n") {
		addition = "\n" + addition
	}
	// An underlined heading would take in the line above it.
	if next, _, _ := strings.Cut(after, "\n"); strings.TrimSpace(next) != "" && !strings.HasPrefix(next, "#") {
		addition += "\n"
	}
	return before + strings.ReplaceAll(addition, "\n", lineEndAt(text, max(0, offset-1))) + after
}

func needsBlankLine(before, addition string) bool {
	lines := strings.Split(strings.TrimSuffix(before, "\n"), "\n")
	last := len(lines) - 1
	if strings.TrimSpace(lines[last]) == "" {
		return false
	}
	// A list item may run on over indented lines.
	for last > 0 && blockKind(lines[last]) == 0 && isIndented(lines[last]) {
		last--
	}
	kind := blockKind(lines[last])
	return kind == 0 || kind != blockKind(addition) && !isIndented(addition)
}

func isIndented(line string) bool {
	return strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t")
}

// blockKind returns which of blockLine's groups line matches, or 0.
func blockKind(line string) int {
	for i, group := range blockLine().FindStringSubmatch(line) {
		if i > 0 && group != "" {
			return i
		}
	}
	return 0
}
