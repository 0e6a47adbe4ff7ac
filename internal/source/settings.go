package source

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// A Type says how a setting's text is read.
type Type int

// The types of setting. All but Verbatim are trimmed, and count as unset when empty.
const (
	String   Type = iota
	Verbatim      // spaces count, and an empty flag is a value
	Path          // made absolute, so that a profile works from any folder; ~ is the home folder
	Bool
	Int
	Float
	Duration
)

// A Setting is one flag, and the variables that stand in for it.
type Setting struct {
	Name     string   // the flag, and the key in Values and in a profile
	Vars     []string // the first that is not empty counts
	Usage    string
	Type     Type
	Default  string
	Required bool
	Secret   bool // never shown
	NoFlag   bool // for a secret that has no inherited flag: keeps it off the command line
	// Token marks the one secret that --with-token reads from stdin. If it is
	// also Required, login asks for it at a hidden prompt.
	Token bool
	// SentTo names the settings that hold the addresses which receive this secret.
	SentTo []string
}

// Values holds settings by name. Its accessors return zero for one that is unset.
type Values map[string]string

// Bool returns a Bool setting.
func (v Values) Bool(name string) bool { b, _ := strconv.ParseBool(v[name]); return b }

// Int returns an Int setting.
func (v Values) Int(name string) int { n, _ := strconv.Atoi(v[name]); return n }

// Float returns a Float setting.
func (v Values) Float(name string) float64 { f, _ := strconv.ParseFloat(v[name], 64); return f }

// Duration returns a Duration setting.
func (v Values) Duration(name string) time.Duration { d, _ := time.ParseDuration(v[name]); return d }

// Resolve cleans, completes and checks what a user gave. The result has no
// defaults in it, and is what a profile stores.
func (k *Kind) Resolve(given Values) (Values, error) {
	values := Values{}
	for _, s := range k.Settings {
		text, ok := given[s.Name]
		if s.Type != Verbatim {
			// $(cat FILE) keeps the byte-order mark that some editors write.
			text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
			ok = text != ""
		}
		if s.Type == Path {
			text = ExpandHome(text)
		}
		if ok {
			values[s.Name] = text
		}
	}
	if k.Complete != nil {
		if err := k.Complete(values); err != nil {
			return nil, err
		}
	}
	for _, s := range k.Settings {
		text, ok := values[s.Name]
		if !ok {
			if s.Required {
				return nil, s.missing()
			}
			continue
		}
		if s.Token && (!utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl)) {
			return nil, fmt.Errorf("%s has a line break or control character in it, or is not UTF-8; copy it again", s.spelling())
		}
		var err error
		if values[s.Name], err = s.Type.clean(text); err != nil {
			return nil, fmt.Errorf("%s: %w", s.spelling(), err)
		}
	}
	return values, nil
}

// WithDefaults returns values with the default of each setting that is unset.
func (k *Kind) WithDefaults(values Values) Values {
	all := Values{}
	for _, s := range k.Settings {
		if s.Default != "" {
			all[s.Name] = s.Default
		}
	}
	maps.Copy(all, values)
	return all
}

// ExpandHome stands in for the shell, which an assistant's configuration does not go through.
func ExpandHome(path string) string {
	rest, ok := strings.CutPrefix(path, "~")
	if home, err := os.UserHomeDir(); ok && err == nil && (rest == "" || os.IsPathSeparator(rest[0])) {
		return home + rest
	}
	return path
}

func (s Setting) missing() error {
	text := s.spelling() + " is required"
	if s.Token {
		text += ": set it to " + s.Usage + ". 'login' also takes it at a prompt, or from stdin with --with-token"
	}
	return errors.New(text)
}

func (s Setting) spelling() string {
	switch {
	case s.NoFlag:
		return s.Vars[0]
	case len(s.Vars) > 0:
		return fmt.Sprintf("--%s (or %s)", s.Name, s.Vars[0])
	}
	return "--" + s.Name
}

func (t Type) clean(text string) (string, error) {
	switch t {
	case Path:
		return filepath.Abs(text)
	case Bool:
		if _, err := strconv.ParseBool(text); err != nil {
			return "", fmt.Errorf("%q is not true or false", text)
		}
	case Int:
		if _, err := strconv.Atoi(text); err != nil {
			return "", fmt.Errorf("%q is not a whole number", text)
		}
	case Float:
		if f, err := strconv.ParseFloat(text, 64); err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return "", fmt.Errorf("%q is not a number such as 0.5", text)
		}
	case Duration:
		if d, err := time.ParseDuration(text); err != nil || d < 0 {
			return "", fmt.Errorf("%q is not a duration such as 30s or 5m", text)
		}
	}
	return text, nil
}
