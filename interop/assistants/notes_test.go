//go:build assistants && linux

package assistants_test

import (
	"github.com/kontexted/kontexted-mcp/internal/testing/kontextedtest"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

func readsNotes(s *session) {
	server := kontextedtest.New(s.t, kontextedtest.Options{})
	s.Login(server, "--alias", "prod", "--store", "keyring")
	s.install()
	results := s.converse([]call{{"getNoteById", object{"notePublicId": "alpharoadmap"}}})
	want.Contains(s.t, results[0], "frost warnings")
}
