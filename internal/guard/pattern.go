package guard

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

// maxPattern keeps a pattern well within what a JavaScript engine will compile.
const maxPattern = 10_000

// The usual part of the grammar of a JavaScript RegExp with the u flag, which is
// stricter than Go's or Python's: it allows no stray brace, and no needless escape.
const (
	escapeSyntax = `\\(?:[dDsSwWfnrtv^$\\.*+?()[\]{}|/]|x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|[pP]\{(?:[LMNPSZ]|L[lu]|Nd|Extended_Pictographic|Emoji_Component|Regional_Indicator)\})`
	memberSyntax = escapeSyntax + `|\\-|[^\\\]]`
	tokenSyntax  = `^(?:\((?:\?(?::|<?[=!]|<[A-Za-z_]\w*>))?` + // the start of a group
		`|(?:[*+?]|\{(\d{1,9})(?:,(\d{0,9}))?\})\??` + // a quantifier, and its bounds
		`|\[\^?((?:` + memberSyntax + `)*)\]` + // a class, and its members
		`|` + escapeSyntax + `|\\[bB]|[^\\[\]{}])`
)

var (
	patternToken = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(tokenSyntax) })
	classItem    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(` + memberSyntax + `)(?:-(` + memberSyntax + `))?`) })
)

// isJavaScriptPattern reports whether JavaScript surely accepts pattern. It says no
// to rare syntax that is valid, such as a backreference.
func isJavaScriptPattern(pattern string) bool {
	if len(pattern) > maxPattern {
		return false
	}
	var groups []string // the starts of those that are open
	named, canRepeat := map[string]bool{}, false
	for pattern != "" {
		match := patternToken().FindStringSubmatch(pattern)
		if match == nil {
			return false
		}
		token, least, most, members := match[0], match[1], match[2], match[3]
		pattern = pattern[len(token):]
		switch token[0] {
		case '(':
			if named[token] {
				return false
			}
			groups, named[token], canRepeat = append(groups, token), strings.HasSuffix(token, ">"), false
		case ')':
			last := len(groups) - 1
			if last < 0 {
				return false
			}
			groups, canRepeat = groups[:last], !strings.ContainsAny(groups[last], "=!") // a lookaround cannot
		case '*', '+', '?', '{':
			low, _ := strconv.Atoi(least)
			if high, err := strconv.Atoi(most); !canRepeat || err == nil && high < low {
				return false
			}
			canRepeat = false
		default:
			if !rangesAscend(members) {
				return false
			}
			canRepeat = !slices.Contains([]string{"^", "$", "|", `\b`, `\B`}, token)
		}
	}
	return len(groups) == 0
}

// rangesAscend reports whether each range among a class's members leads from one character up to another.
func rangesAscend(members string) bool {
	for _, item := range classItem().FindAllStringSubmatch(members, -1) {
		if from, to := character(item[1]), character(item[2]); item[2] != "" && (from == utf8.RuneError || to == utf8.RuneError || to < from) {
			return false
		}
	}
	return true
}

// character returns what a member of a class stands for, or utf8.RuneError if that is
// a set, such as \d, or half of a surrogate pair.
func character(member string) rune {
	if r, _, _, err := strconv.UnquoteChar(member, 0); err == nil {
		return r
	} else if len(member) == 2 && !strings.ContainsAny(member, "dDsSwW") {
		return rune(member[1])
	}
	return utf8.RuneError
}
