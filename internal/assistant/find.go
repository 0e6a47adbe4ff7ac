package assistant

import (
	"bytes"
	"maps"
	"os"
	"slices"
	"strings"
)

// Installed is an entry of ours in a client's configuration.
type Installed struct {
	Client, File, Name, Program string
	Args                        []string
	Project                     bool // the file is the project's
	Local                       bool // it is in Claude Code's scope for one folder, which Target does not reach
	// Fault says why a file that mentions this program does not parse. Only Client and File come with it.
	Fault string
}

// Find is Folders.Find with the variables of this process.
func Find(home, workDir string) []Installed {
	return Folders{home, workDir, os.Getenv}.Find()
}

// Find returns our entries in every client's files for the user and for the
// project. It changes nothing.
func (f Folders) Find() []Installed {
	var found []Installed
	for _, c := range Clients() {
		// In the home folder, a project's file can be the user's.
		for _, file := range slices.Compact(append(c.files(f, false), c.files(f, true)...)) {
			d, err := c.read(file)
			if err != nil {
				if content, _ := os.ReadFile(file); bytes.Contains(content, []byte(BareProgram)) {
					found = append(found, Installed{Client: c.Name, File: file, Fault: err.Error()})
				}
				continue
			}
			found = append(found, d.ours(d.entries, Installed{Project: !slices.Contains(c.files(f, false), file)})...)
			if c.liveFile {
				// Claude Code's default scope is per folder, but kept in the user's file.
				found = append(found, d.ours(child(child(child(d.root, "projects"), f.Work), c.key), Installed{Local: true})...)
			}
		}
	}
	return found
}

// Using returns the entries that Find gives and that name the profile alias.
func (f Folders) Using(alias string) []Installed {
	return slices.DeleteFunc(f.Find(), func(in Installed) bool { return in.Flag("alias") != alias })
}

// Flag returns the value that the entry gives a flag, or "". Of several, the last counts.
func (in Installed) Flag(name string) (value string) {
	for i, arg := range in.Args {
		flag, rest, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		switch {
		case flag != name || !strings.HasPrefix(arg, "-"):
		case joined:
			value = rest
		case i+1 < len(in.Args):
			value = in.Args[i+1]
		}
	}
	return strings.TrimSpace(value)
}

// ours returns a copy of in, filled in, for each of our entries.
func (d *document) ours(entries map[string]any, in Installed) []Installed {
	var found []Installed
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if e := d.client.decodeEntry(name, entries[name]); isOurs(e.Program, "") {
			in.Client, in.File, in.Name, in.Program, in.Args = d.client.Name, d.path, name, e.Program, e.Args
			found = append(found, in)
		}
	}
	return found
}

func child(parent map[string]any, key string) map[string]any {
	members, _ := parent[key].(map[string]any)
	return members
}
