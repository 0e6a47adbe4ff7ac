package kontexted

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/mirror"
)

// changesOnAPage keeps "what is new?" cheap after a bulk import.
const changesOnAPage = 50

type listArguments struct {
	Folder string `json:"folder,omitzero" text:"trim" doc:"List only under this folder"`
	Depth  int    `json:"depth,omitzero" min:"0" doc:"Levels of folders to go down; as many as fit if left out"`
	Since  string `json:"since,omitzero" text:"trim" doc:"Only notes changed since a date, a time (UTC unless it says), or a span such as 7d or 12h"`
	Offset int    `json:"offset,omitzero" min:"0" doc:"Entries to skip"`
}

// An entry is one line of a list.
type entry struct {
	path  string // a folder's ends in a slash, so that it sorts just before its notes
	depth int    // 1 in the listed folder itself
	line  string
}

func (w *workspace) list(ctx context.Context, call *source.Call, a listArguments) (source.Result, error) {
	since, err := parseSince(a.Since, time.Now())
	if err != nil {
		return source.Result{}, err
	}
	v, err := w.view(ctx, call)
	if err != nil {
		return source.Result{}, err
	}
	folder, err := w.findFolder(v.Snapshot, a.Folder)
	if err != nil {
		return v.fail(err)
	}
	where := fmt.Sprintf("The workspace %q", w.slug)
	if folder != "" {
		where = shown(folder) + "/"
	}
	depthOf := func(path string) int { return strings.Count(strings.TrimPrefix(path[len(folder):], "/"), "/") + 1 }
	notes := slices.DeleteFunc(slices.Clone(v.Notes), func(n *mirror.Note) bool { return !inFolder(n.Path, folder) })

	page := func(head string, lines []string, most int) (source.Result, error) {
		return v.page(head, lines[min(a.Offset, len(lines)):min(a.Offset+most, len(lines))], a.Offset, len(lines))
	}

	if a.Since != "" {
		var lines []string
		slices.SortStableFunc(notes, func(a, b *mirror.Note) int { return b.Updated.Compare(a.Updated) })
		for _, n := range notes {
			if !n.Updated.Before(since) && (a.Depth == 0 || depthOf(n.Path) <= a.Depth) {
				lines = append(lines, noteLine(v.Snapshot, n))
			}
		}
		head := fmt.Sprintf("%s has %s changed since %s, newest first.", where, count(len(lines), "note"), minute(since))
		return page(head, lines, changesOnAPage)
	}

	entries := treeEntries(v.Snapshot, folder, notes, depthOf)
	downTo := func(depth int) (head string, lines []string) {
		for _, e := range entries {
			if e.depth <= depth {
				lines = append(lines, e.line)
			}
		}
		head = fmt.Sprintf("%s has %s and %s.", where, count(len(notes), "note"), count(len(entries)-len(notes), "folder"))
		if len(lines) < len(entries) {
			head += fmt.Sprintf(" This list goes %s deep; name a folder to see more of it.", count(depth, "level"))
		}
		return head, lines
	}
	head, lines := downTo(max(1, a.Depth))
	for depth := 2; a.Depth == 0; depth++ {
		deeperHead, deeper := downTo(depth)
		if len(deeper) == len(lines) || !v.fits(deeperHead+"\n"+strings.Join(deeper, "\n")) {
			break
		}
		head, lines = deeperHead, deeper
	}
	return page(head, lines, len(lines))
}

func treeEntries(s *mirror.Snapshot, folder string, notes []*mirror.Note, depthOf func(string) int) []entry {
	var entries []entry
	held := map[string]int{}
	for _, n := range notes {
		entries = append(entries, entry{n.Path, depthOf(n.Path), noteLine(s, n)})
		for above, _ := splitNotePath(n.Path); above != ""; above, _ = splitNotePath(above) {
			held[above]++
		}
	}
	for i, f := range s.Folders {
		if inFolder(f.Path, folder) && (i == 0 || s.Folders[i-1].Path != f.Path) {
			entries = append(entries, entry{f.Path + "/", depthOf(f.Path), fmt.Sprintf("%s/ (%s)", shown(f.Path), count(held[f.Path], "note"))})
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return strings.Compare(a.path, b.path) })
	return entries
}

func noteLine(s *mirror.Snapshot, n *mirror.Note) string {
	size := fmt.Sprintf("%d B", n.Size)
	if n.Size >= 1000 {
		size = source.Thousands((n.Size+500)/1000) + " kB"
	}
	line := label(s, n)
	if n.Title != n.Name {
		line += ": " + shown(n.Title)
	}
	return fmt.Sprintf("%s (%s, %s)", line, size, minute(n.Updated))
}

var (
	span = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(\d{1,4}) ?(m|min|minute|h|hour|d|day|w|week)s?( ago)?$`)
	})
	spanUnits = map[byte]time.Duration{'m': time.Minute, 'h': time.Hour, 'd': 24 * time.Hour, 'w': 7 * 24 * time.Hour}
)

func parseSince(typed string, now time.Time) (time.Time, error) {
	if typed == "" {
		return time.Time{}, nil
	}
	if parts := span().FindStringSubmatch(strings.ToLower(typed)); parts != nil {
		n, _ := strconv.Atoi(parts[1]) // a few digits
		return now.Add(-time.Duration(n) * spanUnits[parts[2][0]]), nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04"} {
		if t, err := time.Parse(layout, strings.Replace(strings.ToUpper(typed), " ", "T", 1)); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New("since must be a date (2026-12-26), a time (2026-12-26T09:30Z), or a span (30m, 12h, 7d, 2w)")
}
