package kontexted

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/xrash/smetrics"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/mirror"
)

const (
	maxCandidates = 8
	maxShown      = 200 // bytes of a path or a title
)

var (
	errNotFound = errors.New("not found")
	notePage    = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`/workspaces/([^/]+)/notes/([^/]+)`)
	})
	// publicID is the shape of the server's ids, which would also pass for a name.
	publicID = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[a-z0-9]{24}$`)
	})
)

// A reference is a note as the assistant named it. A bare word may be either.
type reference struct{ id, path string }

func (r reference) String() string { return shown(cmp.Or(r.path, r.id)) }

func (w *workspace) parseReference(typed string) (reference, error) {
	address, err := url.Parse(typed)
	isURL := err == nil && address.Host != "" && address.Scheme != ""
	if !isURL && (err != nil || !strings.HasPrefix(typed, workspacePages) || !notePage().MatchString(typed)) {
		return reference{id: typed, path: notePath(typed)}, nil
	}
	switch page := notePage().FindStringSubmatch(address.Path); {
	case page == nil:
		return reference{}, errors.New("that address is not a note's, which ends in /workspaces/SLUG/notes/ID")
	case page[1] != w.slug:
		return reference{}, fmt.Errorf("that address is in another workspace; these tools reach only %q", w.slug)
	case isURL && !sameHost(address, w.api.Base):
		return reference{}, fmt.Errorf("that address is on another server; these tools reach only %s", network.Origin(w.api.Base))
	default:
		return reference{id: page[2]}, nil
	}
}

// sameHost ignores the port, as the web app has its own during development.
func sameHost(a, b *url.URL) bool {
	return strings.EqualFold(a.Hostname(), b.Hostname()) || network.IsLoopback(a.Hostname()) && network.IsLoopback(b.Hostname())
}

// folderPath drops the slashes, dots and spaces that name nothing.
func folderPath(typed string) string {
	var names []string
	for name := range strings.SplitSeq(typed, "/") {
		if name = strings.TrimSpace(name); name != "" && name != "." {
			names = append(names, name)
		}
	}
	return strings.Join(names, "/")
}

func notePath(typed string) string {
	p := folderPath(typed)
	if strings.EqualFold(path.Ext(p), ".md") {
		return p[:len(p)-len(".md")]
	}
	return p
}

func splitNotePath(p string) (folder, name string) {
	folder, name = path.Split(p)
	return strings.TrimSuffix(folder, "/"), name
}

// findNote returns the one note that ref names. Letter case counts only where it
// tells two apart. If there is none, the error matches errNotFound.
func (w *workspace) findNote(s *mirror.Snapshot, ref reference) (*mirror.Note, error) {
	if n := s.Note(ref.id); n != nil {
		return n, nil
	}
	found := s.NotesAt(ref.path)
	if len(found) == 0 {
		found = slices.DeleteFunc(slices.Clone(s.Notes), func(n *mirror.Note) bool {
			return !strings.EqualFold(n.Path, ref.path) && !strings.EqualFold(n.Path, ref.path+".md")
		})
	}
	if len(found) == 1 {
		return found[0], nil
	}
	if len(found) > 1 {
		return nil, hint.With(fmt.Errorf("%d notes have the path %s", len(found), ref), "name one by its id:%s", candidateNotes(s, found))
	}
	err := rpc.Mark(fmt.Errorf("the workspace %q has no note %s", w.slug, ref), errNotFound)
	if len(s.FoldersAt(ref.path)) > 0 {
		return nil, hint.With(err, "that is a folder, which listNotes can show")
	}
	near := closest(s.Notes, ref.path, func(n *mirror.Note) (string, string) { return n.Path, n.Title })
	if len(near) == 0 {
		return nil, hint.With(err, "find it with searchNotes or listNotes")
	}
	return nil, hint.With(err, "the nearest are:%s", candidateNotes(s, near))
}

func candidateNotes(s *mirror.Snapshot, notes []*mirror.Note) string {
	var list strings.Builder
	for _, n := range notes[:min(len(notes), maxCandidates)] {
		list.WriteString("\n" + noteLine(s, n))
	}
	if len(notes) > maxCandidates {
		fmt.Fprintf(&list, "\nand %d more, which listNotes shows", len(notes)-maxCandidates)
	}
	return list.String()
}

// findFolder returns the path, as the workspace spells it, of the folder that was
// typed. The root is "". Namesakes count as one folder.
func (w *workspace) findFolder(s *mirror.Snapshot, typed string) (string, error) {
	if f := s.Folder(typed); f != nil {
		return f.Path, nil
	}
	p := respell(s, folderPath(typed))
	if p == "" || len(s.FoldersAt(p)) > 0 {
		return p, nil
	}
	err := fmt.Errorf("the workspace %q has no folder %s", w.slug, shown(p))
	var paths []string
	for _, f := range closest(s.Folders, p, func(f *mirror.Folder) (string, string) { return f.Path, "" }) {
		paths = append(paths, shown(f.Path)+"/")
	}
	if len(paths) == 0 {
		return "", hint.With(err, "listNotes shows its folders")
	}
	return "", hint.With(err, "the nearest are:\n%s", strings.Join(slices.Compact(paths), "\n"))
}

// respell gives each folder on a path the letter case of the one that exists, so
// that a slip does not make a second "Guides" beside "guides".
func respell(s *mirror.Snapshot, folder string) string {
	spelled := ""
	for name := range strings.SplitSeq(folder, "/") {
		spelled = strings.TrimPrefix(spelled+"/"+name, "/")
		alike := slices.DeleteFunc(slices.Clone(s.Folders), func(f *mirror.Folder) bool { return !strings.EqualFold(f.Path, spelled) })
		if len(alike) > 0 && alike[0].Path == alike[len(alike)-1].Path {
			spelled = alike[0].Path
		}
	}
	return spelled
}

func inFolder(p, folder string) bool {
	return folder == "" || len(p) > len(folder) && p[len(folder)] == '/' && p[:len(folder)] == folder
}

// closest returns the few items whose name or title is most like what was typed.
func closest[T any](items []T, typed string, describe func(T) (path, title string)) []T {
	const most, threshold = 5, 0.82
	type scored struct {
		item  T
		score float64
	}
	similarity := func(a, b string) float64 { return smetrics.JaroWinkler(a, strings.ToLower(shown(b)), 0.7, 4) }
	typed = strings.ToLower(shown(typed))
	var near []scored
	for _, item := range items {
		p, title := describe(item)
		score := max(similarity(path.Base(typed), path.Base(p)), similarity(typed, title))
		if len(typed) > 2 && strings.Contains(strings.ToLower(path.Base(p)), path.Base(typed)) {
			score = max(score, threshold)
		}
		if score >= threshold {
			near = append(near, scored{item, score + similarity(typed, p)/10})
		}
	}
	slices.SortStableFunc(near, func(a, b scored) int { return cmp.Compare(b.score, a.score) })
	var best []T
	for _, s := range near[:min(len(near), most)] {
		best = append(best, s.item)
	}
	return best
}

// shown keeps a name to one short line, so that it cannot pose as part of a result.
func shown(name string) string { return sanitize.OneLine(name, maxShown) }

// label returns a note's path, with its id if the path is not enough to name it.
func label(s *mirror.Snapshot, n *mirror.Note) string {
	if p := shown(n.Path); p != n.Path || len(s.NotesAt(n.Path)) > 1 {
		return fmt.Sprintf("%s (id %s)", p, n.ID)
	}
	return n.Path
}
