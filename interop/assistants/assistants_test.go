//go:build assistants && linux

package assistants_test

import (
	"runtime"
	"strings"
	"testing"
)

func TestAssistants(t *testing.T) {
	doTheirWork(t, map[string]assistant{"codex": codex, "claude-code": claudeCode, "gemini": gemini, "opencode": opencode})
}

// TestMoreAssistants is left out of CI, to keep its downloads small.
func TestMoreAssistants(t *testing.T) {
	doTheirWork(t, map[string]assistant{"opencode2": opencode2, "copilot": copilot, "qwen": qwen, "droid": droid})
	t.Run("opencode2/shapes", func(t *testing.T) { isolated(t, opencode2, overridesAnOldEntry) })
}

func doTheirWork(t *testing.T, assistants map[string]assistant) {
	t.Parallel()
	for name, a := range assistants {
		t.Run(name+"/notes", func(t *testing.T) { isolated(t, a, readsNotes) })
		t.Run(name+"/project", func(t *testing.T) { isolated(t, a, readsByProjectFile) })
	}
}

// An assistant is one pinned release, and the way to point it at the mock model. In
// env and files, <model> stands for the model's origin and <folder> for the working folder.
type assistant struct {
	client   string // as 'install' calls it
	command  string
	packages []string
	program  string // a pattern under node_modules, since no install script is run
	env      []string
	files    map[string]string // under the home folder
	args     []string          // for one turn without a terminal
	// adapt returns what a model must call here to make calls. It may put others in front.
	adapt func(calls []call) []call
}

var npmArch = strings.Replace(runtime.GOARCH, "amd64", "x64", 1)

var codex = assistant{
	client: "codex", command: "codex", packages: []string{"@openai/codex@0.177.3"}, program: ".bin/codex",
	env: []string{"MOCK_KEY=mock"},
	files: map[string]string{".codex/config.toml": `model = "mock"
model_provider = "mock"
tool_output_token_limit = 10000 # as for the models that Codex knows; with another it takes less

[model_providers.mock]
name = "mock"
base_url = "<model>/v1"
wire_api = "responses"
env_key = "MOCK_KEY"

[projects."<folder>"]
trust_level = "trusted"
`},
	args: []string{"exec", "--skip-git-repo-check", "go"},
}

var claudeCode = assistant{
	client: "claude-code", command: "claude", packages: []string{"@anthropic-ai/claude-code@2.1.358"},
	program: "@anthropic-ai/claude-code-linux-" + npmArch + "/claude",
	env:     []string{"ANTHROPIC_BASE_URL=<model>", "ANTHROPIC_API_KEY=mock", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "ENABLE_TOOL_SEARCH=false"},
	args:    []string{"-p", "go", "--allowedTools", "mcp__prod"},
}

var gemini = assistant{
	client: "gemini", command: "gemini", packages: []string{"@google/gemini-cli@0.72.0"}, program: ".bin/gemini",
	env: []string{"GOOGLE_GEMINI_BASE_URL=<model>", "GEMINI_API_KEY=mock"},
	files: map[string]string{
		".gemini/settings.json":       `{"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}}`,
		".gemini/trustedFolders.json": `{"<folder>": "TRUST_FOLDER"}`,
	},
	args: []string{"-m", "gemini-2.5-flash", "--yolo", "-p", "go"},
}

var opencode = assistant{
	client: "opencode", command: "opencode", packages: []string{"opencode-ai@1.19.5"}, program: "opencode-linux-*/bin/opencode",
	env: []string{"OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1", "npm_config_offline=true"},
	files: map[string]string{".config/opencode/opencode.json": `{
  "model": "mock/m",
  "provider": {"mock": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "<model>/v1", "apiKey": "mock"}, "models": {"m": {}}}}
}`},
	args: []string{"run", "go"},
}

var opencode2 = assistant{
	client: "opencode", command: "opencode", packages: []string{"@opencode/cli@2.2.5"}, program: "@opencode/cli-linux-" + npmArch + "/bin/opencode",
	env: opencode.env, files: opencode.files, args: opencode.args,
	// Its model reaches a server's tools by writing code.
	adapt: func(calls []call) (scripts []call) {
		for _, c := range calls {
			scripts = append(scripts, call{"execute", object{"code": "return await tools.prod." + c.tool + "(" + encode(c.args) + ")"}})
		}
		return scripts
	},
}

var copilot = assistant{
	client: "copilot", command: "copilot", packages: []string{"@github/copilot@1.0.102"}, program: ".bin/copilot",
	env:   []string{"COPILOT_PROVIDER_BASE_URL=<model>/v1", "COPILOT_PROVIDER_API_KEY=mock", "COPILOT_MODEL=mock", "COPILOT_OFFLINE=true"},
	files: map[string]string{".copilot/config.json": `{"trustedFolders": ["<folder>"]}`},
	args:  []string{"-p", "go", "--allow-tool", "prod"},
}

var qwen = assistant{
	client: "qwen", command: "qwen", packages: []string{"@qwen-code/qwen-code@0.15.10"}, program: ".bin/qwen",
	env:  []string{"OPENAI_BASE_URL=<model>/v1", "OPENAI_API_KEY=mock", "OPENAI_MODEL=mock"},
	args: []string{"--auth-type", "openai", "--yolo", "-p", "go"},
	// It hides a server's tools until the model has searched for them.
	adapt: func(calls []call) []call {
		return append([]call{{"tool_search", object{"query": "prod", "max_results": 20}}}, calls...)
	},
}

var droid = assistant{
	client: "droid", command: "droid", packages: []string{"@factory/cli@0.225.1", "@factory/cli-linux-" + npmArch + "@0.225.2"},
	program: "@factory/cli-linux-" + npmArch + "/bin/droid",
	files: map[string]string{".factory/settings.json": `{"customModels": [
  {"model": "mock", "displayName": "mock", "baseUrl": "<model>/v1", "apiKey": "mock", "provider": "generic-chat-completion-api"}
]}`},
	args: []string{"exec", "-m", "custom:mock-0", "--auto", "high", "go"},
	// It hides a server's tools until the model has selected them.
	adapt: func(calls []call) []call {
		var names []string
		for _, c := range calls {
			names = append(names, "prod___"+c.tool)
		}
		return append([]call{{"ToolSearch", object{"query": "select:" + strings.Join(names, ",")}}}, calls...)
	},
}
