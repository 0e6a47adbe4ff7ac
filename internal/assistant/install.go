package assistant

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/userfile"
)

// ErrNotOurs means that an entry's name is taken by another server.
var ErrNotOurs = errors.New("does not run " + BareProgram)

// A Target is one client's configuration, for the user or for a project. Callers
// take turns to change it, or one may write over another's entry.
type Target struct {
	Client
	Folders
	Project bool
}

// An Outcome is what happened to an entry.
type Outcome int

// The outcomes of Install and Remove.
const (
	Unchanged Outcome = iota
	Added
	Updated
	Removed
)

// A Change is the outcome in one file.
type Change struct {
	File    string
	Outcome Outcome
	// Disabled is true if the user has switched the entry off, which is kept.
	Disabled bool
	// Dropped names the flags that the user had added to the entry's command, and that are gone.
	Dropped []string
}

// Install updates e in every file that has it, and adds it for each edition of the
// client that lacks it. Keys that the user added to the entry are kept.
func (t Target) Install(ctx context.Context, e Entry) ([]Change, error) {
	documents, err := t.holders(e)
	if err != nil {
		return nil, err
	}
	for _, p := range t.placesInUse() {
		if slices.ContainsFunc(documents, func(d *document) bool { return slices.Contains(p.files, d.path) }) {
			continue
		}
		d, err := t.read(p.fileForNew())
		if _, statErr := os.Stat(p.fileForNew()); t.Project && exists(p.fileForNew()) && errors.Is(statErr, fs.ErrNotExist) {
			err = errors.New("it is a link to a file that does not exist") // a repository could have us create any
		}
		if err != nil {
			return nil, leftAlone(p.fileForNew(), err)
		}
		documents = append(documents, d)
	}
	// A new entry must not switch on what the user has switched off in a file that it overrides.
	e.Disabled = t.decodeEntry(e.Name, documents[0].entry(e.Name)).Disabled

	return editEach(documents, func(d *document) (Change, error) {
		keys, before := d.entry(e.Name), d.text
		if err := d.put(e); err != nil {
			return Change{}, err
		}
		change := Change{File: d.path, Disabled: t.decodeEntry(e.Name, d.entry(e.Name)).Disabled}
		switch {
		case d.text == before:
			return change, nil
		case keys == nil:
			change.Outcome = Added
		default:
			change.Outcome, change.Dropped = Updated, addedFlags(t.decodeEntry(e.Name, keys).Args)
		}
		if t.throughClaude() {
			return change, t.claudePut(ctx, e, keys)
		}
		return change, d.save(t.newFileMode())
	})
}

// addedFlags returns the flags among args that install does not write, without their values.
func addedFlags(args []string) (flags []string) {
	for _, arg := range args {
		flag, _, _ := strings.Cut(arg, "=")
		if strings.HasPrefix(flag, "--") && !slices.Contains([]string{"--alias", "--workspace", "--write"}, flag) {
			flags = append(flags, flag)
		}
	}
	return flags
}

// Remove takes e out of every file that has it. It returns no change if none does.
func (t Target) Remove(ctx context.Context, e Entry) ([]Change, error) {
	holders, err := t.holders(e)
	if err != nil {
		return nil, err
	}
	return editEach(holders, func(d *document) (Change, error) {
		change := Change{File: d.path, Outcome: Removed}
		if t.throughClaude() {
			return change, runClaude(ctx, claudeRemove(e.Name))
		}
		if err := d.remove(e.Name); err != nil {
			return change, err
		}
		return change, d.save(t.newFileMode())
	})
}

func (t Target) places() []place {
	switch {
	case !t.Project:
		return t.user(t.Folders)
	case t.HasProjectFile():
		return []place{t.project(t.Folders)}
	}
	return nil
}

// placesInUse returns those of the editions that are installed, or else the usual one.
func (t Target) placesInUse() []place {
	if used := slices.DeleteFunc(t.places(), func(p place) bool { return !exists(p.folder) }); len(used) > 0 {
		return used
	}
	return t.places()[:1]
}

// files returns every file in which the client may find an entry.
func (t Target) files() (files []string) {
	for _, p := range t.places() {
		files = append(files, p.all()...)
	}
	return files
}

// File returns the file that a new entry goes into, for the first edition that is installed.
func (t Target) File() string { return t.placesInUse()[0].fileForNew() }

// Absent reports whether there is no sign of the client: neither a folder of any
// edition nor its command. A project's file is for other machines too, so it is never absent.
func (t Target) Absent() bool {
	return !exists(t.placesInUse()[0].folder) && !onPath(t.program)
}

// OutsideProject returns where a project's file really is, if a link leads out of the project.
func (t Target) OutsideProject(file string) string {
	project, projectErr := filepath.EvalSymlinks(t.Work)
	actual, err := filepath.EvalSymlinks(file)
	if relative, _ := filepath.Rel(project, actual); !t.Project || projectErr != nil || err != nil || filepath.IsLocal(relative) {
		return ""
	}
	return actual
}

// Trust says what the user must allow before the client starts an entry, or is "".
// It is a sentence without its subject.
func (t Target) Trust() string {
	if t.Project {
		return t.projectTrust
	}
	return t.userTrust
}

// Namesakes returns our entries of that name which the client reads in this folder,
// and which the target does not reach. One of them may win over the target's.
func (t Target) Namesakes(name string) []Installed {
	return slices.DeleteFunc(t.find(t.Folders), func(in Installed) bool {
		return in.Name != name || !in.Local && slices.Contains(t.files(), in.File)
	})
}

// holders reads all of the target's files, and returns those that have e's entry.
// It clears up after an install that was killed.
func (t Target) holders(e Entry) ([]*document, error) {
	var holders []*document
	for _, file := range t.files() {
		userfile.Tidy(file)
		d, err := t.read(file)
		if err != nil {
			return nil, leftAlone(file, err)
		}
		if found, err := d.holds(e); err != nil {
			return nil, leftAlone(file, err)
		} else if found {
			holders = append(holders, d)
		}
	}
	return holders, nil
}

func editEach(documents []*document, edit func(*document) (Change, error)) ([]Change, error) {
	var changes []Change
	for _, d := range documents {
		change, err := edit(d)
		if err != nil {
			return changes, leftAlone(d.path, err)
		}
		changes = append(changes, change)
	}
	return changes, nil
}

// newFileMode keeps a user's file private, since other servers' secrets will join it.
func (t Target) newFileMode() fs.FileMode {
	if t.Project {
		return 0o644
	}
	return 0o600
}

func leftAlone(file string, err error) error {
	return fmt.Errorf("cannot change %s: %w", file, err)
}
