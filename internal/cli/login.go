package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/login"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/proxy"
	"github.com/kontexted/kontexted-mcp/internal/settings"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/kontexted"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// storedFlags are what every kind of login takes.
func storedFlags() []cli.Flag {
	return append(ruleFlags(), auditFlag(), textFlag("store", "keep the profile in the `keyring|file` [$KONTEXTED_STORE]"), debugFlag())
}

func (a *app) loginCommand() *cli.Command {
	remote := func(name, usage string) *cli.Command {
		alias := textFlag("alias", "the profile's `NAME` (default: the workspace's slug)")
		return &cli.Command{
			Name:  name,
			Usage: usage,
			UsageText: program + " login --url URL [--workspace SLUG] [--alias NAME] [options]\n" +
				program + " login --alias NAME [options]\n" + program + " login KIND --alias NAME [settings] [options]",
			Description: describe("With --url it starts from the defaults. With --alias alone it signs in again, and keeps\n"+
				"the settings that are not given. A profile is read-only unless --write.",
				"login --url http://localhost:4242/workspaces/my-project-3357930e --alias prod", "login --alias prod"),
			Flags:  slices.Concat(addressFlags(), []cli.Flag{alias}, storedFlags(), []cli.Flag{noNoteToolsFlag(), interactiveFlag()}, signInFlags(), connectionFlags()),
			Action: a.login,
		}
	}
	command := remote("login", "sign in to a source, and store a profile for it")
	command.Flags = append(command.Flags, fromFlags()...)
	command.UsageText += "\n" + program + " login --from FILE [--alias NAME] [--write] [--yes]"
	command.Subcommands = []*cli.Command{remote(profiles.KindMCP, remoteSummary+" (the default)")}
	for _, kind := range kinds {
		flags := slices.Concat([]cli.Flag{textFlag("alias", "the profile's `NAME`")}, settingFlags(kind), storedFlags())
		if token, ok := tokenSetting(kind); ok {
			flags = append(flags, switchFlag("with-token", "read the value of "+token.Vars[0]+" from stdin"))
		}
		command.Subcommands = append(command.Subcommands, &cli.Command{
			Name: kind.Name, Usage: kind.Summary, Description: describeKind(kind, "login", "--alias", "team"), Flags: flags,
			Action: func(c *cli.Context) error { return a.loginKind(c, kind) },
		})
	}
	return command
}

func (a *app) login(c *cli.Context) error {
	if c.IsSet("from") {
		return a.loginFrom(c)
	}
	alias, workspace, err := profileNames(c)
	if err != nil {
		return err
	}
	workspace = kontexted.Slug(workspace)
	if !c.IsSet("url") && alias == "" && workspace == "" {
		return usagef("login needs --url URL for a new profile, or --alias NAME to sign in again; see '%s login --help'", program)
	}
	store, err := a.store(c)
	if err != nil {
		return err
	}
	if c.IsSet("url") {
		return a.loginRemote(c, a.newLogin(c, store, &profiles.Profile{Kind: profiles.KindMCP, Alias: alias}))
	}
	entry, err := store.Choose(alias, workspace)
	if errors.Is(err, profiles.ErrNotFound) {
		return usagef("%w", adviseFromProject(err, alias, workspace))
	} else if err != nil {
		return err
	}
	p, err := store.Load(c.Context, entry.Alias)
	if err != nil {
		return err
	}
	if p.Workspace = cmp.Or(workspace, p.Workspace); p.Kind == profiles.KindMCP {
		return a.loginRemote(c, a.newLogin(c, store, p))
	}
	return a.loginKindAgain(c, a.newLogin(c, store, p))
}

func (a *app) newLogin(c *cli.Context, store *profiles.Store, p *profiles.Profile) *login.Login {
	prompt := &oauth.Prompt{
		In: a.stdin, Out: a.stderr, Terminal: isTerminal(a.stdin) && isTerminal(a.stderr),
		Browser: os.Getenv("BROWSER"), NoBrowser: c.Bool("no-browser"), Timeout: c.Duration("timeout"),
	}
	return &login.Login{Profile: p, Options: a.proxyOptions(c, store), Prompt: prompt}
}

