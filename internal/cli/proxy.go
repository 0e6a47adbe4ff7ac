package cli

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/front"
	"github.com/kontexted/kontexted-mcp/internal/network"
	"github.com/kontexted/kontexted-mcp/internal/oauth"
	"github.com/kontexted/kontexted-mcp/internal/proxy"
)

func servingFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("http", "serve HTTP at `ADDR` instead of stdio; a bare port means loopback"),
		switchFlag("http-no-auth", "serve HTTP without KONTEXTED_HTTP_TOKEN, because a gateway checks the callers"),
		auditFlag(),
		debugFlag(),
	}
}

// proxy is the default command.
func (a *app) proxy(c *cli.Context) error {
	if c.Args().Present() {
		return unknownCommand(c, c.App.Commands)
	}
	if c.Bool("version") {
		return a.printVersion()
	}
	s, err := a.newServing(c, false)
	if err != nil {
		return err
	}
	ch, err := a.follow(c, func(o *proxy.Options) {
		s.adjust(o)
		// Stdin is the assistant's, so nothing can be pasted.
		o.Interactive, o.Prompt = c.Bool("interactive"), &oauth.Prompt{Out: a.stderr, Browser: os.Getenv("BROWSER")}
	})
	if err != nil {
		return err
	}
	defer ch.Close()
	_, unusable := ch.Login()
	if unusable == nil {
		return s.run(c, ch)
	}
	if s.stdio == nil || isTerminal(a.stdin) || errors.Is(unusable, proxy.ErrAuditLog) {
		return unusable
	}
	// Assistants hide stderr, so stay to give the reason in the protocol.
	s.options.Log.Warn(unusable.Error())
	if err := s.run(c, ch); err != nil || ch.Opened() {
		return err
	}
	return reported(unusable)
}

func (a *app) printVersion() error {
	_, err := fmt.Fprintln(a.stdout, program, currentVersion())
	return err
}

// A serving is the front end that servingFlags ask for.
type serving struct {
	*app
	options        proxy.Options
	auditLog       string
	address, token string       // for HTTP
	stdio          *front.Stdio // otherwise
}

func (a *app) newServing(c *cli.Context, openOnLoopback bool) (*serving, error) {
	a.stderr = front.NewLogWriter(a.stderr) // a server must not stop because nobody reads its log
	s := &serving{app: a, token: bareToken(os.Getenv("KONTEXTED_HTTP_TOKEN"))}
	if err := setPath(c, "audit-log", &s.auditLog); err != nil {
		return nil, err
	}
	typed := text(c, "http")
	if typed == "" {
		if c.Bool("http-no-auth") {
			return nil, usagef("--http-no-auth needs --http ADDR")
		}
		return s, nil
	}
	if !strings.Contains(typed, ":") {
		typed = ":" + typed
	}
	host, port, err := net.SplitHostPort(strings.TrimSuffix(strings.TrimPrefix(typed, "http://"), "/"))
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return nil, usagef("--http takes a port, such as 8080, or an address, such as 0.0.0.0:8080")
	}
	if host == "" {
		host = "127.0.0.1"
	}
	s.address = net.JoinHostPort(host, port)
	switch mayBeOpen := c.Bool("http-no-auth") || openOnLoopback && network.IsLoopback(host); {
	case s.token == "" && !mayBeOpen:
		return nil, usagef("serving over HTTP lends your credentials to every caller: set KONTEXTED_HTTP_TOKEN to a token that " +
			"they must send, or pass --http-no-auth if a gateway in front checks them")
	case s.token != "" && c.Bool("http-no-auth"):
		a.warnf("KONTEXTED_HTTP_TOKEN is set, so callers must send it in spite of --http-no-auth.")
	}
	return s, nil
}

// adjust fits a proxy to the front end.
func (s *serving) adjust(o *proxy.Options) {
	o.AuditLog, o.Shared = s.auditLog, s.address != ""
	if !o.Shared {
		s.stdio = front.NewStdio(s.stdout, o.Log)
		o.Client = s.stdio
	}
	s.options = *o
}

func (s *serving) run(c *cli.Context, ch *proxy.Proxy) error {
	if s.stdio != nil {
		if isTerminal(s.stdin) {
			s.sayf("Waiting for MCP messages on stdin: this command is for an assistant to start.\n"+
				"'%[1]s install' sets one up, and '%[1]s tools' shows what it would see. Ctrl-C quits.", program)
		}
		return s.stdio.Serve(c.Context, s.stdin, ch.Handle)
	}
	listener, err := new(net.ListenConfig).Listen(c.Context, "tcp", s.address)
	if err != nil {
		return fmt.Errorf("%w; choose another address for --http", err)
	}
	host, _, _ := net.SplitHostPort(s.address)
	s.sayf("Serving MCP at http://%s/mcp", net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)))
	return (&front.HTTP{Handler: ch.Handle, Token: s.token, Requests: s.stderr, Log: s.options.Log}).Serve(c.Context, listener)
}
