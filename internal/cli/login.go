package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/assistant"
	"github.com/kontexted/kontexted-mcp/internal/audit"
	"github.com/kontexted/kontexted-mcp/internal/guard"
	"github.com/kontexted/kontexted-mcp/internal/proxy"
	"github.com/kontexted/kontexted-mcp/internal/source"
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
				"login --url http://localhost:4242/mcp --workspace my-project --alias prod", "login --alias prod"),
			Flags:  slices.Concat(addressFlags(), []cli.Flag{alias}, storedFlags(), []cli.Flag{interactiveFlag()}, signInFlags(), connectionFlags()),
			Action: a.login,
		}
	}
	command := remote("login", "sign in to a source, and store a profile for it")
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

// A login is one under way. Nothing is stored until finish.
type login struct {
	*app
	c       *cli.Context
	options proxy.Options
	profile *profiles.Profile
}

func (a *app) newLogin(c *cli.Context, p *profiles.Profile) (*login, error) {
	store, err := a.store(c)
	if err != nil {
		return nil, err
	}
	return &login{app: a, c: c, options: a.chainOptions(c, store), profile: p}, nil
}

func (a *app) login(c *cli.Context) error {
	alias, workspace, err := profileNames(c)
	if err != nil {
		return err
	}
	if !c.IsSet("url") && alias == "" && workspace == "" {
		return usagef("login needs --url URL for a new profile, or --alias NAME to sign in again; see '%s login --help'", program)
	}
	l, err := a.newLogin(c, &profiles.Profile{Kind: profiles.KindMCP, Alias: alias})
	if err != nil {
		return err
	}
	if c.IsSet("url") {
		return l.remote()
	}
	entry, err := l.options.Store.Choose(alias, workspace)
	if errors.Is(err, profiles.ErrNotFound) {
		return usagef("%w", err)
	} else if err != nil {
		return err
	}
	if l.profile, err = l.options.Store.Load(c.Context, entry.Alias); err != nil {
		return err
	}
	l.profile.Workspace = cmp.Or(workspace, l.profile.Workspace)
	if l.profile.Kind == profiles.KindMCP {
		return l.remote()
	}
	return l.kindAgain()
}

func (a *app) loginKind(c *cli.Context, kind *source.Kind) error {
	alias, _, err := profileNames(c)
	if err != nil {
		return err
	}
	if alias == "" {
		return usagef("'%s' needs --alias NAME, to store the profile under", c.Command.HelpName)
	}
	l, err := a.newLogin(c, &profiles.Profile{Kind: kind.Name, Alias: alias})
	if err != nil {
		return err
	}
	return l.kind(kind, givenSettings(c, kind))
}

// kindAgain keeps the stored settings, and takes only a new --with-token. Variables
// are not read: one that happens to be set must not replace a stored key.
func (l *login) kindAgain() error {
	kind := kindNamed(l.profile.Kind)
	if kind == nil {
		return fmt.Errorf("profile %q is of the kind %q, which needs a newer %s", l.profile.Alias, l.profile.Kind, program)
	}
	_, hasToken := tokenSetting(kind)
	for _, name := range l.c.LocalFlagNames() {
		general := &cli.Command{Flags: storedFlags()}
		if name != "alias" && (name != "with-token" || !hasToken) && !hasFlag(general, name) {
			return usagef("--%s does not apply to a profile of the kind %s; see '%s login %[2]s --help'", name, kind.Name, program)
		}
	}
	given := source.Values{}
	maps.Copy(given, l.profile.Settings)
	maps.Copy(given, l.profile.Secrets)
	return l.kind(kind, given)
}

