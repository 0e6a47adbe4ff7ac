package assistant

import (
	"bytes"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/profiles"
)

// Installed is an entry of ours in a client's configuration.
type Installed struct {
	Entry
	Client, File string
	Project      bool // the file is the project's
	Local        bool // it is in Claude Code's scope for one folder, which Target does not reach
	// Fault says why a file that mentions this program does not parse. Only Client and File come with it.
	Fault string
}

// Find returns our entries in every client's files for the user and for the
// project. It changes nothing.
func (f Folders) Find() []Installed {
	var found []Installed
	for _, c := range Clients() {
		// A file that two clients read is listed for the first.
		found = append(found, slices.DeleteFunc(c.find(f), func(in Installed) bool {
			return slices.ContainsFunc(found, func(earlier Installed) bool { return earlier.File == in.File })
		})...)
	}
	return found
}

func (c Client) find(f Folders) []Installed {
	var found []Installed
	users := Target{Client: c, Folders: f}.files()
	// In the home folder, a project's file can be the user's.
	projects := slices.DeleteFunc(Target{Client: c, Folders: f, Project: true}.files(), func(file string) bool { return slices.Contains(users, file) })
	for _, file := range slices.Concat(users, projects) {
		d, err := c.read(file)
		if err != nil {
			if content, _ := os.ReadFile(file); bytes.Contains(content, []byte(BareProgram)) {
				found = append(found, Installed{Client: c.Name, File: file, Fault: err.Error()})
			}
			continue
		}
		for _, section := range d.sections() {
			found = append(found, d.ours(section, Installed{Project: slices.Contains(projects, file)})...)
		}
		if c.liveFile {
			// Claude Code's default scope is per folder, but kept in the user's file.
			found = append(found, d.ours([]string{"projects", f.Work, c.key}, Installed{Local: true})...)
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

// Reinstall returns the command that writes the entry afresh for the profile alias.
// It reports false if that would miss the entry, or lose some of its arguments.
func (in Installed) Reinstall(alias string) (command string, ok bool) {
	args := slices.DeleteFunc(slices.Clone(in.Args), func(arg string) bool { return arg == "--write" })
	if in.Local || len(args) > 0 && !slices.Equal(args, []string{"--alias", in.Flag("alias")}) {
		return "", false
	}
	command = BareProgram + " install " + in.Client + " --alias " + plain(alias, "NAME") + in.placeFlags()
	if len(args) < len(in.Args) {
		command += " --write"
	}
	return command, true
}

// Uninstall returns the command that removes the entry, if there is one.
func (in Installed) Uninstall() (command string, ok bool) {
	return BareProgram + " install " + in.Client + " --remove" + in.placeFlags(), !in.Local
}

func (in Installed) placeFlags() string {
	flags := " --name " + plain(in.Name, "ENTRY")
	if in.Project {
		flags += " --project"
	}
	return flags
}

// plain keeps what a configuration file says out of a command, unless it is a plain name.
func plain(name, placeholder string) string {
	if profiles.CheckAlias(name) != nil {
		return placeholder
	}
	return name
}

// ours returns a copy of in, filled in, for each of our entries in a section.
func (d *document) ours(section []string, in Installed) []Installed {
	var found []Installed
	entries := child(d.root, section...)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if in.Entry = d.client.decodeEntry(name, entries[name]); in.isOurs("") {
			in.Client, in.File = d.client.Name, d.path
			found = append(found, in)
		}
	}
	return found
}
