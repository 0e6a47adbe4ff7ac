package cli_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestWrongUsage(t *testing.T) {
	t.Parallel()
	server := kontextedtest.New(t, kontextedtest.Options{})
	login := "login --alias x --url " + server.URL
	for args, says := range map[string]string{
		"":                                    "--alias NAME",
		"logn":                                `unknown command "logn" (did you mean login?)`,
		"config":                              "did you mean show-config?",
		"serve markdwn":                       "did you mean markdown?",
		"serve":                               "needs one of",
		"completion fishh":                    `unknown shell "fishh" (did you mean fish?)`,
		"help nope":                           "nope",
		"--alais x":                           "did you mean --alias?",
		"--alias x --write false":             "no value",
		"--alias x --write --write-off":       "contradict",
		"--alias x --workspace y":             "not both",
		"--alias ../x":                        "cannot be an alias",
		"--alias x --http-no-auth":            "needs --http",
		"--alias x --http 0":                  "KONTEXTED_HTTP_TOKEN",
		"--alias x --http eighty":             "takes a port",
		"call --alias x":                      "name of a tool",
		"call --alias x tool --json":          "before the tool's name",
		"call --alias x tool word":            "KEY=VALUE",
		"call --alias x --args [] tool":       "JSON object",
		"import":                              "one file",
		"login":                               "--url",
		"login --alias x":                     "Profile not found",
		"login --alias x --max-distance 1":    "kontexted-mcp login chroma",
		"login --alias x markdown":            "flags go after",
		"login markdown --dir .":              "--alias",
		"login --url " + server.URL:           "--alias",
		"login --alias x --url ftp://x.test":  "http or https",
		"login --alias x --url http://x.test": "--allow-http",
		"login --alias x --url https://me:hunter22@x.test":      "password",
		"login --workspace a --url https://x.test/workspaces/b": "give one",
		login + " --header X-Key: hunter22":                     "quote",
		login + " --header hunter22":                            "Name: value",
		login + " --header Mcp-Method:hunter22":                 "belongs to the protocol",
		login + " --header-env X-Key=hunter22":                  "a variable that is set",
		login + " --pin name":                                   "NAME=VALUE",
		login + " --workspace a --pin workspaceSlug=b":          "contradicts",
		login + " --deny-tool [":                                "not a valid pattern",
		login + " --store cloud":                                "keyring or file",
		login + " --grant password":                             "--grant takes",
		login + " --grant client-credentials":                   "--client-id",
		login + " --callback-port 70000":                        "0 to 65535",
		login + " --timeout 0s":                                 "above zero",
		login + " --resource urn:x --no-resource":               "contradict",
		login + " --client-cert c.pem":                          "go together",
		login + " --http-proxy ftp://me:hunter22@x.test":        "--http-proxy takes",
		login + " --with-token":                                 "no token came",
	} {
		t.Run(args, func(t *testing.T) {
			t.Parallel()
			got := clitest.NewUser(t).Run(strings.Fields(args)...)
			wantExit(t, got, 2, says)
			want.Equal(t, "stdout", got.Stdout, "")
			want.Lacks(t, got.Stderr, "hunter22")
			want.Equal(t, "requests", len(server.Requests()), 0)
		})
	}
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	t.Parallel()
	u, commands := clitest.NewUser(t), 0
	u.Setenv("CHROMA_REPO_SEARCH_BEARER_TOKEN", "hunter22")
	var visit func(path ...string)
	visit = func(path ...string) {
		help := u.MustRun(append(slices.Clone(path), "--help")...).Stdout
		want.Contains(t, help, "Example:\n")
		want.Lacks(t, help, "hunter22")
		if len(path) > 0 {
			want.Equal(t, "the help command's text", u.MustRun(append([]string{"help"}, path...)...).Stdout, help)
		}
		commands++
		_, section, _ := strings.Cut(help, "COMMANDS:\n")
		section, _, _ = strings.Cut(section, "\n\n")
		for line := range strings.Lines(section) {
			if name := strings.Fields(line)[0]; name != "help," {
				visit(append(slices.Clone(path), name)...)
			}
		}
	}
	visit()
	if commands < 20 {
		t.Errorf("found only %d commands", commands)
	}
}