// loginRemote logs in to the MCP server that --url means, or else to the profile's own.
func (a *app) loginRemote(c *cli.Context, l *login.Login) (err error) {
	p := l.Profile
	if err := cmp.Or(applyConnection(c, p), applySignIn(c, p)); err != nil {
		return err
	}
	if c.IsSet("interactive") {
		p.Interactive = c.Bool("interactive")
	}
	if c.IsSet("url") {
		if l.Endpoints, err = applyAddress(c, p); err != nil {
			return err
		}
	}
	if err := a.prepareLogin(c, l); err != nil {
		return err
	}
	if l.WantsSignIn = asksForOAuth(c); l.WantsSignIn {
		p.Connection.Token = ""
	} else if c.Bool("with-token") {
		token, err := a.readSecret(c.Context, "token")
		if err != nil {
			return err
		}
		p.Connection.Token, p.OAuth = bareToken(token), nil
	}
	l.NewCredential = c.Bool("with-token") || givesHeaders(c)
	return a.runLogin(c, l)
}

func (a *app) loginKind(c *cli.Context, kind *source.Kind) error {
	alias, _, err := profileNames(c)
	if err != nil {
		return err
	}
	if alias == "" {
		return usagef("'%s' needs --alias NAME, to store the profile under", c.Command.HelpName)
	}
	store, err := a.store(c)
	if err != nil {
		return err
	}
	return a.loginWithSettings(c, a.newLogin(c, store, &profiles.Profile{Kind: kind.Name, Alias: alias}), kind, givenSettings(c, kind))
}

// loginKindAgain keeps the stored settings, and takes only a new --with-token. Variables
// are not read: one that happens to be set must not replace a stored key.
func (a *app) loginKindAgain(c *cli.Context, l *login.Login) error {
	kind, err := kindOf(l.Profile.Alias, l.Profile.Kind)
	if err != nil {
		return err
	}
	_, hasToken := tokenSetting(kind)
	for _, name := range c.LocalFlagNames() {
		general := &cli.Command{Flags: storedFlags()}
		if name != "alias" && (name != "with-token" || !hasToken) && !hasFlag(general, name) {
			return usagef("--%s does not apply to a profile of the kind %s; see '%s login %[2]s --help'", name, kind.Name, program)
		}
	}
	return a.loginWithSettings(c, l, kind, settings.Values(l.Profile))
}

func (a *app) loginWithSettings(c *cli.Context, l *login.Login, kind *source.Kind, given source.Values) (err error) {
	if err := a.prepareLogin(c, l); err != nil {
		return err
	}
	token, ok := tokenSetting(kind)
	if ok && (c.Bool("with-token") || token.Required && given[token.Name] == "" && isTerminal(a.stdin)) {
		if given[token.Name], err = a.readSecret(c.Context, "value of "+token.Vars[0]); err != nil {
			return err
		}
	}
	if err := applySettings(kind, given, l.Profile); err != nil {
		return err
	}
	return a.runLogin(c, l)
}

// prepareLogin applies the storedFlags, and settles where the profile will go.
func (a *app) prepareLogin(c *cli.Context, l *login.Login) error {
	want, err := storeLocation(c)
	if err := cmp.Or(err, applyRules(c, l.Profile), setPath(c, "audit-log", &l.Profile.AuditLog)); err != nil {
		return err
	}
	noKeyring, err := l.Prepare(c.Context, want)
	if noKeyring {
		a.sayf("No keyring was found, so the profile goes into a file that only you can read.")
	} else if errors.Is(err, login.ErrUsage) {
		return usagef("%w", err)
	}
	return err
}

// runLogin signs in, proves and stores a prepared login, and says what came of it.
func (a *app) runLogin(c *cli.Context, l *login.Login) error {
	switch err := l.Run(c.Context); {
	case errors.Is(err, proxy.ErrSettings) || errors.Is(err, login.ErrUsage):
		return usagef("%w", err)
	case err != nil:
		if errors.Is(err, context.Canceled) || c.Err() != nil {
			err = errors.New("interrupted")
		}
		// Not wrapped: "a login is needed" is no exit code for login.
		return fmt.Errorf("%s\nNothing was stored.", withWholeCommand(c, err).Error()) //nolint:revive,staticcheck // the last line that the user reads
	}
	a.reportLogin(l)
	return nil
}