func (l *login) kind(kind *source.Kind, given source.Values) (err error) {
	if err := l.prepare(); err != nil {
		return err
	}
	token, ok := tokenSetting(kind)
	if ok && (l.c.Bool("with-token") || token.Required && given[token.Name] == "" && isTerminal(l.stdin)) {
		if given[token.Name], err = l.readSecret(l.c.Context, "value of "+token.Vars[0]); err != nil {
			return err
		}
	}
	if err := applySettings(kind, given, l.profile); err != nil {
		return err
	}
	ch, err := openChain(l.profile, l.options)
	if err != nil {
		return err
	}
	defer ch.Close()
	backend, _ := ch.Backend() // Open has made it
	found, err := backend.Source.Prove(l.c.Context)
	if err != nil {
		return fmt.Errorf("%w. Nothing was stored", err)
	}
	verdicts, err := ch.Review(l.c.Context)
	if err != nil {
		return err
	}
	return l.finish(fmt.Sprintf("Connected to %s: %s.", kind.Name, found), verdicts)
}

// prepare applies the storedFlags, and finds out before anyone signs in whether
// the profile can be stored and used.
func (l *login) prepare() error {
	p := l.profile
	want, err := storeLocation(l.c)
	if err := cmp.Or(err, applyRules(l.c, p), setPath(l.c, "audit-log", &p.AuditLog)); err != nil {
		return err
	}
	if p.AuditLog != "" {
		if err := audit.Log(p.AuditLog).Check(); err != nil {
			return err
		}
	}
	entry, err := l.options.Store.Choose(p.Alias, "")
	if err != nil && !errors.Is(err, profiles.ErrNotFound) {
		return err
	}
	if want == "" && (p.Store != "" || entry.Store == profiles.InKeyring) {
		want = entry.Store // a keyring out of reach is never a reason to move to a file
	}
	if p.Store, err = l.options.Store.Locate(l.c.Context, want); err == nil && want == "" && p.Store == profiles.InFile {
		l.sayf("No keyring was found, so the profile goes into a file that only you can read.")
	}
	return err
}

// finish stores the profile, and says what an assistant will get.
func (l *login) finish(headline string, verdicts []guard.Verdict) error {
	p := l.profile
	if err := l.c.Err(); err != nil {
		return err
	}
	if err := l.options.Store.Save(l.c.Context, p); err != nil {
		return err
	}
	where := map[profiles.Location]string{profiles.InKeyring: "the keyring", profiles.InFile: "a file under " + l.options.Store.Dir()}[p.Store]
	l.sayf("%s\nProfile %q (%s) is stored in %s.", headline, p.Alias, access(p), where)

	rules := proxy.Rules(p)
	var offered, readOnly int
	unreached, takesWorkspace := map[string]int{}, false
	for _, v := range verdicts {
		if v = rules.Judge(v.Tool); v.Withheld == "" {
			offered++
			takesWorkspace = takesWorkspace || v.Tool.Declares(guard.WorkspaceArgument)
		} else if v.NeedsWrite {
			readOnly++
		}
		for _, name := range v.Unreached {
			unreached[name]++
		}
	}
	l.sayf("An assistant gets %s of %d.", count(offered, "tool"), len(verdicts))
	if readOnly > 0 {
		l.sayf("Read-only mode withholds %s: --write enables them, and --read-tool GLOB declares those that only read.", count(readOnly, "tool"))
	}
	if takesWorkspace && rules.Pins[guard.WorkspaceArgument] == "" {
		l.warnf("this profile opens every workspace. To hold it to one: %s login --alias %s --workspace SLUG", program, p.Alias)
	}
	for _, name := range slices.Sorted(maps.Keys(rules.Pins)) {
		if unreached[name] == len(verdicts) {
			l.warnf("no tool has the argument %s, so pinning it restricts nothing.", name)
		}
	}
	l.sayf("\nNext, add it to your assistant:\n  %s install CLIENT --alias %s\nwhere CLIENT is one of %s.", program, p.Alias, strings.Join(clientNames(), ", "))
	return nil
}

func clientNames() []string {
	var names []string
	for _, client := range assistant.Clients() {
		names = append(names, client.Name)
	}
	return names
}

// access says in a few words what a profile opens.
func access(p *profiles.Profile) string {
	mode := "read-only"
	if p.Write {
		mode = "may write"
	}
	if p.Workspace != "" {
		return "workspace " + p.Workspace + ", " + mode
	}
	return mode
}
