package teamfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/kontexted/kontexted-mcp/internal/userfile"
)

// Kept is what [Entry.Keep] did.
type Kept struct {
	Changed bool
	Keys    []string // those that differ from the entry that was there, if there was one
}

// Keep puts the entry into the file in project. Other entries stay as they are, and
// so do the comments on what is unchanged.
func (e Entry) Keep(project, alias string) (Kept, error) {
	path := filepath.Join(project, Name)
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return Kept{Changed: true}, userfile.Replace(path, e.Encode(alias), 0o644)
	case err != nil:
		return Kept{}, err
	case !info.Mode().IsRegular():
		return Kept{}, fmt.Errorf("%s is a link or a folder, so it is left alone", path)
	}
	text, err := readText(path)
	if err != nil {
		return Kept{}, err
	}
	edited, keys, err := e.putInto(text, alias)
	if err != nil {
		return Kept{}, fmt.Errorf("%s: %w", path, err)
	}
	if edited == nil {
		return Kept{}, nil
	}
	return Kept{true, keys}, userfile.Replace(path, edited, 0o644)
}

// putInto returns text with the entry in it, or nil if it is there already, and [Kept.Keys].
func (e Entry) putInto(text []byte, alias string) (edited []byte, keys []string, err error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return e.Encode(alias), nil, nil
	}
	entries, err := parse(text)
	if err != nil {
		return nil, nil, err
	}
	old, exists := entries[alias]
	e.Write = e.Write || old.Write // a teammate who declines the suggestion does not withdraw it
	if exists && bytes.Equal(encode(old, ""), encode(e, "")) {
		return nil, nil, nil
	}

	root, _ := hujson.Parse(withNewlines(text)) // parse has checked it
	all := objectAt(root.Value.(*hujson.Object), "profiles", 1)
	entry, before, after := objectAt(all, alias, 2), membersOf(old), membersOf(e)
	entry.Members = slices.DeleteFunc(entry.Members, func(m hujson.ObjectMember) bool { return member(after, nameOf(m)) == nil })
	for _, m := range after.Members {
		was := member(before, nameOf(m))
		if was == nil || member(entry, nameOf(m)) == nil || !bytes.Equal(was.Pack(), m.Value.Pack()) {
			put(entry, nameOf(m), 3).Value = m.Value.Value
		}
	}
	edited = root.Pack()
	if bytes.Contains(text, []byte("\r\n")) {
		edited = bytes.ReplaceAll(edited, []byte("\n"), []byte("\r\n"))
	}
	if exists {
		keys = differingKeys(before, after)
	}
	return edited, keys, nil
}

func differingKeys(before, after *hujson.Object) (keys []string) {
	for _, key := range keysOf(reflect.TypeFor[Entry]()) {
		if was, now := member(before, key), member(after, key); (was == nil) != (now == nil) || was != nil && !bytes.Equal(was.Pack(), now.Pack()) {
			keys = append(keys, key)
		}
	}
	return keys
}

func membersOf(e Entry) *hujson.Object {
	value, _ := hujson.Parse(encode(e, indent(2)))
	return value.Value.(*hujson.Object)
}

func indent(depth int) string { return strings.Repeat("  ", depth) }

func nameOf(m hujson.ObjectMember) string { return m.Name.Value.(hujson.Literal).String() }

func member(object *hujson.Object, name string) *hujson.Value {
	if i := slices.IndexFunc(object.Members, func(m hujson.ObjectMember) bool { return nameOf(m) == name }); i >= 0 {
		return &object.Members[i].Value
	}
	return nil
}

// put returns the value of a member, which it first adds if need be, on a line of its own.
func put(object *hujson.Object, name string, depth int) *hujson.Value {
	if member(object, name) == nil {
		// A comment before the closing brace is about the member that was the last.
		before := strings.TrimRight(string(object.AfterExtra), " \t\n") + "\n" + indent(depth)
		object.AfterExtra = hujson.Extra("\n" + indent(depth-1))
		object.Members = append(object.Members, hujson.ObjectMember{
			Name:  hujson.Value{BeforeExtra: hujson.Extra(before), Value: hujson.String(name)},
			Value: hujson.Value{BeforeExtra: hujson.Extra(" ")},
		})
	}
	return member(object, name)
}

// objectAt is put for a member that is an object, or is null or missing so far.
func objectAt(parent *hujson.Object, name string, depth int) *hujson.Object {
	value := put(parent, name, depth)
	if _, isObject := value.Value.(*hujson.Object); !isObject {
		value.Value = &hujson.Object{}
	}
	return value.Value.(*hujson.Object)
}
