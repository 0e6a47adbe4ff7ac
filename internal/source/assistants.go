package source

import (
	"slices"
	"strings"
)

// The clientInfo.name of each known assistant, in lower case and with hyphens for
// spaces. Any other client may be a program that relies on long results.
var (
	assistantNames = []string{
		"@cline/core", "amp-mcp-client", "anthropic/claudeai", "antigravity-client", "chatgpt", "cherry-studio", "claude-ai",
		"claude-code", "cline", "codex-mcp-client", "com.raycast.macos", "continue-cli-client", "continue-client", "copilot-cli",
		"crush", "cursor", "cursor-vscode", "factory-cli", "gemini-cli-mcp-client", "github-copilot-developer", "goose",
		"kilo-code", "kiro", "openai-mcp", "opencode", "q-dev-cli", "roo-code", "windsurf", "windsurf-client", "zed",
	}
	// These go on with a server's name, an edition or a product.
	assistantPrefixes = []string{"jetbrains-", "qwen-cli-mcp-client", "qwen-code-mcp-client", "visual-studio-code"}
)

func defaultLimit(client string) int {
	client, _, _ = strings.Cut(client, " (") // a bridge adds "(via mcp-remote 0.1.29)"
	client = strings.ToLower(strings.ReplaceAll(client, " ", "-"))
	if slices.Contains(assistantNames, client) || slices.ContainsFunc(assistantPrefixes, func(p string) bool { return strings.HasPrefix(client, p) }) {
		return AssistantLimit
	}
	return MaxText
}
