package assistant

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kontexted/kontexted-mcp/internal/userfile"
)

// A format edits the text of a file that its decode accepts. section is the keys
// that lead to the entries, and name is the entry's. No error quotes a value, since
// these files hold other servers' secrets.
type format interface {
	decode(text string) (map[string]any, error)
	// add appends an entry that is not there yet. remove undoes it exactly.
	add(text string, section []string, name string, fields []field) (string, error)
	// set adds or replaces one field of an entry that has a command.
	set(text string, section []string, name string, f field) (string, error)
	remove(text string, section []string, name string) (string, error)
}

const byteOrderMark = "\uFEFF"

// A document is one configuration file. A missing file is an empty document.
type document struct {
	client Client
	path   string
	mark   string // the byte-order mark, if there is one
	text   string
	root   map[string]any
}

func (c Client) read(path string) (*document, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, withoutPath(err)
	}
	return c.parse(path, string(data))
}

func (c Client) parse(path, content string) (*document, error) {
	d := &document{client: c, path: path}
	text, marked := strings.CutPrefix(content, byteOrderMark)
	if marked {
		d.mark = byteOrderMark
	}
	err := d.setText(text)
	if err != nil && !utf8.ValidString(text) {
		err = errors.New("it is not saved as UTF-8")
	}
	return d, err
}

// setText decodes text first, so that no edit can save a file that does not parse.
func (d *document) setText(text string) error {
	root, err := d.client.format.decode(text)
	if err != nil {
		return err
	}
	value, present := root[d.client.key]
	if _, ok := value.(map[string]any); present && !ok {
		return fmt.Errorf("its %q does not hold entries by name", d.client.key)
	}
	d.text, d.root = text, root
	return nil
}

func (d *document) apply(text string, err error) error {
	if err != nil {
		return err
	}
	return d.setText(text)
}

// sections returns the keys that lead to each set of entries, the one that wins first.
func (d *document) sections() [][]string {
	c := d.client
	// An older opencode may have a server that is called "servers".
	nested := child(d.root, c.key, c.subkey)
	if _, isEntry := nested["type"].(string); c.subkey == "" || nested == nil || isEntry {
		return [][]string{{c.key}}
	}
	return [][]string{{c.key, c.subkey}, {c.key}}
}

// sectionsWith returns those of the sections that have an entry of that name.
func (d *document) sectionsWith(name string) [][]string {
	return slices.DeleteFunc(d.sections(), func(section []string) bool {
		_, found := child(d.root, section...)[name]
		return !found
	})
}

// entry returns the keys of the entry that the client would use, or nil.
func (d *document) entry(name string) map[string]any {
	if sections := d.sectionsWith(name); len(sections) > 0 {
		return child(child(d.root, sections[0]...), name)
	}
	return nil
}

func child(parent map[string]any, keys ...string) map[string]any {
	for _, key := range keys {
		parent, _ = parent[key].(map[string]any)
	}
	return parent
}

// holds reports whether the document has e's entry, and fails if that name is
// taken by anything but this program.
func (d *document) holds(e Entry) (bool, error) {
	sections := d.sectionsWith(e.Name)
	for _, section := range sections {
		if !d.client.decodeEntry(e.Name, child(d.root, section...)[e.Name]).isOurs(e.Program) {
			return false, fmt.Errorf("its entry %q %w", e.Name, ErrNotOurs)
		}
	}
	return len(sections) > 0, nil
}

// put adds e, or brings our fields up to date wherever the document has its entry.
func (d *document) put(e Entry) error {
	c := d.client
	sections := d.sectionsWith(e.Name)
	if len(sections) == 0 {
		section := d.sections()[0]
		return d.apply(c.format.add(d.text, section, e.Name, c.newFields(e, section)))
	}
	for _, section := range sections {
		keys := child(child(d.root, section...), e.Name)
		for _, f := range c.fields(e) {
			if literal(keys[f.key]) == f.value {
				continue
			}
			if err := d.apply(c.format.set(d.text, section, e.Name, f)); err != nil {
				return err
			}
		}
	}
	return d.passVariables(e)
}

// passVariables adds e's variables to the list that its entry asks the client for.
// The list is the user's too, so nothing is taken out of it.
func (d *document) passVariables(e Entry) error {
	c := d.client
	toml, ok := c.format.(tomlFormat)
	if c.passKey == "" || !ok {
		return nil
	}
	for _, variable := range e.Variables {
		if slices.Contains(c.decodeEntry(e.Name, d.entry(e.Name)).Variables, variable) {
			continue
		}
		if err := d.apply(toml.prepend(d.text, d.sections()[0], e.Name, field{c.passKey, quote(variable)})); err != nil {
			return err
		}
	}
	return nil
}

func (d *document) remove(name string) error {
	for _, section := range d.sectionsWith(name) {
		if err := d.apply(d.client.format.remove(d.text, section, name)); err != nil {
			return err
		}
	}
	return nil
}

// save replaces the file. A new one gets the given mode.
func (d *document) save(mode fs.FileMode) error {
	return withoutPath(userfile.Replace(d.path, []byte(d.mark+d.text), mode))
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
