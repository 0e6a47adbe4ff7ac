package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/hint"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/proxy"
	"github.com/kontexted/kontexted-mcp/profiles"
)

func (a *app) logoutCommand() *cli.Command {
	return &cli.Command{
		Name:        "logout",
		Usage:       "remove a profile, or all of them",
		Description: describe("It also revokes the login at the server, if it can. With no flag it removes every profile.", "logout --alias prod"),
		Flags: append(profileFlags(), switchFlag("yes", "do not ask before removing several profiles"),
			switchFlag("force", "remove a profile even if its keyring cannot be used, and leave its entry there")),
		Action: a.logout,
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
		return errors.New(hint.Cause(err)) // a login is not what this user wants
	} else if err != nil {
		return err
	}
	var aliases []string
	for _, entry := range entries {
		aliases = append(aliases, entry.Alias)
	}
	if len(aliases) == 0 {
		a.sayf("There are no profiles.")
		return nil
	}
	if len(aliases) > 1 && !c.Bool("yes") && isTerminal(a.stdin) {
		if yes, err := a.confirm(c.Context, fmt.Sprintf("Remove all %d profiles (%s)?", len(aliases), strings.Join(aliases, ", "))); !yes {
			return cmp.Or(err, errors.New("nothing was removed"))
		}
	}
	removals, err := store.RemoveAll(c.Context, aliases, c.Bool("force"))
	failures := []error{err}
	for _, removal := range removals {
		failures = append(failures, a.finishRemoval(c.Context, a.proxyOptions(c, store), removal, err == nil))
	}
	return errors.Join(failures...)
}

// finishRemoval revokes the login and removes the caches of a profile whose record
// is gone. Unlisted says whether the index has let go of it too.
func (a *app) finishRemoval(ctx context.Context, o proxy.Options, r profiles.Removal, unlisted bool) error {
	if _, unusable := errors.AsType[*profiles.KeyringError](r.Err); unusable {
		return fmt.Errorf("%w. If that keyring is gone for good: %s logout --alias %s --force", r.Err, program, r.Alias)
	} else if r.Err != nil {
		return r.Err
	}
	if unlisted {
		a.sayf("Removed %s.", r.Alias)
	}
	if r.Abandoned != "" {
		a.warnf("its secrets stay in the keyring, in the entries of the service kontexted-mcp whose names start with %s; "+
			"delete them if that keyring comes back. The login was not revoked, and stays valid until it expires.", r.Abandoned)
	}
	if r.Profile != nil {
		if err := oauth.Revoke(ctx, r.Profile); err != nil {
			a.warnf("the server did not revoke the login, which stays valid there until it expires: %v", err)
		}
	}
	if err := o.Forget(r.Alias, r.Profile); err != nil {
		return fmt.Errorf("removing the cache of %s: %w", r.Alias, err)
	}
	return nil
}
