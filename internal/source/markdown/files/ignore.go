package files

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/git-pkgs/gitignore"
)

// ignoredByDefault is where editors, sync tools and desktops keep deleted and earlier
// versions of files, and their plug-ins. An ignore file can bring one back with "!".
const ignoredByDefault = ".[Tt]rash/\n.Trash-*/\n.Trashes/\n.obsidian/\n.stversions/\n.history/\n**/logseq/bak/\n**/logseq/version-files/\n"

// ignoreRules are those that hold in one folder. The zero value ignores nothing.
type ignoreRules struct {
	files   []ignoreFile // the outermost first
	matcher *gitignore.Matcher
}

type ignoreFile struct{ folder, patterns string }

func (r ignoreRules) with(file ignoreFile) ignoreRules {
	r = ignoreRules{append(slices.Clip(r.files), file), gitignore.New("")}
	for _, f := range r.files {
		r.matcher.AddPatterns([]byte(f.patterns), f.folder)
	}
	return r
}

// enter adds the ignore files among the children of a folder. As in ripgrep, .ignore
// overrides .gitignore. As in git, one that is a link or cannot be read is passed over.
func (r ignoreRules) enter(root, folder string, children []fs.DirEntry) ignoreRules {
	for _, child := range children { // in order of name
		if r.matcher == nil || child.Name() != ".gitignore" && child.Name() != ".ignore" {
			continue
		}
		if info, err := child.Info(); err != nil || !isFile(info) || info.Size() > maxFileSize {
			continue
		}
		data, _ := os.ReadFile(filepath.Join(root, folder, child.Name()))
		if patterns, err := decode(data); err == nil {
			r = r.with(ignoreFile{folder, patterns})
		}
	}
	return r
}

func (r ignoreRules) ignores(path string, isFolder bool) bool {
	// The first rules are ignoredByDefault, which names only folders.
	return r.matcher != nil && (isFolder || len(r.files) > 1) && r.matcher.MatchPath(path, isFolder)
}
