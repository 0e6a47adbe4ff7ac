//go:build assistants && linux

package assistants_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func TestOpencodeShowsHowToMendAMissingProfile(t *testing.T) {
	isolated(t, opencode, func(s *session) {
		const config = `{"mcp": {"notes": {"type": "local", "command": ["kontexted-mcp", "--alias", "prod"]}}}`
		must(t, os.WriteFile(filepath.Join(s.Dir, "opencode.json"), []byte(config), 0o600))
		want.Contains(t, s.runAssistant("mcp", "list"), "failed", "Profile not found", "kontexted-mcp login")

		s.Login(kontextedtest.New(t, kontextedtest.Options{}), "--alias", "prod")
		want.Contains(t, s.runAssistant("mcp", "list"), "connected")
	})
}

// readsByProjectFile finds out whether the assistant reads what 'install --project' writes.
func readsByProjectFile(s *session) {
	s.Login(kontextedtest.New(s.t, kontextedtest.Options{}), "--alias", "prod", "--store", "keyring")
	s.install("--project")
	results := s.converse([]call{{"getNoteById", object{"notePublicId": "alpharoadmap"}}})
	want.Contains(s.t, results[0], "frost warnings")
}

// overridesAnOldEntry starts from an entry in opencode 2's own shape, for another workspace.
func overridesAnOldEntry(s *session) {
	server := kontextedtest.New(s.t, kontextedtest.Options{})
	s.Login(server, "--alias", "prod")
	s.Login(server, "--alias", "old", "--workspace", "beta")
	s.save(".config/opencode/opencode.jsonc", `{"mcp": {"servers": {"prod": {"type": "local", "command": ["kontexted-mcp", "--alias", "old"]}}}}`)
	s.install()
	results := s.converse([]call{{"getNoteById", object{"notePublicId": "alpharoadmap"}}})
	want.Contains(s.t, results[0], "frost warnings")
}
