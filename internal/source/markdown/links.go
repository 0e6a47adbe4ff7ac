package markdown

import (
	"fmt"
	"os"
	"path/filepath"
)

// NoLinks names the setting that holds a folder or local repository to the place that
// it was at the login. Any later commit can replace one in a project by a link to anywhere.
const NoLinks = "no-links"

func (l *library) checkLinks() error {
	path := l.dir
	if l.own.Scheme == "file" {
		path = l.own.Key
	}
	if !l.noLinks || path == "" {
		return nil
	}
	if resolved, err := filepath.EvalSymlinks(path); err != nil || resolved != path {
		return fmt.Errorf("%s is missing or leads through a link, which this profile does not follow; if it has moved, have the user log in again", path)
	}
	// A commit can also bring a bare repository or a gitfile, which may point anywhere, but never a ".git".
	if _, err := os.Lstat(filepath.Join(path, ".git")); err != nil && l.dir == "" {
		return fmt.Errorf("%s is not a checked-out repository, the only kind that --%s allows", path, NoLinks)
	}
	return nil
}
