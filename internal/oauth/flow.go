package oauth

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/profiles"
)

// A Flow answers a server's refusals with sign-ins, for as long as another could
// help. The login command and an interactive proxy both go this one way.
type Flow struct {
	Prompt *Prompt
	Limit  int // how often the user may be sent to the issuer

	begun    int
	obtained []request
}

// A request is what a sign-in was for: a login at an issuer, or one with further scopes.
type request struct{ issuer, scopes string }

// SignedIn reports whether any sign-in of the flow has succeeded.
func (f *Flow) SignedIn() bool { return len(f.obtained) > 0 }

// Answer signs p in as refused demands. If that cannot help, its error wraps refused.
func (f *Flow) Answer(ctx context.Context, p *profiles.Profile, refused *LoginError) error {
	if !refused.signInCouldHelp() || f.begun == f.Limit {
		return refused
	}
	f.begun++
	d, err := Discover(ctx, p, refused.Challenge)
	if err != nil {
		return err
	}
	wanted := request{issuer: d.Issuer}
	if refused.Widens() {
		wanted.scopes = strings.Join(refused.Challenge.Scopes, " ")
	}
	if slices.Contains(f.obtained, wanted) {
		return fmt.Errorf("the server does not accept the token that its own issuer gave: %w", refused)
	}
	if err := SignIn(ctx, p, d, f.Prompt); err != nil {
		return err
	}
	f.obtained = append(f.obtained, wanted, request{issuer: d.Issuer})
	return nil
}
