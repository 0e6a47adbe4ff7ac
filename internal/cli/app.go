// Package cli is the command line of kontexted-mcp.
package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/nodecli"
	"github.com/kontexted/kontexted-mcp/internal/proxy"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/source/chroma"
	"github.com/kontexted/kontexted-mcp/internal/source/contextflow"
	"github.com/kontexted/kontexted-mcp/internal/source/contextrepo"
	"github.com/kontexted/kontexted-mcp/internal/source/markdown"
	"github.com/kontexted/kontexted-mcp/profiles"
)

const program = "kontexted-mcp"

var kinds = []*source.Kind{&markdown.Kind, &chroma.Kind, &contextrepo.Kind, &contextflow.Kind}

// version is set by the linker in a release build.
var version string

func currentVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return cmp.Or(strings.TrimPrefix(version, "v"), "devel")
}

type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
}

// Main is Run with the process's own arguments, streams and signals.
func Main() int {
	// By default a write to a closed stdout would kill us, perhaps between
	// spending a refresh token and saving its successor.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// Run runs one command, given its arguments without the program's name, and
// returns the exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	if len(args) > 1 && args[0] == "help" { // urfave/cli's own would leave out a parent command's flags
		args = append(slices.Clone(args[1:]), "--help")
	}
	root := a.root()
	for _, name := range repeatedFlags(&cli.Command{Flags: root.Flags, Subcommands: root.Commands}, args) {
		a.warnf("--%s takes one value, so only the last one that was given counts.", name)
	}
	err := root.RunContext(ctx, append([]string{program}, args...))
	if err == nil {
		return 0
	}
	if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) || errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	if !errors.Is(err, errReported) {
		a.sayf("%s: %v", program, err)
	}
	switch {
	case errors.Is(err, errUsage) || errors.As(err, new(cli.ExitCoder)) && !errors.As(err, new(*exec.ExitError)):
		return 2
	case proxy.NeedsLogin(err):
		return 4
	}
	return 1
}

func (a *app) root() *cli.App {
	commands := []*cli.Command{
		a.loginCommand(),
		a.serveCommand(),
		a.listCommand(),
		a.setCommand(),
		a.exportCommand(),
		a.logoutCommand(),
		a.showConfigCommand(),
		a.toolsCommand(),
		a.callCommand(),
		a.installCommand(),
		a.doctorCommand(),
		a.importCommand(),
		a.completionCommand(),
		a.completeCommand(),
	}
	for _, command := range commands {
		harden(command)
	}
	return &cli.App{
		Name:      program,
		HelpName:  program,
		Usage:     "connect an AI assistant to its context",
		UsageText: program + " (--alias NAME | --workspace SLUG) [options]\n" + program + " COMMAND [options]",
		Description: describe("With no command it is the MCP server that an assistant starts. It relays to the\n"+
			"profile's source, holds the assistant to one workspace, and withholds tools that write.",
			"login --url http://localhost:4242/workspaces/my-project-3357930e --alias prod",
			"install opencode --alias prod",
			"--alias prod"),
		Flags:    slices.Concat(profileFlags(), writeFlags(), servingFlags(), []cli.Flag{resultLimitFlag(), interactiveFlag(), versionFlag()}),
		Action:   a.proxy,
		Commands: commands,

		Reader: a.stdin, Writer: a.stdout, ErrWriter: a.stderr,
		HideVersion:               true,
		DisableSliceFlagSeparator: true,
		OnUsageError:              onUsageError,
		ExitErrHandler:            func(*cli.Context, error) {}, // only main exits
	}
}

// describe returns a command's help text, with its examples.
func describe(text string, examples ...string) string {
	return text + "\n\nExample:\n  " + program + " " + strings.Join(examples, "\n  "+program+" ")
}

// store opens the profile store. Profiles of the Node CLI appear in it the first
// time that they are seen.
func (a *app) store(c *cli.Context) (*profiles.Store, error) {
	store, err := profiles.Open()
	if err != nil {
		return nil, err
	}
	location, _ := storeLocation(c) // login reports a bad one; no other command should fail over it
	outcomes, err := nodecli.ImportOnce(c.Context, store, location)
	for _, outcome := range outcomes {
		a.sayf("%s", outcome)
	}
	if err != nil {
		a.warnf("%v", err)
	}
	return store, nil
}

// proxyOptions returns what the flags that c has say about a proxy.
func (a *app) proxyOptions(c *cli.Context, store *profiles.Store) proxy.Options {
	return proxy.Options{Store: store, Kinds: kinds, Version: currentVersion(), Log: a.logger(c.Bool("debug"))}
}

// follow returns the proxy of the stored profile that the flags choose.
func (a *app) follow(c *cli.Context, adjust func(*proxy.Options)) (*proxy.Proxy, error) {
	alias, workspace, err := requireProfile(c)
	if err != nil {
		return nil, err
	}
	write, err := writeChoice(c)
	if err != nil {
		return nil, err
	}
	limit, err := resultLimit(c)
	if err != nil {
		return nil, err
	}
	store, err := a.store(c)
	if err != nil {
		return nil, err
	}
	o := a.proxyOptions(c, store)
	o.ResultLimit = limit
	o.Advise = func(err error) error { return adviseFromProject(err, alias, workspace) }
	if o.Write = write; adjust != nil {
		adjust(&o)
	}
	return proxy.Follow(c.Context, alias, workspace, o), nil
}
