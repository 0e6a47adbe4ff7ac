package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kontexted/kontexted-mcp/internal/hint"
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

// Answer signs p in as refused demands. If no sign-in may be tried, it returns refused.
// Where a flag would lift a check, a user at a terminal is asked, and p keeps the choice.
func (f *Flow) Answer(ctx context.Context, p *profiles.Profile, refused *LoginError) error {
	if !refused.signInCouldHelp() || f.begun == f.Limit {
		return refused
	}
	f.begun++
	for {
		err := f.signIn(ctx, p, refused)
		offer, ok := errors.AsType[*FlagError](err)
		if !ok || offer.question == "" || !f.Prompt.Terminal {
			return err
		}
		f.Prompt.Pending("kontexted-mcp has a question for you. Close this tab, and go back to the terminal.")
		if answer, askErr := f.Prompt.Ask(ctx, offer.question+" [y/N]"); !strings.EqualFold(answer, "y") && !strings.EqualFold(answer, "yes") {
			return cmp.Or(askErr, err)
		}
		offer.accept(&p.SignIn)
	}
}

func (f *Flow) signIn(ctx context.Context, p *profiles.Profile, refused *LoginError) error {
	d, err := Discover(ctx, p, refused.Challenge)
	if err != nil {
		return err
	}
	wanted := request{issuer: d.Issuer}
	if refused.Widens() {
		wanted.scopes = strings.Join(refused.Challenge.Scopes, " ")
	}
	if slices.Contains(f.obtained, wanted) {
		return refusedToken(p, refused)
	}
	if err := SignIn(ctx, p, d, f.Prompt); err != nil {
		return err
	}
	f.obtained = append(f.obtained, wanted, request{issuer: d.Issuer})
	return nil
}

func refusedToken(p *profiles.Profile, refused *LoginError) error {
	err := fmt.Errorf("the server does not accept the token that its own issuer gave (%s)", hint.Cause(refused))
	if _, given := p.SignIn.AuthorizeParams["audience"]; given || refused.Challenge.Error == insufficientScope || refused.Challenge.DPoP || !isHarmless(p.OAuth.Resource) {
		return err
	}
	return WithFlags(err, "if the issuer wants an audience in place of the resource, as Auth0 may", paramFlags(p.SignIn, map[string]string{"audience": p.OAuth.Resource})...)
}
