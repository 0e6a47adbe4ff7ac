package teamfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted"
	"github.com/kontexted/kontexted-mcp/internal/source/markdown/gitrepo"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// projectFolders returns dir and the folders above it, up to the root of its
// repository. Outside a repository it is dir alone: anyone may have written to /tmp.
func projectFolders(dir string) []string {
	folders := []string{dir}
	for !isWorkTree(dir) {
		if dir == filepath.Dir(dir) {
			return folders[:1]
		}
		dir = filepath.Dir(dir)
		folders = append(folders, dir)
	}
	return folders
}

func isWorkTree(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// Project returns the folder that the file for workDir belongs in: the nearest that
// has one, or else the root of the repository, or else workDir.
func Project(workDir string) string {
	folders := projectFolders(workDir)
	if i := slices.IndexFunc(folders, func(dir string) bool { return isRegular(filepath.Join(dir, Name)) }); i >= 0 {
		return folders[i]
	}
	return folders[len(folders)-1]
}

// Advise gives the error of a missing profile the command that makes it, if the project
// in workDir has it. That is without --yes, so that a person looks first.
func Advise(err error, workDir, alias, workspace string) error {
	if !errors.Is(err, profiles.ErrNotFound) || workDir == "" || alias+workspace == "" {
		return err
	}
	path, alias := find(workDir, alias, workspace)
	if path == "" || profiles.CheckAlias(alias) != nil {
		return err
	}
	return hint.Run(rpc.Mark(errors.New(hint.Cause(err)), profiles.ErrNotFound),
		hint.ShellLine([]string{"kontexted-mcp", "login", "--from", path, "--alias", alias}), " in a terminal, to make it from this project's file")
}

// find returns the nearest file in or above workDir that has a profile of this alias
// or, with no alias, for this workspace, and that profile's alias.
func find(workDir, alias, workspace string) (path, found string) {
	for _, dir := range projectFolders(workDir) {
		if path = filepath.Join(dir, Name); !isRegular(path) {
			continue
		}
		text, _ := readText(path)
		entries, err := parse(text)
		if err != nil && alias != "" && bytes.Contains(text, []byte(strconv.Quote(alias))) {
			return path, alias // 'login --from' will say what is wrong with it
		}
		for _, name := range (&File{entries: entries}).Aliases() {
			if name == alias || alias == "" && kontexted.Slug(entries[name].Workspace) == workspace {
				return path, name
			}
		}
	}
	return "", ""
}

// localPath returns the path in a setting's value, if the value is a place on this machine.
func localPath(s source.Setting, value string) (path string, isLocal bool) {
	if s.Name != "repository" {
		return value, s.Type == source.Path
	}
	address, _, err := gitrepo.Parse(value)
	if err != nil || address.Scheme != "file" {
		return "", false
	}
	if strings.Contains(value, "://") {
		return address.Key, true
	}
	return value, true
}

var errOutside = errors.New("is outside the project")

// within returns path relative to project, once every link in both has been followed.
func within(project, path string) (string, error) {
	project, projectErr := filepath.EvalSymlinks(project)
	path, err := filepath.EvalSymlinks(path)
	if projectErr != nil || err != nil {
		return "", errors.New("does not exist")
	}
	relative, err := filepath.Rel(project, path)
	if err != nil || !filepath.IsLocal(relative) {
		return "", errOutside
	}
	return filepath.ToSlash(relative), nil
}

// folderIn returns the folder of project that a file's setting names, by a path without links.
func folderIn(project string, s source.Setting, typed string) (string, error) {
	relative := filepath.FromSlash(strings.ReplaceAll(typed, `\`, "/"))
	if !filepath.IsLocal(relative) || strings.HasPrefix(relative, "~") {
		return "", fmt.Errorf("%w; give a path relative to %s", errOutside, project)
	}
	relative, err := within(project, filepath.Join(project, relative))
	if err != nil {
		return "", err
	}
	path, _ := filepath.EvalSymlinks(filepath.Join(project, relative))
	if path != strings.TrimSpace(path) { // a setting is trimmed, and would then name another place
		return "", errors.New("leads to a folder whose name ends in a space")
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", errors.New("is not a folder, and a team's file cannot name a local file")
	}
	// A bare repository can be committed, and point anywhere. Git never checks out a ".git".
	if s.Name == "repository" && !isWorkTree(path) {
		return "", errors.New("is not a checked-out git repository")
	}
	return path, nil
}
