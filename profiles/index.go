package profiles

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/hint"
)

// The index is written twice, so that losing one file loses no login.
const (
	indexFile      = "index.json"
	spareIndexFile = "index.spare.json"
)

// ErrNotFound means that no such profile exists. A profile that exists but
// cannot be read, in a locked keyring for instance, is never ErrNotFound.
var ErrNotFound = errors.New("Profile not found") // the phrase that people search for

// An Entry is what can be known of a profile without opening it. It holds no secret.
type Entry struct {
	Alias     string   `json:"-"`
	Kind      string   `json:"kind"`
	ServerURL string   `json:"serverUrl,omitempty"` // without its query or password
	Workspace string   `json:"workspace,omitempty"`
	Login     string   `json:"login"`
	Store     Location `json:"store"`
}

func entryOf(p *Profile) Entry {
	e := Entry{Alias: p.Alias, Kind: p.Kind, Workspace: p.Workspace, Login: p.Login, Store: p.Store}
	if u, err := url.Parse(p.ServerURL); err == nil {
		e.ServerURL = (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
	}
	return e
}

// The index says which profiles exist. A login takes effect when the index names it.
type index struct {
	Version  int              `json:"version"`
	Profiles map[string]Entry `json:"profiles"`
	// What Adopt has met: aliases by their origin, and digests of refresh tokens.
	Seen          map[string][]string `json:"seen,omitempty"`
	AdoptedTokens []string            `json:"adoptedTokens,omitempty"`
}

// List returns every profile's entry, sorted by alias. It reads one small file,
// and neither takes a lock nor asks the keyring.
func (s *Store) List() ([]Entry, error) {
	ix, err := s.readIndex()
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, 0, len(ix.Profiles))
	for _, alias := range ix.aliases() {
		entries = append(entries, ix.Profiles[alias])
	}
	return entries, nil
}

// Choose finds a profile by its alias or, if that is empty, by its workspace. Of
// several profiles for one workspace, the one named after it wins; with no such
// profile the error lists them. Choose costs as little as List.
func (s *Store) Choose(alias, workspace string) (Entry, error) {
	ix, err := s.readIndex()
	switch {
	case err != nil:
		return Entry{}, err
	case alias != "" || workspace == "":
		return ix.find(alias)
	}
	matches := slices.DeleteFunc(ix.aliases(), func(a string) bool { return ix.Profiles[a].Workspace != workspace })
	switch {
	case len(matches) == 0:
		return Entry{}, hint.Run(fmt.Errorf("%w: none is for workspace %q (%s)", ErrNotFound, workspace, ix.choices()),
			"kontexted-mcp login --url URL --workspace "+argument(workspace, "SLUG"), "")
	case len(matches) == 1:
		return ix.Profiles[matches[0]], nil
	case slices.Contains(matches, workspace):
		return ix.Profiles[workspace], nil
	}
	return Entry{}, fmt.Errorf("several profiles are for workspace %q: %s; choose one with --alias", workspace, strings.Join(matches, ", "))
}

func (ix *index) aliases() []string { return slices.Sorted(maps.Keys(ix.Profiles)) }

func (ix *index) find(alias string) (Entry, error) {
	if e, ok := ix.Profiles[alias]; ok {
		return e, nil
	}
	return Entry{}, hint.Run(fmt.Errorf("%w: %q (%s)", ErrNotFound, alias, ix.choices()),
		"kontexted-mcp login --url URL --alias "+argument(alias, "NAME"), "")
}

func (ix *index) choices() string {
	if len(ix.Profiles) == 0 {
		return "there are none yet"
	}
	return "there are: " + strings.Join(ix.aliases(), ", ")
}

// argument returns value if it can be pasted into a shell as it is.
func argument(value, placeholder string) string {
	if CheckAlias(value) != nil {
		return placeholder
	}
	return value
}

func (s *Store) readIndex() (*index, error) {
	path := filepath.Join(s.dir, indexFile)
	ix, err := readIndexFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errDamaged) {
		spare, spareErr := readIndexFile(filepath.Join(s.dir, spareIndexFile))
		if !errors.Is(spareErr, fs.ErrNotExist) {
			ix, err = spare, spareErr
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return &index{Profiles: map[string]Entry{}}, nil
	case errors.Is(err, errDamaged):
		return nil, fmt.Errorf("the list of profiles, %s, is %w, and there is no good spare copy; delete the folder %s and run 'kontexted-mcp login' again", path, err, s.dir)
	case err != nil:
		return nil, fmt.Errorf("reading the list of profiles, %s: %w", path, err)
	}
	return ix, nil
}

func readIndexFile(path string) (*index, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	var ix index
	if err := decode(data, indexFormat, &ix); err != nil {
		return nil, err
	}
	if ix.Profiles == nil {
		return nil, errDamaged
	}
	for alias, e := range ix.Profiles {
		// The alias and the login become part of a path.
		if CheckAlias(alias) != nil || !isID(e.Login) || e.Store.check() != nil {
			return nil, errDamaged
		}
		e.Alias = alias
		ix.Profiles[alias] = e
	}
	return &ix, nil
}

// editIndex changes the index under its lock, which is always the last one taken.
func (s *Store) editIndex(ctx context.Context, edit func(*index)) error {
	unlock, err := s.lockBriefly(ctx, "index", "the list of profiles")
	if err != nil {
		return err
	}
	defer unlock()
	ix, err := s.readIndex()
	if err != nil {
		return err
	}
	edit(ix)
	ix.Version = indexFormat
	data, _ := json.Marshal(ix) // strings always encode
	data = indent(data)
	if err := writeFile(filepath.Join(s.dir, indexFile), data); err != nil {
		return fmt.Errorf("writing the list of profiles: %w", err)
	}
	// The change has taken effect. A spare that lacks it is worse than none.
	if spare := filepath.Join(s.dir, spareIndexFile); writeFile(spare, data) != nil {
		_ = os.Remove(spare)
	}
	return nil
}
