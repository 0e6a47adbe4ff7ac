package guard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted"
)

// WorkspaceArgument is the argument that --workspace pins.
const WorkspaceArgument = kontexted.WorkspaceArgument

// Rules say what an assistant may do with a source's tools.
type Rules struct {
	Write             bool
	Pins              map[string]string
	Read, Allow, Deny []string // globs
	NeverRead         []string // the names of tools that Read does not cover
	NoNoteTools       bool
}

// A Verdict is what the rules make of one tool.
type Verdict struct {
	Tool   *Tool
	Writes bool // as far as we can tell; a tool that does not say is taken to write
	// Withheld says why the tool is neither listed nor callable, or is empty.
	Withheld string
	// NeedsWrite means that only read-only mode withholds the tool.
	NeedsWrite bool
	// Unreached names the pins that the tool has no argument for.
	Unreached []string

	pins rpc.Object
}

// CheckGlob reports a pattern that could never match.
func CheckGlob(glob string) error {
	if _, err := path.Match(glob, ""); err != nil {
		return fmt.Errorf("%q is not a valid pattern; use *, ? and [...]", glob)
	}
	return nil
}

func matches(globs []string, name string) bool {
	// A tool's name is not a path: * must match a slash too.
	flat := func(s string) string { return strings.ReplaceAll(s, "/", "\x00") }
	return slices.ContainsFunc(globs, func(glob string) bool {
		ok, _ := path.Match(flat(glob), flat(name)) // CheckGlob saw it at login
		return ok
	})
}

func (r *Rules) unrestricted() bool {
	return r.Write && len(r.Pins)+len(r.Read)+len(r.Allow)+len(r.Deny) == 0
}

func (r *Rules) reads(t *Tool) bool {
	annotations := t.Definition.Object("annotations")
	if annotations.Has("readOnlyHint") {
		return annotations.IsTrue("readOnlyHint")
	}
	return !annotations.IsTrue("destructiveHint") && (slices.Contains(kontexted.ReadTools, t.Name) || matches(r.Read, t.Name) && !slices.Contains(r.NeverRead, t.Name))
}

// Judge returns what the rules make of a tool.
func (r *Rules) Judge(t *Tool) Verdict {
	v := Verdict{Tool: t, Writes: !r.reads(t)}
	fault := t.Fault
	for _, name := range slices.Sorted(maps.Keys(r.Pins)) {
		if t.Local { // it is held to the workspace by its making, and knows no other pin
			if name != WorkspaceArgument {
				fault = fmt.Errorf("the pin on %s cannot restrict it", name)
			}
		} else if !t.Declares(name) && t.opaque {
			fault = fmt.Errorf("its input schema has a $ref that cannot be followed, which may hide %s", name)
		} else if !t.Declares(name) {
			v.Unreached = append(v.Unreached, name)
		} else if value, err := t.Value(name, r.Pins[name]); err != nil {
			fault = fmt.Errorf("a pin does not fit it: %w", err)
		} else {
			v.pins = v.pins.With(name, value)
		}
	}
	switch {
	case matches(r.Deny, t.Name):
		v.Withheld = "--deny-tool matches it"
	case len(r.Allow) > 0 && !matches(r.Allow, t.Name):
		v.Withheld = "no --allow-tool matches it"
	case fault != nil:
		v.Withheld = fault.Error()
	case t.Local && r.withheldWith(t) != "":
		v.Withheld = r.withheldWith(t)
	case v.Writes && !r.Write:
		v.Withheld, v.NeedsWrite = "it may write, and this connection is read-only; --write enables it", true
	}
	return v
}

// withheldWith says why a note tool shares the fate of a server's tool that it
// stands for, if it does. Rules that were written before there were note tools must
// not come to allow more, so only its exact name in --allow-tool lifts this.
func (r *Rules) withheldWith(t *Tool) string {
	if slices.Contains(r.Allow, t.Name) {
		return ""
	}
	remedy := "adding its exact name to --allow-tool"
	if len(r.Allow) == 0 { // its name alone would withhold every other tool
		remedy = "--allow-tool '*' --allow-tool " + t.Name
	}
	for _, other := range t.standsFor {
		if v := r.Judge(other); v.Withheld != "" && (!v.NeedsWrite || r.reads(t)) {
			return fmt.Sprintf("it goes with %s, which is withheld; %s offers it all the same", other.Name, remedy)
		}
	}
	return ""
}

// WithholdsNoteTool reports whether the rules withhold a note tool, as far as names
// alone can tell.
func (r *Rules) WithholdsNoteTool(name string) bool {
	t := &Tool{Name: name}
	t.makeLocal(nil)
	if len(t.standsFor) == 1 { // those that write also stand for a write
		t.Definition = rpc.AsObject([]byte(`{"annotations":{"readOnlyHint":true}}`))
	}
	return r.Judge(t).Withheld != ""
}

// pin returns arguments with the verdict's pins set, and refuses arguments that
// ask for anything else, even of a tool that does not declare the argument.
func (r *Rules) pin(arguments rpc.Object, v Verdict) (rpc.Object, error) {
	for name, text := range r.Pins {
		if key := lookalike(arguments, name); key != "" {
			return nil, refusef("%q could be mistaken for %s, which this profile fixes to %q; leave it out", key, name, text)
		}
		asked := arguments.Get(name)
		if asked == nil || spells(asked, text, v.pins.Get(name)) {
			continue
		}
		if name == WorkspaceArgument {
			return nil, refusef("this profile is held to the workspace %q and cannot reach another; leave %s out", text, name)
		}
		return nil, refusef("this profile fixes %s to %q; leave it out", name, text)
	}
	for _, pin := range v.pins {
		arguments = arguments.With(pin.Key, pin.Value)
	}
	return arguments, nil
}

// spells reports whether asked is the pin, as text or as its typed value.
func spells(asked json.RawMessage, text string, typed json.RawMessage) bool {
	if s, isString := rpc.Unquote(asked); isString {
		return s == text
	}
	var compact bytes.Buffer
	return json.Compact(&compact, asked) == nil && (compact.String() == text || bytes.Equal(compact.Bytes(), typed))
}

// lookalike returns a key of o that is not name, but that a server which ignores
// letter case would read as name. Java and .NET also fold the Turkish dotless i.
func lookalike(o rpc.Object, name string) string {
	fold := func(s string) string { return strings.ToLower(strings.ToUpper(s)) }
	for _, m := range o {
		if m.Key != name && len(m.Key) <= 4*len(name) && (strings.EqualFold(m.Key, name) || fold(m.Key) == fold(name)) {
			return m.Key
		}
	}
	return ""
}
