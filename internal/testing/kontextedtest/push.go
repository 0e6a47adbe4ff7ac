package kontextedtest

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// validName admits kebab, snake, camel and Pascal case, but no mixture.
var validName = regexp.MustCompile(`^([a-z0-9]+(-[a-z0-9]+)*|[a-z0-9]+(_[a-z0-9]+)*|[A-Za-z][A-Za-z0-9]*)$`)

const nameRule = " name must be kebab-case, camelCase, snake_case, or PascalCase"

// push answers 200 whatever becomes of the changes, and never with a new time.
// No change checks that its id belongs to the workspace.
func (w *workspace) push(args arguments) (int, any) {
	changes, ok := args["changes"].([]any)
	if !ok {
		return refuse("changes must be an array")
	}
	answer := map[string][]object{"accepted": {}, "created": {}, "conflicts": {}, "errors": {}}
	for _, raw := range changes {
		change, _ := raw.(object)
		list, entry := w.apply(change)
		for _, key := range []string{"publicId", "tempId"} {
			if change[key] != nil && entry[key] == nil {
				entry[key] = change[key]
			}
		}
		answer[list] = append(answer[list], entry)
	}
	return http.StatusOK, answer
}

func rejected(why string) (list string, entry object) { return "errors", object{"error": why} }

// apply makes one change, and returns its entry in one of the answer's lists.
func (w *workspace) apply(change arguments) (list string, entry object) {
	name, title := strings.TrimSpace(change.text("name")), strings.TrimSpace(change.text("title"))
	switch kind := change.text("type"); kind {
	case "create", "update":
		switch {
		case name == "" || title == "":
			return rejected("Note name and title are required")
		case !validName.MatchString(name):
			return rejected("Note" + nameRule)
		case kind == "update":
			return w.replace(change, name, title)
		}
		n := w.addNote(w.makePath(change.text("folderPath")), name, title, change.text("content")) // even a duplicate
		return "created", object{"publicId": n.id, "id": n.row, "status": "created"}
	case "delete":
		n := w.anyNote(change.text("publicId"))
		if n == nil {
			return rejected("Note not found")
		}
		n.deleted = w.now()
		return "accepted", object{"status": "deleted"}
	case "folder.delete":
		owner, f := w.anyFolder(change.text("publicId"))
		switch {
		case f == nil:
			return rejected("Folder not found")
		case owner.holdsNotes(f):
			return rejected("Cannot delete non-empty folder")
		}
		owner.folders = slices.DeleteFunc(owner.folders, func(other *folder) bool { return other == f })
		return "accepted", object{"status": "deleted"}
	}
	return rejected("Invalid change format")
}

// replace sets every field, so one that is left out is emptied. An expected time
// that is absent, unparsable or in the future lets the write through.
func (w *workspace) replace(change arguments, name, title string) (list string, entry object) {
	n := w.anyNote(change.text("publicId"))
	if n == nil || !n.deleted.IsZero() {
		return rejected("Note not found")
	}
	if expected, err := time.Parse(time.RFC3339, change.text("expectedMtime")); err == nil && n.updated.After(expected) {
		return "conflicts", object{"reason": "remote_modified", "remoteMtime": stamp(n.updated), "expectedMtime": change["expectedMtime"]}
	}
	n.name, n.title, n.folder = name, title, w.makePath(change.text("folderPath"))
	w.save(n, change.text("content"))
	return "accepted", object{"status": "updated"}
}

// makePath creates what is missing, drops an invalid segment silently, and takes
// the older of two namesakes.
func (w *workspace) makePath(path string) (leaf *folder) {
	for name := range strings.SplitSeq(path, "/") {
		if validName.MatchString(name) {
			leaf = w.child(leaf, name)
		}
	}
	return leaf
}

func (w *workspace) child(parent *folder, name string) *folder {
	if i := slices.IndexFunc(w.folders, func(f *folder) bool { return f.parent == parent && f.name == name }); i >= 0 {
		return w.folders[i]
	}
	return w.addFolder(parent, name, name)
}
