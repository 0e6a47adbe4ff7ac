package cli_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
)

// candidates completes the last word of line, and drops the descriptions.
func candidates(u *clitest.User, line string) string {
	words := strings.Split(line, " ")
	last := len(words) - 1
	var values []string
	for candidate := range strings.Lines(u.MustRun(append([]string{"__complete", ":" + words[last]}, words[:last]...)...).Stdout) {
		values = append(values, strings.Fields(candidate)[0])
	}
	return strings.Join(values, " ")
}

func TestCompletionCandidates(t *testing.T) {
	u := userWithProd(t)
	for line, want := range map[string]string{
		"log":                               "login logout",
		"_":                                 "",
		"help ins":                          "install",
		"--wr":                              "--write --write-off",
		"--alias ":                          "prod",
		"--alias=p":                         "--alias=prod",
		"--alias prod log":                  "",
		"--alias logout --wo":               "--workspace",
		"tools --workspace ":                "alpha",
		"tools --json --alias x":            "",
		"login c":                           "chroma context-repo contextflow",
		"login --grant d":                   "device",
		"login --store ":                    "keyring file",
		"serve m":                           "mcp markdown",
		"serve markdown --dir ":             ":files",
		"--audit-log=":                      ":files",
		"login --from ":                     ":files",
		"set --alias ":                      "prod",
		"set --alias prod --ren":            "--rename",
		"set --alias prod --no-":            "--no-note-tools --no-ignore --no-links",
		"export --alias ":                   "prod",
		"--res":                             "--result-limit",
		"import ":                           ":files",
		"install cl":                        "claude-desktop claude-code",
		"install cursor --alias prod --pr":  "--project --print",
		"install cursor --write --alias pr": "prod",
		"completion ":                       "bash zsh fish powershell",
		"call --alias prod tool --":         "",
		"logout -- ":                        "",
		"logout --yes ":                     "--alias --workspace --yes --force --help",
	} {
		if got := candidates(u, line); got != want {
			t.Errorf("%q completes to %q; want %q", line, got, want)
		}
	}
	// After all those logouts.
	if got := candidates(u, "--alias "); got != "prod" {
		t.Errorf("completing ran a command: the aliases are now %q", got)
	}
}

func TestCompletionImportsNothing(t *testing.T) {
	u := clitest.NewUser(t)
	saveConfig(t, filepath.Join(u.Home, ".kontexted", "mcp.json"), "broken, so that reading it would warn")
	if r := u.MustRun("__complete", ":", "--alias"); r != (clitest.Result{}) {
		t.Errorf("with no profiles, completion gave %+v; want nothing", r)
	}
}

func TestCompletionScripts(t *testing.T) {
	u := clitest.NewUser(t)
	for shell, want := range map[string]string{
		"bash": "complete -o default -F", "zsh": "#compdef kontexted-mcp\n", "fish": "complete -c kontexted-mcp", "powershell": "Register-ArgumentCompleter",
	} {
		if script := u.MustRun("completion", shell).Stdout; !strings.Contains(script, want) {
			t.Errorf("the script for %s lacks %q:\n%s", shell, want, script)
		}
	}
	if r := u.Run("completion", "tcsh"); r.Code != 2 || r.Stdout != "" {
		t.Errorf("completion tcsh: %+v; want a usage error", r)
	}
}
