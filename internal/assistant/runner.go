package assistant

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// npmPackage holds a script that starts this program, which a dependency brings.
const npmPackage = BareProgram

// runnerCache matches the folders of npx, bunx, pnpm dlx and yarn dlx.
var runnerCache = regexp.MustCompile(`/(_npx/\w+|bunx-\d+-[^/]+|dlx/[\w-]+/[\w-]+|dlx-\d+(/\.yarn/unplugged/[^/]+)?)/node_modules/`)

// inRunnerCache reports whether a package runner fetched executable, and so may
// delete it at any time.
func inRunnerCache(executable string) bool {
	return runnerCache.MatchString(filepath.ToSlash(executable))
}

// isProjectDependency reports whether this program is on PATH only because a
// package manager put a project's commands there, which an assistant will not do.
func isProjectDependency() bool {
	path, _ := exec.LookPath(BareProgram)
	return strings.HasSuffix(filepath.ToSlash(filepath.Dir(path)), "/node_modules/.bin")
}

// throughRunner returns the entry that fetches one version of the package and starts
// it. On Windows npx is a batch file, which many clients can start only throughCmd.
func throughRunner(version string, throughCmd bool) Entry {
	pinned := npmPackage + "@" + version
	switch {
	case !onPath("npx") && onPath("bunx"):
		return Entry{Program: "bunx", RunnerArgs: []string{pinned}}
	case throughCmd:
		return Entry{Program: "cmd", RunnerArgs: []string{"/c", "npx", "-y", pinned}}
	}
	return Entry{Program: "npx", RunnerArgs: []string{"-y", pinned}}
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// runnerWords returns how many words of command start our package through npx or
// bunx, or 0 if it does something else.
func runnerWords(command []string) int {
	runner := 0
	if len(command) > 2 && commandName(command[0]) == "cmd" && strings.EqualFold(command[1], "/c") {
		runner = 2
	}
	if name := commandName(command[runner]); name != "npx" && name != "bunx" {
		return 0
	}
	for i := runner + 1; i < len(command); i++ {
		if name, _, _ := strings.Cut(command[i], "@"); name == npmPackage {
			return i + 1
		} else if !strings.HasPrefix(name, "-") {
			break
		}
	}
	return 0
}
