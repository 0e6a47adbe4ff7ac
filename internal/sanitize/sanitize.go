// Package sanitize makes text from servers and libraries safe to show: without
// secrets, and without control characters.
package sanitize

import (
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// Redact hides each secret in text: as it is, without a leading scheme such as
// "Bearer", and as a URL or a JSON string would spell it.
func Redact(text string, secrets ...string) string { return Redactor(secrets...).Replace(text) }

// Redactor is Redact for many texts.
func Redactor(secrets ...string) *strings.Replacer {
	var spellings []string
	for _, secret := range secrets {
		_, bare, _ := strings.Cut(secret, " ")
		if len(bare) <= 3 { // the "a" of a header "Team a" would garble every message
			bare = ""
		}
		for _, s := range []string{secret, bare} {
			if s == "" {
				continue
			}
			quoted, _ := json.Marshal(s) // a string always encodes
			spellings = append(spellings, s, url.PathEscape(s), url.QueryEscape(s), string(quoted[1:len(quoted)-1]), strings.ReplaceAll(s, "/", `\/`))
		}
	}
	// Longest first, so that a secret inside another leaves no remainder.
	slices.SortFunc(spellings, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, spelling := range spellings {
		pairs = append(pairs, spelling, "[redacted]")
	}
	return strings.NewReplacer(pairs...)
}

// Error returns err without the URL that net/http quotes, and with secrets
// hidden. errors.Is and errors.As still see the cause.
func Error(err error, secrets ...string) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return &scrubbed{text: Redact(err.Error(), secrets...), cause: err}
}

type scrubbed struct {
	text  string
	cause error
}

func (e *scrubbed) Error() string { return e.text }
func (e *scrubbed) Unwrap() error { return e.cause }

// OneLine makes a server's text safe for a terminal or a message: no line breaks
// or control characters, and at most limit bytes before an ellipsis.
func OneLine(text string, limit int) string {
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
