package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kontexted/kontexted-mcp/internal/assistant"
	"github.com/kontexted/kontexted-mcp/internal/settings"
	"github.com/kontexted/kontexted-mcp/internal/source"
	"github.com/kontexted/kontexted-mcp/internal/teamfile"
	"github.com/kontexted/kontexted-mcp/profiles"
)

func fromFlags() []cli.Flag {
	return []cli.Flag{
		fileFlag("from", "make the profile that a teammate exported to `FILE`"),
		switchFlag("yes", "with --from, do not ask first"),
	}
}

// The flags that go with --from: the user's own choices, and what belongs to this machine.
var (
	withFrom       = []string{"from", "alias", "write", "write-off", "yes", "store", "audit-log", "no-browser", "callback-port", "timeout", "debug"}
	withRemoteFrom = []string{"ca-file", "client-cert", "client-key", "http-proxy", "private-key-file"}
)

func (a *app) loginFrom(c *cli.Context) error {
	proposal, err := proposalOf(c)
	if err != nil {
		return err
	}
	p := proposal.Profile
	store, err := a.store(c)
	if err != nil {
		return err
	}
	old, err := store.Load(c.Context, p.Alias)
	if err == nil {
		if err := proposal.Replace(old); err != nil {
			return usagef("%w", err)
		}
	} else if !errors.Is(err, profiles.ErrNotFound) {
		return err
	}
	if err := cmp.Or(applyRules(c, p), setPath(c, "audit-log", &p.AuditLog), applyConnection(c, p),
		setPath(c, "private-key-file", &p.SignIn.PrivateKeyFile), applyCallbackPort(c, p)); err != nil {
		return err
	}

	if !isTerminal(a.stdin) {
		a.stdin = bufio.NewReader(a.stdin) // one buffer, so that no question takes the next one's line
	}
	a.showProposal(proposal, old)
	if weakened := proposal.Weakens(old); c.Bool("yes") && len(weakened) > 0 {
		return usagef("the file would weaken the rules of your profile %q (%s), which someone has to see; run this without --yes, or first '%s logout --alias %[1]s'",
			p.Alias, strings.Join(weakened, ", "), program)
	}
	if !c.Bool("yes") {
		yes, err := a.confirm(c.Context, proposal.Question(old))
		if !isTerminal(a.stdin) {
			a.sayf("") // no echo has ended the line
		}
		if !yes {
			return cmp.Or(err, errors.New("nothing was stored; run this in a terminal, and answer y if you trust the above"))
		}
	}

	l := a.newLogin(c, store, p)
	if err := a.prepareLogin(c, l); err != nil {
		return err
	}
	answers, err := a.askForSecrets(c, proposal.Secrets)
	if err != nil {
		return err
	}
	if err := proposal.Complete(answers); err != nil {
		return usagef("%w", err)
	}
	l.Endpoints, l.WantsSignIn, l.NewCredential = proposal.Endpoints, proposal.WantsSignIn(), proposal.HasOwnCredential()
	return a.runLogin(c, l)
}

func proposalOf(c *cli.Context) (*teamfile.Proposal, error) {
	alias, _, err := profileNames(c)
	switch {
	case err != nil:
		return nil, err
	case text(c, "from") == "":
		return nil, usagef("--from is empty; give a file that 'export' printed, such as %s", teamfile.Name)
	case c.Duration("timeout") <= 0:
		return nil, usagef("--timeout takes a duration above zero, such as 5m")
	}
	file, err := teamfile.Read(source.ExpandHome(text(c, "from")))
	if err != nil {
		return nil, usagef("%w", err)
	}
	proposal, err := file.Propose(alias, kinds)
	if err != nil {
		return nil, usagef("%w", err)
	}
	for _, name := range c.LocalFlagNames() {
		if !slices.Contains(withFrom, name) && (proposal.Profile.Kind != profiles.KindMCP || !slices.Contains(withRemoteFrom, name)) {
			return nil, usagef("--%s does not go with --from; edit the file, or change the profile afterwards with '%s set'", name, program)
		}
	}
	return proposal, nil
}

// showProposal prints all that the user is asked to agree to. Old is the profile that it replaces, or nil.
func (a *app) showProposal(proposal *teamfile.Proposal, old *profiles.Profile) {
	p := proposal.Profile
	section := func(heading string, lines []string) {
		if len(lines) > 0 {
			a.sayf("%s\n  %s", heading, strings.Join(lines, "\n  "))
		}
	}
	section(fmt.Sprintf("The file asks for this profile, %q:", p.Alias), proposal.Settings())
	section("It loosens these protections:", proposal.Loosenings())

	var lines []string
	for _, secret := range proposal.Secrets {
		lines = append(lines, fmt.Sprintf("the %s, which is sent to %s", secret.What, secret.SentTo))
	}
	section("You will be asked for:", lines)
	if old != nil {
		lines = nil
		for _, change := range settings.Diff(old, p) {
			lines = append(lines, change.String())
		}
		a.sayf("It replaces your profile %q, and takes none of its secrets.", old.Alias)
		section("That changes:", lines)
	}
	if proposal.SuggestsWrite && !p.Write {
		a.sayf("The file suggests allowing the tools that write. Only you can: add --write.")
	}
}

// askForSecrets reads each secret at a hidden prompt, or else as one line of stdin.
func (a *app) askForSecrets(c *cli.Context, secrets []teamfile.Secret) (answers []string, err error) {
	for _, secret := range secrets {
		asker := *a
		if lines, isPiped := a.stdin.(*bufio.Reader); isPiped {
			a.sayf("Reading the %s from stdin.", secret.What)
			asker.stdin = &lineReader{lines: lines}
		} else if !secret.Required {
			a.sayf("If you need no %s, just press Enter.", secret.What)
		}
		answer, err := asker.readSecret(c.Context, secret.What)
		if errors.Is(err, errNoSecret) && !secret.Required {
			a.sayf("Going on without the %s.", secret.What)
		} else if err != nil {
			return nil, err
		}
		if secret.IsBearerToken() {
			answer = bareToken(answer)
		}
		answers = append(answers, answer)
	}
	return answers, nil
}

// A lineReader ends after one line, and leaves the rest unread.
type lineReader struct {
	lines *bufio.Reader
	ended bool
}

func (r *lineReader) Read(buffer []byte) (int, error) {
	if r.ended {
		return 0, io.EOF
	}
	n, err := r.lines.Read(buffer[:min(1, len(buffer))])
	r.ended = n == 1 && buffer[0] == '\n'
	return n, err
}

// adviseFromProject is [teamfile.Advise] for the working folder.
func adviseFromProject(err error, alias, workspace string) error {
	return teamfile.Advise(err, assistant.Here().Work, alias, workspace)
}
