package cli

import (
	"slices"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/source"
)

// Without SentTo, 'set' could send a stored secret to a new address.
func TestEverySecretNamesItsAddresses(t *testing.T) {
	for _, kind := range kinds {
		for _, s := range kind.Settings {
			if s.Secret && len(s.SentTo) == 0 {
				t.Errorf("the secret %s of %s has no SentTo", s.Name, kind.Name)
			}
			for _, address := range s.SentTo {
				if !slices.ContainsFunc(kind.Settings, func(other source.Setting) bool { return other.Name == address }) {
					t.Errorf("the secret %s of %s is sent to %s, which is no setting", s.Name, kind.Name, address)
				}
			}
		}
	}
}
