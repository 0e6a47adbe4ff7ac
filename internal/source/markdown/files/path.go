package files

import (
	"path"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// A pathError refuses a path, in the words that Context Bank's users know.
type pathError string

func (e pathError) Error() string { return string(e) }

// IsMarkdown reports whether name is that of a Markdown file.
func IsMarkdown(name string) bool {
	ext := path.Ext(name)
	return strings.EqualFold(ext, ".md") || strings.EqualFold(ext, ".markdown") || strings.EqualFold(ext, ".mdx")
}

// cleanPath returns typed as a path from the root. A leading slash means the root.
func cleanPath(typed string) (string, error) {
	name := path.Clean(strings.TrimLeft(typed, "/"))
	if name == ".." || strings.HasPrefix(name, "../") || strings.HasPrefix(name, `..\`) {
		return "", pathError("Invalid file path: Path traversal detected")
	}
	if inGitDir(name) {
		return "", pathError("Invalid file path: nothing in .git can be read")
	}
	return name, nil
}

func inGitDir(name string) bool {
	if !strings.Contains(name, ".g") && !strings.Contains(name, ".G") {
		return false
	}
	for part := range strings.SplitSeq(name, "/") {
		if strings.EqualFold(part, ".git") {
			return true
		}
	}
	return false
}

// Filter returns the test that a path_filter stands for. The rules are Context
// Bank's: a folder if it ends in a slash, else a pattern if it has a star, else a
// substring.
func Filter(filter string) func(path string) bool {
	if filter = norm.NFC.String(filter); filter == "" {
		return func(string) bool { return true }
	}
	pieces, nested := strings.Split(filter, "*"), "/"+filter
	return func(name string) bool {
		name = norm.NFC.String(name)
		switch {
		case strings.HasSuffix(filter, "/"):
			return strings.HasPrefix(name, filter) || strings.Contains(name, nested)
		case len(pieces) > 1:
			return matchStars(pieces, name)
		}
		return strings.Contains(name, filter)
	}
}

// matchStars reports whether name is pieces with anything between them.
func matchStars(pieces []string, name string) bool {
	name, ok := strings.CutPrefix(name, pieces[0])
	for _, piece := range pieces[1 : len(pieces)-1] {
		if ok {
			_, name, ok = strings.Cut(name, piece)
		}
	}
	return ok && strings.HasSuffix(name, pieces[len(pieces)-1])
}
