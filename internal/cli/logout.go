package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/proxy"
	"github.com/kontexted/kontexted-mcp/profiles"
)

func (a *app) logoutCommand() *cli.Command {
	return &cli.Command{
		Name:        "logout",
		Usage:       "remove a profile, or all of them",
		Description: describe("It also revokes the login at the server, if it can. With no flag it removes every profile.", "logout --alias prod"),
		Flags:       append(profileFlags(), switchFlag("yes", "do not ask before removing several profiles")),
		Action:      a.logout,
	}
}

// entries returns the profile that the flags choose, or else all.
func (a *app) entries(c *cli.Context) (*profiles.Store, []profiles.Entry, error) {
	alias, workspace, err := chosenProfile(c)
	if err != nil {
		return nil, nil, err
	}
	store, err := a.store(c)
	if err != nil {
		return nil, nil, err
	}
	if alias == "" && workspace == "" {
		entries, err := store.List()
		return store, entries, err
	}
	entry, err := store.Choose(alias, workspace)
	if err != nil {
		return store, nil, err
	}
	return store, []profiles.Entry{entry}, nil
}

func (a *app) logout(c *cli.Context) error {
	store, entries, err := a.entries(c)
	if errors.Is(err, profiles.ErrNotFound) {
		return errors.New(withoutAdvice(err))
	} else if err != nil {
		return err
	}
	var aliases []string
	for _, entry := range entries {
		aliases = append(aliases, entry.Alias)
	}
	if len(aliases) == 0 {
		a.sayf("There are no profiles.")
	}
	if len(aliases) > 1 && !c.Bool("yes") && isTerminal(a.stdin) {
		if yes, err := a.confirm(c.Context, fmt.Sprintf("Remove all %d profiles (%s)?", len(aliases), strings.Join(aliases, ", "))); !yes {
			return cmp.Or(err, errors.New("nothing was removed"))
		}
	}
	var failures []error
	for _, alias := range aliases {
		failures = append(failures, a.remove(c.Context, a.chainOptions(c, store), alias))
	}
	return errors.Join(failures...)
}

// withoutAdvice returns an error's text less the login that it recommends, for a
// user whom that login would not help.
func withoutAdvice(err error) string {
	reason, _, _ := strings.Cut(err.Error(), "; run")
	return reason
}

func (a *app) remove(ctx context.Context, o proxy.Options, alias string) error {
	p, err := o.Store.Remove(ctx, alias)
	if err != nil {
		return err
	}
	a.sayf("Removed %s.", alias)
	if p != nil {
		if err := oauth.Revoke(ctx, p); err != nil {
			a.warnf("the server did not revoke the login, which stays valid there until it expires: %v", err)
		}
	}
	if err := o.Forget(alias, p); err != nil {
		return fmt.Errorf("removing the cache of %s: %w", alias, err)
	}
	return nil
}
