package cli

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/login"
	"github.com/kontexted/kontexted-mcp/internal/proxy"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/profiles"
)

func (a *app) serveCommand() *cli.Command {
	command := &cli.Command{
		Name:        "serve",
		Usage:       "serve a source from flags and variables alone, storing no profile",
		UsageText:   program + " serve KIND [settings] [options]",
		Description: describe("For containers, CI, and configurations that came from another server.", "serve markdown --dir ./docs"),
		Subcommands: []*cli.Command{{
			Name:  profiles.KindMCP,
			Usage: remoteSummary,
			Description: describe("The bearer token, if the server needs one, comes from KONTEXTED_TOKEN.",
				"serve mcp --url https://notes.example.com/mcp --workspace my-project"),
			Flags:  slices.Concat(addressFlags(), connectionFlags(), ruleFlags(), []cli.Flag{noNoteToolsFlag()}, servingFlags()),
			Action: a.serveRemote,
		}},
	}
	for _, kind := range kinds {
		command.Subcommands = append(command.Subcommands, &cli.Command{
			Name:        kind.Name,
			Usage:       kind.Summary,
			Description: describeKind(kind, "serve"),
			Flags:       slices.Concat(settingFlags(kind), ruleFlags(), servingFlags(), []cli.Flag{versionFlag()}),
			Action:      func(c *cli.Context) error { return a.serveKind(c, kind) },
		})
	}
	return command
}

func (a *app) serveRemote(c *cli.Context) error {
	p := &profiles.Profile{Kind: profiles.KindMCP}
	p.Connection.Token = bareToken(os.Getenv("KONTEXTED_TOKEN"))
	if err := applyConnection(c, p); err != nil {
		return err
	}
	switch token := p.Connection.Token; {
	case strings.ContainsFunc(token, unicode.IsControl):
		return usagef("KONTEXTED_TOKEN has a line break or another control character; it must be one line")
	case token != "" && p.Connection.Headers["Authorization"] != "":
		return usagef("KONTEXTED_TOKEN and the Authorization header contradict each other; give one")
	}
	endpoints, err := applyAddress(c, p)
	if err != nil {
		return err
	}
	return a.serveProfile(c, p, false, endpoints)
}

func (a *app) serveKind(c *cli.Context, kind *source.Kind) error {
	if c.Bool("version") {
		return a.printVersion()
	}
	for flag, variable := range map[string]string{"http": kind.HTTPVar, "debug": kind.DebugVar} {
		value := strings.TrimSpace(os.Getenv(variable))
		if value != "" && !c.IsSet(flag) && c.Set(flag, value) != nil {
			return usagef("%s takes true or false, not %s", variable, strconv.Quote(value))
		}
	}
	p := &profiles.Profile{Kind: kind.Name}
	if err := applySettings(kind, givenSettings(c, kind), p); err != nil {
		return err
	}
	return a.serveProfile(c, p, kind.OpenOnLoopback, nil)
}

func (a *app) serveProfile(c *cli.Context, p *profiles.Profile, openOnLoopback bool, endpoints []string) error {
	if err := applyRules(c, p); err != nil {
		return err
	}
	s, err := a.newServing(c, openOnLoopback)
	if err != nil {
		return err
	}
	store, _ := profiles.Open() // only for the folder of a kind's caches: a container may have no home
	o := a.proxyOptions(c, store)
	if endpoints != nil {
		p.ServerURL = login.FirstEndpoint(c.Context, *p, endpoints, o)
	}
	s.adjust(&o)
	ch, err := openChain(p, o)
	if err != nil {
		return err
	}
	defer ch.Close()
	return s.run(c, ch)
}

// openChain is proxy.Open for settings that the user has just typed.
func openChain(p *profiles.Profile, o proxy.Options) (*proxy.Proxy, error) {
	ch, err := proxy.Open(p, o)
	if errors.Is(err, proxy.ErrSettings) {
		err = usagef("%w", err)
	}
	return ch, err
}
