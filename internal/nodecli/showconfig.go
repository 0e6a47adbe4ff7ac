package nodecli

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/kontexted/kontexted-mcp/internal/guard"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// A shownProfile is what show-config prints beyond a Node profile. People import
// that output, and taking "write" from it without the rules would widen the profile.
type shownProfile struct {
	profiles.Rules
	Kind        string `json:"kind"`
	Error       string `json:"error"`
	AuditLog    string `json:"auditLog"`
	Interactive bool   `json:"interactive"`
	ResultLimit int    `json:"resultLimit"`
	NoNoteTools bool   `json:"noNoteTools"`
}

func (s *shownProfile) check() error {
	switch {
	case s.Error != "":
		return errors.New("show-config could not read its rules")
	case s.Kind != "" && s.Kind != profiles.KindMCP:
		return errors.New("it is not for a remote server")
	case s.AuditLog != "" && !filepath.IsAbs(s.AuditLog):
		return errors.New("its auditLog is not an absolute path on this system")
	}
	for _, glob := range slices.Concat(s.ReadTools, s.AllowTools, s.DenyTools) {
		if err := guard.CheckGlob(glob); err != nil {
			return err
		}
	}
	return nil
}

func (s *shownProfile) applyTo(p *profiles.Profile) {
	p.Rules, p.AuditLog, p.Interactive = s.Rules, s.AuditLog, s.Interactive
	p.ResultLimit, p.NoNoteTools = max(s.ResultLimit, 0), s.NoNoteTools
}
