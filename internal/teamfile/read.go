package teamfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/profiles"
)

const maxSize = 256 << 10

// A File is a team's file that is well formed.
type File struct {
	Path    string // absolute; its folder is the project
	entries map[string]Entry
}

// Read reads the file at path.
func Read(path string) (*File, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	entries, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &File{path, entries}, nil
}

// Aliases returns the names of the file's profiles, sorted.
func (f *File) Aliases() []string { return slices.Sorted(maps.Keys(f.entries)) }

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSize+1))
	if len(text) > maxSize {
		return nil, fmt.Errorf("%s is over the limit of %d KiB for a team's file", path, maxSize>>10)
	}
	return text, err
}

// withNewlines ends every line with "\n". A comment would otherwise run on past a
// lone "\r", and swallow a rule that an editor shows on the next line.
func withNewlines(text []byte) []byte {
	lines := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
	return []byte(strings.TrimRight(lines, "\n") + "\n")
}

// parse never passes on a decoder's error, which would quote a file that may be
// the wrong one, or have a secret pasted into it.
func parse(text []byte) (map[string]Entry, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("it is empty; 'kontexted-mcp export --alias NAME' prints what belongs there")
	}
	plain, err := hujson.Standardize(withNewlines(text)) // keeps each byte's offset
	if err != nil {
		var line, column int
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column)
		return nil, fmt.Errorf("line %d, column %d: this is not valid JSON in UTF-8; look for a missing comma, quote or bracket, or for text around the outer { }", line, column)
	}
	var head struct {
		Version any `json:"version"`
	}
	if json.Unmarshal(plain, &head) == nil && head.Version != float64(formatVersion) {
		if version, _ := head.Version.(float64); version > formatVersion {
			return nil, fmt.Errorf("it has version %g, and this kontexted-mcp knows %d; upgrade this one", version, formatVersion)
		}
		return nil, fmt.Errorf(`it must have "version": %d, a number, as 'kontexted-mcp export' prints it`, formatVersion)
	}
	var content document
	if err := json.Unmarshal(plain, &content, json.RejectUnknownMembers(true)); err != nil {
		return nil, explain(err, plain)
	}
	for alias := range content.Profiles {
		if err := profiles.CheckAlias(alias); err != nil {
			return nil, err
		}
	}
	return content.Profiles, nil
}

func explain(err error, text []byte) error {
	var offset int64
	var pointer jsontext.Pointer
	var wanted reflect.Type
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		offset, pointer, wanted = semantic.ByteOffset, semantic.JSONPointer, semantic.GoType
	} else if syntactic, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, pointer = syntactic.ByteOffset, syntactic.JSONPointer
	}
	line, key := 1+bytes.Count(text[:offset], []byte("\n")), sanitize.OneLine(pointer.LastToken(), 60)
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("line %d: unknown key %q; here a file may have %s", line, key, strings.Join(keysOf(wanted), ", "))
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("line %d: the key %q is repeated; merge the two", line, key)
	case wanted == nil:
		return fmt.Errorf("line %d: this is not valid JSON in UTF-8", line)
	}
	return fmt.Errorf("line %d: %q must be %s", line, sanitize.OneLine(string(pointer), 200), describe(wanted))
}

func keysOf(object reflect.Type) (keys []string) {
	for field := range object.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys = append(keys, key)
	}
	return keys
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text in quotes"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return `a list, such as ["a", "b"]`
	case reflect.Map, reflect.Struct:
		return "an object in { }"
	case reflect.Uint16:
		return "a port from 0 to 65535"
	}
	return "a whole number"
}
