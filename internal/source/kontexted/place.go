package kontexted

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted/syncapi"
)

const maxPath = 1000

// place puts r at a path, or says why it cannot go there and what would do.
func (t *transaction) place(r *revision, to string) error {
	if len(to) > maxPath {
		return errors.New("the path is over the limit of 1,000 characters")
	}
	folder, name := splitNotePath(to)
	folder = respell(t.snapshot, folder)
	r.Folder, r.FolderID, r.Name = folder, "", name
	if mended := t.mendPath(r.Path()); mended != r.Path() {
		return hint.With(fmt.Errorf("the server does not allow the path %s: %s", shown(to), nameRule), "%s would do", shown(mended))
	}
	if err := t.checkFree(r); err != nil {
		return err
	}
	if existing := t.snapshot.FoldersAt(folder); len(existing) == 1 {
		r.FolderID = existing[0].ID
		return nil
	}
	return t.checkFolder(folder)
}

func (t *transaction) checkFree(r *revision) error {
	taken := func(p string) bool {
		others := t.snapshot.NotesAt(p)
		return len(others) > 1 || len(others) == 1 && others[0].ID != r.id
	}
	if !taken(r.Path()) {
		return nil
	}
	for n := 2; ; n++ {
		free := fmt.Sprint(r.Path(), "-", n)
		if !syncapi.ValidName(path.Base(free)) {
			free = fmt.Sprint(r.Path(), n)
		}
		if !taken(free) {
			return hint.With(fmt.Errorf("another note has the path %s", shown(r.Path())), "move that one away, or use a free path such as %s", shown(free))
		}
	}
}

// checkFolder returns why a push may not put a note in that folder.
func (t *transaction) checkFolder(folder string) error {
	obstacle := t.snapshot.Obstacle(folder)
	switch {
	case obstacle == "":
		return nil
	case len(t.snapshot.FoldersAt(obstacle)) > 1:
		return hint.With(fmt.Errorf("several folders have the path %s, and the note could land in the wrong one", shown(obstacle)),
			"choose another folder, or have one of them renamed in the web app")
	}
	return hint.With(fmt.Errorf("the server cannot find the folder %s by its path, and would put the note elsewhere", shown(obstacle)),
		"choose another folder, or have that one renamed or moved in the web app")
}

const nameRule = "a name is ASCII letters and digits in just one of kebab-case, snake_case, camelCase and PascalCase"

func checkName(name string) error {
	if syncapi.ValidName(name) {
		return nil
	}
	return hint.With(fmt.Errorf("the server no longer allows the note's name %s: %s", shown(name), nameRule), "rename it too, say to %s", shown(mendName(name)))
}

// mendPath returns a path that the server allows. Folders that exist keep their names.
func (t *transaction) mendPath(p string) string {
	folder, name := splitNotePath(p)
	if folder == "" {
		return mendName(name)
	}
	if len(t.snapshot.FoldersAt(folder)) == 0 {
		folder = t.mendPath(folder)
	}
	return folder + "/" + mendName(name)
}

// mendName returns name if the server allows it, and otherwise its words in kebab-case.
func mendName(name string) string {
	if syncapi.ValidName(name) {
		return name
	}
	plain := strings.Map(func(r rune) rune {
		switch {
		case unicode.Is(unicode.Mn, r):
			return -1
		case r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)):
			return unicode.ToLower(r)
		}
		return ' '
	}, norm.NFKD.String(name))
	if words := strings.Fields(plain); len(words) > 0 {
		return strings.Join(words, "-")
	}
	return "untitled"
}
